//! Runs the GPU scenarios on this machine's GPU, and prints a result to paste into a bug report.
//!
//! ```sh
//! cargo run --example report
//! ```

mod child;
mod machine;
mod text;

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::time::Duration;
use std::{env, io};

use self::child::{End, run_for};
use self::text::Printer;

const USAGE: &str = "usage: report [--skip WORD]... [--scenarios EXECUTABLE]

Runs the GPU scenarios, each with a time limit, and prints a result to paste into a bug report.
  --skip WORD               Leaves out the scenarios that have WORD in their name
  --scenarios EXECUTABLE    What `cargo test --test gpu --no-run` has built, on a machine without cargo";

/// Above the limit that a scenario gives its own programs, whose message says more.
const SCENARIO_LIMIT: Duration = Duration::from_secs(210);
const QUERY_LIMIT: Duration = Duration::from_secs(30);
/// After this many, the GPU is taken to be stuck.
const MAX_HANGS: usize = 3;
const SAMPLING_CONSENT: &str = "ROCPROFILER_PC_SAMPLING_BETA_ENABLED";

#[derive(Default)]
struct Options {
    skipped: Vec<String>,
    scenarios: Option<PathBuf>,
}

fn main() -> ExitCode {
    let (mut options, mut words) = (Options::default(), env::args().skip(1));
    while let Some(word) = words.next() {
        match (&*word, words.next()) {
            ("--skip", Some(word)) => options.skipped.push(word),
            ("--scenarios", Some(path)) => options.scenarios = Some(path.into()),
            // A vendor's library may crash or hang as it loads, so a child asks it.
            ("--doctor", None) => {
                let checkup = rocprof::__private::diagnose();
                print!("{checkup}");
                return ExitCode::from(u8::from(!checkup.has_gpu()));
            }
            _ => {
                eprintln!("{USAGE}");
                return ExitCode::from(2);
            }
        }
    }
    let mut printer = Printer::new(io::stdout(), machine::private_words());
    let outcome = report(&options, &mut printer).unwrap_or_else(|error| {
        printer.line(format_args!("FAILED: {error}"));
        false
    });
    ExitCode::from(u8::from(!outcome))
}

/// Returns whether everything passed.
fn report(options: &Options, printer: &mut Printer<impl io::Write>) -> io::Result<bool> {
    for (subject, fact) in machine::facts() {
        printer.line(format_args!("{subject:<10} {fact}"));
    }
    let doctor = run_for(
        Command::new(env::current_exe()?).arg("--doctor"),
        QUERY_LIMIT,
    )?;
    printer.line(format_args!("\n{}", doctor.output));
    match doctor.end {
        End::Exited(status) if status.success() => {}
        End::Exited(status) if status.code() == Some(1) => {
            return Err(io::Error::other("there is no GPU, so no scenario was run"));
        }
        end => return Err(io::Error::other(format!("the check of the GPU: {end}"))),
    }
    let is_amd = doctor.output.lines().any(|line| line.starts_with("AMD:"));
    let reason_to_skip = |name: &str| {
        if options.skipped.iter().any(|word| name.contains(word)) {
            return Some("as asked".to_owned());
        }
        (is_amd && name.contains("sampling") && env::var_os(SAMPLING_CONSENT).is_none())
            .then(|| format!("AMD warns that it can hang the machine: set {SAMPLING_CONSENT}=1"))
    };
    let executable = options.scenarios.clone().map_or_else(build, Ok)?;
    run_all(&executable, SCENARIO_LIMIT, reason_to_skip, printer)
}

fn build() -> io::Result<PathBuf> {
    let output = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()))
        .args(["test", "--test", "gpu", "--no-run"])
        .arg("--message-format=json-render-diagnostics")
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .stderr(Stdio::inherit())
        .output()?;
    let messages = serde_json::Deserializer::from_slice(&output.stdout).into_iter();
    let mut messages = messages.filter_map(Result::<serde_json::Value, _>::ok);
    let built = messages.find(|it| it["target"]["name"] == "gpu");
    let path = built.and_then(|it| it["executable"].as_str().map(PathBuf::from));
    path.ok_or_else(|| io::Error::other("the scenarios could not be built"))
}

/// The scenarios for a real GPU. The one that uses no profiler is first, as the rest rely on it.
fn list(executable: &Path) -> io::Result<Vec<String>> {
    let mut command = Command::new(executable);
    let listing = run_for(
        command.args(["real_gpu", "--ignored", "--list"]),
        QUERY_LIMIT,
    )?;
    let names = listing
        .output
        .lines()
        .filter_map(|it| it.strip_suffix(": test"));
    let mut names: Vec<_> = names.map(str::to_owned).collect();
    names.sort_by_key(|name| !name.starts_with("unprofiled"));
    if names.is_empty() {
        let message = format!("{} lists no scenario", executable.display());
        return Err(io::Error::other(message));
    }
    Ok(names)
}

