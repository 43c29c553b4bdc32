//! Graphs that are traced as wholes, and the estimate of what tracing cost.

use serde_json::{Value, json};

use crate::program::{Program, profiled};
use crate::support::{Folder, assert_says, columns};

/// 200 tokens, each a replay of 50 kernels of 8 µs. `is_whole` tells how each is traced.
fn decode(program: &mut Program, is_marked: bool, is_whole: fn(u64) -> bool) {
    for number in 0..200 {
        let token = |it: &mut Program| {
            it.graph(50, 8, is_whole(number));
            it.wait();
        };
        match is_marked {
            true => program.region("token", token),
            false => token(program),
        }
    }
}

#[test]
fn whole_replays_are_gpu_time_and_their_sampled_kernels_are_not_counted_twice() {
    let folder = profiled(|it| decode(it, true, |number| number % 20 != 7));
    for export in ["out.json", "out.db"] {
        folder.convert("in.rocprof", export);
    }
    for input in ["in.rocprof", "out.json", "out.db"] {
        let summary = folder.summary(input);
        assert_eq!(summary["regions"][0]["gpu_ns"], 200 * 400_000);
        let expected = json!([["graph 3", 190, "whole"], ["node", 500, "sample"]]);
        assert_eq!(columns(&summary["kernels"], "name calls graph"), expected);
    }
    let text = folder.succeed("summary in.rocprof").stdout;
    assert_says(&text, &["500 kernels, 190 graph replays", "are a sample"]);
}

#[test]
fn replays_with_all_their_kernels_cause_no_finding_and_break_no_step() {
    for is_marked in [true, false] {
        let folder = profiled(|it| decode(it, is_marked, |number| number % 20 != 7));
        let answer = folder.json("findings in.rocprof");
        assert_eq!(answer["findings"], json!([]));
        let step = &answer["steady_state"];
        assert_eq!(step["account"][0]["per_step_ns"], 400_000, "{answer}");
    }
    let folder = profiled(|it| decode(it, true, |_| true));
    let text = folder.succeed("findings in.rocprof").stdout;
    assert_says(&text, &["No findings, but the kernels inside whole graphs"]);
}

#[test]
fn overhead_is_estimated_only_for_our_own_back_ends_and_for_all_events() {
    let folder = Folder::new();
    for (name, backend) in [("ours", "CUPTI 13.0"), ("theirs", "rocprofv3")] {
        let capture = Program::run_on(backend, 7, |it| decode(it, true, |_| false));
        folder.write(&format!("{name}.rocprof"), capture);
    }
    let overhead = |input: &str| folder.summary(input)["runs"][0]["overhead"].take();
    let ours = overhead("ours.rocprof");
    assert_eq!(ours["measured"], false);
    let per_kernel = ours["cost_ns"].as_u64().unwrap() / 10_000;
    assert!((1000..1500).contains(&per_kernel), "{ours}");
    assert_eq!(overhead("theirs.rocprof"), Value::Null);
    assert_eq!(overhead("ours.rocprof --end 10ms"), Value::Null);
    let text = folder.succeed("summary ours.rocprof").stdout;
    assert_says(&text, &["estimated from the numbers of launches"]);
}
