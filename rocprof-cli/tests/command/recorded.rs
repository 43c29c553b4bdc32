//! The exports of a program that really records.

use std::path::Path;
use std::thread;

use rocprof::{Context, Format, Profiler};

use crate::events::{events, of_kinds};
use crate::support::assert_says;

fn record() {
    let builder = Profiler::builder().output("run.rocprof");
    let builder = Format::ALL
        .iter()
        .fold(builder, |builder, &format| builder.export(format));
    let profiler = builder.start().unwrap();
    let step = rocprof::scope!("step", rate = 0.5, kind = "warm \"up\"", last = true);
    let context = Context::current();
    let helper = thread::spawn(move || {
        let _idle = rocprof::scope!("idle");
        let _entered = context.enter();
        let _inner = rocprof::scope!("inner");
    });
    helper.join().unwrap();
    rocprof::plot!("loss", 0.25);
    let _open = rocprof::scope!("open");
    drop(step);
    profiler.finish().unwrap();
}

#[test]
fn a_profiler_writes_every_format_and_says_what_each_leaves_out() {
    let outcome = test_support::isolated(record);
    assert_says(
        &outcome.stderr,
        &[
            "left out of rocpd: plot points: 1",
            "left out of csv: arguments: 3",
        ],
    );
    for format in Format::ALL {
        assert!(
            format.path_beside(outcome.path("run.rocprof")).exists(),
            "{format}"
        );
    }
    let capture = outcome.path("run.rocprof");
    assert_says(&events(&capture).join("\n"), &["region step/inner"]);
    assert_eq!(events(&outcome.path("run.copy.rocprof")), events(&capture));
    for export in ["run.db", "run.json"] {
        let step = |path: &Path| {
            of_kinds(path, "region")
                .into_iter()
                .find(|line| line.starts_with("region step "))
        };
        assert_eq!(
            step(&outcome.path(export)).unwrap(),
            step(&capture).unwrap()
        );
    }
}
