//! The same regions from C, through the shared library.

use std::path::Path;
use std::process::Command;

use rocprof_bench::{Result, hold, measure_with, median, medians, show};

pub(crate) fn report() -> Result {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("..");
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--quiet", "--release", "--target-dir"]);
    succeed(cargo.arg(&target).current_dir(&root))?;

    let (folder, libraries) = (tempfile::tempdir()?, target.join("release"));
    let program = folder.path().join("regions");
    let mut compiler = Command::new("cc");
    compiler.args([
        "-O2",
        "-Wall",
        "-Wextra",
        "-Werror",
        "-Irocprof-capi/include",
    ]);
    compiler
        .args(["rocprof-bench/benches/region/regions.c", "-lrocprof", "-L"])
        .arg(&libraries);
    succeed(compiler.arg("-o").arg(&program).current_dir(&root))?;

    let mut figures = [const { Vec::new() }; 4];
    for _ in 0..crate::ROUNDS {
        let mut program = Command::new(&program);
        program
            .env("LD_LIBRARY_PATH", &libraries)
            .current_dir(&folder);
        let round = measure_with(&mut program, "c")?
            .into_iter()
            .chain(medians(["floor", "on"], 1)?);
        figures
            .iter_mut()
            .zip(round)
            .for_each(|(figures, figure)| figures.push(figure));
    }
    let [scope, push, floor, rust] = figures.map(median);
    show("ROCPROF_SCOPE, through the shared library", scope, "ns");
    hold("  against a Rust region", scope / rust, "times", 1.2);
    show(
        "rocprof_push and rocprof_pop, with a run-time string",
        push,
        "ns",
    );
    hold("  where the floor is 22", push / floor * 22.0, "ns", 45.0);
    Ok(())
}

fn succeed(command: &mut Command) -> Result {
    command
        .status()?
        .success()
        .then_some(())
        .ok_or_else(|| format!("{command:?} failed").into())
}
