//! What a capture says about the process that made it.

use std::ffi::{OsStr, OsString};
use std::time::{Duration, SystemTime, UNIX_EPOCH};
use std::{env, fs};

use rocprof_core::model::Process;
use rocprof_core::secrets::without_secrets;

use super::clock;

/// Where launchers put a process's rank, in the order that they are believed. A launcher comes
/// before the scheduler that it runs under, whose number all of its processes share.
const RANK_VARIABLES: &[&str] = &[
    "RANK",
    "OMPI_COMM_WORLD_RANK",
    "MV2_COMM_WORLD_RANK",
    "PMI_RANK",
    "PMIX_RANK",
    "PALS_RANKID",
    "FLUX_TASK_RANK",
    "SLURM_PROCID",
    "MPI_RANKID",
    "MPI_RANK",
];
const SIZE_VARIABLES: &[&str] = &[
    "WORLD_SIZE",
    "OMPI_COMM_WORLD_SIZE",
    "MV2_COMM_WORLD_SIZE",
    "PMI_SIZE",
    "FLUX_JOB_SIZE",
    "SLURM_NTASKS",
    "MPI_NRANKS",
    "MPI_SIZE",
];
/// With those above, all of the environment that a capture keeps.
const PLACEMENT_VARIABLES: &[&str] = &[
    "LOCAL_RANK",
    "SLURM_JOB_ID",
    "HIP_VISIBLE_DEVICES",
    "ROCR_VISIBLE_DEVICES",
    "CUDA_VISIBLE_DEVICES",
    "GPU_DEVICE_ORDINAL",
];

/// The kernel's `USER_HZ`.
const TICKS_A_SECOND: u32 = 100;

/// Describes this process, for a profile that starts now.
pub(crate) fn describe(gpu_backend: String) -> Process {
    let kept = RANK_VARIABLES
        .iter()
        .chain(SIZE_VARIABLES)
        .chain(PLACEMENT_VARIABLES);
    let mut process = Process::default();
    process.pid = std::process::id();
    process.parent_pid = std::os::unix::process::parent_id();
    process.host = super::host_name();
    process.command = command_line();
    process.rank = rank();
    process.variables = kept
        .filter_map(|&name| Some((name.into(), env::var(name).ok()?)))
        .collect();
    process.gpu_backend = gpu_backend;
    process.start = clock::boot_time();
    let since_1970 = SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .unwrap_or_default();
    process.start_unix_nanos = since_1970.as_nanos() as u64;
    process
}

/// When the process began, which can be long before it loaded this library. Without `/proc`, now.
pub(crate) fn start_time() -> SystemTime {
    let now = SystemTime::now();
    age().and_then(|age| now.checked_sub(age)).unwrap_or(now)
}

fn age() -> Option<Duration> {
    let stat = fs::read("/proc/self/stat").ok()?;
    // The 22nd field. The second is the program's name, in brackets, and may hold anything.
    let after_name = stat.rsplit(|&byte| byte == b')').next()?;
    let field = str::from_utf8(after_name)
        .ok()?
        .split_whitespace()
        .nth(19)?;
    let start = Duration::from_secs(field.parse().ok()?) / TICKS_A_SECOND;
    Duration::from_nanos(clock::boot_time().nanos()).checked_sub(start)
}

/// The command line without its secrets, which go into no capture and no file's name.
pub(crate) fn command_line() -> Vec<String> {
    let words = env::args_os().map(|word| word.to_string_lossy().into_owned());
    without_secrets(&words.collect::<Vec<_>>())
}

pub(crate) fn rank() -> Option<u32> {
    first_number(RANK_VARIABLES)
}

/// How many ranks the job has.
pub fn job_size() -> Option<u32> {
    first_number(SIZE_VARIABLES)
}

/// A variable that is a list with colons, and its value with `item` at the end.
pub(crate) fn extended(name: &'static str, item: &OsStr) -> (&'static str, OsString) {
    let mut list = env::var_os(name).unwrap_or_default();
    if !list.is_empty() && !list.as_encoded_bytes().ends_with(b":") {
        list.push(":");
    }
    list.push(item);
    (name, list)
}

fn first_number(variables: &[&str]) -> Option<u32> {
    variables
        .iter()
        .find_map(|name| env::var(name).ok()?.trim().parse().ok())
}
