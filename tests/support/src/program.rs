//! Runs part of a test in a fresh process, by executing the test binary again.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::os::unix::process::ExitStatusExt;
use std::panic::{self, Location};
use std::path::{Path, PathBuf};
use std::process::{self, Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use tempfile::TempDir;

/// Tells a child which [`Program::new`] call it is to run.
const BODY_VARIABLE: &str = "ROCPROF_TEST_BODY";
/// Separates the test harness's own output from the body's.
const BODY_BANNER: &str = "-- body --\n";
/// What a child exits with once it has printed why its test is skipped.
const SKIPPED: i32 = 77;
const DEFAULT_TIME_LIMIT: Duration = Duration::from_secs(120);

/// Runs `body` in a fresh process, in an empty working directory, and fails unless it succeeds.
#[track_caller]
pub fn isolated(body: impl FnOnce()) -> Outcome {
    Program::new(body).run().success()
}

/// What a test unwinds with when it cannot be judged here. It holds the reason.
#[derive(Debug)]
pub struct Skipped(pub String);

/// Ends the test as skipped, from the test itself or from one of its programs.
///
/// Only the GPU scenarios' runner can report that. Under Rust's own, the test fails.
pub fn skip(reason: &str) -> ! {
    if env::var_os(BODY_VARIABLE).is_some() {
        println!("{reason}");
        process::exit(SKIPPED);
    }
    panic::resume_unwind(Box::new(Skipped(reason.into())))
}

/// A closure that can be run as a process of its own, any number of times.
///
/// The child runs the calling test from its top until it reaches the same `Program::new`, so
/// declare a test's programs before doing anything else, and pass them values through
/// [`env`](Self::env). It inherits no `ROCPROF_RS_*` variable.
#[derive(Debug, Clone)]
pub struct Program {
    test: String,
    body: String,
    env: Vec<(OsString, Option<OsString>)>,
    wrapper: Vec<OsString>,
    time_limit: Duration,
}

impl Program {
    /// Declares the program. In its child this runs `body` and then calls `exit(0)`.
    #[track_caller]
    pub fn new(body: impl FnOnce()) -> Self {
        let location = Location::caller().to_string();
        if env::var(BODY_VARIABLE).is_ok_and(|wanted| wanted == location) {
            print!("{BODY_BANNER}");
            body();
            process::exit(0);
        }
        let test = thread::current().name().map(str::to_owned);
        Self {
            test: test.expect("a program is declared on its test's own thread"),
            body: location,
            env: Vec::new(),
            wrapper: Vec::new(),
            time_limit: DEFAULT_TIME_LIMIT,
        }
    }

    /// Sets a variable in the child.
    pub fn env(mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.env
            .push((name.as_ref().into(), Some(value.as_ref().into())));
        self
    }

    /// Keeps the child from inheriting a variable.
    pub fn env_remove(mut self, name: impl AsRef<OsStr>) -> Self {
        self.env.push((name.as_ref().into(), None));
        self
    }

    /// Runs the child under another command, such as `["strace", "-f"]`.
    pub fn under(mut self, command: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.wrapper = command.into_iter().map(|a| a.as_ref().into()).collect();
        self
    }

    /// How long the child may run before it is killed and the test fails. Two minutes by default.
    pub fn time_limit(mut self, limit: Duration) -> Self {
        self.time_limit = limit;
        self
    }

    /// Runs the child to its end, however it ends.
    #[track_caller]
    pub fn run(&self) -> Outcome {
        self.spawn().wait()
    }

    /// Starts the child in a new, empty working directory.
    #[track_caller]
    pub fn spawn(&self) -> Running {
        assert!(
            env::var_os(BODY_VARIABLE).is_none(),
            "declare all of a test's programs before running any of them"
        );
        let scratch = Scratch::new();
        let binary = env::current_exe().expect("the test binary has a path");
        let mut words = (self.wrapper.iter().cloned()).chain([binary.into_os_string()]);
        let mut command = Command::new(words.next().expect("the chain ends with the binary"));
        command
            .args(words)
            .args([&self.test, "--exact", "--include-ignored", "--nocapture"])
            .current_dir(&scratch.work)
            .stdin(Stdio::null())
            .stdout(scratch.create("stdout"))
            .stderr(scratch.create("stderr"))
            .env(BODY_VARIABLE, &self.body);
        for (name, _) in env::vars_os() {
            if name.as_encoded_bytes().starts_with(b"ROCPROF_RS_") {
                command.env_remove(name);
            }
        }
        for (name, value) in &self.env {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        let child = command
            .spawn()
            .unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
        Running {
            child: KillOnDrop(child),
            deadline: Instant::now() + self.time_limit,
            scratch,
        }
    }
}

/// A child that has been started. Dropping it kills the child.
#[derive(Debug)]
pub struct Running {
    child: KillOnDrop,
    deadline: Instant,
    scratch: Scratch,
}

impl Running {
    /// The child's process id.
    pub fn id(&self) -> u32 {
        self.child.0.id()
    }

    /// The child's working directory.
    pub fn dir(&self) -> &Path {
        &self.scratch.work
    }

    /// Waits until the child has printed `text`.
    #[track_caller]
    pub fn wait_for_stdout(&mut self, text: &str) {
        loop {
            let status = self.poll();
            let stdout = self.scratch.read("stdout");
            if (stdout.split_once(BODY_BANNER)).is_some_and(|(_, body)| body.contains(text)) {
                return;
            }
            if let Some(status) = status {
                let output = self.scratch.transcript();
                panic!("the child ended ({status}) without printing {text:?}\n{output}");
            }
        }
    }

    /// Sends SIGKILL, and waits for the child's end.
    #[track_caller]
    pub fn kill(mut self) -> Outcome {
        self.child.0.kill().expect("the child is ours to kill");
        self.wait()
    }

    /// Waits for the child's end.
    #[track_caller]
    pub fn wait(mut self) -> Outcome {
        let status = loop {
            if let Some(status) = self.poll() {
                break status;
            }
        };
        let stdout = self.scratch.read("stdout");
        let stdout = match stdout.split_once(BODY_BANNER) {
            Some((_, body)) => body.to_owned(),
            None if status.success() => panic!("the child never reached its body\n{stdout}"),
            None => stdout,
        };
        if status.code() == Some(SKIPPED) {
            skip(stdout.trim());
        }
        Outcome {
            status,
            stdout,
            stderr: self.scratch.read("stderr"),
            scratch: self.scratch,
        }
    }

    #[track_caller]
    fn poll(&mut self) -> Option<ExitStatus> {
        let status = self.child.0.try_wait().expect("the child is ours");
        if status.is_none() {
            assert!(
                Instant::now() < self.deadline,
                "the child ran past its time limit\n{}",
                self.scratch.transcript()
            );
            thread::sleep(Duration::from_millis(2));
        }
        status
    }
}

/// How a child ended. Its working directory lives as long as this does.
#[derive(Debug)]
pub struct Outcome {
    /// Its exit status.
    pub status: ExitStatus,
    /// What its body printed.
    pub stdout: String,
    /// Its standard error.
    pub stderr: String,
    scratch: Scratch,
}

impl Outcome {
    /// Fails, showing the child's output, unless it exited with status 0.
    #[track_caller]
    pub fn success(self) -> Self {
        self.expect_end(self.status.success(), "status 0");
        self
    }

    /// Fails, showing the child's output, unless it exited with `code`.
    #[track_caller]
    pub fn exited_with(self, code: i32) -> Self {
        self.expect_end(self.status.code() == Some(code), &format!("status {code}"));
        self
    }

    /// Fails, showing the child's output, unless `signal` ended it.
    #[track_caller]
    pub fn killed_by(self, signal: i32) -> Self {
        let expected = format!("signal {signal}");
        self.expect_end(self.status.signal() == Some(signal), &expected);
        self
    }

    /// The child's working directory.
    pub fn dir(&self) -> &Path {
        &self.scratch.work
    }

    /// A file in the child's working directory.
    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.scratch.work.join(name)
    }

    #[track_caller]
    fn expect_end(&self, as_expected: bool, expected: &str) {
        assert!(
            as_expected,
            "expected {expected} from the child, got {}\n{}",
            self.status,
            self.scratch.transcript()
        );
    }
}

#[derive(Debug)]
struct KillOnDrop(Child);

impl Drop for KillOnDrop {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// The child's output goes to files: a pipe would stay open in any process that it forked.
#[derive(Debug)]
struct Scratch {
    root: TempDir,
    work: PathBuf,
}

impl Scratch {
    fn new() -> Self {
        let root = TempDir::with_prefix("rocprof-test-").expect("a temporary folder");
        let work = root.path().join("work");
        fs::create_dir(&work).expect("the temporary folder is writable");
        Self { root, work }
    }

    fn create(&self, stream: &str) -> File {
        File::create(self.root.path().join(stream)).expect("the temporary folder is writable")
    }

    fn read(&self, stream: &str) -> String {
        let bytes = fs::read(self.root.path().join(stream)).expect("made before the child");
        String::from_utf8_lossy(&bytes).into_owned()
    }

    fn transcript(&self) -> String {
        let (stdout, stderr) = (self.read("stdout"), self.read("stderr"));
        format!("---- child's stdout ----\n{stdout}\n---- child's stderr ----\n{stderr}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_program_runs_its_own_body() {
        let writer = Program::new(|| fs::write("note", env::var("NOTE").unwrap()).unwrap());
        let printer = Program::new(|| println!("hello"));
        let written = writer.env("NOTE", "kept").run().success();
        assert_eq!(fs::read_to_string(written.path("note")).unwrap(), "kept");
        assert_eq!(printer.run().success().stdout, "hello\n");
    }

    #[test]
    #[should_panic(expected = "the body's own message")]
    fn a_failing_body_fails_the_test() {
        if env::var_os(BODY_VARIABLE).is_some() {
            // `should_panic` would turn the child's failure into a success.
            std::panic::set_hook(Box::new(|panic| {
                eprintln!("{panic}");
                process::exit(101);
            }));
        }
        isolated(|| panic!("the body's own message"));
    }

    #[test]
    #[should_panic(expected = "time limit")]
    fn a_hang_fails_the_test() {
        Program::new(|| thread::sleep(Duration::MAX))
            .time_limit(Duration::from_millis(50))
            .run();
    }

    #[test]
    fn a_running_child_can_be_killed() {
        let mut running = Program::new(|| {
            println!("ready");
            thread::sleep(Duration::MAX);
        })
        .spawn();
        running.wait_for_stdout("ready");
        running.kill().killed_by(9);
    }
}
