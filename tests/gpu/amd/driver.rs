//! The kernel driver's page migrations and queue evictions, in each form that the SDK has had.

use std::process;

use rocprof::model::{Call, Loss};
use rocprof::{Domain, Profiler};
use test_support::{Generation, Level, Program};

use super::libraries::function;
use crate::harness::*;

scenarios!([every_generation, real_sdk] {
    migrations_and_evictions_are_recorded,
    pages_with_no_preferred_location_are_survived,
    without_a_driver_they_are_refused,
});

/// 16 pages go to the GPU whose id is 0x3e9, and then its queues are evicted.
fn events(preferred_location: u32) -> Vec<String> {
    let pid = process::id();
    vec![
        format!("5 1000 -{pid} @7f000(10) 0->3e9 3e9:{preferred_location:x} 0\n"),
        format!("6 3000 -{pid} @7f000(10) 0->3e9 0 0\n"),
        format!("9 5000 -{pid} 3e9 1\n"),
        format!("a 9000 -{pid} 3e9 \0\n"),
    ]
}

/// Has the driver report `lines`, and returns once `has_all` says that the profile has them.
fn report(lines: &[String], has_all: impl Fn() -> bool) {
    type Report = unsafe extern "C" fn(*const u8, usize) -> usize;
    for line in lines {
        // SAFETY: this is its signature.
        let sent = unsafe {
            function::<Report>(&["libdriver.so"], "sim_driver_report")(line.as_ptr(), line.len())
        };
        assert_eq!(sent, line.len());
    }
    wait_until(has_all);
}

fn recorded(profiler: &Profiler) -> Vec<String> {
    let describe = |call: Call| {
        let fields = call.arguments.iter();
        let fields = fields.map(|it| format!(" {}={}", it.name, it.value));
        let (name, duration) = (&call.operation.name, call.duration());
        format!("{name} {duration:?}{}", fields.collect::<String>())
    };
    profiler.flush().unwrap();
    let profile = rocprof::Profile::open([CAPTURE]).unwrap();
    calls(&profile).into_iter().map(describe).collect()
}

/// Whether the SDK aborts on pages with no preferred location. Asking it for events is refused then.
fn is_refused(level: Level) -> bool {
    let would_abort =
        !level.is_before(Generation::Rocm7_0) && level.is_before(Generation::Rocm7_14);
    if would_abort {
        let refusal = builder()
            .domains([Domain::DriverEvents])
            .start()
            .unwrap_err();
        assert!(
            refusal.to_string().contains("aborts the program"),
            "{refusal}"
        );
    }
    would_abort
}

fn migrations_and_evictions_are_recorded(level: Level) {
    const PAGES: &str = "address=2130706432 bytes=65536 source_node=0 destination_node=1";
    let program = Program::new(move || {
        if is_refused(level) {
            return;
        }
        let (profiler, _stream) = start(builder().domains([Domain::DriverEvents]));
        report(&events(0), || recorded(&profiler).len() == 2);
        let expected = if level.is_before(Generation::Rocm6_4) {
            [
                format!("PAGE_MIGRATION_PAGE_MIGRATE 2µs {PAGES} trigger=0"),
                "PAGE_MIGRATION_QUEUE_SUSPEND 4µs node=1 trigger=1".into(),
            ]
        } else if level.is_before(Generation::Rocm7_0) {
            [
                format!("PAGE_MIGRATION_PAGE_MIGRATE_END 0ns {PAGES} trigger=0"),
                "PAGE_MIGRATION_QUEUE_EVICTION 4µs node=1 trigger=1".into(),
            ]
        } else {
            [
                format!("ROCPROFILER_KFD_PAGE_MIGRATE_PREFETCH 2µs {PAGES}"),
                "ROCPROFILER_KFD_QUEUE_EVICT_USERPTR 4µs node=1".into(),
            ]
        };
        assert_eq!(recorded(&profiler), expected);

        // Earlier SDKs do not ask the driver what it has dropped.
        if !level.is_before(Generation::Rocm6_4) {
            let lost = || profiler.statistics().unwrap().losses[Loss::GpuRecords];
            // The event was given another number between the two.
            let event = if level.is_before(Generation::Rocm7_0) {
                12
            } else {
                14
            };
            report(&[format!("{event:x} 9500 -{} 3\n", process::id())], || {
                lost() == 3
            });
        }
    });
    program.with_driver_on(level).run().success();
}

fn pages_with_no_preferred_location_are_survived(level: Level) {
    let program = Program::new(|| {
        if is_refused(level) {
            return;
        }
        let (profiler, _stream) = start(builder().domains([Domain::DriverEvents]));
        report(&events(u32::MAX), || recorded(&profiler).len() == 2);
    });
    program.with_driver_on(level).run().success();
}

fn without_a_driver_they_are_refused(level: Level) {
    let program = Program::new(|| {
        if is_refused(level) {
            return;
        }
        let refusal = builder().domains([Domain::DriverEvents]).start();
        let refusal = refusal.unwrap_err().to_string();
        assert!(
            refusal.contains("need /dev/kfd (Permission denied"),
            "{refusal}"
        );
        if level.is_before(Generation::Rocm7_0) {
            let refusal = builder().device_counters(["SQ_WAVES"]).start();
            let refusal = refusal.unwrap_err().to_string();
            assert!(
                refusal.contains("device_counters need /dev/kfd"),
                "{refusal}"
            );
        }
    });
    let program = program.with_driver_on(level).env("SIM_DRIVER_DENIED", "1");
    program.run().success();
}
