//! `report`: what the page says. `browser` has how it behaves.

use std::path::Path;
use std::sync::Arc;

use rocprof_core::model::{Aggregation, Counter, Formula, Operator, Reading, Step};

use crate::job::Job;
use crate::program::{Program, profiled};
use crate::support::{Folder, assert_says};

pub(crate) const ATTACK: &str = "</script><img src=x onerror=alert(1)>";

/// The page of `inputs`, with a space in place of each tag.
fn page_text(folder: &Folder, inputs: &str) -> String {
    folder.succeed(&format!("report {inputs} -o out.html"));
    let page = folder.text("out.html");
    let main = &page[page.find("<main>").unwrap()..page.find("</main>").unwrap()];
    let texts = main.split('<').filter_map(|it| Some(it.split_once('>')?.1));
    let words: Vec<_> = texts.flat_map(str::split_whitespace).collect();
    words.join(" ")
}

fn section<'a>(text: &'a str, from: &str, to: &str) -> &'a str {
    let rest = &text[text.find(from).expect(from)..];
    &rest[..rest.find(to).expect(to)]
}

/// A timed run and a counted one, with `name` wherever a user's text can be.
pub(crate) fn two_runs(name: &str) -> Folder {
    let folder = Folder::new();
    let step = |program: &mut Program, number| {
        program.host("load", 900 + number);
        program.region("forward", |program| {
            program.region_with(name, &[(name, number)], |it| it.kernel(0, name, 100));
            program.host("tiny", 1);
            program.kernel(0, "gemm", 300);
        });
    };
    folder.write("runs/1.rocprof", Program::run(1, |it| it.steps(step)));
    let counted = Program::run(2, |program| {
        program.counters = vec![("fp32_flops", 1e9), ("bytes_read", 2e8)];
        program.kernel(0, name, 100);
        program.kernel(0, "gemm", 1000);
    });
    folder.write("runs/2.rocprof", counted);
    folder
}

#[test]
fn the_page_has_findings_first_and_excludes_a_counted_run_from_the_times() {
    let text = page_text(&two_runs("relu"), "runs");
    let order = [
        "Findings",
        "Regions",
        "Devices",
        "Kernel Calls",
        "Counters",
        "What was lost",
    ];
    let mut rest = &*text;
    for heading in order {
        rest = &rest[rest.find(heading).expect(heading)..];
    }
    assert_says(
        &text,
        &[
            "The GPU waits for the host step/load",
            "gemm 40 12.0 ms 75.0%",
        ],
    );
    // At 5 operations a byte, the memory's 5.3 TB/s allow 26.5 TFLOP/s.
    let point = "relu counters 5 10.0 TFLOP/s 2.00 TB/s 37.7%";
    assert_says(
        &text,
        &[
            point,
            "Counted in process (pid 2)",
            "(pid 2) is left out of the times",
        ],
    );
}

#[test]
fn a_count_has_a_total_and_a_percentage_has_none() {
    let ratio = vec![
        Step::Input(0),
        Step::Input(1),
        Step::Apply(Operator::Divide),
    ];
    let ratio = Aggregation::Formula(Formula::new(ratio).unwrap());
    let counter = Arc::new(Counter::new("L2CacheHit", ratio));
    let folder = profiled(|program| {
        for (waves, percent) in [(100.0, 60.0), (300.0, 80.0)] {
            let mut reading = Reading::new(Arc::clone(&counter), percent);
            reading.inputs = vec![percent * 10.0, 10.0];
            (program.counters, program.derived) = (vec![("SQ_WAVES", waves)], Some(reading));
            program.kernel(0, "gemm", 100);
        }
    });
    let rows = [
        "Total Mean per kernel",
        "SQ_WAVES 400 200",
        "L2CacheHit - 70",
    ];
    assert_says(&page_text(&folder, "in.rocprof"), &rows);
}

#[test]
fn the_roofline_joins_counters_that_took_turns_and_trusts_the_least_disturbed_time() {
    let folder = profiled(|program| {
        // Counting arithmetic slows a kernel, and one that was replayed has no time.
        let turns = [
            ("bytes_read", 2e8, 100),
            ("fp32_flops", 4e8, 900),
            ("matrix_flops", 6e8, 0),
        ];
        for (turn, (counter, value, micros)) in turns.into_iter().enumerate() {
            program.counters = vec![(counter, value)];
            program.kernel(0, "gemm", micros);
            (turn < 2).then(|| program.kernel(0, "rare", micros));
        }
    });
    let alone = page_text(&folder, "in.rocprof");
    assert_says(&alone, &["1. gemm counters 5 10.0 TFLOP/s 2.00 TB/s"]);
    let table = section(&alone, "1. gemm counters", "Counted in");
    assert!(!table.contains("rare") && !table.contains('%'), "{table}");

    folder.write(
        "plain.rocprof",
        Program::run(8, |it| it.kernel(0, "gemm", 50)),
    );
    let beside = page_text(&folder, "in.rocprof plain.rocprof");
    assert_says(&beside, &["1. gemm counters 5 20.0 TFLOP/s 4.00 TB/s"]);
}

