//! Receives each profiled process's journal, and completes the capture of one that dies.

use std::fs::File;
use std::io::{self, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use rocprof::__private::recovery::{Journal, SiteCache, socket_name, variable_prefix};
use rustix::fs::{SealFlags, fcntl_add_seals};
use rustix::io::Errno;
use rustix::net::sockopt::socket_peercred;
use rustix::net::{
    self, AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SocketAddrUnix,
    SocketFlags, SocketType,
};
use rustix::process::{self, Pid, Resource, Rlimit};

use super::survivors;
use crate::output;

/// The polling interval. It only bounds how long a dead process's memory is held.
const INTERVAL: Duration = Duration::from_millis(100);
const LAST_INTERVAL: Duration = Duration::from_millis(5);
/// How long to wait for processes that outlive the program. A daemon may never end.
const GRACE: Duration = Duration::from_secs(2);
const BACKLOG: i32 = 4096;
/// More than a socket's buffer lets a process send.
const MAX_MESSAGE_LEN: usize = 1 << 20;
const FLAGS: SocketFlags = SocketFlags::CLOEXEC.union(SocketFlags::NONBLOCK);

/// A socket in the abstract namespace, which leaves no file behind if the command dies.
pub(super) struct Listener {
    socket: OwnedFd,
    name: String,
}

impl Listener {
    pub(super) fn bind() -> io::Result<Self> {
        let name = format!(
            "{}{:016x}",
            variable_prefix(std::process::id()),
            fastrand::u64(..)
        );
        let socket = net::socket_with(AddressFamily::UNIX, SocketType::SEQPACKET, FLAGS, None)?;
        let address = SocketAddrUnix::new_abstract_name(&socket_name(name.as_bytes()))?;
        net::bind(&socket, &address)?;
        net::listen(&socket, BACKLOG)?;
        Ok(Self { socket, name })
    }

    /// The name that is passed to the program.
    pub(super) fn name(&self) -> &str {
        &self.name
    }

    /// Call it once the program has started, which would otherwise inherit a raised limit.
    pub(super) fn watch(self) -> io::Result<Watcher> {
        // Each live process takes a descriptor.
        let maximum = process::getrlimit(Resource::Nofile).maximum;
        let current = maximum;
        let _ = process::setrlimit(Resource::Nofile, Rlimit { current, maximum });
        let (end, program_ended) = mpsc::channel();
        let watch = move || Processes::new(self).watch(&program_ended);
        let thread = thread::Builder::new()
            .name("recovery".into())
            .spawn(watch)?;
        Ok(Watcher { end, thread })
    }
}

pub(super) struct Watcher {
    end: Sender<()>,
    thread: JoinHandle<Vec<PathBuf>>,
}

impl Watcher {
    /// Call it once the program has ended. Returns the captures that are still being written.
    pub(super) fn finish(self) -> Vec<PathBuf> {
        drop(self.end);
        self.thread.join().unwrap_or_default()
    }
}

struct Processes {
    listener: Listener,
    /// Those that have connected, and have yet to send their journals.
    connected: Vec<(OwnedFd, Pid)>,
    recording: Vec<(Journal, Pid)>,
    sites: SiteCache,
    message: Vec<u8>,
}

impl Processes {
    fn new(listener: Listener) -> Self {
        Self {
            listener,
            connected: Vec::new(),
            recording: Vec::new(),
            sites: SiteCache::default(),
            message: vec![0; MAX_MESSAGE_LEN],
        }
    }

    fn watch(mut self, program_ended: &Receiver<()>) -> Vec<PathBuf> {
        while program_ended.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Timeout) {
            self.poll();
        }
        let deadline = Instant::now() + GRACE;
        while self.must_wait() && Instant::now() < deadline {
            thread::sleep(LAST_INTERVAL);
        }
        // A driver can keep a dead process's memory mapped, so also check the pids.
        self.recover_dead(|_, pid| process::test_kill_process(pid) == Err(Errno::SRCH));
        let running = self.recording.iter();
        running.map(|(it, _)| it.capture().into()).collect()
    }

    /// The second poll finds a process that started and exited during the search for survivors.
    fn must_wait(&mut self) -> bool {
        self.poll() || survivors::exist(self.listener.name()) || self.poll()
    }

    /// Polls the processes, and returns whether any is left.
    fn poll(&mut self) -> bool {
        self.accept();
        self.receive();
        // The seal is refused while the file is mapped, so it succeeds after a death or an `exec`.
        self.recover_dead(|journal, _| fcntl_add_seals(journal.file(), SealFlags::WRITE).is_ok());
        !(self.connected.is_empty() && self.recording.is_empty())
    }

    /// Accepts only this user: another could make the command write to a file of their choice.
    fn accept(&mut self) {
        while let Ok(socket) = net::accept_with(&self.listener.socket, FLAGS) {
            let peer = socket_peercred(&socket).ok();
            let own = peer.filter(|peer| peer.uid == process::geteuid());
            self.connected.extend(own.map(|peer| (socket, peer.pid)));
        }
    }

    fn receive(&mut self) {
        self.connected.retain(|(socket, pid)| {
            let received = receive(socket, &mut self.message);
            let is_early = matches!(received, Err(Errno::AGAIN));
            let journal = received.ok().flatten();
            self.recording.extend(journal.map(|it| (it, *pid)));
            is_early
        });
    }

    /// Drops the journals of finished profiles, and recovers those of dead processes.
    fn recover_dead(&mut self, is_dead: impl Fn(&Journal, Pid) -> bool) {
        self.recording.retain(|(journal, pid)| {
            // Check in this order, as a process may finish and exit in between.
            let (is_dead, is_finished) = (is_dead(journal, *pid), journal.is_finished());
            if is_dead
                && !is_finished
                && let Err(error) = journal.recover(&mut self.sites)
            {
                output::message("error", error);
            }
            !(is_dead || is_finished)
        });
    }
}

fn receive(socket: &OwnedFd, message: &mut [u8]) -> Result<Option<Journal>, Errno> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let data = &mut [IoSliceMut::new(message)];
    let len = net::recvmsg(socket, data, &mut control, RecvFlags::CMSG_CLOEXEC)?.bytes;
    let file = control.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut descriptors) => descriptors.next(),
        _ => None,
    });
    Ok(file.and_then(|file| Journal::new(&message[..len], File::from(file))))
}
