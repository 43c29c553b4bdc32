//! `memory`, and the curves of the timeline and the report.

use std::sync::Arc;

use rocprof_core::model::*;
use serde_json::{Value, json};

use crate::budget::switch;
use crate::program::{Program, at, profiled};
use crate::support::{Folder, assert_says, columns, rows};

const MB: u64 = 1_000_000;
const RESERVED: u64 = 2000 * MB;

/// Writes an operation at the current time, which then moves on.
fn write(program: &mut Program, names: [&str; 2], block: [u64; 2], allocated: Option<u64>) {
    let (gpu, time) = (program.gpu(), at(program.now));
    let mut thread = program.writer.thread(0).unwrap();
    let operation = Arc::new(Operation::new(names[0], names[1]));
    let mut call = Call::new(operation, thread.thread().clone(), time, time);
    call.region = thread.region();
    let totals = allocated.map(|it| [("allocated", it), ("reserved", RESERVED)]);
    let argument = |(name, bytes)| Argument::new(name, rocprof_core::model::Value::Unsigned(bytes));
    call.arguments = totals.into_iter().flatten().map(argument).collect();
    let mut allocation = Allocation::new(call);
    allocation.agent = (names[1] != "MEMORY_ALLOCATION_FREE").then_some(gpu);
    [allocation.address, allocation.bytes] = block;
    thread.allocation(&allocation);
    program.now += 10;
}

fn take(program: &mut Program, address: u64, bytes: u64) {
    let names = ["MEMORY_ALLOCATION", "MEMORY_ALLOCATION_ALLOCATE"];
    write(program, names, [address, bytes], None);
}

fn give(program: &mut Program, address: u64) {
    write(
        program,
        ["MEMORY_ALLOCATION", "MEMORY_ALLOCATION_FREE"],
        [address, 0],
        None,
    );
}

/// PyTorch's allocator, with the bytes that it has handed out.
struct Torch(u64);

impl Torch {
    fn act(&mut self, program: &mut Program, name: &str, address: u64, bytes: u64) {
        match name {
            "ALLOCATE" => self.0 += bytes,
            "FREE" => self.0 -= bytes,
            _ => {}
        }
        let allocated = (name != "DETACH").then_some(self.0);
        write(
            program,
            ["PYTORCH_ALLOCATOR", name],
            [address, bytes],
            allocated,
        );
    }

    /// Its output is 10 MB, and its backward pass needs 50 MB for a while.
    fn step(&mut self, program: &mut Program, number: u64, keeps_output: bool) {
        let output = 100 + number;
        program.region("step", |program| {
            program.region("forward", |program| {
                let head = Site::new("head", SiteKind::Module);
                program.region_at(head, &[], |it| self.act(it, "ALLOCATE", output, 10 * MB));
            });
            program.region("backward", |program| {
                if number == 2 {
                    self.act(program, "ALLOCATE", 3, 7 * MB);
                }
                self.act(program, "ALLOCATE", 2, 50 * MB);
                self.act(program, "FREE", 2, 50 * MB);
            });
            program.region("metrics", |it| self.act(it, "DETACH", output, 0));
            if !keeps_output {
                self.act(program, "FREE", output, 10 * MB);
            }
        });
    }
}

/// 5 MB from before the profile, 100 MB of weights, and twenty steps.
fn training(program: &mut Program, leaks: bool) -> Torch {
    let mut torch = Torch(5 * MB);
    program.region("load", |it| torch.act(it, "ALLOCATE", 1, 100 * MB));
    (0..20).for_each(|number| torch.step(program, number, leaks));
    torch
}

fn peaks(answer: &Value) -> Value {
    columns(&answer["devices"], "allocator peak_bytes peak_is_exact")
}

fn holders(answer: &Value) -> Value {
    columns(&answer["regions"], "region peak_bytes")
}

