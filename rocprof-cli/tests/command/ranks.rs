//! A folder of ranks: its summary, its straggler, its clocks and its timeline.

use std::fs;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixDatagram;

use rocprof_analysis::Ranks;
use rocprof_profile::{Grouping, Profile, View};
use serde_json::{Value, json};

use crate::job::{BOOT_GAP, Job, Link, WALL_ERROR};
use crate::sample::Sample;
use crate::support::{Folder, assert_says, gzip};

fn folder_of(job: &Job) -> Folder {
    let folder = Folder::new();
    job.write(&folder, "job");
    folder
}

/// Each straggler's label, and the name and side of its cause.
fn stragglers(folder: &Folder, input: &str) -> Value {
    let job = &folder.summary(input)["job"];
    let brief = |it: &Value| json!([it["label"], it["cause"]["name"], it["cause"]["on_gpu"]]);
    (job["stragglers"].as_array().unwrap().iter().map(brief)).collect()
}

fn slow_gpu(rank: u32, what: &str) -> f64 {
    if (rank, what) == (1, "forward") {
        1.3
    } else {
        1.0
    }
}

#[test]
fn the_straggler_and_its_region_are_named() {
    for link in [Link::Nccl, Link::Mpi, Link::None] {
        for ranks in [2, 3, 16] {
            let mut job = Job {
                link,
                ranks,
                pace: slow_gpu,
                ..Job::default()
            };
            let found = stragglers(&folder_of(&job), "job");
            assert_eq!(found, json!([["rank 1", "step/forward", true]]));

            job.pace = |rank, what| {
                if (rank, what) == (0, "load") {
                    2.0
                } else {
                    1.0
                }
            };
            let found = stragglers(&folder_of(&job), "job");
            assert_eq!(found, json!([["rank 0", "step/load", false]]));
        }
    }
}

#[test]
fn a_summary_shows_the_spread_and_the_straggler() {
    let job = Job {
        pace: slow_gpu,
        ..Job::default()
    };
    let text = folder_of(&job).succeed("summary job").stdout;
    let parts = [
        "8 ranks on 2 hosts",
        "rank 1  region step/forward on the GPU",
        "waiting in collectives on the GPU",
        "Straggler: rank 1 delays the other ranks, which wait 1",
        "aligned with the clock of node0 by the ends of collectives, to within",
    ];
    assert_says(&text, &parts);
}

#[test]
fn nobody_is_named_where_nobody_stands_out() {
    for number in 0..12 {
        let job = Job {
            number,
            link: [Link::Nccl, Link::Mpi, Link::None][number as usize % 3],
            ranks: [2, 4, 8, 32][number as usize % 4],
            steps: 20,
            ..Job::default()
        };
        assert_eq!(stragglers(&folder_of(&job), "job"), json!([]), "{number}");
    }
    let slope = Job {
        ranks: 16,
        pace: |rank, _| 1.0 + 0.02 * f64::from(rank),
        ..Job::default()
    };
    let text = folder_of(&slope).succeed("summary job").stdout;
    assert_says(&text, &["No rank stands out."]);
}

#[test]
fn a_late_start_is_not_straggling_but_unmarked_time_is() {
    let late = Job {
        late_start: 50_000_000,
        ..Job::default()
    };
    assert_eq!(stragglers(&folder_of(&late), "job"), json!([]));
    let unmarked = Job {
        pace: |rank, what| {
            if (rank, what) == (2, "gap") {
                30.0
            } else {
                1.0
            }
        },
        ..Job::default()
    };
    let found = stragglers(&folder_of(&unmarked), "job");
    assert_eq!(found, json!([["rank 2", null, null]]));
}

#[test]
fn every_rank_of_a_slow_host_is_named() {
    let job = Job {
        ranks_a_host: 2,
        pace: |rank, _| {
            if rank / 2 == 3 {
                1.2 + 0.1 * f64::from(rank % 2)
            } else {
                1.0
            }
        },
        ..Job::default()
    };
    let text = folder_of(&job).succeed("summary job").stdout;
    assert_says(&text, &["Straggler: rank 7 ", "Also late: rank 6."]);
}

