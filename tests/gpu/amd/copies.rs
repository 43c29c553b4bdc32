//! The copies that the SDK misdescribes or misses.

use std::ffi::{c_int, c_void};
use std::ptr;

use rocprof::model::{Agent, Transfer};
use rocprof::{Profiler, Scope};
use test_support::{Generation, Level, Program, skip};

use super::libraries::{HIP, function, on_second_device};
use crate::harness::*;

scenarios!([stand_in, real_sdk, real_gpu] {
    a_copy_between_gpus_has_its_true_ends,
    a_rectangle_has_its_true_ends_and_later_copies_their_times,
    a_batch_is_a_transfer,
});

mod simulated {
    use super::*;
    scenarios!([stand_in, real_sdk] { a_rectangle_of_more_than_4_gib_has_its_size });
}

/// The real HIP copies less than this with a kernel.
const BYTES: usize = 4 << 20;
const HOST_TO_DEVICE: c_int = 1;
const DEVICE_TO_HOST: c_int = 2;

fn allocate() -> *mut c_void {
    type Allocate = unsafe extern "C" fn(*mut *mut c_void, usize) -> c_int;
    let mut memory = ptr::null_mut();
    // SAFETY: this is its signature.
    let status = unsafe { function::<Allocate>(HIP, "hipMalloc")(&mut memory, BYTES) };
    assert_eq!(status, 0);
    memory
}

/// Memory that the real HIP can hand to a copy engine as it is.
fn host_memory(level: Level) -> *mut c_void {
    type Allocate = unsafe extern "C" fn(*mut *mut c_void, usize, u32) -> c_int;
    let mut memory = vec![0_u8; BYTES].leak().as_mut_ptr().cast();
    if level == Level::RealGpu {
        // SAFETY: this is its signature.
        let status = unsafe { function::<Allocate>(HIP, "hipHostMalloc")(&mut memory, BYTES, 0) };
        assert_eq!(status, 0);
    }
    memory
}

/// Each transfer's region, direction, ends and size.
fn described(profiler: Profiler) -> Vec<String> {
    let profile = profiler.finish().unwrap();
    assert_whole(&profile);
    let end = |it: &Agent| (it.runtime_index).map_or("host".into(), |it| it.to_string());
    let describe = |it: &Transfer| {
        assert!(it.stream.is_some() && it.start < it.end);
        let region = &it.launch.as_ref().unwrap().region.as_ref().unwrap().path;
        let direction = it.operation.name.trim_start_matches("MEMORY_COPY_");
        let (from, to) = (end(it.source.as_ref().unwrap()), end(&it.destination));
        format!("{region}: {direction} {from}>{to} {}", it.bytes)
    };
    transfers(&profile).iter().map(describe).collect()
}

fn a_copy_between_gpus_has_its_true_ends(level: Level) {
    type Copy = unsafe extern "C" fn(*mut c_void, c_int, *mut c_void, c_int, usize, usize) -> c_int;
    skip_if_emulated(level, "HIP copies between GPUs with a kernel");
    let program = Program::new(|| {
        let (profiler, stream) = start(builder());
        skip_unless_amd();
        let memory = [allocate(), on_second_device(allocate)];
        for (name, from, to) in [("push", 0, 1), ("pull", 1, 0)] {
            let _region = Scope::named(name);
            let (source, destination) = (memory[from as usize], memory[to as usize]);
            // SAFETY: this is its signature, and both have that many bytes.
            let status = unsafe {
                let copy = function::<Copy>(HIP, "hipMemcpyPeerAsync");
                copy(destination, to, source, from, BYTES, stream.handle())
            };
            assert_eq!((status, stream.synchronize().is_ok()), (0, true));
        }
        let expected = [
            format!("push: DEVICE_TO_DEVICE 0>1 {BYTES}"),
            format!("pull: DEVICE_TO_DEVICE 1>0 {BYTES}"),
        ];
        assert_eq!(described(profiler), expected);
    });
    program.on_machine(level, "CGG").run().success();
}

fn copy_rectangle(ends: [*mut c_void; 2], [width, height]: [usize; 2], kind: c_int, stream: usize) {
    type Copy = unsafe extern "C" fn(
        *mut c_void,
        usize,
        *mut c_void,
        usize,
        usize,
        usize,
        c_int,
        usize,
    ) -> c_int;
    // SAFETY: this is its signature. The rows fit, or are not moved by the simulation.
    let status = unsafe {
        let copy = function::<Copy>(HIP, "hipMemcpy2DAsync");
        copy(
            ends[1],
            2 * width,
            ends[0],
            2 * width,
            width,
            height,
            kind,
            stream,
        )
    };
    assert_eq!(status, 0);
}

fn a_rectangle_has_its_true_ends_and_later_copies_their_times(level: Level) {
    skip_if_emulated(level, "no copy of a rectangle ends in time");
    let program = Program::new(|| {
        let (profiler, stream) = start(builder());
        skip_unless_amd();
        let (host, device, size) = (host_memory(level), allocate(), [2048, BYTES / 4096]);
        let region = Scope::named("both");
        copy_rectangle([host, device], size, HOST_TO_DEVICE, stream.handle());
        copy_rectangle([device, host], size, DEVICE_TO_HOST, stream.handle());
        drop(region);
        let expected = [
            format!("both: HOST_TO_DEVICE host>0 {}", BYTES / 2),
            format!("both: DEVICE_TO_HOST 0>host {}", BYTES / 2),
        ];
        assert_eq!(described(profiler), expected);
    });
    program.on(level).run().success();
}

fn a_rectangle_of_more_than_4_gib_has_its_size(level: Level) {
    let program = Program::new(|| {
        let (profiler, stream) = start(builder());
        let _region = Scope::named("huge");
        let ends = [host_memory(level), allocate()];
        copy_rectangle(ends, [1 << 20, 1 << 13], HOST_TO_DEVICE, stream.handle());
        assert_eq!(
            described(profiler),
            ["huge: HOST_TO_DEVICE host>0 8589934592"]
        );
    });
    program.on(level).run().success();
}

fn a_batch_is_a_transfer(level: Level) {
    type List = *const *mut c_void;
    type Copy = unsafe extern "C" fn(
        List,
        List,
        *const usize,
        usize,
        usize,
        usize,
        usize,
        *mut usize,
        usize,
    ) -> c_int;
    let program = Program::new(|| {
        let (profiler, stream) = start(builder());
        skip_unless_amd();
        if level == Level::RealSdk && level.is_before(Generation::Rocm7_14) {
            skip("this HSA copies no batches");
        }
        let (from, to) = (
            [(); 2].map(|()| host_memory(level)),
            [allocate(), allocate()],
        );
        let _region = Scope::named("batch");
        // SAFETY: this is its signature, and the lists have two entries each.
        let status = unsafe {
            let copy = function::<Copy>(HIP, "hipMemcpyBatchAsync");
            let sizes = [BYTES, BYTES / 2];
            copy(
                to.as_ptr(),
                from.as_ptr(),
                sizes.as_ptr(),
                2,
                0,
                0,
                0,
                &mut 0,
                stream.handle(),
            )
        };
        assert_eq!(status, 0);
        let expected = format!("batch: HOST_TO_DEVICE host>0 {}", BYTES + BYTES / 2);
        assert_eq!(described(profiler), [expected]);
    });
    program.on(level).run().success();
}