#[test]
fn a_leak_is_named_and_the_failure_explained() {
    let folder = profiled(|program| {
        let mut torch = training(program, true);
        program.region("last", |it| torch.act(it, "OUT_OF_MEMORY", 0, 900 * MB));
    });
    let answer = folder.json("memory in.rocprof");
    assert_eq!(
        columns(
            &answer["devices"],
            "peak_bytes unused_bytes end_bytes peak_region failures"
        ),
        json!([[362 * MB, 1638 * MB, 312 * MB, "step/backward", 1]])
    );
    assert_eq!(
        columns(
            &answer["regions"],
            "region detached_in peak_bytes failure_bytes"
        ),
        json!([
            ["step/forward", "step/metrics", 190 * MB, 200 * MB],
            ["load", null, 100 * MB, 100 * MB],
            ["step/backward", null, 57 * MB, 7 * MB],
            ["step/forward", null, 10 * MB, 0],
            ["(not recorded)", null, 5 * MB, 5 * MB],
        ])
    );
    assert_eq!(
        columns(&answer["modules"], "module peak_bytes"),
        json!([["head", 200 * MB]])
    );
    assert_eq!(
        columns(
            &answer["growth"],
            "region module detached_in bytes_per_step"
        ),
        json!([["step/forward", "head", "step/metrics", 10 * MB]])
    );
    let sentences = [
        "last asked for 900 MB, with 312 MB in use and 1.69 GB more reserved.",
        "The peak on GPU 0 was 362 MB (362,000,000 bytes)",
        "grows by 10.0 MB a step. It was allocated in step/forward (module head), and kept after \
         a detach() in step/metrics.",
    ];
    assert_says(&folder.succeed("memory in.rocprof").stdout, &sentences);
    let csv = folder.succeed("memory in.rocprof --format csv").stdout;
    assert_eq!(rows(csv.as_bytes())[1]["peak_bytes"], "100000000");
    folder.succeed("report in.rocprof -o page.html");
    assert_says(
        &folder.text("page.html"),
        &[&sentences[..], &["peak 362 MB"]].concat(),
    );
}

#[test]
fn what_is_taken_once_or_comes_and_goes_does_not_grow() {
    let folder = profiled(|it| training(it, false).act(it, "OUT_OF_MEMORY", 0, 900 * MB));
    assert_eq!(folder.json("memory in.rocprof")["growth"], json!([]));
    assert_says(
        &folder.succeed("memory in.rocprof").stdout,
        &[
            "Nothing grew steadily over 18 steps.",
            "Another 1.89 GB was reserved and unused",
        ],
    );
    let unknown = folder.succeed("memory in.rocprof --whole-run").stdout;
    assert_says(&unknown, &["Growth is unknown"]);
}

#[test]
fn the_drivers_operations_count_in_time_order_and_apart_from_pytorchs() {
    let folder = profiled(|program| {
        // As another thread's would, the free arrives before its allocation.
        program.now = 100;
        give(program, 1);
        program.now = 0;
        program.region("early", |it| take(it, 1, 30 * MB));
        program.now = 200;
        program.region("segment", |it| take(it, 2, RESERVED));
        Torch(0).act(program, "ALLOCATE", 2, MB);
    });
    let answer = folder.json("memory in.rocprof");
    assert_eq!(
        peaks(&answer),
        json!([["driver", RESERVED, true], ["PyTorch", MB, true]])
    );
    assert_eq!(
        holders(&answer),
        json!([["segment", RESERVED], ["(no region)", MB]])
    );
    assert_says(&answer["notes"].to_string(), &["do not add the two"]);

    folder.succeed("convert in.rocprof -o trace.json --to chrome");
    let trace: Value = serde_json::from_slice(&folder.read("trace.json")).unwrap();
    let curve = |name: &str| -> Vec<_> {
        let events = trace["traceEvents"].as_array().unwrap().iter();
        let points = events.filter(|it| it["ph"] == "C" && it["name"].to_string().contains(name));
        let value = |it: &Value| it["args"].as_object()?.values().next()?.as_f64();
        points.filter_map(value).map(|it| it as u64).collect()
    };
    assert_eq!(curve("from the driver"), [30 * MB, 0, RESERVED]);
    assert_eq!(curve("allocated by PyTorch"), [MB]);

    let printed = folder.convert("in.rocprof", "out.db");
    assert_says(&printed.stderr, &["operations of PyTorch's allocator"]);
    assert_eq!(
        peaks(&folder.json("memory out.db")),
        json!([["driver", RESERVED, true]])
    );
}

