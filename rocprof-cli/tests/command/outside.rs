//! Other people's programs read our exports. `.ci/install` installs them.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use test_support::mpi_job::MpiJob;
use test_support::{Generation, Level};

use crate::program::profiled;
use crate::sample::Sample;
use crate::support::Folder;

const QUERIES: [&str; 5] = [
    "SELECT name FROM stats WHERE severity IN ('error', 'data_loss') AND value > 0",
    "SELECT count(*) FROM slice WHERE category IS NOT 'note'",
    "SELECT count(*) FROM slice WHERE dur < 0",
    "SELECT count(*) FROM flow JOIN slice cause ON cause.id = slice_out
     JOIN slice work ON work.id = slice_in
     WHERE cause.category = 'launch' AND work.category IN ('kernel', 'copy')",
    // The curves of memory are drawn from allocations, and are no plots.
    "SELECT count(*) FROM counter JOIN counter_track track ON track.id = track_id
     WHERE track.name NOT LIKE '% memory % (bytes)%'",
];

/// For each trace, the rows that Perfetto gives for each query. Each is converted from its capture.
fn ask_perfetto(folder: &Folder, traces: &[(&str, &str)], queries: &[&str]) -> Value {
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/outside/perfetto_query.py");
    let mut command = Command::new("python3");
    command.arg(script);
    for query in queries {
        command.args(["--query", query]);
    }
    for (capture, trace) in traces {
        folder.succeed(&format!("convert {capture} -o {trace}"));
        command.arg(folder.path(trace));
    }
    let output = command.output().unwrap();
    let complaint = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{complaint}");
    serde_json::from_slice(&output.stdout).unwrap()
}

/// Holds what Perfetto finds against the summary.
fn check_in_perfetto(folder: &Folder, traces: &[(&str, &str)]) {
    let answers = ask_perfetto(folder, traces, &QUERIES);
    for (position, (capture, trace)) in traces.iter().enumerate() {
        let totals = &folder.summary(capture)["totals"];
        let sum = |keys: &str| -> u64 {
            let counts = keys.split(' ').map(|key| totals[key].as_u64().unwrap());
            counts.sum()
        };
        let slices = sum("regions visits marks launches dispatches transfers calls allocations");
        let flows =
            sum("dispatches transfers") - sum("unattributed_dispatches unattributed_transfers");
        assert!(flows > 0, "{capture} has no GPU work to check");
        let expected = json!([[], [[slices]], [[0]], [[flows]], [[totals["plots"]]]]);
        assert_eq!(answers[position], expected, "{trace}");
    }
}

#[test]
#[ignore = "needs Chromium, and Python's playwright and viztracer"]
fn perfetto_finds_what_the_summary_counts() {
    let folder = Folder::new();
    for (pid, hangs) in [(70, false), (81, true)] {
        let sample = Sample {
            pid,
            hangs,
            steps: 1000,
            step: "a \"step\"\n\x1b[2J".into(),
            ..Sample::default()
        };
        folder.write(&format!("job/{pid}.rocprof"), sample.capture());
    }
    check_in_perfetto(
        &folder,
        &[("job", "job.pftrace"), ("job", "job.trace.json")],
    );
}

#[test]
#[ignore = "needs the same, and `cargo build --example pipeline`"]
fn perfetto_finds_what_the_summary_counts_in_the_pipeline_example() {
    let folder = Folder::new();
    let example = Path::new(env!("CARGO_BIN_EXE_rocprof-rs")).with_file_name("examples/pipeline");
    let output = Command::new(example)
        .envs(Level::StandIn(Generation::Rocm7_1).environment("CG"))
        .current_dir(folder.path("."))
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    // The example's own export is the one that a conversion makes.
    let exported = folder.read("pipeline.pftrace");
    check_in_perfetto(&folder, &[("pipeline.rocprof", "again.pftrace")]);
    assert!(folder.read("again.pftrace") == exported);
}

#[test]
#[ignore = "needs Chromium, and Python's playwright and viztracer"]
fn perfetto_draws_an_arrow_from_each_send_to_its_receive() {
    let (folder, job) = (
        Folder::new(),
        MpiJob {
            ranks: 4,
            steps: 6,
            reduces: true,
            is_marked: true,
            ranks_a_host: 2,
            work: |rank, _| 1_000_000 * u64::from(1 + rank),
        },
    );
    job.write(&folder.path("job")).unwrap();
    let arrows = "SELECT sent.name, received.name, count(*), sum(sent.track_id != received.track_id) FROM flow
        JOIN slice sent ON sent.id = slice_out JOIN slice received ON received.id = slice_in GROUP BY 1, 2";
    let traces = [("job", "job.pftrace"), ("job", "job.trace.json")];
    let answers = ask_perfetto(&folder, &traces, &[arrows, QUERIES[0]]);
    let expected = json!([[["send", "receive", 48, 48]], []]);
    assert_eq!(answers, json!([expected, expected]));
}

/// As happens where the processor's counter is coarse.
#[test]
#[ignore = "needs Chromium, and Python's playwright and viztracer"]
fn perfetto_nests_regions_that_start_or_end_together() {
    let folder = profiled(|program| {
        program.now = 10;
        program.region("outer", |program| {
            program.region("wrapper", |it| {
                it.region("middle", |it| it.host("first", 5))
            });
            program.host("last", 5);
        });
    });
    let parents = "SELECT inner_slice.name, outer_slice.name FROM slice inner_slice
        JOIN slice outer_slice ON outer_slice.id = inner_slice.parent_id ORDER BY 1";
    let traces = ["in.pftrace", "in.trace.json"].map(|it| ("in.rocprof", it));
    let answers = ask_perfetto(&folder, &traces, &[parents, QUERIES[0]]);
    let nesting = [
        ["first", "middle"],
        ["last", "outer"],
        ["middle", "wrapper"],
        ["wrapper", "outer"],
    ];
    assert_eq!(answers, json!([[nesting, []], [nesting, []]]));
}
