//! Forwards signals, so that the program behaves as if it had been started directly.
//!
//! The command blocks every signal, and forwards those that were sent to it alone. A signal sent to
//! the whole job has reached the program already. The [`witness`] distinguishes the two.

mod inherited;
mod os;
mod witness;

use std::collections::VecDeque;
use std::ffi::c_int;
use std::io;
use std::os::unix::process::{ExitStatusExt, parent_id};
use std::process::{self, Child, Command, ExitCode, ExitStatus};
use std::time::{Duration, Instant};

use libc::{SIGCHLD, SIGCONT, SIGTSTP, SIGTTIN, SIGTTOU};
use rustix::process::{
    Pid, Resource, Rlimit, WaitId, WaitIdOptions, getpgid, getpgrp, setrlimit, waitid,
};

use self::os::{Blocked, ReceivedSignal};
use self::witness::Witness;
pub(crate) use self::witness::serve_if_witness;

/// How long a signal is held, so that a sender that signals a job's processes one by one, as
/// systemd and Slurm do, has time to reach the witness.
const GRACE: Duration = Duration::from_millis(20);
const STOPS: [c_int; 3] = [SIGTSTP, SIGTTIN, SIGTTOU];

pub(super) struct Relay {
    blocked: Blocked,
    /// Oldest first.
    held: VecDeque<(Instant, ReceivedSignal)>,
    /// The last stop signal, until the job has stopped or continued.
    stop: Option<c_int>,
}

impl Relay {
    /// Call it before `program` or any thread starts, so that no signal is missed.
    pub(super) fn install(program: &mut Command) -> io::Result<Self> {
        inherited::pass_to(program);
        Ok(Self {
            blocked: Blocked::all()?,
            held: VecDeque::new(),
            stop: None,
        })
    }

    /// Once it returns, signals act on the command again, which may have a long export to write.
    pub(super) fn wait_for(mut self, mut child: Child) -> io::Result<ExitStatus> {
        let mut witness = Witness::start();
        loop {
            if let Some(status) = child.try_wait()? {
                return Ok(status);
            }
            self.stop_with(&child);
            let next = self.held.front();
            let timeout = next.map(|(arrived, _)| GRACE.saturating_sub(arrived.elapsed()));
            self.receive(timeout);
            if let Some(&(arrived, signal)) = self.held.front()
                && arrived.elapsed() >= GRACE
            {
                self.held.pop_front();
                // Any signal that the witness has received by now has reached the command too.
                witness.catch_up(|| self.receive(Some(Duration::ZERO)));
                forward(signal, witness.saw(signal, arrived), &child);
            }
        }
    }

    /// Waits up to `timeout` for a signal, and holds all that have arrived.
    fn receive(&mut self, mut timeout: Option<Duration>) {
        while let Some(signal) = self.blocked.take(timeout.replace(Duration::ZERO)) {
            match signal.number {
                SIGCHLD if signal.is_from_kernel() => continue,
                // The command raised it itself, by a failed write.
                _ if signal.sender == process::id() => continue,
                stop if STOPS.contains(&stop) => self.stop = Some(stop),
                // As in the kernel, it cancels the stops that are still waiting.
                SIGCONT => {
                    self.stop = None;
                    self.held.retain(|(_, held)| !STOPS.contains(&held.number));
                }
                _ => {}
            }
            self.held.push_back((Instant::now(), signal));
        }
    }

    /// The shell waits for the command, so the command must stop when Ctrl-Z stops the program.
    fn stop_with(&mut self, child: &Child) {
        let options = WaitIdOptions::STOPPED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        let has_stopped = || {
            matches!(
                waitid(WaitId::Pid(Pid::from_child(child)), options),
                Ok(Some(_))
            )
        };
        // Do not stop while a signal is held: it would be delayed until the job continues.
        if let Some(signal) = self.stop.take_if(|_| self.held.is_empty() && has_stopped()) {
            os::take_default_action(signal);
        }
    }
}

/// Forwards `signal` to where it would have gone without the command, unless it is there already.
fn forward(signal: ReceivedSignal, was_for_job: bool, child: &Child) {
    // Started directly, the program would lead the group, and so could not have left it.
    let has_left_group = || {
        let group = getpgrp();
        group == rustix::process::getpid() && getpgid(Some(Pid::from_child(child))) != Ok(group)
    };
    if was_for_job && !has_left_group() {
        return;
    }
    let is_for_parent = !was_for_job && signal.sender == child.id();
    signal.send_to(if is_for_parent {
        parent_id()
    } else {
        child.id()
    });
}

/// Exits with the program's status, or dies of the same signal.
pub(super) fn end_as(status: ExitStatus) -> ExitCode {
    let Some(signal) = status.signal() else {
        return status
            .code()
            .map_or(ExitCode::FAILURE, |code| (code as u8).into());
    };
    // The command's core dump would replace the program's.
    let none = Rlimit {
        current: Some(0),
        maximum: Some(0),
    };
    let _ = setrlimit(Resource::Core, none);
    os::take_default_action(signal);
    (128 + signal as u8).into()
}
