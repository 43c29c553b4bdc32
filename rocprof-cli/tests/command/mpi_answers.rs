//! What is said of simulated MPI jobs, whose true times are known. Real ones are in `hpc`.

use std::fs;

use serde_json::{Value, json};
use test_support::mpi_job::{HALO_BYTES, MpiJob, TRANSFER_NANOS};

use crate::support::{Folder, assert_says, columns, rows};

const MS: u64 = 1_000_000;
/// Rank 2 works for 15 ms a step, and the others for 10.
const JOB: MpiJob = MpiJob {
    ranks: 12,
    steps: 100,
    reduces: true,
    is_marked: true,
    ranks_a_host: 4,
    work: |rank, _| if rank == 2 { 15 * MS } else { 10 * MS },
};

fn folder_with(job: MpiJob) -> Folder {
    let folder = Folder::new();
    job.write(&folder.path("job")).unwrap();
    folder
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

#[test]
fn waiting_is_told_from_moving_data_across_hosts() {
    let mpi = &folder_with(JOB).summary("job")["mpi"];
    let (calls, waiting) = (12 * 100, 11 * 100 * 5 * MS);
    assert_eq!(mpi["waiting_ns"], waiting);
    assert_eq!(mpi["mpi_ns"], waiting + 2 * calls * TRANSFER_NANOS);
    assert_eq!(
        [
            &mpi["matched_messages"],
            &mpi["matched_collectives"],
            &mpi["unmatched"]
        ],
        [2 * calls, 100, 0]
    );
    let halos = 2 * calls * HALO_BYTES;
    let expected = json!([
        ["MPI_Allreduce", calls, 9 * 100 * 5 * MS, 8 * calls, null],
        ["MPI_Waitall", calls, 2 * 100 * 5 * MS, null, halos],
        ["MPI_Irecv", 2 * calls, 0, null, null],
        ["MPI_Isend", 2 * calls, 0, halos, null],
        ["MPI_Init", 12, null, null, null],
        ["MPI_Finalize", 12, null, null, null],
    ]);
    assert_eq!(
        columns(
            &mpi["calls"],
            "name calls waiting_ns sent_bytes received_bytes"
        ),
        expected
    );
    let by_region = json!([["step", 9 * 100 * 5 * MS], ["step/halo", 2 * 100 * 5 * MS]]);
    assert_eq!(columns(&mpi["regions"], "region waiting_ns"), by_region);
    assert_eq!(
        mpi["pairs"][0],
        json!({"from": 0, "to": 1, "messages": 100, "bytes": 100 * HALO_BYTES})
    );
}

#[test]
fn a_ranks_waiting_leaves_out_the_start_of_mpi() {
    let folder = folder_with(JOB);
    let slowest = &folder.summary("job --whole-run")["job"]["ranks"][2];
    assert_eq!(slowest["host_wait_ns"], 2 * 100 * TRANSFER_NANOS);
}

#[test]
fn efficiency_is_load_balance_times_communication() {
    let efficiency = &folder_with(JOB).summary("job")["mpi"]["efficiency"];
    let (balance, communication) = ((11.0 * 10.0 + 15.0) / 12.0 / 15.0, 15.0 / 15.002);
    for (name, expected) in [
        ("load_balance", balance),
        ("communication", communication),
        ("parallel", balance * communication),
    ] {
        assert!(
            (number(&efficiency[name]) - expected).abs() < 1e-9,
            "{efficiency}"
        );
    }
}

#[test]
fn waiting_is_followed_through_a_chain_of_halos() {
    for reduces in [false, true] {
        let summary = folder_with(MpiJob {
            reduces,
            ranks_a_host: 12,
            ..JOB
        })
        .summary("job");
        let (mpi, culprit) = (&summary["mpi"], &summary["mpi"]["ranks"][2]);
        // Only its two neighbours ever wait for the rank itself.
        assert!(
            number(&culprit["caused_ns"]) > 0.99 * number(&mpi["waiting_ns"]),
            "{mpi}"
        );
        assert!(reduces || number(&culprit["indirect_ns"]) > 0.75 * number(&culprit["caused_ns"]));
        let [straggler] = &summary["job"]["stragglers"].as_array().unwrap()[..] else {
            panic!("{}", summary["job"]);
        };
        assert_eq!(
            [&straggler["label"], &straggler["cause"]["name"]],
            ["rank 2", "step/work"]
        );
    }
}

#[test]
fn a_job_without_regions_has_steps_and_a_straggler() {
    let folder = folder_with(MpiJob {
        is_marked: false,
        ..JOB
    });
    let text = folder.succeed("summary job").stdout;
    assert_says(
        &text,
        &[
            "MPI takes 30.6% of the ranks' time",
            "Straggler: rank 2 delays",
        ],
    );
    folder.succeed("report job -o job.html");
    let page = folder.text("job.html");
    assert_says(
        &page,
        &["rank 2, step 7: 15.0 ms", "From rank 11, to rank 0: 410 kB"],
    );
}

#[test]
fn ranks_that_are_slow_together_are_all_named() {
    let work = |rank, step| {
        if rank / 4 == 1 {
            15 * MS + (u64::from(rank) + step) % 4 * 10_000
        } else {
            10 * MS
        }
    };
    let stragglers = &folder_with(MpiJob { work, ..JOB }).summary("job")["job"]["stragglers"];
    let mut labels = Vec::from_iter(
        stragglers
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["label"].as_str().unwrap()),
    );
    labels.sort_unstable();
    assert_eq!(labels, ["rank 4", "rank 5", "rank 6", "rank 7"]);
}

