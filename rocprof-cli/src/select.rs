//! The options that keep part of a profile.

use std::time::Duration;

use clap::Args;
use regex_lite::Regex;
use rocprof_profile::Selection;

#[derive(Debug, Args)]
#[command(next_help_heading = "Selection")]
pub(crate) struct Select {
    /// Keep events that start at or after this time into the profile (such as 1.5s or 200ms)
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    start: Option<Duration>,

    /// Keep events that start before this time into the profile
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    end: Option<Duration>,

    /// Keep regions of this name, and what happened or was launched in them (repeatable)
    #[arg(long, value_name = "NAME")]
    region: Vec<String>,

    /// Keep only the GPU work of kernels whose name or symbol matches
    #[arg(long, value_name = "REGEX")]
    kernel: Option<Regex>,

    /// Keep only the GPU work of these GPUs
    #[arg(long, value_name = "N,...", value_delimiter = ',')]
    device: Vec<u32>,

    /// Keep these processes
    #[arg(long, value_name = "N,...", value_delimiter = ',')]
    pid: Vec<u32>,

    /// Keep the processes of these ranks
    #[arg(long, value_name = "N,...", value_delimiter = ',')]
    rank: Vec<u32>,
}

impl Select {
    pub(crate) fn selection(&self) -> Result<Selection, &'static str> {
        let window = self.start.unwrap_or_default()..self.end.unwrap_or(Duration::MAX);
        if window.is_empty() {
            return Err("--end must be later than --start");
        }
        let selection = Selection::default()
            .window(window)
            .regions(&self.region)
            .devices(self.device.iter().copied())
            .pids(self.pid.iter().copied())
            .ranks(self.rank.iter().copied());
        Ok(match self.kernel.clone() {
            Some(pattern) => selection.kernels(move |name| pattern.is_match(name)),
            None => selection,
        })
    }
}
