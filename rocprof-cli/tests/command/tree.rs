//! `tree` and `tail`.

use std::time::Duration;

use rocprof_core::capture::SiteHandle;
use rocprof_core::model::{Outcome, RegionId, Site, SiteKind};
use serde_json::json;

use crate::program::{Program, at, profiled};
use crate::support::{Folder, assert_says, columns, rows};

#[test]
fn overlapping_kernels_count_once_in_busy_time() {
    let folder = profiled(|program| {
        program.steps(|program, number| {
            program.host("load", 100 + number);
            program.region("forward", |program| {
                program.kernel(0, "a", 200);
                program.region("side", |program| program.kernel(1, "b", 100));
            });
        });
        program.kernel(0, "c", 10);
    });
    let tree = &folder.json("tree in.rocprof")["tree"];
    let keys = "path calls total_ns own_ns launches gpu_ns gpu_busy_ns mean_wait_ns";
    let expected = json!([
        [
            "step", 40, 13_140_000, 8_040_000, 80, 12_000_000, 8_000_000, 6000
        ],
        [
            "step/forward",
            40,
            320_000,
            160_000,
            80,
            12_000_000,
            8_000_000,
            6000
        ],
        [
            "step/forward/side",
            40,
            160_000,
            160_000,
            40,
            4_000_000,
            4_000_000,
            6000
        ],
        [
            "step/load",
            40,
            4_780_000,
            4_780_000,
            null,
            null,
            null,
            null
        ],
        ["(no region)", null, null, null, 1, 10_000, 10_000, 6000],
    ]);
    assert_eq!(columns(tree, keys), expected);
    let spread = columns(tree, "p50_ns p90_ns p99_ns max_ns");
    assert_eq!(spread[3], json!([119_000, 135_000, 139_000, 139_000]));

    let table = folder.succeed("tree in.rocprof").stdout;
    assert_says(&table, &["6.00 µs  step\n", "6.00 µs      side\n"]);
    let csv = folder.succeed("tree in.rocprof --format csv").stdout;
    assert_eq!(rows(csv.as_bytes())[2]["gpu_busy_ns"], "4000000");
}

#[test]
fn each_path_lists_its_heaviest_kernels_with_those_of_nested_regions() {
    let folder = profiled(|program| {
        program.steps(|program, _| {
            program.kernel(0, "a", 30);
            program.kernel(0, "light", 10);
            program.region("forward", |program| {
                program.kernel(0, "a", 20);
                program.kernel(0, "b", 40);
            });
        });
        program.kernel(0, "c", 10);
    });
    let kernels = &folder.json("tree in.rocprof --kernels --top 2")["kernels"];
    let expected = json!([
        ["step", "a", 80, 2_000_000, 25_000],
        ["step", "b", 40, 1_600_000, 40_000],
        ["step/forward", "b", 40, 1_600_000, 40_000],
        ["step/forward", "a", 40, 800_000, 20_000],
        ["(no region)", "c", 1, 10_000, 10_000],
    ]);
    assert_eq!(columns(kernels, "path name calls gpu_ns mean_ns"), expected);
    let table = folder.succeed("tree in.rocprof --kernels").stdout;
    assert_says(&table, &["10.0%  10.0 µs  step          light\n"]);
    assert!(folder.json("tree in.rocprof").get("kernels").is_none());
}

#[test]
fn a_task_owns_only_its_polls_and_an_open_region_has_no_time() {
    let site = |name| SiteHandle::new(Site::new(name, SiteKind::Plain).into(), 0);
    let folder = profiled(|program| {
        let (fetch, task) = (
            site("fetch"),
            RegionId {
                thread: 0,
                serial: 1,
            },
        );
        let mut thread = program.writer.thread(0).unwrap();
        thread.begin_task(&fetch, task.serial, at(0), &[]);
        thread.enter(&fetch, task, at(100));
        program.now = 130;
        program.host("parse", 50);
        program.writer.thread(0).unwrap().end(at(180));
        let busy = Duration::from_micros(80);
        (program.writer).end_task(task, at(900), busy, Outcome::Finished);

        let mut thread = program.writer.thread(0).unwrap();
        thread.begin(&site("main"), 3, at(1000), &[]);
        program.now = 1100;
        program.host("load", 20);
    });
    let tree = &folder.json("tree in.rocprof")["tree"];
    let expected = json!([
        ["fetch", 1, 900_000, 30_000],
        ["fetch/parse", 1, 50_000, 50_000],
        ["main", 0, null, null],
        ["main/load", 1, 20_000, 20_000],
    ]);
    assert_eq!(columns(tree, "path calls total_ns own_ns"), expected);
}