#[test]
fn noise_names_no_rank() {
    let work =
        |rank, step| fastrand::Rng::with_seed(step << 32 | u64::from(rank)).u64(9 * MS..11 * MS);
    let job = &folder_with(MpiJob { work, ..JOB }).summary("job")["job"];
    assert_eq!(
        [&job["stragglers"], &job["doubt"]],
        [&json!([]), &Value::Null]
    );
}

#[test]
fn a_missing_rank_is_no_all_clear() {
    let folder = folder_with(JOB);
    fs::remove_file(folder.path("job/2.rocprof")).unwrap();
    let text = folder.succeed("summary job").stdout;
    let parts = [
        "and at least",
        "cannot be ruled out",
        "no profile was found for rank 2",
        "lack another rank's part",
    ];
    assert_says(&text, &parts);
    assert!(!text.contains("Parallel efficiency"), "{text}");
}

#[test]
fn a_capture_that_is_converted_gives_the_same_answers() {
    let folder = folder_with(JOB);
    folder.convert("job", "all.rocprof");
    assert_eq!(
        folder.summary("all.rocprof")["mpi"],
        folder.summary("job")["mpi"]
    );
    let table = rows(
        folder
            .succeed("summary job --by mpi --format csv")
            .stdout
            .as_bytes(),
    );
    assert_eq!(
        [&table[1]["name"], &table[1]["calls"]],
        ["MPI_Waitall", "1200"]
    );
}

#[test]
fn a_timeline_has_an_arrow_for_each_message() {
    let folder = folder_with(MpiJob {
        ranks: 3,
        steps: 6,
        ..JOB
    });
    folder.convert("job", "job.trace.json");
    let trace: Value = serde_json::from_slice(&folder.read("job.trace.json")).unwrap();
    let events = |phase: &'static str| {
        trace["traceEvents"]
            .as_array()
            .unwrap()
            .iter()
            .filter(move |it| it["ph"] == phase)
    };
    assert_eq!(events("s").count(), 3 * 6 * 2);
    for start in events("s") {
        let [end] = Vec::from_iter(events("f").filter(|it| it["id"] == start["id"]))[..] else {
            panic!("{start}");
        };
        assert!(start["pid"] != end["pid"] && number(&start["ts"]) < number(&end["ts"]));
    }
    let send = events("X").find(|it| it["name"] == "MPI_Isend").unwrap();
    assert_eq!(
        send["args"],
        json!({"bytes": HALO_BYTES, "peer": 1, "tag": 0, "communicator": 0})
    );
}

#[test]
fn diff_says_what_stops_scaling() {
    let folder = folder_with(MpiJob {
        ranks: 3,
        work: |_, _| 40 * MS,
        ..JOB
    });
    JOB.write(&folder.path("large")).unwrap();
    let scaling = &folder.json("diff job large")["scaling"];
    assert_eq!(
        [&scaling["sizes"], &scaling["kind"]],
        [&json!([3, 12]), &json!("strong")]
    );
    let rows = scaling["rows"].as_array().unwrap().iter();
    let stopped = Vec::from_iter(
        rows.filter(|it| !it["verdict"].is_null())
            .map(|it| it["name"].as_str().unwrap()),
    );
    assert_eq!(
        stopped,
        [
            "(the whole run)",
            "step",
            "MPI_Allreduce",
            "MPI_Waitall",
            "halo"
        ]
    );
    assert_says(
        &folder.succeed("diff large job --scaling weak").stdout,
        &["from 3 to 12 ranks, weak"],
    );
    assert_eq!(folder.json("diff job job")["scaling"], Value::Null);
}