fn run_all(
    executable: &Path,
    limit: Duration,
    reason_to_skip: impl Fn(&str) -> Option<String>,
    printer: &mut Printer<impl io::Write>,
) -> io::Result<bool> {
    let (mut passed, mut skipped, mut hangs) = (0, 0, 0);
    let mut failures = Vec::new();
    for test in list(executable)? {
        let name = test.replace("real_gpu::", "");
        let is_stuck = (hangs >= MAX_HANGS).then(|| "the GPU seems to be stuck".to_owned());
        if let Some(reason) = reason_to_skip(&name).or(is_stuck) {
            printer.line(format_args!("skip        {name}: {reason}"));
            skipped += 1;
            continue;
        }
        let mut command = Command::new(executable);
        command.args([&test, "--exact", "--ignored"]);
        let run = run_for(command.env("RUST_BACKTRACE", "0"), limit)?;
        if let Some((_, reason)) = run.output.split_once(" ... ignored (") {
            let reason = reason.split(")\n").next().unwrap_or_default();
            printer.line(format_args!("skip        {name}: {reason}"));
            skipped += 1;
            continue;
        }
        let has_hung = run.end == End::OutOfTime || run.output.contains("past its time limit");
        let has_passed = matches!(run.end, End::Exited(status) if status.success());
        let verdict = match (has_passed, has_hung) {
            (true, _) => "ok",
            (_, true) => "HUNG",
            _ => "FAIL",
        };
        let seconds = run.time.as_secs_f64();
        printer.line(format_args!("{verdict:<4} {seconds:>4.0} s {name}"));
        if has_passed {
            passed += 1;
            continue;
        }
        let mut excerpt = text::excerpt(&run.output);
        if excerpt.is_empty() {
            excerpt.push(run.end.to_string());
        }
        // One cause, such as a missing library, often fails them all.
        let is_known = failures.contains(&excerpt);
        let repeated = ["as above".to_owned()];
        for line in if is_known { &repeated[..] } else { &excerpt } {
            printer.detail(line);
        }
        hangs += usize::from(has_hung);
        failures.push(excerpt);
    }
    let failed = failures.len();
    printer.line(format_args!(
        "\n{passed} passed, {failed} failed, {skipped} skipped"
    ));
    Ok(failed == 0 && passed > 0)
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    /// What is printed for scenarios that `script` plays, and whether they passed.
    fn printed(names: &str, script: &str) -> (Vec<String>, bool) {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("scenarios");
        let listing = format!("[ $1 = real_gpu ] && printf '%s: test\\n' {names} && exit");
        fs::write(&path, format!("#!/bin/sh\n{listing}\n{script}")).unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        let mut out = Vec::new();
        let mut printer = Printer::new(&mut out, vec![("ada".into(), "USER")]);
        let skip = |name: &str| name.contains("risky").then(|| "as asked".into());
        let outcome = run_all(&path, Duration::from_secs(2), skip, &mut printer).unwrap();
        let without_time = |line: &str| match line.split_once(" s ") {
            Some((verdict, name)) => format!("{} {name}", verdict[..4].trim()),
            None => line.split_whitespace().collect::<Vec<_>>().join(" "),
        };
        let out = String::from_utf8(out).unwrap();
        (out.lines().map(without_time).collect(), outcome)
    }

    // One test, as a script cannot be run while another thread's child still has it open to write.
    #[test]
    fn each_scenario_gets_a_verdict_and_none_can_hang_the_report() {
        let names = "a::real_gpu::good bad risky slow twin unprofiled::x";
        let script = "case $1 in bad|twin) echo ada has no adapter; exit 1;; \
            slow) echo 'test slow ... ignored (needs two GPUs)';; esac";
        let expected = [
            "ok unprofiled::x",
            "ok a::good",
            "FAIL bad",
            "USER has no adapter",
            "skip risky: as asked",
            "skip slow: needs two GPUs",
            "FAIL twin",
            "as above",
            "",
            "2 passed, 2 failed, 2 skipped",
        ];
        assert_eq!(
            printed(names, script),
            (expected.map(String::from).into(), false)
        );
        assert!(printed("good", "true").1 && !printed("risky", "true").1);

        let (lines, outcome) = printed("a b c d", "sleep 600");
        assert_eq!(lines[..2], ["HUNG a", "it ran out of time, and was killed"]);
        assert_eq!(lines[6], "skip d: the GPU seems to be stuck");
        assert!(!outcome);
    }
}