#[test]
fn a_rank_that_cannot_be_unpacked_or_is_in_a_later_format_costs_no_other() {
    let job = Job {
        pace: slow_gpu,
        ..Job::default()
    };
    let folder = folder_of(&job);
    let mut packed = gzip(&folder.read("job/rank4.rocprof"));
    let checksum_at = packed.len() - 8;
    packed[checksum_at] ^= 1;
    folder.write("job/rank4.rocprof", packed);
    let mut later = folder.read("job/rank5.rocprof");
    later[8] += 1;
    let mut checksum = flate2::Crc::new();
    checksum.update(&later[..20]);
    later[20..24].copy_from_slice(&checksum.sum().to_le_bytes());
    folder.write("job/rank5.rocprof", later);

    let found = stragglers(&folder, "job");
    assert_eq!(found, json!([["rank 1", "step/forward", true]]));
    let parts = [
        "could not be read: job/rank4.rocprof: corrupt gzip",
        "could not be read: job/rank5.rocprof: the capture is in format 2",
    ];
    assert_says(&folder.succeed("summary job").stdout, &parts);
    folder.succeed("convert job -o job.pftrace");
    for rank in [4, 5] {
        folder.refuse(&format!("summary job/rank{rank}.rocprof"));
    }
}

#[test]
fn missing_and_damaged_ranks_are_reported_and_the_rest_are_compared() {
    let job = Job {
        ranks: 12,
        pace: slow_gpu,
        ..Job::default()
    };
    let folder = folder_of(&job);
    for rank in [3, 10, 11] {
        fs::remove_file(folder.path(format!("job/rank{rank}.rocprof"))).unwrap();
    }
    let whole = folder.read("job/rank4.rocprof");
    folder.write("job/rank4.rocprof", &whole[..whole.len() / 2]);
    folder.write("job/rank5.rocprof", vec![7; 5000]);
    folder.write("job/rank6.rocprof", "");

    let found = stragglers(&folder, "job");
    assert_eq!(found, json!([["rank 1", "step/forward", true]]));
    let printed = folder.succeed("summary job");
    let parts = [
        "7 ranks on 3 hosts",
        "no profile was found for rank 3, ranks 5-6, ranks 10-11",
        "not compared, because part of the profile is missing: rank 4",
        "could not be read: job/rank5.rocprof: not a rocprof capture",
    ];
    assert_says(&printed.stdout, &parts);
    assert_says(&printed.stderr, &["skipped job/rank6.rocprof"]);
    let chosen = folder.summary("job --rank 0,2");
    assert_eq!(chosen["job"]["missing"], json!([]));
}

#[test]
fn rocprofv3s_files_are_ranks_too_and_a_broken_one_costs_only_itself() {
    let job = Job {
        ranks: 4,
        ranks_a_host: 2,
        is_numbered: false,
        pace: slow_gpu,
        ..Job::default()
    };
    let folder = folder_of(&job);
    folder.convert("job", "tables");
    let summary = folder.summary("tables");
    assert_eq!(summary["job"]["stragglers"][0]["label"], "pid 1001");
    assert_eq!(summary["job"]["clocks"][1]["alignment"], "collectives");

    fs::create_dir(folder.path("json")).unwrap();
    for rank in 0..4 {
        let output = format!("json/{rank}_results.json");
        folder.convert(&format!("job/rank{rank}.rocprof"), &output);
    }
    let broken = folder.text("json/0_results.json").replacen(":[", ":[]]", 2);
    folder.write("json/0_results.json", broken);
    assert_says(
        &folder.refuse("summary json/0_results.json"),
        &["0_results"],
    );
    let text = folder.succeed("summary json").stdout;
    let parts = [
        "could not be read: json/0_results.json",
        "Straggler: pid 1001 on node0",
    ];
    assert_says(&text, &parts);
    assert_says(&folder.convert("json", "all.pftrace").stderr, &parts[..1]);
}

#[test]
fn clocks_are_aligned_by_the_best_that_there_is() {
    let gap = -(BOOT_GAP as i64);
    for (link, is_numbered) in [(Link::Nccl, true), (Link::Mpi, true), (Link::Nccl, false)] {
        let job = Job {
            link,
            is_numbered,
            steps: 300,
            ..Job::default()
        };
        let clock = &folder_of(&job).summary("job")["job"]["clocks"][1];
        let error = clock["offset_ns"].as_i64().unwrap() - gap;
        let uncertainty = clock["uncertainty_ns"].as_i64().unwrap();
        assert!(error.abs() <= uncertainty && uncertainty < 4000, "{clock}");
    }
    let apart = Job {
        link: Link::None,
        ..Job::default()
    };
    let expected = json!({
        "host": "node1",
        "offset_ns": gap + WALL_ERROR as i64,
        "alignment": "wall_clock",
        "uncertainty_ns": null,
    });
    assert_eq!(
        folder_of(&apart).summary("job")["job"]["clocks"][1],
        expected
    );
}

