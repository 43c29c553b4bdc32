//! Regions of `async` code.

use std::collections::HashMap;
use std::error::Error;
use std::future::{pending, poll_fn};
use std::pin::{Pin, pin};
use std::task::Poll;
use std::thread;
use std::time::Duration;

use rocprof::model::{Outcome, Region};
use rocprof::{Context, FutureExt, mark, profile_kernel, region, scope};
use test_support::isolated;
use tokio::runtime;

use crate::recording::{Recording, builder, listed, poll, record, start, write_kilobytes};

fn complete(future: impl Future) {
    let mut future = pin!(future);
    while !poll(future.as_mut()) {}
}

/// Is pending once.
async fn suspend() {
    let mut has_waited = false;
    poll_fn(|_| match std::mem::replace(&mut has_waited, true) {
        true => Poll::Ready(()),
        false => Poll::Pending,
    })
    .await;
}

#[test]
fn what_happens_after_an_await_belongs_to_its_own_task() {
    #[profile_kernel(flops = number)]
    async fn request(number: u64) {
        for _ in 0..10 {
            tokio::task::yield_now().await;
            mark!("resumed", flops = number);
            decode().await;
        }
    }

    #[region]
    async fn decode() {
        tokio::task::yield_now().await;
        let _launch = scope!("launch");
    }

    isolated(|| {
        let recording = record(|| {
            let mut builder = runtime::Builder::new_multi_thread();
            let runtime = builder.worker_threads(4).build().unwrap();
            let tasks: Vec<_> = (0..100).map(|n| runtime.spawn(request(n))).collect();
            for task in tasks {
                runtime.block_on(task).unwrap();
            }
        });
        let regions: HashMap<_, &Region> = recording.regions.iter().map(|r| (r.id, r)).collect();
        assert_eq!(recording.mark_paths(), ["request/resumed"; 1000]);
        for mark in &recording.marks {
            let request = regions[&mark.region.as_ref().unwrap().id];
            assert_eq!(request.arguments, mark.arguments);
        }
        let counts = ["request", "decode", "launch"].map(|name| recording.finished(name));
        assert_eq!(counts, [100, 1000, 1000]);
        for launch in recording.regions.iter().filter(|r| r.name() == "launch") {
            assert_eq!(launch.path.to_string(), "request/decode/launch");
            let decode = regions[&launch.parent.unwrap()];
            assert!(decode.start <= launch.start && launch.end <= decode.end);
        }
    });
}

#[test]
fn a_task_has_its_whole_life_and_its_busy_time_across_threads() {
    const BUSY: Duration = Duration::from_millis(10);
    const IDLE: Duration = Duration::from_millis(40);
    #[region]
    async fn work() {
        thread::sleep(BUSY);
        suspend().await;
        thread::sleep(BUSY);
    }

    isolated(|| {
        let recording = record(|| {
            let mut work = Box::pin(work());
            assert!(!poll(work.as_mut()));
            mark!("between polls");
            thread::sleep(IDLE);
            thread::spawn(|| complete(work)).join().unwrap();
        });
        let work = recording.region("work");
        let busy = work.busy.unwrap();
        assert!(busy > 2 * BUSY * 9 / 10, "{busy:?}");
        assert!(work.duration() > busy + IDLE * 9 / 10, "{work:?}");
        let [first, second] = &recording.visits[..] else {
            panic!("{:?}", recording.visits)
        };
        assert_eq!((first.region.id, second.region.id), (work.id, work.id));
        assert_ne!(first.thread.tid, second.thread.tid);
        assert_eq!(recording.mark_paths(), ["between polls"]);
    });
}

#[test]
fn a_cancelled_future_closes_its_regions() {
    #[region]
    async fn serve() {
        pending::<()>().in_region("wait").await;
    }

    isolated(|| {
        let recording = record(|| {
            drop(serve());
            let mut polled = Box::pin(serve());
            assert!(!poll(polled.as_mut()));
            thread::spawn(|| drop(polled)).join().unwrap();
        });
        assert_eq!(recording.paths(), ["serve", "serve/wait"]);
        assert!(recording.region("wait").end <= recording.region("serve").end);
    });
}

#[test]
fn a_future_that_never_ends_is_listed_as_open() {
    isolated(|| {
        let mut stuck = pin!(pending::<()>().in_region(format!("request {}", 7)));
        let recording = record(|| assert!(!poll(stuck.as_mut())));
        assert_eq!(recording.paths(), ["request 7 (Open)"]);
        let later = record(|| assert!(!poll(stuck.as_mut())));
        assert_eq!((later.regions.len(), later.visits.len()), (0, 0));
    });
}

