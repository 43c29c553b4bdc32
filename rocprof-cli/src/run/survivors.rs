//! Finds the program's descendants that have outlived it, and may yet begin a profile.
//!
//! Adopting them as a subreaper would be simpler, but would change their `getppid`.

use std::fs;
use std::path::{Path, PathBuf};

/// Whether any process has `text`, which is unique to this run, in its environment.
pub(super) fn exist(text: &str) -> bool {
    let Some(run_started) = start_time("/proc/self".as_ref()) else {
        return false;
    };
    let has_text = |process: PathBuf| {
        let environment = fs::read(process.join("environ")).unwrap_or_default();
        let mut variables = environment.split(|&byte| byte == 0);
        variables.any(|variable| variable.ends_with(text.as_bytes()))
    };
    let processes = fs::read_dir("/proc").into_iter().flatten().flatten();
    // Reading a process's environment can block on that process, so skip older ones.
    let is_newer = |process: &PathBuf| start_time(process) >= Some(run_started);
    processes.map(|it| it.path()).filter(is_newer).any(has_text)
}

fn start_time(process: &Path) -> Option<u64> {
    // The 22nd field. The second is the program's name, in brackets, and may hold anything.
    let stat = fs::read(process.join("stat")).ok()?;
    let after_name = str::from_utf8(stat.rsplit(|&byte| byte == b')').next()?).ok()?;
    after_name.split_whitespace().nth(19)?.parse().ok()
}
