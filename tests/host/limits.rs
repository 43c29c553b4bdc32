//! Markers at and past the stated limits.

use std::future::pending;

use rocprof::model::Loss;
use rocprof::{Context, FutureExt, Scope, mark, scope};
use test_support::isolated;

use crate::os;
use crate::recording::{Recording, listed, poll, record, start, tick};

#[rocprof::region]
fn recurse(levels: u32, innermost: &dyn Fn()) {
    match levels {
        1 => innermost(),
        _ => recurse(levels - 1, innermost),
    }
}

#[test]
fn a_long_name_or_text_is_cut_between_characters_and_counted() {
    isolated(|| {
        let (longest, too_long) = ("x".repeat(1024), "€".repeat(1_000_000));
        let recording = record(|| {
            drop(Scope::named(&longest));
            drop(Scope::named(&too_long));
            mark!("mark", whole = longest, cut = too_long);
        });
        let cut = "€".repeat(341);
        assert_eq!(recording.paths(), [&*longest, &cut]);
        let arguments = listed(&recording.marks[0].arguments);
        assert_eq!(arguments, format!("whole={longest} cut={cut}"));
        assert_eq!(recording.losses(), [(Loss::CutTexts, 2)]);
    });
}

#[test]
fn every_open_region_can_have_the_longest_name() {
    isolated(|| {
        let name = "x".repeat(1024);
        let recording = record(|| {
            let mut open: Vec<_> = (0..1024).map(|_| Scope::named(&name)).collect();
            open.reverse();
        });
        assert_eq!(recording.finished(&name), 1024);
        assert_eq!(recording.losses(), []);
    });
}

#[test]
fn arguments_past_the_limit_are_dropped_and_counted() {
    macro_rules! scope_with {
        ($($key:ident)*) => { scope!("many", $($key = 1),*) };
    }
    isolated(|| {
        let recording = record(|| {
            drop(scope_with!(a b c d e f g h i j k l m n o p q r s t u v w x y z A B C D E F G H));
        });
        let arguments = &recording.region("many").arguments;
        assert_eq!((arguments.len(), &*arguments[31].name), (32, "F"));
        assert_eq!(recording.losses(), [(Loss::Arguments, 2)]);
    });
}

#[test]
fn regions_nested_past_the_limit_are_counted_and_the_innermost_keeps_its_name() {
    isolated(|| {
        assert_eq!(record(|| recurse(1024, &|| {})).losses(), []);
        let recording = record(|| {
            recurse(1100, &|| {
                let _innermost = scope!("innermost");
                mark!("deep");
            });
            tick(1);
        });
        assert!(recording.mark_paths()[0].ends_with("recurse/innermost/deep"));
        assert_eq!(recording.finished("recurse"), 1023);
        assert_eq!(recording.losses(), [(Loss::TooDeep, 77)]);
        assert_eq!(recording.paths().pop().unwrap(), "tick");
    });
}

#[test]
fn a_context_entered_at_the_limit_is_left_again() {
    isolated(|| {
        let recording = record(|| {
            let context = {
                let _sender = scope!("sender");
                Context::current()
            };
            for depth in 1021..=1024 {
                recurse(depth, &|| {
                    let entered = context.enter();
                    mark!("within");
                    drop(entered);
                    mark!("after");
                });
            }
        });
        let marks = recording.mark_paths();
        assert_eq!(marks.len(), 8);
        for pair in marks.chunks(2) {
            assert!(pair[0].ends_with("sender/within"));
            assert!(pair[1].ends_with("recurse/after"));
        }
    });
}

#[test]
fn tasks_past_the_limit_are_counted() {
    const LIMIT: usize = 1 << 18;
    isolated(|| {
        let profiler = start();
        let begin = |_| {
            let mut task = Box::pin(pending::<()>().in_region("task"));
            assert!(!poll(task.as_mut()));
            task
        };
        drop((0..LIMIT + 5).map(begin).collect::<Vec<_>>());
        let statistics = profiler.statistics().unwrap();
        assert_eq!(statistics.losses[Loss::TooManyTasks], 5);
        assert_eq!(statistics.region("task").unwrap().calls, LIMIT as u64);
    });
}

#[test]
fn a_thread_with_no_memory_for_a_buffer_counts_its_events_and_tries_again() {
    isolated(|| {
        let profiler = start();
        // The collector has now made its first allocations.
        profiler.flush().unwrap();
        let exhausted = os::exhaust_memory();
        tick(30);
        drop(exhausted);
        tick(5);
        let recording = Recording::finish(profiler);
        assert_eq!(recording.finished("tick"), 5);
        assert_eq!(recording.losses(), [(Loss::NoMemory, 30)]);
    });
}
