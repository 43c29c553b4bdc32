//! Carrying a region to another thread.

use std::sync::mpsc;
use std::thread;

use rocprof::{Context, Scope, mark, scope};
use test_support::isolated;

use crate::recording::record;

#[test]
fn a_worker_does_each_job_in_the_region_that_sent_it() {
    isolated(|| {
        let recording = record(|| {
            let (jobs, queue) = mpsc::channel();
            for name in ["first", "second"] {
                let (_step, _named) = (scope!("step"), Scope::named(name));
                jobs.send(Context::current()).unwrap();
            }
            jobs.send(Context::current()).unwrap();
            drop(jobs);

            // Those regions have all ended by now.
            let work = move || {
                let _own = scope!("worker");
                for context in queue {
                    let _entered = context.enter();
                    mark!("job");
                }
                mark!("idle");
            };
            thread::spawn(work).join().unwrap();
        });
        let marks = ["step/first/job", "step/second/job", "job", "worker/idle"];
        assert_eq!(recording.mark_paths(), marks);
        let sender = recording.marks[1].region.as_ref().unwrap();
        assert_eq!(sender.id, recording.region("second").id);
        assert_eq!(recording.finished("step"), 2);
    });
}

#[test]
fn a_context_is_shared_by_a_pool_and_passed_on() {
    isolated(|| {
        let recording = record(|| {
            let _step = scope!("step");
            let context = Context::current();
            let work = || {
                let _entered = context.enter();
                let _part = scope!("part");
                let inner = Context::current();
                let pass_on = move || {
                    let _entered = inner.enter();
                    mark!("done");
                };
                thread::spawn(pass_on).join().unwrap();
            };
            thread::scope(|pool| {
                pool.spawn(work);
                pool.spawn(work);
                // A pool may run a job on the thread that made it.
                work();
            });
        });
        assert_eq!(recording.mark_paths(), ["step/part/done"; 3]);
        assert_eq!(recording.paths()[1..], ["step/part"; 3]);
        let step = Some(recording.region("step").id);
        assert!(recording.regions[1..].iter().all(|it| it.parent == step));
    });
}

#[test]
fn a_context_of_an_earlier_profile_names_no_region() {
    isolated(|| {
        let mut context = Context::default();
        record(|| {
            let _old = scope!("old");
            context = Context::current();
        });
        let recording = record(|| {
            let _new = scope!("new");
            let _entered = context.enter();
            mark!("job");
        });
        assert_eq!(recording.mark_paths(), ["job"]);
        assert_eq!(recording.paths(), ["new"]);
    });
}
