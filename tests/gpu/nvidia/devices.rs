//! Machines with several GPUs.

use std::ffi::c_int;

use test_support::{Level, Program};

use super::libraries::{CUDA, launch_empty, use_device};
use crate::harness::*;
use crate::libraries::function;

scenarios!([cuda] {
    a_mask_changes_the_ordinals_but_not_the_indices,
    a_copy_between_gpus_has_both_ends,
});

fn a_mask_changes_the_ordinals_but_not_the_indices(level: Level) {
    let program = Program::new(|| {
        let (profiler, _) = start(builder());
        for ordinal in [0, 1] {
            use_device(ordinal);
            assert_eq!(launch_empty(1), 0);
        }
        let kernels = kernels_of(profiler);
        let numbers = kernels
            .iter()
            .map(|it| (it.agent.index, it.agent.runtime_index));
        assert_eq!(Vec::from_iter(numbers), [(2, Some(0)), (0, Some(1))]);
        assert_eq!(kernels[0].agent.architecture, "sm_90");
        // CUPTI gives both null streams the same id.
        assert_ne!(stream_id(&kernels[0]), stream_id(&kernels[1]));
    });
    let program = program.on_machine(level, "CGGG");
    program.env("CUDA_VISIBLE_DEVICES", "2,0").run().success();
}

fn a_copy_between_gpus_has_both_ends(level: Level) {
    const BYTES: usize = 4096;
    let program = Program::new(|| {
        type Allocate = unsafe extern "C" fn(*mut usize, usize) -> c_int;
        type Copy = unsafe extern "C" fn(usize, usize, usize, usize, usize, usize) -> c_int;
        let (profiler, _) = start(builder());
        let [(source, from), (destination, to)] = [1, 0].map(|ordinal| {
            let (context, mut memory) = (use_device(ordinal), 0);
            // SAFETY: this is its signature.
            let status = unsafe { function::<Allocate>(CUDA, "cuMemAlloc_v2")(&mut memory, BYTES) };
            assert_eq!(status, 0);
            (context, memory)
        });
        let _gather = rocprof::scope!("gather");
        // SAFETY: this is its signature, and both ends have that many bytes.
        let status = unsafe {
            function::<Copy>(CUDA, "cuMemcpyPeerAsync")(to, destination, from, source, BYTES, 0)
        };
        assert_eq!(status, 0);

        let profile = profiler.finish().unwrap();
        assert_whole(&profile);
        let [copy] = &transfers(&profile)[..] else {
            panic!("{}", profile.summary().unwrap());
        };
        let ends = (copy.source.as_ref().unwrap().index, copy.destination.index);
        assert_eq!((ends, copy.bytes), ((1, 0), BYTES as u64));
        assert_eq!(copy.region().unwrap().path.name(), "gather");
    });
    program.on_machine(level, "CGG").run().success();
}
