//! Every way from a HIP call to a packet, and what happens when that way is hidden.

use std::ffi::c_int;
use std::{ptr, thread};

use rocprof::{Profile, Scope};
use test_support::{Generation, Level, Program};

use super::libraries::{Dim3, HIP, Module, function, on_second_device};
use crate::harness::*;

scenarios!([stand_in, real_sdk] {
    each_launch_function_gives_its_stream,
    kernels_of_the_rarer_calls_have_their_streams,
    kernels_of_a_queue_that_cannot_be_followed_are_unattributed,
    work_that_hips_own_threads_submit_is_unattributed,
    a_graph_of_more_than_kernels_names_no_capturing_region,
    a_replaced_kernel_is_not_in_the_region_of_the_old_one,
});

fn each_launch_function_gives_its_stream(level: Level) {
    /// `hipLaunchConfig_t`.
    #[repr(C)]
    struct Config(Dim3, Dim3, usize, usize, usize, u32);

    let program = Program::new(|| {
        let (profiler, stream) = start(builder());
        let module = Module::load();
        stream.empty().unwrap();
        module.launch("hipLaunchKernel", Dim3([2, 3, 4]), stream.handle());
        let grid = Dim3([5, 6, 7]);
        if level.is_before(Generation::Rocm7_0) {
            module.launch("hipLaunchKernel", grid, stream.handle());
        } else {
            let config = Config(grid, Dim3([1; 3]), 0, stream.handle(), 0, 0);
            type Launch = unsafe extern "C" fn(&Config, usize, usize) -> c_int;
            // SAFETY: this is its signature, and the kernel has no parameters.
            unsafe { function::<Launch>(HIP, "hipLaunchKernelExC")(&config, module.kernel(), 0) };
        }
        gpu().per_thread_stream().empty().unwrap();
        module.launch("hipLaunchKernel_spt", Dim3([8, 1, 1]), 0);
        module.launch("hipLaunchKernel", Dim3([9, 1, 1]), 0);

        let kernels = kernels_of(profiler);
        let found: Vec<_> = kernels.iter().map(|it| (stream_id(it), it.grid)).collect();
        let expected = [
            (1, [1; 3]),
            (1, [2, 3, 4]),
            (1, [5, 6, 7]),
            (2, [1; 3]),
            (2, [8, 1, 1]),
            (0, [9, 1, 1]),
        ];
        assert_eq!(found, expected);
    });
    program.on(level).run().success();
}

fn kernels_of_the_rarer_calls_have_their_streams(level: Level) {
    /// `hipLaunchParams`.
    #[repr(C)]
    struct DeviceLaunch(usize, Dim3, Dim3, usize, usize, usize);
    type Configure = unsafe extern "C" fn(Dim3, Dim3, usize, usize) -> c_int;
    type LaunchOnDevices = unsafe extern "C" fn(*const DeviceLaunch, c_int, u32) -> c_int;
    type WriteValue = unsafe extern "C" fn(usize, *mut u32, u32, u32) -> c_int;

    let program = Program::new(|| {
        let (profiler, first) = start(builder());
        let second = on_second_device(|| gpu().stream().unwrap());
        let (module, one, mut word) = (Module::load(), Dim3([1; 3]), 0);
        let launch = |grid, stream: &example_gpu::Stream| {
            DeviceLaunch(
                module.kernel(),
                Dim3([grid, 1, 1]),
                one,
                0,
                0,
                stream.handle(),
            )
        };
        // SAFETY: these are their signatures, and the kernel has no parameters.
        unsafe {
            function::<Configure>(HIP, "hipConfigureCall")(one, one, 0, second.handle());
            function::<unsafe extern "C" fn(usize) -> c_int>(HIP, "hipLaunchByPtr")(
                module.kernel(),
            );
            let launches = [launch(2, &second), launch(3, &first)];
            function::<LaunchOnDevices>(HIP, "hipExtLaunchMultiKernelMultiDevice")(
                launches.as_ptr(),
                2,
                0,
            );
            function::<WriteValue>(HIP, "hipStreamWriteValue32")(first.handle(), &mut word, 7, 0);
        }
        let kernels = kernels_of(profiler);
        let found: Vec<_> = kernels
            .iter()
            .map(|it| (stream_id(it), it.grid[0]))
            .collect();
        assert_eq!((found, word), (vec![(2, 1), (2, 2), (1, 3), (1, 256)], 7));
    });
    program.on_machine(level, "CGG").run().success();
}

