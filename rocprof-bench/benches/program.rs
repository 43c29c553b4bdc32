//! What rocprof adds to a program that only marks, and to one that only records: time to build from clean, and size.
//!
//! The program is built outside this workspace, whose features would be unified with its own.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use rocprof_bench::{Result, hold, root, show, succeed};

const BARE: &str = r#"fn main() { println!("done"); }"#;
const MARKING: &str = r#"
#[rocprof_markers::region]
fn step(batch: u32) {
    let _load = rocprof_markers::scope!("load", batch = batch);
    rocprof_markers::mark!("step done");
    rocprof_markers::plot!("loss", 0.31);
}

fn main() {
    step(0);
    println!("done");
}
"#;
const RECORDING: &str = r#"
#[rocprof::region]
fn step(batch: u32) {
    let _load = rocprof::scope!("load", batch = batch);
    rocprof::mark!("step done");
    rocprof::plot!("loss", 0.31);
}

fn main() -> Result<(), rocprof::Error> {
    let profiler = rocprof::Profiler::builder().output("train.rocprof").start()?;
    step(0);
    profiler.finish()?;
    println!("done");
    Ok(())
}
"#;
const PROFILES: &str = r#"
[profile.release]
strip = true

[profile.small]
inherits = "release"
opt-level = "s"
lto = true
codegen-units = 1
panic = "abort"
"#;

struct Case {
    title: &'static str,
    main: &'static str,
    /// The package that it depends on, and that one's folder.
    dependency: [&'static str; 2],
    most_seconds: f64,
    most_kilobytes: f64,
}

const CASES: [Case; 2] = [
    Case {
        title: "A program that only marks",
        main: MARKING,
        dependency: ["rocprof-markers", "rocprof-markers"],
        most_seconds: 10.0,
        most_kilobytes: 60.0,
    },
    Case {
        title: "A program that only records",
        main: RECORDING,
        dependency: ["rocprof", "rocprof-sdk"],
        most_seconds: 30.0,
        most_kilobytes: 2000.0,
    },
];

fn main() -> Result {
    CASES.iter().try_for_each(measure)
}

fn measure(case: &Case) -> Result {
    let folder = tempfile::tempdir()?;
    let [bare, program] = ["bare", "program"].map(|name| folder.path().join(name));
    let [package, library] = case.dependency;
    let dependency = format!("{package}.path = {:?}", root().join(library));
    write_package(&bare, BARE, "")?;
    write_package(&program, case.main, &dependency)?;
    let growth = |profile| -> Result<f64> {
        build(&bare, profile)?;
        Ok(kilobytes(&program, profile)? - kilobytes(&bare, profile)?)
    };

    for profile in ["dev", "release"] {
        let (start, busy_before) = (Instant::now(), children_seconds()?);
        build(&program, profile)?;
        let title = format_args!("{}: a clean {profile} build", case.title);
        hold(title, start.elapsed().as_secs_f64(), "s", case.most_seconds);
        show("  in CPU time", children_seconds()? - busy_before, "s");
    }
    hold(
        "Stripped, it grows by",
        growth("release")?,
        "kB",
        case.most_kilobytes,
    );
    build(&program, "small")?;
    show("  when built for size", growth("small")?, "kB");
    Ok(())
}

fn write_package(folder: &Path, main: &str, dependency: &str) -> Result {
    let package = r#"package = { name = "program", edition = "2024" }"#;
    let manifest = format!("{package}\n[workspace]\n[dependencies]\n{dependency}\n{PROFILES}");
    fs::create_dir_all(folder.join("src"))?;
    fs::write(folder.join("src/main.rs"), main)?;
    fs::write(folder.join("Cargo.toml"), manifest)?;
    fs::copy(root().join("Cargo.lock"), folder.join("Cargo.lock"))?;
    Ok(())
}

fn build(package: &Path, profile: &str) -> Result {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args("build --quiet --offline --target-dir target --profile".split(' '));
    // A dependency from a registry is never built incrementally, but one at a path would be.
    cargo.env("CARGO_INCREMENTAL", "0");
    succeed(cargo.arg(profile).current_dir(package))
}

fn kilobytes(package: &Path, profile: &str) -> Result<f64> {
    let program = package.join("target").join(profile).join("program");
    Ok(fs::metadata(program)?.len() as f64 / 1e3)
}

/// The CPU time of the processes that this one has waited for.
fn children_seconds() -> Result<f64> {
    const TICKS_A_SECOND: f64 = 100.0;
    let status = fs::read_to_string("/proc/self/stat")?;
    let (_, after_name) = status.rsplit_once(") ").ok_or("no name in the status")?;
    let user_and_system = after_name.split(' ').skip(13).take(2);
    let ticks = user_and_system.map(|ticks| Ok(ticks.parse::<f64>()?));
    Ok(ticks.sum::<Result<f64>>()? / TICKS_A_SECOND)
}