#[test]
fn a_block_may_have_been_freed_while_nothing_was_recorded() {
    let gaps: [fn(&mut Program); 2] = [
        |it| it.writer.pause(&Pause::new(at(it.now), at(it.now + 50))),
        |program| {
            switch(program, false);
            program.now += 50;
            switch(program, true);
        },
    ];
    for gap in gaps {
        let folder = profiled(|program| {
            let mut torch = Torch(0);
            program.region("before", |program| {
                take(program, 1, 30 * MB);
                torch.act(program, "ALLOCATE", 1, 3 * MB);
            });
            gap(program);
            program.now += 100;
            program.region("after", |program| {
                take(program, 2, 40 * MB);
                torch.act(program, "ALLOCATE", 2, 4 * MB);
            });
        });
        let answer = folder.json("memory in.rocprof");
        assert_eq!(
            peaks(&answer),
            json!([["driver", 40 * MB, false], ["PyTorch", 7 * MB, false]])
        );
        let expected = json!([
            ["after", 40 * MB],
            ["after", 4 * MB],
            ["(not recorded)", 3 * MB]
        ]);
        assert_eq!(holders(&answer), expected);
        assert_says(&answer["notes"].to_string(), &["may have been higher"]);
    }
}

#[test]
fn missing_operations_are_noticed() {
    let folder = profiled(|program| {
        take(program, 1, MB);
        give(program, 9);
        Torch(0).act(program, "ALLOCATE", 1, MB);
        Torch(5 * MB).act(program, "ALLOCATE", 2, MB);
    });
    let printed = folder.succeed("memory in.rocprof");
    assert_says(
        &printed.stderr,
        &[
            "1 free had no recorded allocation",
            "1 memory operation did not add up",
        ],
    );
    assert_eq!(
        peaks(&folder.json("memory in.rocprof"))[0],
        json!(["driver", MB, false])
    );
}

#[test]
fn a_selection_narrows_the_answer_but_not_what_is_live() {
    let folder = profiled(|program| {
        program.region("lasting", |it| take(it, 1, 5 * MB));
        program.region("brief", |it| take(it, 2, 90 * MB));
        give(program, 2);
        program.now = 2000;
        program.region("late", |it| take(it, 3, MB));
    });
    let held = |flags: &str| holders(&folder.json(&format!("memory in.rocprof {flags}")));
    assert_eq!(
        held("--start 1ms"),
        json!([["lasting", 5 * MB], ["late", MB]])
    );
    assert_eq!(
        held("--start 500us --end 1ms"),
        json!([["lasting", 5 * MB]])
    );
    assert_eq!(
        held("--region brief --device 0"),
        json!([["brief", 90 * MB]])
    );
    assert_eq!(held("--device 1"), json!([]));
}

#[test]
fn each_process_has_its_own_addresses() {
    let folder = Folder::new();
    for pid in [7, 8] {
        let capture = Program::run(pid, |it| take(it, 1, u64::from(pid) * MB));
        folder.write(&format!("job/{pid}.rocprof"), capture);
    }
    let devices = |flags| {
        columns(
            &folder.json(&format!("memory job {flags}"))["devices"],
            "pid peak_bytes",
        )
    };
    assert_eq!(devices(""), json!([[7, 7 * MB], [8, 8 * MB]]));
    assert_eq!(devices("--pid 8"), json!([[8, 8 * MB]]));
}

#[test]
fn a_profile_without_allocations_says_what_to_run() {
    let printed = profiled(|it| it.host("work", 10)).succeed("memory in.rocprof");
    assert_says(
        &printed.stdout,
        &["rocprof-rs run --domains copies,markers,allocations PROGRAM"],
    );
}

#[test]
fn pytorchs_traces_are_read_and_written() {
    let folder = profiled(|program| {
        let mut torch = training(program, true);
        program.region("last", |it| torch.act(it, "OUT_OF_MEMORY", 0, 900 * MB));
    });
    folder.succeed("convert in.rocprof --to pytorch -o out");
    let answer = folder.json("memory out");
    assert_eq!(peaks(&answer), json!([["PyTorch", 362 * MB, true]]));
    let failures = columns(&answer["failures"], "requested_bytes in_use_bytes");
    assert_eq!(failures, json!([[900 * MB, 312 * MB]]));
}