#[test]
fn a_timeline_has_every_rank_on_one_clock() {
    let folder = folder_of(&Job::default());
    let printed = folder.convert("job", "job.trace.json");
    assert_says(&printed.stderr, &["by the ends of collectives"]);
    let trace: Value = serde_json::from_slice(&folder.read("job.trace.json")).unwrap();
    let events = trace["traceEvents"].as_array().unwrap().iter();
    let collectives =
        events.filter(|it| it["name"].as_str().is_some_and(|it| it.starts_with("nccl")));
    let ends = collectives
        .filter_map(|it| Some(it["ts"].as_f64()? + it["dur"].as_f64().filter(|&it| it > 10.0)?));
    let mut micros: Vec<_> = ends.collect();
    micros.sort_by(f64::total_cmp);
    assert_eq!(micros.len(), 800);
    assert!(micros.chunks(8).all(|ends| ends[7] - ends[0] < 10.0));
}

#[test]
fn runs_that_follow_each_other_are_not_ranks() {
    let folder = Folder::new();
    for number in 0..3 {
        let job = Job {
            ranks: 1,
            number,
            ..Job::default()
        };
        job.write(&folder, &format!("runs/{number}"));
    }
    assert_eq!(folder.summary("runs").get("job"), None);
}

#[test]
fn unrelated_programs_are_not_ranks() {
    let folder = Folder::new();
    for (rank, symbol, load) in [(0, "gemm", "load"), (1, "fft", "plan")] {
        let job = Job {
            ranks: 2,
            link: Link::None,
            is_numbered: false,
            pace: |_, what| if what == "load" { 50.0 } else { 1.0 },
            symbol,
            load,
            ..Job::default()
        };
        job.write(&folder, symbol);
        assert!(folder.summary(symbol).get("job").is_some());
        fs::remove_file(folder.path(format!("{symbol}/rank{rank}.rocprof"))).unwrap();
    }
    assert_eq!(folder.summary("gemm fft").get("job"), None);
}

#[test]
fn the_only_rank_in_a_folder_says_which_are_missing() {
    let job = Job {
        ranks: 2,
        ..Job::default()
    };
    let folder = folder_of(&job);
    fs::remove_file(folder.path("job/rank1.rocprof")).unwrap();
    let printed = folder.succeed("summary job");
    assert_says(&printed.stderr, &["no profile was found for rank 1"]);
    assert_eq!(folder.succeed("summary job/rank0.rocprof").stderr, "");
}

#[test]
fn collectives_alone_show_the_straggler_and_one_file_may_hold_every_rank() {
    let job = Job {
        link: Link::Mpi,
        pace: slow_gpu,
        ..Job::default()
    };
    let folder = folder_of(&job);
    folder.convert("job", "all.rocprof");
    let text = folder
        .succeed("summary all.rocprof --region MPI_Allreduce")
        .stdout;
    let parts = [
        "Straggler: rank 1 ",
        "- 8 processes: the selection leaves out",
    ];
    assert_says(&text, &parts);
}

#[test]
fn a_stray_capture_takes_no_ranks_from_the_job() {
    let folder = folder_of(&Job::default());
    folder.write("job/stray.rocprof", Sample::default().capture());
    let parts = ["8 ranks on 2 hosts", "not ranks of this job: 1 profile"];
    assert_says(&folder.succeed("summary job").stdout, &parts);
}

#[test]
fn reading_side_by_side_gives_the_summary_of_reading_in_turn() {
    let job = Job {
        waves: Some(64.0),
        ..Job::default()
    };
    let folder = folder_of(&job);
    for pid in [70, 71] {
        let sample = Sample {
            pid,
            hangs: pid == 71,
            ..Sample::default()
        };
        folder.write(&format!("job/{pid}.rocprof"), sample.capture());
    }
    for view in [View::default(), View::default().group_by(Grouping::Device)] {
        let profile = Profile::open([folder.path("job")]).unwrap().with_view(view);
        let (ranks, summary) = (
            Ranks::of(&profile, &Default::default()).unwrap(),
            profile.summary().unwrap(),
        );
        assert_eq!(ranks.summary.to_string(), summary.to_string());
        let counters = |of: &rocprof_profile::Summary| format!("{:?}", of.counters());
        assert_eq!(counters(&ranks.summary), counters(&summary));
    }
}

#[test]
fn a_message_is_one_write_as_ranks_share_their_standard_error() {
    let (ours, theirs) = UnixDatagram::pair().unwrap();
    let folder = Folder::new();
    let mut command = folder.command("summary absent.rocprof");
    command.stderr(OwnedFd::from(theirs)).status().unwrap();
    let mut bytes = [0; 1000];
    let len = ours.recv(&mut bytes).unwrap();
    let first = String::from_utf8_lossy(&bytes[..len]);
    assert_says(&first, &["error: absent.rocprof"]);
    assert!(first.ends_with('\n'), "{first}");
}
