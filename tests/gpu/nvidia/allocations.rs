//! The driver's allocations.

use std::ffi::c_int;
use std::ptr;

use rocprof::Domain;
use rocprof::model::{Allocation, Event};
use test_support::{Level, Program};

use super::libraries::{CUDA, use_device};
use crate::harness::*;
use crate::libraries::function;

scenarios!([cuda] {
    each_kind_of_allocation_has_its_size_and_its_region,
    allocations_are_left_out_unless_asked_for,
});

const MIB: u64 = 1 << 20;

/// Calls a function of the driver's whose parameters are integers and pointers.
fn call(name: &str, arguments: &[u64]) -> c_int {
    type Function = unsafe extern "C" fn(u64, u64, u64, u64, u64) -> c_int;
    let at = |index| arguments.get(index).copied().unwrap_or(0);
    // SAFETY: they go in registers, where those that the function does not take are ignored.
    unsafe { function::<Function>(CUDA, name)(at(0), at(1), at(2), at(3), at(4)) }
}

fn address<T>(place: &mut T) -> u64 {
    ptr::from_mut(place).expose_provenance() as u64
}

/// Calls one whose first parameter takes the result.
fn make(name: &str, arguments: &[u64]) -> u64 {
    let mut made = 0;
    let status = call(name, &[&[address(&mut made)], arguments].concat());
    assert_eq!(status, 0, "{name}");
    made
}

fn allocations(profiler: rocprof::Profiler) -> Vec<Allocation> {
    collect(&profiler.finish().unwrap(), |event| match event {
        Event::Allocation(allocation) => Some(allocation.clone()),
        _ => None,
    })
}

fn each_kind_of_allocation_has_its_size_and_its_region(level: Level) {
    let program = Program::new(|| {
        let (profiler, _) = start(builder().domains([Domain::Allocations]));
        use_device(0);
        let take = rocprof::scope!("take");
        let plain = make("cuMemAlloc_v2", &[MIB]);
        let mut pitch = 0_u64;
        let pitched = make("cuMemAllocPitch_v2", &[address(&mut pitch), 1000, 10, 4]);
        let managed = make("cuMemAllocManaged", &[3 * MIB, 1]);
        let pooled = make("cuMemAllocAsync", &[5 * MIB, 0]);
        // Pinned, with no kind of handle to share it by, on device 0.
        let mut properties = [1_u32, 0, 1, 0, 0, 0, 0, 0];
        let handle = make("cuMemCreate", &[2 * MIB, address(&mut properties)]);
        let range = make("cuMemAddressReserve", &[2 * MIB]);
        assert_eq!(call("cuMemMap", &[range, 2 * MIB, 0, handle]), 0);
        assert_eq!(call("cuMemRelease", &[handle]), 0);
        assert_eq!(call("cuMemAlloc_v2", &[address(&mut 0_u64), 1 << 42]), 2);
        assert_eq!(call("cuMemAlloc_v2", &[address(&mut 0_u64), 0]), 1);
        drop(take);
        let give = rocprof::scope!("give");
        for memory in [plain, pitched, managed] {
            assert_eq!(call("cuMemFree_v2", &[memory]), 0);
        }
        assert_eq!(call("cuMemFreeAsync", &[pooled]), 0);
        assert_eq!(call("cuMemUnmap", &[range, 2 * MIB]), 0);
        drop(give);

        let all = allocations(profiler);
        let describe = |it: &'_ Allocation| {
            let name = it.call.operation.name.replace("MEMORY_ALLOCATION_", "");
            let region = it.call.region.as_ref()?.path.name();
            let gpu = it.agent.as_ref().and_then(|agent| agent.runtime_index);
            Some((format!("{region} {name}"), it.address, it.bytes, gpu))
        };
        let taken = |name, address, bytes| (format!("take {name}"), address, bytes, Some(0));
        let given = |name, address| (format!("give {name}"), address, 0, None);
        assert_eq!(
            Vec::from_iter(all.iter().filter_map(describe)),
            [
                taken("ALLOCATE", plain, MIB),
                taken("ALLOCATE", pitched, pitch * 10),
                taken("ALLOCATE", managed, 3 * MIB),
                taken("ALLOCATE", pooled, 5 * MIB),
                taken("VMEM_ALLOCATE", handle, 2 * MIB),
                taken("OUT_OF_MEMORY", 0, 1 << 42),
                given("FREE", plain),
                given("FREE", pitched),
                given("FREE", managed),
                given("FREE", pooled),
                given("VMEM_FREE", handle),
            ]
        );
    });
    program.on(level).run().success();
}

fn allocations_are_left_out_unless_asked_for(level: Level) {
    let program = Program::new(|| {
        let (profiler, _) = start(builder().domains([Domain::DriverApi]));
        use_device(0);
        make("cuMemAlloc_v2", &[MIB]);
        assert!(allocations(profiler).is_empty());
    });
    program.on(level).run().success();
}
