//! Other libraries' NVTX calls, for which CUPTI is named as the tool.

use test_support::{Level, Program, outline};

use super::attachment::stays_through_a_pause;
use super::libraries::{CUPTI, end_range, mark, name_stream, pop, push, start_range};
use crate::harness::*;

scenarios!([cuda] {
    ranges_nest_among_regions_and_own_their_kernels,
    a_named_stream_has_its_name,
    ranges_are_left_out_with_their_domain,
    cupti_is_let_go_of_and_ranges_still_arrive,
    a_library_that_had_cupti_as_its_tool_keeps_it_attached,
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

/// Launches in a range before and after a pause, and returns whether CUPTI stayed through that.
fn stays_with_ranges() -> bool {
    let (profiler, stream) = start(builder());
    let launch_in_range = |name| {
        push(name);
        stream.empty().unwrap();
        pop();
    };
    launch_in_range(c"before");
    let stays = stays_through_a_pause(&profiler, &stream);
    profiler.resume();
    launch_in_range(c"after");
    assert_eq!(paths(&kernels_of(profiler)), ["before", "after"]);
    stays
}

fn cupti_is_let_go_of_and_ranges_still_arrive(level: Level) {
    let program = Program::new(|| assert!(!stays_with_ranges()));
    program.on(level).run().success();
}

fn a_library_that_had_cupti_as_its_tool_keeps_it_attached(level: Level) {
    let program = Program::new(|| {
        mark(c"early");
        assert!(stays_with_ranges());
    });
    let program = program.on(level).env("NVTX_INJECTION64_PATH", CUPTI[0]);
    program.run().success();
}
