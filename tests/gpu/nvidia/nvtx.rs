//! Other libraries' NVTX calls, which arrive through CUPTI.

use test_support::{Level, Program, outline};

use super::libraries::{end_range, mark, name_stream, pop, push, start_range};
use crate::harness::*;

scenarios!([cuda] {
    ranges_nest_among_regions_and_own_their_kernels,
    a_named_stream_has_its_name,
    ranges_are_left_out_with_their_domain,
});

fn ranges_nest_among_regions_and_own_their_kernels(level: Level) {
    let program = Program::new(|| {
        let (_profiler, stream) = start(builder());
        let request = start_range(c"request");
        let _step = rocprof::scope!("step");
        push(c"library");
        launch_in("inner", &stream);
        mark(c"moment");
        pop();
        // It has no range to close, and must leave the region open.
        pop();
        stream.empty().unwrap();
        end_range(request);
    });
    let outcome = program.on(level).run().success();
    let expected = [
        "request",
        "step",
        "step/library",
        "step/library/inner",
        "kernel empty in step/library/inner",
        "mark moment",
        "kernel empty in step",
    ];
    assert_eq!(outline(outcome.path(CAPTURE)), expected);
}

fn a_named_stream_has_its_name(level: Level) {
    let program = Program::new(|| {
        let (profiler, stream) = start(builder());
        name_stream(stream.handle(), c"compute");
        stream.empty().unwrap();
        gpu().stream().unwrap().empty().unwrap();
        let kernels = kernels_of(profiler);
        let is_named =
            |it: &rocprof::model::Dispatch| &*it.stream.as_ref().unwrap().name.get() == "compute";
        assert_eq!(Vec::from_iter(kernels.iter().map(is_named)), [true, false]);
    });
    program.on(level).run().success();
}

fn ranges_are_left_out_with_their_domain(level: Level) {
    let program = Program::new(|| {
        // This profile makes CUPTI the tool of NVTX, for good.
        let (first, stream) = start(builder().output("first.rocprof"));
        mark(c"first");
        drop(first);
        let profiler = builder().domains([rocprof::Domain::Copies]);
        let profiler = profiler.start().unwrap();
        push(c"library");
        stream.empty().unwrap();
        pop();
        assert_eq!(paths(&kernels_of(profiler)), [""]);
    });
    let outcome = program.on(level).run().success();
    assert_eq!(outline(outcome.path("first.rocprof")), ["mark first"]);
}
