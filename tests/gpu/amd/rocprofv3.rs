//! One program, under rocprofv3 and under this library, gives the same rows.

use std::collections::HashMap;
use std::path::Path;

use rocprof::Profile;
use rocprof::model::Event;
use rocprof::profile::View;
use test_support::{Level, Outcome, Program, rocm_path};

use super::libraries::{mark, pop, push};
use crate::harness::*;

/// Our own regions reach rocprofv3 by being forwarded.
fn work() {
    let streams = [
        gpu().stream().unwrap(),
        gpu().stream().unwrap(),
        gpu().default_stream(),
    ];
    let data = gpu().buffer(1000).unwrap();
    for stream in &streams {
        stream.iota(&data, 1).unwrap();
        let _step = rocprof::scope!("step");
        stream.upload(&data, &[5; 1000]).unwrap();
        stream.scramble(&data, 2).unwrap();
        push(c"library call");
        stream.fill(&data, 3).unwrap();
        launch_in("innermost", stream);
        pop();
        stream.empty().unwrap();
        stream.download(&data).unwrap();
    }
    // This version of rocprofv3 renames whatever follows a mark.
    mark(c"their mark");
    rocprof::mark!("our mark");
}

/// The named columns of each row, in the order of the column `order`.
fn rows(file: &Path, order: &str, columns: &[&str]) -> Vec<String> {
    let mut reader = csv::Reader::from_path(file).unwrap();
    let headers = reader.headers().unwrap().clone();
    let mut rows: Vec<_> = (reader.records().map(Result::unwrap))
        .map(|record| {
            let cells: HashMap<_, _> = headers.iter().zip(&record).collect();
            let wanted: Vec<_> = columns.iter().map(|name| cells[name]).collect();
            (cells[order].parse::<u64>().unwrap(), wanted.join("|"))
        })
        .collect();
    rows.sort();
    rows.into_iter().map(|(_, row)| row).collect()
}

fn kernel_rows(profile: &Profile, view: View) -> Vec<String> {
    let row = |it: rocprof::model::Dispatch| {
        let cells: [&dyn std::fmt::Display; 10] = [
            &it.id,
            &view.name_of(&it),
            &it.kernel.id,
            &format!("Agent {}", it.agent.logical_node),
            &it.queue.unwrap(),
            &stream_id(&it),
            &it.grid[0],
            &it.workgroup[0],
            &it.scratch_bytes,
            &it.kernel.scalar_registers,
        ];
        cells.map(ToString::to_string).join("|")
    };
    kernels(profile).into_iter().map(row).collect()
}

tests!(real_sdk_gives_rocprofv3_the_same_rows: "needs ROCm 7's rocprofiler-sdk, its headers and rocprofv3 in ROCM_PATH");

fn real_sdk_gives_rocprofv3_the_same_rows() {
    let program = Program::new(|| {
        let _profiler = rocprof::Profiler::builder()
            .output(CAPTURE)
            .start()
            .unwrap();
        work();
    });
    let program = program.on(Level::RealSdk);
    let under_rocprofv3 = |extra: &str| -> Outcome {
        let options = format!(
            "--kernel-trace --memory-copy-trace --marker-trace {extra} -f csv -d . -o v3 --"
        );
        let words = options.split_whitespace().map(Into::into);
        let command = [rocm_path().join("bin/rocprofv3")].into_iter().chain(words);
        let program = program
            .clone()
            // The simulated queues lack the layout that the SDK reads for itself.
            .env("ROCPROFILER_QUEUE_INTERPOSITION", "0")
            .env("ROCPROF_RS_GPU", "none")
            .env("ROCPROF_RS_FORWARD", "roctx");
        program.under(command).run().success()
    };
    let outcome = program.run().success();
    let ours = Profile::open([outcome.path(CAPTURE)]).unwrap();
    let (plain, renamed) = (under_rocprofv3(""), under_rocprofv3("--kernel-rename"));

    let columns = [
        "Dispatch_Id",
        "Kernel_Name",
        "Kernel_Id",
        "Agent_Id",
        "Queue_Id",
        "Stream_Id",
        "Grid_Size_X",
        "Workgroup_Size_X",
        "Scratch_Size",
        "SGPR_Count",
    ];
    for (theirs, rename) in [(&plain, false), (&renamed, true)] {
        let theirs = rows(&theirs.path("v3_kernel_trace.csv"), "Dispatch_Id", &columns);
        assert_eq!(theirs.len(), 15);
        assert_eq!(kernel_rows(&ours, View::default().rename(rename)), theirs);
    }

    let columns = [
        "Direction",
        "Stream_Id",
        "Source_Agent_Id",
        "Destination_Agent_Id",
    ];
    let copy_row = |it: &rocprof::model::Transfer| {
        let (from, to) = (
            it.source.as_ref().unwrap().logical_node,
            it.destination.logical_node,
        );
        let stream = it.stream.as_ref().unwrap().id;
        format!("{}|{stream}|Agent {from}|Agent {to}", it.operation.name)
    };
    let theirs = rows(
        &plain.path("v3_memory_copy_trace.csv"),
        "Start_Timestamp",
        &columns,
    );
    assert_eq!(theirs.len(), 6);
    assert_eq!(
        transfers(&ours).iter().map(copy_row).collect::<Vec<_>>(),
        theirs
    );

    let markers = collect(&ours, |event| match event {
        Event::Begin(region) => Some(region.name().to_owned()),
        Event::Mark(mark) => Some(mark.site.name.to_string()),
        _ => None,
    });
    assert_eq!(markers.len(), 11);
    assert_eq!(
        markers,
        rows(
            &plain.path("v3_marker_api_trace.csv"),
            "Start_Timestamp",
            &["Function"]
        )
    );
}
