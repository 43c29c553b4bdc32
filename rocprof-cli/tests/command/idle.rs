//! `idle`.

use rocprof_core::model::{Loss, Losses, Pause};
use serde_json::{Value, json};

use crate::program::{Program, at, profiled};
use crate::support::{assert_says, columns};

#[test]
fn a_gap_is_attributed_to_what_the_host_did_before_the_launch() {
    let folder = profiled(|program| {
        program.traces_calls = true;
        program.kernel(0, "first", 10);
        program.region("step", |program| {
            program.host("load", 512);
            program.now += 40;
            program.call("hipMalloc", 200);
            program.region("forward", |program| program.kernel(0, "second", 100));
        });
    });
    let idle = folder.json("idle in.rocprof");
    let device = columns(&idle["devices"], "span_ns busy_ns idle_ns");
    assert_eq!(device, json!([[856_000, 110_000, 746_000]]));
    let expected = json!([
        [500_000, "host code", null, "step/load"],
        [200_000, "API call", "hipMalloc", "step"],
        [40_000, "host code", null, "step"],
        [6000, "launch latency", null, "step/forward"],
    ]);
    assert_eq!(
        columns(&idle["causes"], "idle_ns cause call region"),
        expected
    );
}

#[test]
fn busy_and_idle_time_add_up_to_the_span_in_any_program() {
    fn act(program: &mut Program, random: &mut fastrand::Rng, depth: u32) {
        let (stream, micros) = (random.usize(..4), random.u64(..300));
        match random.u8(..10) {
            0..3 => program.kernel(stream, "kernel", micros),
            3 => program.copy(stream, 4096, micros),
            4 => program.wait(),
            5 | 6 if depth < 4 => program.region(&stream.to_string(), |program| {
                (0..random.u8(..5)).for_each(|_| act(program, random, depth + 1));
            }),
            _ => program.now += micros,
        }
    }
    for seed in 0..12 {
        let (mut random, mut work) = (fastrand::Rng::with_seed(seed), Vec::new());
        let folder = profiled(|program| {
            program.traces_calls = seed % 2 == 0;
            (0..300).for_each(|_| act(program, &mut random, 0));
            work = program.work.clone();
        });
        let first = work.iter().map(|it| it.0).min().unwrap();
        let last = work.iter().map(|it| it.1).max().unwrap();
        let is_busy = |&time: &u64| work.iter().any(|&(from, to)| (from..to).contains(&time));
        let busy = 1000 * (first..last).filter(is_busy).count() as u64;
        let span = 1000 * (last - first);

        let steady = &folder.json("idle in.rocprof --step kernel");
        let nanos = |row: &Value| row["idle_ns"].as_u64().unwrap();
        let explained: u64 = steady["causes"].as_array().unwrap().iter().map(nanos).sum();
        assert_eq!(explained, nanos(&steady["devices"][0]), "seed {seed}");

        let idle = folder.json("idle in.rocprof --whole-run");
        let device = columns(&idle["devices"], "span_ns busy_ns idle_ns");
        assert_eq!(device, json!([[span, busy, span - busy]]), "seed {seed}");
        let causes = idle["causes"].as_array().unwrap().iter();
        let explained: u64 = causes.map(|it| it["idle_ns"].as_u64().unwrap()).sum();
        assert_eq!(explained, span - busy, "seed {seed}");

        let tree = folder.json("tree in.rocprof");
        let paths = tree["tree"].as_array().unwrap().iter();
        let nanos = |row: &Value, key| row[key].as_u64().unwrap_or(0);
        let is_root = |row: &&Value| !row["path"].as_str().unwrap().contains('/');
        let own: u64 = paths.clone().map(|row| nanos(row, "own_ns")).sum();
        let total: u64 = paths.filter(is_root).map(|it| nanos(it, "total_ns")).sum();
        assert_eq!(own, total, "seed {seed}");
    }
}

#[test]
fn a_pause_is_not_idle_time() {
    let folder = profiled(|program| {
        for _ in 0..10 {
            program.kernel(0, "kernel", 1000);
            program.wait();
            let pause = Pause::new(at(program.now), at(program.now + 50_000));
            program.now += 50_000;
            program.dispatches += 50;
            program.writer.pause(&pause);
        }
    });
    folder.convert("in.rocprof", "again.rocprof");
    for capture in ["in.rocprof", "again.rocprof"] {
        let idle = folder.json(&format!("idle {capture} --whole-run"));
        let device = columns(&idle["devices"], "busy_ns idle_ns paused_ns");
        assert_eq!(device, json!([[10_000_000, 0, 9 * 50_009_000]]));
    }
}

#[test]
fn no_idle_time_is_claimed_where_work_may_be_missing_or_held_back() {
    let lose_records = |program: &mut Program| {
        let mut losses = Losses::default();
        losses[Loss::GpuRecords] = 1;
        program.writer.losses(&losses);
    };
    let cases: [(fn(&mut Program), _, _); 5] = [
        (|it| it.writer.filtered(), "", "a filter or a selection"),
        (|_| {}, "--kernel a", "a filter or a selection"),
        (lose_records, "", "records were lost"),
        (
            |it| it.dispatches += 1,
            "",
            "39 of the dispatch ids from 2 to 120",
        ),
        (
            |it| it.counters = vec![("SQ_WAVES", 1.0)],
            "",
            "one at a time",
        ),
    ];
    for (spoil, selection, reason) in cases {
        let folder = profiled(|program| {
            program.steps(|program, _| {
                spoil(program);
                program.host("load", 1000);
                program.kernel(0, "a", 100);
                program.kernel(0, "b", 100);
            });
        });
        let idle = folder.json(&format!("idle in.rocprof {selection}"));
        assert_eq!(idle["devices"][0]["idle_ns"], Value::Null, "{reason}");
        assert_eq!(idle["causes"], json!([]));
        let findings = folder.succeed(&format!("findings in.rocprof {selection}"));
        assert_says(&findings.stdout, &["No findings, but"]);
        assert_says(&findings.stderr, &["no idle time is given", reason]);
    }
}
