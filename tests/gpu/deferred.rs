//! Launches made away from the thread, or after the moment, that opened their region.

use std::sync::mpsc;
use std::thread;

use example_gpu::Buffer;
use rayon::prelude::*;
use rocprof::{Context, FutureExt, Scope};
use test_support::{Level, Program};

use crate::harness::*;

scenarios!([stand_in, cuda, real_sdk, real_gpu] {
    a_launch_after_an_await_is_its_own_tasks,
    a_context_carries_its_region_to_a_worker,
    a_context_carries_its_region_into_rayon,
});

/// A kernel's grid then tells which of them it ran on, whatever the profiler says.
fn buffers(count: u32) -> &'static [Buffer] {
    let buffers = (1..=count).map(|len| gpu().buffer(len).unwrap());
    buffers.collect::<Vec<_>>().leak()
}

fn a_launch_after_an_await_is_its_own_tasks(level: Level) {
    #[rocprof::region]
    async fn serve(data: &'static Buffer) {
        let stream = gpu().stream().unwrap();
        for _ in 0..20 {
            tokio::task::yield_now().await;
            stream.iota(data, 0).unwrap();
        }
    }

    let program = Program::new(|| {
        let profiler = builder().start().unwrap();
        let mut runtime = tokio::runtime::Builder::new_multi_thread();
        let runtime = runtime.worker_threads(3).build().unwrap();
        let tasks: Vec<_> = (buffers(16).iter().zip(1..))
            .map(|(data, len)| runtime.spawn(serve(data).in_region(format!("request {len}"))))
            .collect();
        tasks
            .into_iter()
            .for_each(|task| runtime.block_on(task).unwrap());

        let kernels = kernels_of(profiler);
        assert_eq!(kernels.len(), 16 * 20);
        for kernel in &kernels {
            assert_eq!(path(kernel), format!("request {}/serve", kernel.grid[0]));
        }
    });
    program.on(level).run().success();
}

fn a_context_carries_its_region_to_a_worker(level: Level) {
    let program = Program::new(|| {
        let (profiler, stream) = start(builder());
        let (jobs, queue) = mpsc::channel();
        for name in ["forward", "backward"] {
            let (_step, _pass) = (rocprof::scope!("step"), Scope::named(name));
            jobs.send(Context::current()).unwrap();
        }
        drop(jobs);

        // The regions have ended by now.
        let worker = thread::spawn(move || {
            let _own = rocprof::scope!("worker");
            for context in queue {
                let _entered = context.enter();
                stream.empty().unwrap();
            }
            stream.empty().unwrap();
        });
        worker.join().unwrap();
        assert_eq!(
            paths(&kernels_of(profiler)),
            ["step/forward", "step/backward", "worker"]
        );
    });
    program.on(level).run().success();
}

fn a_context_carries_its_region_into_rayon(level: Level) {
    let program = Program::new(|| {
        let (profiler, stream) = start(builder());
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(4)
            .build()
            .unwrap();
        // A thread that waits for its inner jobs steals those of other outer ones.
        pool.install(|| {
            buffers(8).par_iter().enumerate().for_each(|(index, data)| {
                let _layer = Scope::named(&format!("layer {}", index + 1));
                let context = Context::current();
                (0..25).into_par_iter().for_each(|_| {
                    let _entered = context.enter();
                    stream.iota(data, 0).unwrap();
                });
            });
        });
        let kernels = kernels_of(profiler);
        assert_eq!(kernels.len(), 8 * 25);
        for kernel in &kernels {
            assert_eq!(
                kernel.region_name().unwrap(),
                format!("layer {}", kernel.grid[0])
            );
        }
    });
    program.on(level).run().success();
}
