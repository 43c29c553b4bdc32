//! The programs of `tests/hpc`, with real MPIs, Kokkos and OpenMP. `.ci/install` installs those.

mod kokkos;
mod mpi;
mod openmp;

use std::path::PathBuf;
use std::process::Command;

use rocprof_profile::Profile;
use rocprof_profile::model::{Event, Region};
use test_support::{root, stdout_of, strict};

use crate::support::{Folder, Printed};

const COMMAND: &str = env!("CARGO_BIN_EXE_rocprof-rs");

/// Builds a file of `tests/hpc` as `output`. The flags come last, so that they may name libraries.
fn compile(folder: &Folder, mut compiler: Command, source: &str, output: &str, flags: &[&str]) {
    compiler
        .arg(root().join("tests/hpc").join(source))
        .args(["-g", "-o", output]);
    stdout_of(compiler.args(flags).current_dir(folder.path("")));
}

fn compile_c(folder: &Folder, compiler: &str, source: &str, output: &str, flags: &[&str]) {
    compile(folder, strict(compiler), source, output, flags);
}

/// Runs a shell's command line, in which `$RUN` is `rocprof-rs run`, writing to the folder `job`.
fn shell(folder: &Folder, line: &str) -> Printed {
    let mut shell = Command::new("timeout");
    shell
        .args(["120", "sh", "-c", line])
        .current_dir(folder.path(""));
    shell.env(
        "RUN",
        format!("{COMMAND} run --quiet -o job/%rank%.rocprof"),
    );
    shell.env(
        "XDG_CACHE_HOME",
        concat!(env!("CARGO_TARGET_TMPDIR"), "/cache"),
    );
    let output = shell.envs(test_support::MPI_ON_LOOPBACK).output().unwrap();
    Printed {
        status: output.status.code(),
        stdout: String::from_utf8_lossy(&output.stdout).into(),
        stderr: String::from_utf8_lossy(&output.stderr).into(),
    }
}

/// What a command line that must succeed prints.
#[track_caller]
fn succeed(folder: &Folder, line: &str) -> String {
    let printed = shell(folder, line);
    assert_eq!(printed.status, Some(0), "{line}: {}", printed.stderr);
    printed.stdout
}

fn read(path: PathBuf, mut on_event: impl FnMut(Event<'_>)) {
    Profile::open([path]).unwrap().read(&mut on_event).unwrap();
}

/// In the order of their starts.
fn regions(path: PathBuf) -> Vec<Region> {
    let mut regions = Vec::new();
    read(path, |event| {
        if let Event::End(region) = event {
            regions.push(region.clone());
        }
    });
    regions.sort_by_key(|region| (region.start, region.path.depth));
    regions
}

fn notes(folder: &Folder, input: &str) -> String {
    folder.summary(input)["notes"].to_string()
}
