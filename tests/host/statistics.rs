//! The totals that a program reads while it runs.

use std::collections::BTreeMap;
use std::pin::pin;
use std::thread;

use rocprof::model::Loss;
use rocprof::{Context, FutureExt, Scope, scope};
use test_support::isolated;

use crate::recording::{HOUR, Recording, builder, poll, start, tick};

#[test]
fn live_totals_are_up_to_date_and_agree_with_the_summary() {
    isolated(|| {
        let profiler = start();
        let _open = scope!("open");
        for round in 1..=10 {
            thread::spawn(|| tick(100)).join().unwrap();
            drop(Scope::named("tick"));
            let statistics = profiler.statistics().unwrap();
            assert_eq!(statistics.region("tick").unwrap().calls, 101 * round);
            assert!(statistics.region("open").is_none());
        }
        let statistics = profiler.statistics().unwrap();
        let summary = profiler.finish().unwrap().summary().unwrap();
        let (live, row) = (statistics.region("tick"), summary.region("tick"));
        assert_eq!(live.unwrap().time, row.unwrap().total());
        assert_eq!(live.unwrap().longest, row.unwrap().durations.max());
    });
}

#[test]
fn a_flight_recorder_has_totals_and_losses_too() {
    isolated(|| {
        let profiler = builder().keep_time(HOUR).start().unwrap();
        drop(Scope::named(&"x".repeat(2000)));
        let statistics = profiler.statistics().unwrap();
        assert_eq!(statistics.regions.len(), 1);
        assert_eq!(statistics.losses[Loss::CutTexts], 1);
    });
}

#[test]
fn a_flood_of_names_shares_one_row() {
    isolated(|| {
        let profiler = start();
        (0..10_000).for_each(|number| drop(Scope::named(&format!("request {number}"))));
        tick(1);
        let statistics = profiler.statistics().unwrap();
        assert_eq!(statistics.region("(others)").unwrap().calls, 10_000 - 4096);
        assert_eq!(statistics.region("tick").unwrap().calls, 1);
    });
}

#[test]
fn paths_and_percentiles_agree_with_the_capture() {
    isolated(|| {
        let profiler = start();
        for round in 0..50 {
            let step = scope!("step");
            tick(round);
            let context = Context::current();
            let work = || {
                let _elsewhere = scope!("elsewhere");
                let _entered = context.enter();
                tick(1);
            };
            thread::scope(|threads| drop(threads.spawn(work)));
            assert!(poll(pin!(async { tick(1) }.in_region("task"))));
            // A region that outlives the one around it moves up.
            let _late = Scope::named("late");
            drop(step);
            tick(1);
        }
        let statistics = profiler.statistics().unwrap();
        let mut by_path = BTreeMap::<_, Vec<_>>::new();
        for region in Recording::finish(profiler).regions {
            let durations = by_path.entry(region.path.to_string()).or_default();
            durations.push(region.duration());
        }
        let live: Vec<_> = statistics.paths.iter().map(|it| &*it.path).collect();
        assert_eq!(live, Vec::from_iter(by_path.keys()));
        for (path, mut durations) in by_path {
            let live = statistics.path(&path).unwrap();
            assert_eq!(live.host.count(), durations.len() as u64, "{path}");
            assert_eq!(live.host.total(), durations.iter().sum(), "{path}");
            assert_eq!(live.gpu.count(), 0);
            durations.sort();
            let median = durations[(durations.len() - 1) / 2];
            assert!(live.host.percentile(50.0).unwrap().abs_diff(median) <= median / 50);
        }
    });
}

#[test]
fn a_deep_recursion_has_few_paths_and_loses_no_call() {
    fn recurse(depth: u32) {
        let _level = scope!("level");
        depth.checked_sub(1).into_iter().for_each(recurse);
    }
    isolated(|| {
        let profiler = start();
        recurse(199);
        let statistics = profiler.statistics().unwrap();
        assert_eq!(statistics.paths.len(), 86);
        assert_eq!(statistics.path("(others)").unwrap().host.count(), 200 - 85);
        assert_eq!(statistics.region("level").unwrap().calls, 200);
    });
}
