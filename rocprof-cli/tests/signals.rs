//! Under `rocprof-rs run`, a program gets the signals that it would get alone, as often.

#![allow(unsafe_code)]

use std::ffi::c_int;
use std::io::{BufRead, BufReader, Lines};
use std::mem::MaybeUninit;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::LazyLock;

use libc::{SIGCHLD, SIGCONT, SIGHUP, SIGINT, SIGPIPE, SIGTERM, SIGTSTP, SIGUSR1, SIGWINCH};
use test_support::{root, stdout_of, strict};

const SCRATCH: &str = env!("CARGO_TARGET_TMPDIR");

static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| {
    let built = PathBuf::from(SCRATCH).join("signals");
    let source = root().join("rocprof-cli/tests/signals.c");
    stdout_of(strict("cc").arg(source).arg("-o").arg(&built));
    built
});

fn run() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_rocprof-rs"));
    command.env("XDG_CACHE_HOME", format!("{SCRATCH}/cache"));
    command.args(["run", "--"]).stderr(Stdio::null());
    command
}

/// The program under the command, in a process group of their own.
struct Job {
    command: Child,
    lines: Lines<BufReader<ChildStdout>>,
}

impl Job {
    fn start(words: &[&str]) -> Self {
        let mut command = run();
        command.args(words).arg(&*PROGRAM).process_group(0);
        let mut command = command.stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(command.stdout.take().unwrap()).lines();
        lines.next().unwrap().unwrap();
        let mut job = Self { command, lines };
        // Once this has been passed on, the command is ready.
        job.expect(job.pid(), SIGUSR1);
        job
    }

    fn pid(&self) -> c_int {
        self.command.id().cast_signed()
    }

    #[track_caller]
    fn expect(&mut self, target: c_int, signal: c_int) {
        kill(target, signal);
        assert_eq!(self.lines.next().unwrap().unwrap(), signal.to_string());
    }

    /// Signals are passed on in order, so any second copy comes before the end.
    #[track_caller]
    fn expect_no_more(mut self) {
        kill(self.pid(), libc::SIGRTMAX());
        assert_eq!(Vec::from_iter(self.lines.map(Result::unwrap)), [""; 0]);
        assert!(self.command.wait().unwrap().success());
    }
}

fn kill(target: c_int, signal: c_int) {
    // SAFETY: it takes any numbers.
    assert_eq!(unsafe { libc::kill(target, signal) }, 0);
}

#[test]
fn a_signal_arrives_once_whether_it_was_sent_to_the_command_or_to_the_group() {
    let signals = [
        SIGTERM,
        SIGINT,
        SIGHUP,
        SIGPIPE,
        SIGCHLD,
        SIGWINCH,
        libc::SIGRTMIN(),
    ];
    for sign in [1, -1] {
        let mut job = Job::start(&[]);
        for signal in signals {
            job.expect(sign * job.pid(), signal);
        }
        job.expect_no_more();
    }
}

#[test]
fn a_signal_to_the_group_does_not_hide_a_later_one_to_the_command() {
    let mut job = Job::start(&[]);
    job.expect(-job.pid(), SIGTERM);
    job.expect(job.pid(), SIGUSR1);
    job.expect(job.pid(), SIGTERM);
    job.expect_no_more();
}

#[test]
fn a_program_that_leaves_the_group_still_gets_its_signals() {
    let mut job = Job::start(&["setsid"]);
    job.expect(-job.pid(), SIGTERM);
    job.expect_no_more();
}

#[test]
fn the_command_stops_and_goes_on_with_the_program() {
    for sign in [1, -1] {
        let mut job = Job::start(&[]);
        kill(sign * job.pid(), SIGTSTP);
        let mut status = 0;
        // SAFETY: `status` is valid to write.
        unsafe { libc::waitpid(job.pid(), &mut status, libc::WUNTRACED) };
        assert!(libc::WIFSTOPPED(status) && libc::WSTOPSIG(status) == SIGTSTP);
        kill(sign * job.pid(), SIGCONT);
        job.expect(job.pid(), SIGUSR1);
        job.expect_no_more();
    }
}

#[test]
fn the_program_inherits_what_it_would_alone() {
    let inherited = |mut command: Command, is_unusual: bool| {
        // SAFETY: these calls are allowed between `fork` and `exec`.
        let unusual = || unsafe {
            let mut blocked = MaybeUninit::zeroed();
            libc::sigaddset(blocked.as_mut_ptr(), SIGTERM);
            libc::sigprocmask(libc::SIG_BLOCK, blocked.as_ptr(), std::ptr::null_mut());
            for signal in [SIGHUP, SIGPIPE, SIGCHLD] {
                libc::signal(signal, libc::SIG_IGN);
            }
            libc::close(0);
            Ok(())
        };
        if is_unusual {
            // SAFETY: as above.
            unsafe { command.pre_exec(unusual) };
        }
        stdout_of(command.arg("quit"))
    };
    for is_unusual in [false, true] {
        let mut under_run = run();
        under_run.arg(&*PROGRAM);
        let alone = inherited(Command::new(&*PROGRAM), is_unusual);
        assert_eq!(alone.contains("input closed"), is_unusual);
        assert_eq!(inherited(under_run, is_unusual), alone);
    }
}

#[test]
fn the_command_dies_of_any_signal_that_the_program_did() {
    for signal in [SIGPIPE, libc::SIGRTMIN()] {
        let script = format!("kill -{signal} $$");
        let status = run().args(["sh", "-c", &script]).status().unwrap();
        assert_eq!(status.signal(), Some(signal));
    }
}
