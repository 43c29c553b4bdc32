//! An idle process in the program's group, which nobody signals on purpose.
//!
//! A signal does not say whether it was sent to one process or to many. But if the witness also
//! received it, it was sent to the whole job.

use std::ffi::c_int;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitCode, Stdio};
use std::time::{Duration, Instant};
use std::{env, iter};

use super::os::{Blocked, ReceivedSignal};

/// Its process name differs from the command's, so that `pkill rocprof-rs` does not match it.
const NAME: &str = "signal-witness";
/// It answers at once, unless someone has stopped it.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(5);

/// If its process is missing, it reports nothing, so every signal is forwarded and none is lost.
pub(super) struct Witness {
    process: Option<Process>,
    /// The number and the sender of each signal, with when the witness last reported it.
    seen: Vec<((c_int, u32), Instant)>,
}

struct Process {
    child: Child,
    socket: BufReader<UnixStream>,
}

impl Witness {
    /// Call it while every signal is blocked, which the process inherits.
    pub(super) fn start() -> Self {
        Self {
            process: Process::start().ok(),
            seen: Vec::new(),
        }
    }

    /// Fetches the witness's signals. They cover all that arrives until `then` returns.
    pub(super) fn catch_up(&mut self, then: impl FnOnce()) {
        let answer = self.process.as_mut().and_then(|it| it.ask().ok());
        if answer.is_none() {
            self.process = None;
        }
        then();
        let now = Instant::now();
        self.seen
            .extend(answer.into_iter().flatten().map(|signal| (signal, now)));
    }

    /// Whether the witness also got `signal`. Calls must be in order of `arrived`.
    pub(super) fn saw(&mut self, signal: ReceivedSignal, arrived: Instant) -> bool {
        self.seen.retain(|&(_, reported)| reported >= arrived);
        // One report can cover several signals, since pending signals merge.
        let mut seen = self.seen.iter();
        seen.any(|&(seen, _)| seen == (signal.number, signal.sender))
    }
}

impl Process {
    fn start() -> io::Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        ours.set_read_timeout(Some(ANSWER_TIMEOUT))?;
        let child = Command::new("/proc/self/exe")
            .arg0(NAME)
            .stdin(OwnedFd::from(theirs.try_clone()?))
            .stdout(OwnedFd::from(theirs))
            .stderr(Stdio::null())
            .spawn()?;
        let socket = BufReader::new(ours);
        Ok(Self { child, socket })
    }

    /// The request is one byte, and the reply a line of JSON.
    fn ask(&mut self) -> io::Result<Vec<(c_int, u32)>> {
        self.socket.get_ref().write_all(b"?")?;
        let mut answer = String::new();
        self.socket.read_line(&mut answer)?;
        Ok(serde_json::from_str(&answer)?)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// If this process is a witness, serves the command until that exits.
pub(crate) fn serve_if_witness() -> Option<ExitCode> {
    (env::args_os().next()? == NAME).then(|| match serve() {
        Ok(()) => ExitCode::SUCCESS,
        Err(_) => ExitCode::FAILURE,
    })
}

fn serve() -> io::Result<()> {
    let blocked = Blocked::all()?;
    while io::stdin().read(&mut [0])? > 0 {
        let pending = iter::from_fn(|| blocked.take(Some(Duration::ZERO)));
        let answer = Vec::from_iter(pending.map(|signal| (signal.number, signal.sender)));
        writeln!(io::stdout(), "{}", serde_json::to_string(&answer)?)?;
    }
    Ok(())
}
