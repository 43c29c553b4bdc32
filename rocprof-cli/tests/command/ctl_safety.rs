//! `ctl` beside bad clients, other users, and programs that fork or close what is not theirs.

#![allow(unsafe_code, reason = "a program forks, and closes descriptors")]

use std::io::{Read, Write};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::os::unix::process::CommandExt;
use std::process::{self, Command};
use std::time::{Duration, Instant};
use std::{fs, thread};

use rocprof::__private::ctl::socket_prefix;
use rocprof::{Scope, scope};
use test_support::{Program, isolated};

use crate::ctl::{HOUR, assert_has, builder, ctl, names, refused};

/// The names of the sockets that a process of this test's listens on.
fn sockets_of(pid: u32) -> Vec<String> {
    let table = String::from_utf8_lossy(&fs::read("/proc/net/unix").unwrap()).into_owned();
    let listening = table.lines().filter(|line| line.contains(" 00010000 "));
    let names = listening.filter_map(|line| Some(line.split_once(" @")?.1.to_owned()));
    (names.filter(|name| name.starts_with(&socket_prefix(pid)))).collect()
}

fn connect() -> UnixStream {
    let address = SocketAddr::from_abstract_name(&sockets_of(process::id())[0]);
    UnixStream::connect_addr(&address.unwrap()).unwrap()
}

#[track_caller]
fn wait_until(is_so: impl Fn() -> bool) {
    let start = Instant::now();
    while !is_so() {
        assert!(start.elapsed().as_secs() < 60, "it never became so");
        thread::sleep(Duration::from_millis(5));
    }
}

fn count(folder: &str) -> usize {
    fs::read_dir(folder).unwrap().count()
}

#[test]
fn stuck_and_babbling_clients_harm_nothing_and_leave_nothing() {
    isolated(|| {
        // SAFETY: it restores the default, under which a write to a closed socket kills.
        unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
        let profiler = builder().start().unwrap();
        // The metrics are then more than a socket holds.
        (0..200).for_each(|number| drop(Scope::named(&number.to_string())));
        profiler.flush().unwrap();
        let state = || (count("/proc/self/fd"), count("/proc/self/task"));
        let before = state();

        let babble = [&b"\xff\0\n"[..], &[b'x'; 10_000], b"pause\npause\n"];
        let requests = [&b""[..], b"pau", b"metrics\n"].into_iter().chain(babble);
        let open = |request| {
            let mut client = connect();
            client.write_all(request).unwrap();
            client
        };
        let mut clients: Vec<_> = requests.cycle().take(36).map(open).collect();
        assert_has(&ctl("status"), "state:   recording");
        let mut answer = [0; 5];
        clients[3].read_exact(&mut answer).unwrap();
        assert_eq!(&answer, b"error");

        drop(clients);
        wait_until(|| state() == before);
        assert_eq!(names(&profiler.finish().unwrap()).len(), 200);
        assert!(sockets_of(process::id()).is_empty());
    });
}

#[test]
fn a_program_that_closes_every_descriptor_is_still_steered() {
    isolated(|| {
        let profiler = builder().start().unwrap();
        profiler.flush().unwrap();
        for descriptor in 3..1024 {
            // SAFETY: taking descriptors from under their owner is what is being tested.
            unsafe { libc::close(descriptor) };
        }
        wait_until(|| sockets_of(process::id()).len() == 1);
        drop(scope!("daemon"));
        assert_has(&ctl("pause"), "paused");
        assert_eq!(names(&profiler.finish().unwrap()), ["daemon"]);
    });
}

#[test]
fn a_forked_child_is_steered_apart_from_its_parent() {
    let program = Program::new(|| {
        let parent = process::id();
        // SAFETY: glibc's allocator works after a fork, and the rest is what is being tested.
        if unsafe { libc::fork() } != 0 {
            wait_until(|| fs::exists("is_steered").unwrap());
            assert_has(&ctl("status"), "recording");
            println!("the parent records");
            thread::sleep(HOUR);
        }
        assert_has(&refused(process::id(), "status"), "has no profile");
        drop(scope!("child"));
        assert_has(&ctl("pause"), "paused");
        assert_has(&ctl("finish"), &format!("run.pid{}.rocprof", process::id()));
        fs::write("is_steered", "").unwrap();
        // The child must not keep the name of a parent that was killed.
        wait_until(|| sockets_of(parent).is_empty());
        fs::write("is_gone", "").unwrap();
    });
    let program = program.env("ROCPROF_RS_OUTPUT", "run.rocprof");
    let mut running = program.env("ROCPROF_RS_GPU", "none").spawn();
    running.wait_for_stdout("the parent records");
    let outcome = running.kill();
    wait_until(|| outcome.path("is_gone").exists());
}

#[test]
fn a_process_that_poses_as_the_profile_is_sent_nothing() {
    let program = Program::new(|| {
        let _profiler = builder().start().unwrap();
        println!("started");
        thread::sleep(HOUR);
    });
    let mut running = program.spawn();
    running.wait_for_stdout("started");
    // This name sorts after the profile's own, and so is tried first.
    let name = socket_prefix(running.id()) + "z";
    let poser = UnixListener::bind_addr(&SocketAddr::from_abstract_name(name).unwrap()).unwrap();
    let line = format!("ctl {} finish", running.id());
    let files = crate::support::Folder::new().succeed(&line).stdout;
    assert_has(&files, "run.rocprof");
    assert_has(&refused(running.id(), "status"), "has no profile");
    let mut received = Vec::new();
    poser
        .accept()
        .unwrap()
        .0
        .read_to_end(&mut received)
        .unwrap();
    assert_eq!(received, b"");
}

#[test]
#[ignore = "needs root, to be another user, and Python"]
fn outside_another_user_cannot_steer() {
    const CLIENT: &str = "
import socket, sys
client = socket.socket(socket.AF_UNIX)
client.connect('\\0' + sys.argv[1])
try:
    client.send(b'pause\\n')
    sys.exit(client.recv(5) != b'state')
except ConnectionError:
    sys.exit(1)";
    isolated(|| {
        let profiler = builder().start().unwrap();
        for (user, may_steer) in [(12345, false), (65534, false), (0, true)] {
            let mut python = Command::new("/usr/bin/python3");
            python.args(["-c", CLIENT, &sockets_of(process::id())[0]]);
            let output = python.uid(user).current_dir("/").output().unwrap();
            assert_eq!(String::from_utf8_lossy(&output.stderr), "");
            assert_eq!(output.status.success(), may_steer);
            assert_eq!(profiler.statistics().unwrap().is_recording, !may_steer);
        }
    });
}
