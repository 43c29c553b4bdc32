//! Choosing when to record.

use std::thread;
use std::time::{Duration, Instant};

use rocprof::{Builder, Schedule, mark, scope};
use test_support::{Program, isolated};

use crate::recording::{CAPTURE, HOUR, Recording, builder, record, start, tick, wait_until};

/// Whether a marker's arguments are evaluated.
fn is_recording() -> bool {
    let mut is_evaluated = false;
    mark!("probe", was = std::mem::replace(&mut is_evaluated, true));
    is_evaluated
}

fn recorded_steps(options: Builder) -> Vec<u64> {
    let profiler = options.start().unwrap();
    for number in 0..20 {
        mark!("step", number = number);
        profiler.step();
    }
    Recording::finish(profiler).mark_numbers()
}

#[test]
fn a_pause_hides_what_opens_in_it_and_lets_the_rest_end() {
    isolated(|| {
        let profiler = start();
        let (outer, ended) = (scope!("outer"), scope!("ended in the pause"));
        profiler.pause();
        drop(ended);
        tick(1);
        let unknown = scope!("opened in the pause");
        profiler.resume();
        mark!("resumed");
        drop(unknown);
        mark!("still in");
        drop(outer);
        let recording = Recording::finish(profiler);
        assert_eq!(recording.paths(), ["outer", "outer/ended in the pause"]);
        assert_eq!(recording.mark_paths(), ["outer/resumed", "outer/still in"]);
    });
}

#[test]
fn a_schedule_records_its_steps() {
    let program = Program::new(|| assert_eq!(recorded_steps(builder()), [6, 13]));
    isolated(|| {
        let schedule = Schedule::record(2).skip(3).warm_up(1);
        assert_eq!(recorded_steps(builder().schedule(schedule)), [4, 5]);
        let twice = builder().schedule(schedule.repeat(2));
        assert_eq!(recorded_steps(twice), [4, 5, 10, 11]);
        assert!(recorded_steps(builder().schedule(schedule).paused()).is_empty());
        assert_eq!(recorded_steps(builder()).len(), 20);
    });
    let schedule = "skip=6, record=1, repeat=forever";
    program.env("ROCPROF_RS_SCHEDULE", schedule).run().success();
}

#[test]
fn nothing_is_recorded_before_the_delay() {
    let program = Program::new(|| wait_until(is_recording))
        .env("ROCPROF_RS_OUTPUT", CAPTURE)
        .env("ROCPROF_RS_DELAY", "150ms");
    let recording = Recording::open(program.run().success().path(CAPTURE));
    let delay = (recording.marks[0].time).since(recording.conclusion.process.start);
    assert!(delay > Duration::from_millis(149), "{delay:?}");
}

#[test]
fn nothing_is_recorded_after_the_duration() {
    let program = Program::new(|| {
        let recording = record(|| {
            wait_until(|| !is_recording());
            tick(1);
        });
        assert_eq!(recording.regions.len(), 0);
    });
    isolated(|| {
        let before = Instant::now();
        let duration = Duration::from_millis(100);
        let profiler = builder().duration(duration).start().unwrap();
        wait_until(|| !is_recording());
        assert!(before.elapsed() >= duration);
        profiler.resume();
        assert!(!is_recording());
    });
    program.env("ROCPROF_RS_DURATION", "50ms").run().success();
}

#[test]
fn the_longest_times_overflow_nothing() {
    isolated(|| {
        let options = builder().duration(Duration::MAX).keep_time(Duration::MAX);
        let options = options.write_interval(Duration::MAX);
        let options = options.save_when_slower("step", Duration::MAX);
        let options = options.finish_timeout(Duration::MAX);
        assert_eq!(recorded_steps(options.clone()).len(), 20);
        assert!(recorded_steps(options.delay(Duration::MAX)).is_empty());
    });
}

#[test]
fn nothing_is_written_before_the_write_interval() {
    isolated(|| {
        let profiler = builder().write_interval(HOUR).start().unwrap();
        profiler.flush().unwrap();
        tick(1);
        thread::sleep(Duration::from_millis(300));
        assert_eq!(profiler.statistics().unwrap().regions.len(), 1);
        assert_eq!(Recording::open(CAPTURE).regions.len(), 0);
    });
}
