//! One request to one profile.

use std::io::{self, ErrorKind, Read};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::thread;
use std::time::{Duration, Instant};

use rocprof::__private::ctl::{Answer, Field, Verb};
use rustix::net::{self, AddressFamily, SendFlags, SocketAddrUnix, SocketFlags, SocketType};

use super::process::{Process, SocketNames};
use crate::output::printable;

/// Far more than the metrics of a profile at all of its limits.
const MAX_ANSWER_LEN: u64 = 256 << 20;
/// How long, and how often, a socket whose queue is full is tried again.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
const CONNECT_INTERVAL: Duration = Duration::from_millis(5);

#[derive(Debug)]
pub(super) struct Connection {
    pub(super) process: Process,
    /// `None` if too many other clients are waiting.
    stream: Option<UnixStream>,
}

impl Connection {
    /// `None` if the process has no profile that listens.
    pub(super) fn open(process: &Process, names: &SocketNames) -> Option<Self> {
        let deadline = Instant::now() + CONNECT_TIMEOUT;
        let stream = loop {
            let mut is_crowded = false;
            let mut streams = names.of(process).filter_map(|name| {
                let stream = connect(name);
                is_crowded |= matches!(&stream, Err(it) if it.kind() == ErrorKind::WouldBlock);
                stream.ok()
            });
            match streams.find(|stream| leads_to(stream, process)) {
                None if !is_crowded => return None,
                None if Instant::now() < deadline => thread::sleep(CONNECT_INTERVAL),
                stream => break stream,
            }
        };
        let process = process.clone();
        Some(Self { process, stream })
    }

    /// A failure shows when the answer is awaited.
    pub(super) fn send(&self, verb: Verb) {
        if let Some(stream) = self.stream.as_ref().filter(|_| !self.process.is_stopped) {
            let request = format!("{}\n", verb.name());
            let _ = net::send(stream, request.as_bytes(), SendFlags::NOSIGNAL);
        }
    }

    /// The error is safe to print, and does not name the process.
    pub(super) fn receive(&self, deadline: Option<Instant>) -> Result<Answer, String> {
        if self.process.is_stopped {
            return Err("it is stopped, so it cannot answer".into());
        }
        let stream = (self.stream.as_ref()).ok_or("too many clients are waiting for it")?;
        let mut bytes = Vec::new();
        let read = (Until(stream, deadline).take(MAX_ANSWER_LEN)).read_to_end(&mut bytes);
        let answer = Answer::from_bytes(bytes).ok_or_else(|| match read {
            Err(error) if error.kind() == ErrorKind::WouldBlock => {
                "no answer: a debugger, a disk or a GPU driver may be holding it up"
            }
            _ => "its profile ended, or closed the connection, before it answered",
        })?;
        let error = answer.values(Field::ERROR).next().map(text);
        error.map_or(Ok(answer), Err)
    }
}

/// A value from another process, made safe to print.
pub(super) fn text(value: &[u8]) -> String {
    printable(&String::from_utf8_lossy(value))
}

fn connect(name: &str) -> io::Result<UnixStream> {
    let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
    let socket: OwnedFd = net::socket_with(AddressFamily::UNIX, SocketType::STREAM, flags, None)?;
    let address = SocketAddrUnix::new_abstract_name(name.as_bytes())?;
    net::connect(&socket, &address)?;
    let stream = UnixStream::from(socket);
    stream.set_nonblocking(false)?;
    Ok(stream)
}

/// Whether it was the process that listened, as the kernel tells.
///
/// The user rules out another's socket from when the pid was theirs. A service may have listened
/// as root, and then changed its user.
fn leads_to(stream: &UnixStream, process: &Process) -> bool {
    peer(stream).is_some_and(|peer| {
        u32::try_from(peer.pid) == Ok(process.pid) && [process.uid, 0].contains(&peer.uid)
    })
}

/// rustix's version cannot hold the pid 0, which a listener in another pid namespace has.
#[allow(unsafe_code)]
fn peer(stream: &UnixStream) -> Option<libc::ucred> {
    let (level, option) = (libc::SOL_SOCKET, libc::SO_PEERCRED);
    let (pid, uid, gid) = Default::default();
    let (mut peer, mut len) = (libc::ucred { pid, uid, gid }, size_of::<libc::ucred>() as _);
    let value = (&raw mut peer).cast();
    // SAFETY: the length is that of `peer`.
    let status = unsafe { libc::getsockopt(stream.as_raw_fd(), level, option, value, &mut len) };
    (status == 0).then_some(peer)
}

/// Reads until a deadline, however slowly the bytes come.
struct Until<'a>(&'a UnixStream, Option<Instant>);

impl Read for Until<'_> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        // What has already arrived is still read after the deadline.
        let least = Duration::from_millis(1);
        let left = |end: Instant| end.saturating_duration_since(Instant::now()).max(least);
        self.0.set_read_timeout(self.1.map(left))?;
        self.0.read(bytes)
    }
}
