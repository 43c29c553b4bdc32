//! Makes the command as good as absent from between the program and whoever started it.

use std::ffi::c_int;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, ExitCode, ExitStatus};
use std::{fs, io};

use rustix::process::{Pid, Resource, Rlimit, Signal, kill_process, setrlimit};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use signal_hook::flag::register_conditional_default;
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithOrigin;
use signal_hook::low_level::emulate_default_handler;

const RELAYED: [c_int; 6] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2];

pub(super) struct Relay {
    signals: SignalsInfo<WithOrigin>,
    relayed: Vec<c_int>,
}

impl Relay {
    /// Call it before the program starts, so that no signal falls in between.
    pub(super) fn install() -> io::Result<Self> {
        // One that is ignored, as under nohup, has to stay so for the program to inherit that.
        let ignored = ignored_signals();
        let mut relayed = RELAYED.to_vec();
        relayed.retain(|signal| ignored & 1 << (signal - 1) == 0);
        let signals = SignalsInfo::new(relayed.iter().chain([&SIGCHLD]))?;
        Ok(Self { signals, relayed })
    }

    pub(super) fn wait_for(mut self, mut child: Child) -> io::Result<ExitStatus> {
        let status = loop {
            if let Some(status) = child.try_wait()? {
                break status;
            }
            for origin in self.signals.wait() {
                // A terminal sends its keys to the whole group, so the program has had them.
                let is_key = [SIGINT, SIGQUIT].contains(&origin.signal) && origin.process.is_none();
                let signal = Signal::from_named_raw(origin.signal);
                if let Some(signal) = signal.filter(|_| origin.signal != SIGCHLD && !is_key) {
                    let _ = kill_process(Pid::from_child(&child), signal);
                }
            }
        };
        // From here on a signal is for the command, which may have a long export to write.
        for &signal in &self.relayed {
            register_conditional_default(signal, std::sync::Arc::new(true.into()))?;
        }
        Ok(status)
    }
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
    let _ = emulate_default_handler(signal);
    (128 + signal as u8).into()
}

/// A bit for each, from signal 1 up.
fn ignored_signals() -> u64 {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    mask.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok())
        .unwrap_or(0)
}
