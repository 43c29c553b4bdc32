//! Stragglers that only a comparison of single steps shows, and jobs that cannot be judged.

use serde_json::{Value, json};

use crate::job::{Job, Link};
use crate::support::{Folder, assert_says, columns};

const DELAY: u64 = 500_000;

/// The stragglers, and the summary's text.
fn judge(job: &Job) -> (Value, String) {
    let folder = Folder::new();
    job.write(&folder, "job");
    let stragglers = folder.summary("job")["job"]["stragglers"].take();
    (stragglers, folder.succeed("summary job").stdout)
}

fn on_one_host(link: Link, ranks: u32, delay: fn(u32, usize) -> u64) -> Job {
    Job {
        link,
        ranks,
        ranks_a_host: ranks,
        delay,
        ..Job::default()
    }
}

#[test]
fn a_wait_in_an_ordinary_region_is_told_from_the_delay_before_or_after_it() {
    for (ranks, delayed_part) in [(2, "load"), (2, "save"), (8, "load"), (8, "save")] {
        let job = Job {
            delayed_part,
            ..on_one_host(Link::Unnamed, ranks, |rank, _| DELAY * u64::from(rank == 1))
        };
        let (found, text) = judge(&job);
        let expected = json!([["rank 1", "step/sync", true]]);
        assert_eq!(
            columns(&found, "label waits_in waited_for"),
            expected,
            "{text}"
        );
        assert_eq!(found[0]["cause"]["name"], format!("step/{delayed_part}"));
        let lag = found[0]["lag_ns"].as_u64().unwrap() / found[0]["steps"].as_u64().unwrap();
        assert!(lag.abs_diff(DELAY) < DELAY / 20, "{lag}");
    }
}

#[test]
fn an_inferred_wait_is_shown_as_waiting() {
    let folder = Folder::new();
    on_one_host(Link::Unnamed, 2, |rank, _| DELAY * u64::from(rank == 1)).write(&folder, "job");
    let job = folder.summary("job")["job"].take();
    let per_step = |nanos: &Value| nanos.as_u64().unwrap() / job["steps"].as_u64().unwrap();
    let both = |key| [0, 1].map(|rank| per_step(&job["ranks"][rank][key]));
    let (waits, work) = (both("inferred_wait_ns"), both("host_work_ns"));
    for excess in [waits[0] - waits[1], work[1] - work[0]] {
        assert!(excess.abs_diff(DELAY) < DELAY / 20, "{waits:?} {work:?}");
    }
    let mut spreads = job["spreads"].as_array().unwrap().iter();
    let sync = spreads.find(|it| it["name"] == "step/sync").unwrap();
    assert!(per_step(&sync["max_ns"]) - per_step(&sync["min_ns"]) < DELAY / 20);
    let text = folder.succeed("summary job").stdout;
    assert_says(&text, &["rank 0  waiting in ordinary regions (inferred)"]);
}

#[test]
fn a_delay_that_moves_from_rank_to_rank_is_found() {
    for link in [Link::Nccl, Link::Mpi, Link::Unnamed] {
        let delay = |rank, step| DELAY * u64::from(rank as usize == step % 4);
        let (found, text) = judge(&on_one_host(link, 4, delay));
        assert_eq!(columns(&found, "delayed_steps"), json!([[98]]), "{text}");
        assert_eq!(found[0]["other_labels"].as_array().unwrap().len(), 3);
        assert_says(
            &text,
            &[
                "a delay moves from rank to rank",
                "region step/load on the host takes it",
            ],
        );
    }
}

#[test]
fn a_delay_in_one_step_of_ten_is_found() {
    for link in [Link::Nccl, Link::Mpi, Link::Unnamed] {
        let delay = |rank, step| DELAY / 2 * u64::from(rank == 1 && step % 10 == 5);
        let (found, text) = judge(&on_one_host(link, 2, delay));
        assert_eq!(
            columns(&found, "label other_labels"),
            json!([["rank 1", []]])
        );
        assert_says(&text, &["in 10 of 98 steps: region step/load on the host"]);
    }
}

#[test]
fn a_slow_warm_up_or_one_small_hiccup_makes_no_straggler() {
    let delays: [fn(u32, usize) -> u64; 2] = [
        |rank, step| 100 * DELAY * u64::from(rank == 1 && step < 4),
        |rank, step| 6 * DELAY * u64::from(rank == 1 && step == 50),
    ];
    for delay in delays {
        let (_, text) = judge(&on_one_host(Link::Nccl, 2, delay));
        assert_says(&text, &["No rank stands out."]);
    }
}

#[test]
fn no_all_clear_is_given_where_a_straggler_could_hide() {
    let healthy = on_one_host(Link::Unnamed, 2, |_, _| 0);
    // The hosts' wall clocks differ by more than the delay.
    let unaligned = Job {
        ranks_a_host: 1,
        delay: |rank, _| DELAY * u64::from(rank == 1),
        ..healthy.clone()
    };
    let short = Job {
        steps: 3,
        ..Job::default()
    };
    for (job, reason) in [
        (healthy, "no collective was recorded"),
        (unaligned, "no collective was recorded"),
        (short, "not compared step by step"),
    ] {
        let (found, text) = judge(&job);
        assert_eq!(found, json!([]));
        assert_says(&text, &["A straggler cannot be ruled out", reason]);
        assert!(!text.contains("No rank stands out"));
    }
}

#[test]
fn a_diff_puts_the_cause_first_and_marks_the_waiting() {
    for (link, wait) in [
        (Link::Unnamed, "sync"),
        (Link::Mpi, "MPI_Allreduce"),
        (Link::Nccl, "ncclDevKernel_AllReduce_Sum_f32_RING_LL"),
    ] {
        let folder = Folder::new();
        on_one_host(link, 2, |_, _| 0).write(&folder, "healthy");
        on_one_host(link, 2, |rank, _| DELAY * u64::from(rank == 1)).write(&folder, "slow");
        for sides in ["healthy slow", "slow healthy"] {
            let changes = columns(
                &folder.json(&format!("diff {sides}"))["changes"],
                "name role",
            );
            assert_eq!(changes[0], json!(["load", "cause"]));
            assert!(
                changes
                    .as_array()
                    .unwrap()
                    .contains(&json!([wait, "waiting"])),
                "{changes}"
            );
        }
        let text = folder.succeed("diff healthy slow").stdout;
        assert_says(&text, &["Straggler after: rank 1 ", ", waiting"]);
    }
}