#[test]
fn every_form_of_async_function_keeps_its_meaning() {
    struct Server(String);

    impl Server {
        #[region]
        async fn name(&self, text: &str) -> Result<&str, Box<dyn Error>> {
            if text.parse::<u8>()? == 0 {
                return Ok(&self.0);
            }
            Ok("other")
        }

        /// What `#[async_trait]` makes of a method.
        #[region]
        fn boxed(&self) -> Pin<Box<dyn Future<Output = usize> + Send + '_>> {
            Box::pin(async move {
                suspend().await;
                mark!("later");
                self.0.len()
            })
        }

        #[profile_kernel(bytes = 4)]
        fn eager(&self) -> impl Future<Output = ()> + Send {
            mark!("at once");
            async {
                suspend().await;
                mark!("later");
            }
        }
    }

    isolated(|| {
        let recording = record(|| {
            complete(async {
                let server = Server("mine".into());
                assert_eq!(server.name("0").await.unwrap(), "mine");
                assert_eq!(server.boxed().await, 4);
                let eager = server.eager();
                mark!("between");
                eager.await;
            });
        });
        let paths = ["Server::name", "Server::boxed", "Server::eager"];
        assert_eq!(recording.paths(), paths);
        let marks = [
            "Server::boxed/later",
            "Server::eager/at once",
            "between",
            "Server::eager/later",
        ];
        assert_eq!(recording.mark_paths(), marks);
        assert_eq!(listed(&recording.regions[2].arguments), "bytes=4");
    });
}

#[test]
fn a_region_does_not_double_its_futures_size() {
    #[region]
    async fn large() -> u8 {
        let held = [1; 10_000];
        suspend().await;
        held.iter().fold(0, |all, byte| all | byte)
    }

    #[region]
    async fn outer() -> u8 {
        large().await
    }

    let size = size_of_val(&outer());
    assert!((10_000..11_000).contains(&size), "{size}");
}

#[test]
fn a_spawned_future_can_stay_under_the_region_that_spawned_it() {
    isolated(|| {
        let recording = record(|| {
            let _step = scope!("step");
            let child = async {
                suspend().await;
                mark!("done");
            };
            let child = child.in_region("child").in_context(Context::current());
            thread::spawn(|| complete(child)).join().unwrap();
        });
        assert_eq!(recording.paths(), ["step", "step/child"]);
        assert_eq!(recording.mark_paths(), ["step/child/done"]);
    });
}

#[test]
fn a_scope_held_across_an_await_takes_in_no_other_task() {
    #[region]
    async fn careless() {
        let _held = scope!("held");
        suspend().await;
    }

    isolated(|| {
        let recording = record(|| {
            let mut careless = pin!(careless());
            assert!(!poll(careless.as_mut()));
            complete(async { mark!("own") }.in_region("other"));
            assert!(poll(careless));
        });
        assert_eq!(recording.mark_paths(), ["other/own"]);
        assert_eq!(recording.region("held").outcome, Outcome::Abandoned);
    });
}

#[test]
fn thousands_of_tasks_and_their_contexts_outlive_a_segment_and_a_file() {
    const TASKS: u64 = 3000;
    isolated(|| {
        let profiler = builder().rotate_size(300_000).start().unwrap();
        let _serve = scope!("serve");
        let begin = |_| {
            let request = async {
                suspend().await;
                mark!("resumed", text = format!("{:1000}", ""));
            };
            let mut task = Box::pin(request.in_region("request").in_context(Context::current()));
            assert!(!poll(task.as_mut()));
            task
        };
        let tasks: Vec<_> = (0..TASKS).map(begin).collect();
        write_kilobytes(0, 700);
        let resume = || tasks.into_iter().for_each(complete);
        thread::spawn(resume).join().unwrap();

        let recording = Recording::finish(profiler);
        assert_eq!(recording.finished("request"), TASKS);
        assert_eq!(recording.paths()[1..], ["serve/request"; TASKS as usize]);
        let marks = &recording.mark_paths()[700..];
        assert_eq!(marks, ["serve/request/resumed"; TASKS as usize]);
    });
}

#[test]
fn a_task_that_ends_during_a_pause_is_finished() {
    isolated(|| {
        let profiler = start();
        let mut task = pin!(suspend().in_region("task"));
        assert!(!poll(task.as_mut()));
        profiler.pause();
        assert!(poll(task));
        assert_eq!(Recording::finish(profiler).paths(), ["task"]);
    });
}