#[test]
fn a_name_is_one_frame_of_a_folded_stack_and_no_formula() {
    let folder = profiled(|program| {
        program.region("=a;b\nc", |program| {
            program.host("load", 7);
            program.kernel(0, "_Z4reluPf", 20);
        });
    });
    let stacks = |time| {
        folder
            .succeed(&format!("tree in.rocprof --folded {time}"))
            .stdout
    };
    assert_eq!(stacks("host"), "=a,b\\nc 4000\n=a,b\\nc;load 7000\n");
    assert_eq!(stacks("gpu"), "=a,b\\nc;relu(float*) 20000\n");
    let csv = folder.succeed("tree in.rocprof --format csv").stdout;
    assert_eq!(rows(csv.as_bytes())[0]["path"], "'=a;b\nc");
}

#[test]
fn the_paths_of_several_processes_are_added_up() {
    let folder = Folder::new();
    for pid in [1, 2] {
        let steps = |program: &mut Program| program.steps(|it, _| it.kernel(0, "a", 100));
        folder.write(&format!("job/{pid}.rocprof"), Program::run(pid, steps));
    }
    let tree = &folder.json("tree job")["tree"];
    let expected = json!([["step", 80, 8_000_000]]);
    assert_eq!(columns(tree, "path calls gpu_busy_ns"), expected);
}

/// Every third step is long. Step 7 loads slowly, and step 20 launches a kernel again.
fn uneven_steps() -> Folder {
    profiled(|program| {
        for number in 0..40 {
            let arguments = [("number", number), ("long", u64::from(number % 3 == 0))];
            program.region_with("step", &arguments, |program| {
                program.region("input", |program| {
                    program.host("load", if number == 7 { 9100 } else { 100 });
                });
                program.now += if number % 3 == 0 { 50 } else { 0 };
                let launches = if number == 20 { 5 } else { 1 };
                (0..launches).for_each(|_| program.kernel(0, "gemm", 1000));
                program.region("wait", Program::wait);
            });
        }
    })
}

#[test]
fn the_slowest_instances_say_what_differed() {
    let folder = uneven_steps();
    let tail = &folder.json("tail step in.rocprof --top 2")["instances"];
    let expected = json!([
        [
            10_109_000,
            ["number=7", "long=0"],
            ["+9.00 ms in input/load"]
        ],
        [
            5_109_000,
            ["number=20", "long=0"],
            [
                "+4.00 ms in kernel gemm (5 times, not 1)",
                "+3.98 ms in wait"
            ]
        ],
        [1_109_000, ["number=1", "long=0"], ["(the median)"]],
    ]);
    assert_eq!(columns(tail, "duration_ns arguments differences"), expected);

    let by_path = folder.succeed("tail step/input/load in.rocprof").stdout;
    assert_says(
        &by_path,
        &["40 calls, median 100 µs", "+9.00 ms in its own time"],
    );
}

#[test]
fn instances_are_grouped_by_an_argument() {
    let groups = &uneven_steps().json("tail step in.rocprof --by long")["groups"];
    let expected = json!([
        ["1", 14, 1_159_000, 1_159_000],
        ["0", 26, 1_109_000, 10_109_000]
    ]);
    assert_eq!(columns(groups, "value calls p50_ns max_ns"), expected);
}

#[test]
fn a_mistaken_region_or_argument_is_refused_with_a_hint() {
    let folder = uneven_steps();
    assert_says(
        &folder.refuse("tail setp in.rocprof"),
        &["the nearest is \"step\""],
    );
    let refusal = folder.refuse("tail step in.rocprof --by size");
    assert_says(
        &refusal,
        &["no region \"step\" has an argument \"size\"", "\"long\""],
    );

    let folder = profiled(|program| {
        (0..=10_000).for_each(|it| program.region_with("step", &[("number", it)], |_| {}));
    });
    let refusal = folder.refuse("tail step in.rocprof --by number");
    assert_says(&refusal, &["more than the limit of 10,000 values"]);
}

#[test]
fn a_recursion_with_too_many_paths_is_merged_and_keeps_its_time() {
    fn walk(program: &mut Program, name: &str, depth: u32) {
        program.region(name, |program| match depth {
            0 => program.kernel(0, "leaf", 1),
            _ => ["left", "right"]
                .into_iter()
                .for_each(|it| walk(program, it, depth - 1)),
        });
    }
    let folder = profiled(|program| {
        walk(program, "root", 14);
        program.region("after", |program| program.host("inside", 7));
    });
    let printed = folder.succeed("tree in.rocprof --format csv");
    assert_says(&printed.stderr, &["more than 20,000 region paths"]);
    let paths = rows(printed.stdout.as_bytes());
    assert!(paths.len() < 20_010, "{}", paths.len());
    let nanos = |column| {
        paths
            .iter()
            .map(move |row| row[column].parse::<u64>().unwrap())
    };
    let leaves = 1 << 14;
    assert_eq!(nanos("own_ns").sum::<u64>(), leaves * 4000 + 7000);
    let root = [&paths[0]["path"], &paths[0]["kernels"]];
    assert_eq!(root, ["root", &leaves.to_string()]);
    assert_eq!(paths.last().unwrap()["path"], "after/inside");
}