#[test]
fn a_step_has_its_own_gpu_work_where_the_host_is_far_ahead() {
    let folder = profiled(|program| {
        for _ in 0..41 {
            program.region("step", |it| (0..3).for_each(|_| it.kernel(0, "gemm", 2000)));
        }
        program.wait();
    });
    let text = page_text(&folder, "in.rocprof");
    let caption = section(&text, "A typical step", "Thread");
    assert_says(caption, &[", 6.00 ms", "ms ahead"]);
    let page = folder.text("out.html");
    assert_says(&page, &["step: 6.00 ms in 3 kernels and copies"]);
}

#[test]
fn the_slowest_step_is_the_gpus_where_the_host_is_far_ahead() {
    let folder = profiled(|program| {
        for number in 1..=41 {
            program.region("step", |it| {
                it.host("load", if number == 20 { 500 } else { 10 });
                it.kernel(0, "gemm", if number == 30 { 9000 } else { 6000 });
            });
        }
        program.wait();
    });
    let text = page_text(&folder, "in.rocprof");
    let caption = section(&text, "The slowest steady step", "Thread");
    assert_says(caption, &["number 30, 9.00 ms"]);
}

#[test]
fn a_name_is_never_markup() {
    let folder = two_runs(ATTACK);
    let text = page_text(&folder, "runs");
    assert!(text.matches("&lt;/script&gt;&lt;img src=x").count() >= 6);
    let page = folder.text("out.html");
    assert!(!page.contains("<img") && page.matches("</script>").count() == 1);
}

#[test]
fn a_job_has_its_straggler_and_its_missing_rank() {
    let (folder, mut job) = (Folder::new(), Job::default());
    job.pace = |rank, part| {
        if (rank, part) == (5, "load") {
            3.0
        } else {
            1.0
        }
    };
    job.write(&folder, "job");
    std::fs::remove_file(folder.path("job/rank2.rocprof")).unwrap();
    let text = page_text(&folder, "job");
    let parts = [
        "Straggler: rank 5",
        "region step/load",
        "no profile was found for rank 2",
    ];
    assert_says(section(&text, "Straggler:", "What was lost"), &parts);
}

#[test]
fn any_number_of_long_names_fits_in_five_megabytes() {
    let folder = profiled(|program| {
        for number in 0..3000 {
            let name = format!("{number}{}", "\"".repeat(1000));
            program.region(&name, |program| program.kernel(0, &name, 100));
            program.host(&format!("{name}!"), 200);
        }
    });
    let text = page_text(&folder, "in.rocprof");
    assert_says(&text, &["more, which the command's other outputs include"]);
    assert!(folder.read("out.html").len() < 5_000_000);
}

#[test]
fn a_failed_report_leaves_what_was_there() {
    let folder = profiled(|program| program.host("load", 1));
    assert_says(
        &folder.refuse("report in.rocprof -o in.rocprof"),
        &["must end in .html"],
    );
    folder.succeed("report in.rocprof -o out.html");
    let earlier = folder.text("out.html");
    assert_says(
        &folder.refuse("report in.rocprof -o out.html --pid 9"),
        &["no process"],
    );
    assert_eq!(folder.text("out.html"), earlier);
    assert_eq!(folder.list("."), ["in.rocprof", "out.html"]);
}

#[test]
fn charts_have_values_and_a_slow_instance_has_its_number() {
    let folder = profiled(|program| {
        program.steps(|program, number| {
            program.host("load", if number == 17 { 5000 } else { 100 });
            program.kernel(0, "gemm", 100);
        });
    });
    let text = page_text(&folder, "in.rocprof");
    let labels = [
        "Own time",
        "Mean wait",
        "100% 50% 0%",
        ": 0.0% busy",
        "Time since the profile began",
    ];
    assert_says(&text, &labels);
    assert_says(
        &text,
        &["Call Time At Thread Arguments Against the median 18 5.11 ms"],
    );
}

mod shared_data {
    use super::*;

    fn text_of(input: &str) -> String {
        let data = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared/data");
        page_text(&Folder::new(), data.join(input).to_str().unwrap())
    }

    #[test]
    #[ignore = "needs ../shared"]
    fn a_run_without_host_events_has_unexplained_idle_time() {
        let text = text_of("rocprofv3/json-gfx950-training");
        let parts = [
            "Streams 567",
            "Steady state: 48 steps of 47.6 ms",
            "RCCL takes 87.2% of kernel time",
            "455 ms of idle time is unexplained: the input has no host events",
        ];
        assert_says(&text, &parts);
    }

    #[test]
    #[ignore = "needs ../shared"]
    fn a_thinned_run_has_no_idle_time_and_its_counter_files_get_separate_tables() {
        let text = text_of("rocprofv3/llm-decode-gfx1151");
        let parts = [
            "No findings, but",
            "4,590 of the dispatch ids from 164 to 4,897 are missing",
            "Kernel time 1.86 ms Kernels 144",
        ];
        assert_says(&text, &parts);
        assert!(!text.contains("Idle share") && !text.contains("not finished"));
        let fetches = section(&text, "Counted in process (pid 2684191)", "(pid 2684167)");
        assert!(fetches.contains("FETCH_SIZE") && !fetches.contains("L2CacheHit"));
    }

    #[test]
    #[ignore = "needs ../shared"]
    fn sampled_instructions_are_listed() {
        let text = text_of("rocprofv3/pc-sampling-gfx1201");
        assert_says(
            &text,
            &["Hot instructions", "PC samples Instruction Samples Share"],
        );
    }
}
