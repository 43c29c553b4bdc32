//! `scope!`, `mark!`, `plot!` and `Scope::named`.

use std::cell::Cell;
use std::thread;
use std::time::{Duration, Instant};

use rocprof::model::Value;
use rocprof::{Clock, Scope, mark, plot, scope};
use test_support::isolated;

use crate::recording::{Recording, builder, listed, record};

#[test]
fn regions_nest_and_hold_their_marks() {
    const INNER: &str = "inner";
    isolated(|| {
        let recording = record(|| {
            mark!("before");
            let _outer = scope!("outer");
            {
                let _named = Scope::named(&format!("größe {}", 1));
                let _inner = scope!(INNER);
                mark!("within");
            }
            mark!("after");
        });
        let paths = ["outer", "outer/größe 1", "outer/größe 1/inner"];
        assert_eq!(recording.paths(), paths);
        let marks = ["before", "outer/größe 1/inner/within", "outer/after"];
        assert_eq!(recording.mark_paths(), marks);
        for pair in recording.regions.windows(2) {
            assert_eq!(pair[1].parent, Some(pair[0].id));
            assert!(pair[0].start <= pair[1].start && pair[1].end <= pair[0].end);
        }
    });
}

#[test]
fn arguments_keep_their_types() {
    isolated(|| {
        let owned = String::from("kept");
        let recording = record(|| {
            let _load = scope!(
                "load",
                signed = i64::MIN,
                unsigned = u64::MAX,
                float = 0.5_f32,
                flag = true,
                text = owned,
                empty = "",
            );
            mark!("done", borrowed = &&7_u8, r#type = format!("{owned}!"));
        });
        let arguments = &recording.region("load").arguments;
        let values: Vec<_> = arguments.iter().map(|it| it.value.clone()).collect();
        let expected = [
            Value::Signed(i64::MIN),
            Value::Unsigned(u64::MAX),
            Value::Float(0.5),
            Value::Bool(true),
            Value::Text("kept".into()),
            Value::Text("".into()),
        ];
        assert_eq!(values, expected);
        let marked = listed(&recording.marks[0].arguments);
        assert_eq!(marked, "borrowed=7 type=kept!");
    });
}

#[test]
fn a_plot_takes_any_number() {
    isolated(|| {
        let recording = record(|| {
            plot!("loss", 0.31);
            plot!("queue", 3_usize);
            plot!("loss", f32::NAN);
        });
        let points = recording.plots.iter();
        let points = points.map(|plot| format!("{} {}", plot.site.name, plot.value));
        let expected = ["loss 0.31", "queue 3", "loss NaN"];
        assert_eq!(points.collect::<Vec<_>>(), expected);
    });
}

#[test]
fn arguments_are_evaluated_once_and_only_while_recording() {
    #[rocprof::profile_kernel(flops = count())]
    fn evaluate_four(count: &dyn Fn() -> u64) {
        let _scope = scope!("scope", value = count());
        mark!("mark", value = count());
        plot!("plot", count());
    }

    isolated(|| {
        let evaluations = || {
            let count = Cell::new(0);
            evaluate_four(&|| count.replace(count.get() + 1));
            count.get()
        };
        assert_eq!(evaluations(), 0);
        let profiler = builder().paused().start().unwrap();
        assert_eq!(evaluations(), 0);
        profiler.resume();
        assert_eq!(evaluations(), 4);
        drop(profiler);
        assert_eq!(evaluations(), 0);
    });
}

#[test]
fn either_clock_agrees_with_the_systems() {
    const TOLERANCE: Duration = Duration::from_millis(1);
    isolated(|| {
        for clock in [Clock::Auto, Clock::Boot] {
            let profiler = builder().clock(clock).start().unwrap();
            let mut bounds = Vec::new();
            for _ in 0..3 {
                let outside = Instant::now();
                let sleep = scope!("sleep");
                let inside = Instant::now();
                thread::sleep(Duration::from_millis(30));
                let least = inside.elapsed();
                drop(sleep);
                bounds.push(least - TOLERANCE..outside.elapsed() + TOLERANCE);
            }
            let recording = Recording::finish(profiler);
            assert_eq!(recording.finished("sleep"), 3);
            let run = recording.conclusion.process.start..=recording.conclusion.end;
            for (region, bounds) in recording.regions.iter().zip(bounds) {
                let duration = region.duration();
                assert!(bounds.contains(&duration), "{duration:?}, not {bounds:?}");
                assert!(run.contains(&region.start), "{clock:?} is off");
            }
        }
    });
}
