//! The totals that a program reads while it runs.

use std::thread;

use rocprof::model::Loss;
use rocprof::{Scope, scope};
use test_support::isolated;

use crate::recording::{HOUR, builder, start, tick};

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
