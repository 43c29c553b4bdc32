//! ROCTx, both ways.

use std::thread;

use rocprof::model::Event;
use rocprof::profile::View;
use rocprof::{Domain, Forward, Profile};
use test_support::{Level, Program};

use super::libraries::*;
use crate::harness::*;

scenarios!([every_generation, real_sdk] {
    other_libraries_ranges_become_regions_and_rename,
});

mod control {
    use super::*;
    scenarios!([stand_in, real_sdk] {
        other_libraries_pause_and_name,
        a_pop_never_closes_the_wrong_range,
        forwarded_regions_reach_roctx_and_are_recorded_once,
        ranges_are_left_out_on_request,
    });
}

fn region_paths(profile: &Profile) -> Vec<String> {
    let regions = profile.regions().unwrap();
    regions.iter().map(|it| it.path.to_string()).collect()
}

fn marks(profile: &Profile) -> Vec<String> {
    collect(profile, |event| match event {
        Event::Mark(mark) => Some(mark.site.name.to_string()),
        _ => None,
    })
}

fn other_libraries_ranges_become_regions_and_rename(level: Level) {
    let program = Program::new(|| {
        let (profiler, stream) = start(builder());
        let ours = rocprof::scope!("ours");
        assert_eq!(push(c"aten::mm"), 0);
        launch_in("inner", &stream);
        stream.empty().unwrap();
        mark(c"halfway");
        assert_eq!(pop(), 0);
        let range = start_range(c"epoch");
        stream.empty().unwrap();
        drop(ours);
        thread::spawn(move || stop_range(range)).join().unwrap();

        let profile = profiler.finish().unwrap();
        assert_whole(&profile);
        let kernels = kernels(&profile);
        assert_eq!(
            paths(&kernels),
            ["ours/aten::mm/inner", "ours/aten::mm", "ours"]
        );
        assert_eq!(
            View::default().rename(true).name_of(&kernels[1]),
            "aten::mm"
        );
        assert_eq!(marks(&profile), ["halfway"]);
        assert_eq!(
            profile.summary().unwrap().region("epoch").unwrap().calls(),
            1
        );
    });
    program.on(level).run().success();
}

fn other_libraries_pause_and_name(level: Level) {
    let program = Program::new(|| {
        let (first, stream) = start(builder());
        name_stream(c"named earlier", stream.handle());
        drop(first);

        let profiler = builder().start().unwrap();
        let other = gpu().stream().unwrap();
        launch_in("before", &stream);
        pause(0);
        launch_in("paused", &stream);
        resume(0);
        launch_in("after", &other);
        profiler.flush().unwrap();
        name_stream(c"named later", other.handle());
        name_thread(c"the data loader's first worker");

        let kernels = kernels_of(profiler);
        assert_eq!(paths(&kernels), ["before", "after"]);
        let names = kernels
            .iter()
            .map(|it| it.stream.as_ref().unwrap().name.get());
        assert!(names.eq(["named earlier".into(), "named later".into()]));
        let thread = &kernels[0].launch.as_ref().unwrap().thread;
        assert_eq!(&*thread.name.get(), "the data loader's first worker");
    });
    program.on(level).run().success();
}

fn a_pop_never_closes_the_wrong_range(level: Level) {
    let program = Program::new(|| {
        let (profiler, stream) = start(builder());
        let _ours = rocprof::scope!("ours");
        pop();
        push(c"outer");
        profiler.pause();
        push(c"unheard");
        profiler.resume();
        push(c"inner");
        stream.empty().unwrap();
        pop();
        pop();
        stream.empty().unwrap();
        pop();
        stream.empty().unwrap();
        assert_eq!(
            paths(&kernels_of(profiler)),
            ["ours/outer/inner", "ours/outer", "ours"]
        );
    });
    program.on(level).run().success();
}

/// How many ranges ROCTx has open on this thread.
fn roctx_depth() -> i32 {
    push(c"probe");
    pop()
}

fn forwarded_regions_reach_roctx_and_are_recorded_once(level: Level) {
    let program = Program::new(|| {
        let (profiler, stream) = start(builder().forward(Forward::Roctx));
        let outer = rocprof::scope!("outer");
        push(c"theirs");
        let inner = rocprof::scope!("inner");
        rocprof::mark!("moment");
        stream.empty().unwrap();
        assert_eq!(roctx_depth(), 3);
        drop(inner);
        pop();
        let outliving = rocprof::scope!("outliving");
        drop(outer);
        assert_eq!(roctx_depth(), 1);
        drop(outliving);
        assert_eq!(roctx_depth(), 0);

        let profile = profiler.finish().unwrap();
        assert_eq!(paths(&kernels(&profile)), ["outer/theirs/inner"]);
        let mut regions = region_paths(&profile);
        regions.retain(|path| !path.ends_with("probe"));
        assert_eq!(
            regions,
            ["outer", "outer/theirs", "outer/theirs/inner", "outliving"]
        );
        assert_eq!(marks(&profile), ["moment"]);

        let first = builder().forward(Forward::Roctx).start().unwrap();
        let _spanning = rocprof::scope!("spanning");
        drop(first);
        let _second = builder().forward(Forward::Roctx).start().unwrap();
        rocprof::mark!("joins the second profile");
        assert_eq!(roctx_depth(), 0);
    });
    program.on(level).run().success();
}

fn ranges_are_left_out_on_request(level: Level) {
    let program = Program::new(|| {
        let (profiler, stream) = start(builder().domains([Domain::Copies]));
        push(c"theirs");
        pause(0);
        launch_in("ours", &stream);
        pop();
        assert_eq!(paths(&kernels_of(profiler)), ["ours"]);
    });
    program.on(level).run().success();
}