/// Three threads launch on one stream. Returns how many kernels were attributed, all rightly.
fn share_a_stream(launches: usize) -> (usize, Profile) {
    let (profiler, stream) = start(builder());
    let buffers: Vec<_> = (1..=3).map(|len| gpu().buffer(len).unwrap()).collect();
    thread::scope(|threads| {
        for (data, len) in buffers.iter().zip(1..) {
            let stream = &stream;
            threads.spawn(move || {
                let _own = Scope::named(&format!("{len}"));
                (0..launches).for_each(|_| stream.iota(data, 0).unwrap());
            });
        }
    });
    let profile = profiler.finish().unwrap();
    let mut kernels = kernels(&profile);
    assert_eq!(kernels.len(), 3 * launches);
    kernels.retain(|it| it.launch.is_some());
    assert!(kernels.iter().all(|it| path(it) == it.grid[0].to_string()));
    (kernels.len(), profile)
}

fn kernels_of_a_queue_that_cannot_be_followed_are_unattributed(level: Level) {
    let program = Program::new(|| {
        let (attributed, profile) = share_a_stream(5);
        let summary = profile.summary().unwrap().to_string();
        assert!(
            attributed == 0 && summary.contains("a queue that HSA intercepts"),
            "{summary}"
        );
    });
    let program = program.on(level).env("SIM_ONE_INTERCEPTOR", "1");
    program.run().success();
}

fn work_that_hips_own_threads_submit_is_unattributed(level: Level) {
    let program = Program::new(|| {
        let (attributed, profile) = share_a_stream(5);
        let summary = profile.summary().unwrap().to_string();
        assert!(
            attributed == 0 && summary.contains("unset AMD_DIRECT_DISPATCH"),
            "{summary}"
        );
    });
    program
        .on(level)
        .env("AMD_DIRECT_DISPATCH", "0")
        .run()
        .success();
}

fn a_graph_of_more_than_kernels_names_no_capturing_region(level: Level) {
    let program = Program::new(|| {
        let (profiler, stream) = start(builder());
        let data = gpu().buffer(4).unwrap();
        let graph = stream.capture(|stream| {
            stream.fill(&data, 0)?;
            let _layer = rocprof::scope!("layer");
            stream.empty()
        });
        let _replay = rocprof::scope!("replay");
        stream.replay(&graph.unwrap()).unwrap();

        let kernels = kernels_of(profiler);
        assert_eq!(paths(&kernels), ["replay", "replay"]);
        assert!(
            kernels
                .iter()
                .all(|it| it.graph.as_ref().unwrap().captured_in.is_none())
        );
    });
    program.on(level).run().success();
}

fn a_replaced_kernel_is_not_in_the_region_of_the_old_one(level: Level) {
    /// `hipKernelNodeParams`.
    #[repr(C)]
    struct Parameters(Dim3, usize, usize, Dim3, usize, u32);
    type Call = unsafe extern "C" fn(usize, usize, usize) -> c_int;

    let program = Program::new(|| {
        let (profiler, stream) = start(builder());
        let module = Module::load();
        let other = Parameters(Dim3([1; 3]), 0, module.kernel(), Dim3([5, 1, 1]), 0, 0);
        let (other, on) = (ptr::from_ref(&other).expose_provenance(), stream.handle());
        let call = |name, [a, b, c]: [usize; 3]| {
            // SAFETY: each takes up to three words, and the addresses are of what it expects.
            let status = unsafe { function::<Call>(HIP, name)(a, b, c) };
            assert_eq!(status, 0);
        };
        let out = |word: &mut usize| ptr::from_mut(word).expose_provenance();
        let (mut graph, mut executable, mut node) = (0, 0, 0);

        call("hipStreamBeginCapture", [on, 0, 0]);
        launch_in("captured", &stream);
        call("hipStreamEndCapture", [on, out(&mut graph), 0]);
        call("hipGraphGetNodes", [graph, out(&mut node), out(&mut 1)]);
        call(
            "hipGraphInstantiateWithFlags",
            [out(&mut executable), graph, 0],
        );
        call("hipGraphLaunch", [executable, on, 0]);
        call("hipGraphExecKernelNodeSetParams", [executable, node, other]);
        call("hipGraphLaunch", [executable, on, 0]);
        call("hipGraphKernelNodeSetParams", [node, other, 0]);
        call(
            "hipGraphInstantiateWithFlags",
            [out(&mut executable), graph, 0],
        );
        call("hipGraphLaunch", [executable, on, 0]);

        let kernels = kernels_of(profiler);
        let has_region =
            |it: &rocprof::model::Dispatch| it.graph.as_ref().unwrap().captured_in.is_some();
        let found: Vec<_> = kernels
            .iter()
            .map(|it| (it.grid[0], has_region(it)))
            .collect();
        assert_eq!(found, [(1, true), (5, false), (5, false)]);
    });
    program.on(level).run().success();
}
