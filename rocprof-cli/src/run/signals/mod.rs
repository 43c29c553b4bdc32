//! Makes the command as good as absent from between the program and whoever started it.
//!
//! The command blocks every signal, and passes on each one that was sent to it alone. One that was
//! sent to the whole job has reached the program already, and the [`witness`] tells which is which.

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

use self::os::{Arrival, Blocked};
use self::witness::Witness;
pub(crate) use self::witness::serve_if_witness;

/// How long a signal is held, for a sender that goes through a job's processes one by one, as
/// systemd and Slurm do, to reach the witness.
const GRACE: Duration = Duration::from_millis(20);
const STOPS: [c_int; 3] = [SIGTSTP, SIGTTIN, SIGTTOU];

pub(super) struct Relay {
    blocked: Blocked,
    /// Oldest first.
    held: VecDeque<(Instant, Arrival)>,
    /// The terminal's last request to stop, until the job has stopped or gone on.
    stop: Option<c_int>,
}

impl Relay {
    /// Call it before `program` or any thread starts, so that no signal falls in between.
    pub(super) fn install(program: &mut Command) -> io::Result<Self> {
        inherited::pass_to(program);
        Ok(Self {
            blocked: Blocked::all()?,
            held: VecDeque::new(),
            stop: None,
        })
    }

    /// Afterwards a signal is for the command, which may have a long export to write.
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
                // What the witness has had by now, the command has too.
                witness.catch_up(|| self.receive(Some(Duration::ZERO)));
                pass_on(signal, witness.saw(signal, arrived), &child);
            }
        }
    }

    /// Waits up to `timeout` for a signal, and holds all that have arrived.
    fn receive(&mut self, mut timeout: Option<Duration>) {
        while let Some(signal) = self.blocked.take(timeout.replace(Duration::ZERO)) {
            match signal.number {
                SIGCHLD if signal.is_from_kernel() => continue,
                // A failed write of the command's own.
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

    /// A shell waits for the command, so that has to stop when Ctrl-Z has stopped the program.
    fn stop_with(&mut self, child: &Child) {
        let options = WaitIdOptions::STOPPED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        let has_stopped = || {
            matches!(
                waitid(WaitId::Pid(Pid::from_child(child)), options),
                Ok(Some(_))
            )
        };
        // Not while a signal is held: it would have to wait for the job to go on.
        if let Some(signal) = self.stop.take_if(|_| self.held.is_empty() && has_stopped()) {
            os::take_default_action(signal);
        }
    }
}

/// Sends `signal` where it would have gone without the command, unless it got there by itself.
fn pass_on(signal: Arrival, was_for_job: bool, child: &Child) {
    // In the command's place the program would lead the group, and so could not have left it.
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

/// Exits as the program did, or dies of the same signal.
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
