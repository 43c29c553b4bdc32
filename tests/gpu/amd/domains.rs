//! Memory, code and named APIs, and what each version refuses.

use std::ffi::{CStr, c_char, c_int};
use std::mem::transmute;

use rocprof::model::{AgentKind, Argument, Event, Value};
use rocprof::{Domain, Profile};
use test_support::{Generation, Level, Program};

use super::libraries::{Dim3, Module, function};
use crate::harness::*;

scenarios!([every_generation, real_sdk] {
    scratch_and_allocations_are_recorded_or_refused_by_name,
    kernels_have_their_code_objects_and_resources,
    an_api_goes_by_the_name_that_the_sdk_lists,
});

mod once {
    use super::*;
    scenarios!([stand_in, real_sdk] { a_later_profile_cannot_add_an_api_and_is_told_how_to });
}

fn refusal_of(domain: Domain) -> String {
    builder().domains([domain]).start().unwrap_err().to_string()
}

fn scratch_and_allocations_are_recorded_or_refused_by_name(level: Level) {
    let program = Program::new(move || {
        let mut domains = vec![Domain::Scratch, Domain::Allocations];
        let has_allocations = !level.is_before(Generation::Rocm6_4);
        if !has_allocations {
            let refusal = refusal_of(domains.pop().unwrap());
            assert!(
                refusal.contains("cannot trace allocations, as it has no MEMORY_ALLOCATION"),
                "{refusal}"
            );
        }
        let (profiler, stream) = start(builder().domains(domains));
        let weights = rocprof::scope!("weights");
        let data = gpu().buffer(1000).unwrap();
        drop(weights);
        stream.scramble(&data, 1).unwrap();
        drop(data);

        let profile = profiler.finish().unwrap();
        let all = collect(&profile, |event| match event {
            Event::Allocation(allocation) => Some(allocation.clone()),
            _ => None,
        });
        let named = |name| all.iter().find(|it| &*it.call.operation.name == name);
        let scratch = named("SCRATCH_MEMORY_ALLOC").unwrap();
        assert_eq!(
            (scratch.bytes, scratch.queue),
            (16 * 64 * 1024, kernels(&profile)[0].queue)
        );
        assert_eq!(all.len(), if has_allocations { 3 } else { 1 });
        if has_allocations {
            let taken = named("MEMORY_ALLOCATION_ALLOCATE").unwrap();
            assert_eq!(taken.call.region.as_ref().unwrap().path.name(), "weights");
            assert_eq!(
                (taken.bytes, taken.agent.as_ref().unwrap().kind),
                (4000, AgentKind::Gpu)
            );
            assert_eq!(
                named("MEMORY_ALLOCATION_FREE").unwrap().address,
                taken.address
            );
        }
    });
    program.on(level).run().success();
}

fn code_changes(profile: &Profile) -> Vec<(u64, bool)> {
    collect(profile, |event| match event {
        Event::CodeObject(change) => Some((change.code_object.id, change.unloaded)),
        _ => None,
    })
}

fn kernels_have_their_code_objects_and_resources(level: Level) {
    let program = Program::new(move || {
        let (first, stream) = start(builder());
        let earlier = code_changes(&first.finish().unwrap());
        assert_eq!(earlier.len(), 2);

        let profiler = builder().start().unwrap();
        let data = gpu().buffer(1000).unwrap();
        stream.scramble(&data, 1).unwrap();
        Module::load().launch("hipLaunchKernel", Dim3([1; 3]), 0);

        let profile = profiler.finish().unwrap();
        assert_whole(&profile);
        let [scramble, passing] = &kernels(&profile)[..] else {
            panic!("{}", profile.summary().unwrap())
        };
        let kernel = &scramble.kernel;
        let registers = [
            kernel.vector_registers,
            kernel.accumulation_registers,
            kernel.scalar_registers,
        ];
        assert_eq!((&*kernel.symbol, registers), ("scramble.kd", [4, 4, 16]));
        assert_eq!((kernel.scratch_bytes, scramble.scratch_bytes), (16, 16));
        assert_eq!(
            Argument::find(&kernel.properties, "kernarg_segment_size"),
            Some(&Value::Unsigned(24))
        );
        let object = kernel.code_object.as_ref().unwrap();
        assert_eq!(
            (&*object.uri, object.agent.as_ref()),
            ("memory://simulated#module", Some(&scramble.agent))
        );

        let has_host_function = Argument::find(&kernel.properties, "host_function").is_some();
        // The real SDK finds them only in fat binaries, which have a test of their own.
        assert_eq!(
            has_host_function,
            level != Level::RealSdk && !level.is_before(Generation::Rocm6_4)
        );

        assert_eq!(name(passing), "empty");
        let id = passing.kernel.code_object.as_ref().unwrap().id;
        assert_eq!(
            code_changes(&profile),
            [earlier, vec![(id, false), (id, true)]].concat()
        );
    });
    program.on(level).run().success();
}

fn an_api_goes_by_the_name_that_the_sdk_lists(level: Level) {
    let program = Program::new(move || {
        let unknown = refusal_of(Domain::Named("ROCFOO_API".into()));
        assert!(
            unknown.contains("has no API named ROCFOO_API: it has "),
            "{unknown}"
        );
        assert!(
            unknown.contains("HIP_COMPILER_API") && !unknown.contains("MARKER"),
            "{unknown}"
        );

        let mut domains = vec![Domain::Named("hip_runtime_api".into()), Domain::CompilerApi];
        if level.is_before(Generation::Rocm6_3) || level == Level::StandIn(Generation::LaterMinor) {
            assert!(refusal_of(Domain::Collectives).contains("it has no RCCL_API"));
        } else {
            domains.push(Domain::Collectives);
        }
        if level == Level::StandIn(Generation::LaterMinor) {
            domains.push(Domain::Named("INVENTED_API".into()));
        }
        let (profiler, stream) = start(builder().domains(domains));
        stream.synchronize().unwrap();

        let calls = calls(&profiler.finish().unwrap());
        let named = |name| calls.iter().find(|call| &*call.operation.name == name);
        assert!(named("hipStreamSynchronize").unwrap().arguments.is_empty());
        let hip_start =
            named("RUNTIME_INITIALIZATION_HIP").map(|it| it.arguments[0].value.to_string());
        assert_eq!(
            hip_start,
            (!level.is_before(Generation::Rocm6_4)).then(|| "70100".into())
        );
    });
    program.on(level).run().success();
}

fn a_later_profile_cannot_add_an_api_and_is_told_how_to(level: Level) {
    let program = Program::new(|| {
        drop(start(builder().domains([])));
        let refusal = refusal_of(Domain::RuntimeApi);
        assert!(
            refusal.contains("set ROCPROF_RS_DOMAINS=runtime_api"),
            "{refusal}"
        );

        let (profiler, stream) = start(builder().domains([Domain::Copies, Domain::Scratch]));
        let data = gpu().buffer(1).unwrap();
        stream.scramble(&data, 1).unwrap();
        stream.download(&data).unwrap();
        let summary = profiler.finish().unwrap().summary().unwrap();
        assert_eq!(
            (summary.totals().transfers, summary.totals().allocations),
            (1, 1)
        );
    });
    program.on(level).run().success();
}

/// Hands over a table of functions that do nothing, as the library `name` would.
fn register_table(name: &CStr) -> &'static [usize] {
    type Register =
        unsafe extern "C" fn(*const c_char, usize, u32, *mut *mut usize, u64, *mut u64) -> c_int;
    extern "C" fn succeed() -> usize {
        0
    }
    let table = vec![succeed as *const () as usize; 64].leak();
    table[0] = size_of_val(table);
    // SAFETY: this is its signature, and the table begins with its size.
    let status = unsafe {
        let register = function::<Register>(
            &["librocprofiler-register.so.0"],
            "rocprofiler_register_library_api_table",
        );
        register(name.as_ptr(), 0, 70100, &mut table.as_mut_ptr(), 1, &mut 0)
    };
    assert_eq!(status, 0);
    &table[1..]
}

/// Calls a function that takes at most one pointer, through a new table of the library `name`.
fn call_through_table(name: &CStr, slot: usize) {
    type Entry = unsafe extern "C" fn(*mut u64) -> c_int;
    // SAFETY: the slot's function is of that kind.
    unsafe { transmute::<usize, Entry>(register_table(name)[slot])(&mut 0) };
}

tests!(real_sdk_gives_a_kernel_of_a_fat_binary_its_host_function: "needs rocprofiler-sdk 0.6 or later, and its headers, in ROCM_PATH");

fn real_sdk_gives_a_kernel_of_a_fat_binary_its_host_function() {
    const HOST_FUNCTION: usize = 0x1234;
    /// `__hipRegisterFatBinary`'s argument: a magic number, a version and the binary.
    #[repr(C)]
    struct Wrapper(u32, u32, *const c_char, usize);
    type RegisterBinary = unsafe extern "C" fn(&Wrapper) -> usize;
    #[rustfmt::skip]
    type RegisterFunction = unsafe extern "C" fn(
        usize, usize, *const c_char, *const c_char, u32, usize, usize, usize, usize, usize,
    );

    let program = Program::new(|| {
        let profiler = builder().start().unwrap();
        let (table, name) = (register_table(c"hip_compiler"), c"empty".as_ptr());
        // SAFETY: these are the slots' types. They are called as by a constructor of hipcc's.
        unsafe {
            transmute::<usize, RegisterBinary>(table[2])(&Wrapper(0x48495046, 1, name, 0));
            let register = transmute::<usize, RegisterFunction>(table[3]);
            register(0, HOST_FUNCTION, name, name, 0, 0, 0, 0, 0, 0);
        }
        let stream = gpu().stream().unwrap();
        stream.empty().unwrap();
        stream.spin(0).unwrap();

        let kernels = kernels_of(profiler);
        let functions = kernels.iter().map(|it| &it.kernel.properties);
        let functions = functions.map(|it| Argument::find(it, "host_function")?.as_u64());
        assert_eq!(
            functions.collect::<Vec<_>>(),
            [Some(HOST_FUNCTION as u64), None]
        );
    });
    let program = program.on(Level::RealSdk);
    (program
        .env("LD_PRELOAD", "libtopology.so:libcomgr.so")
        .run())
    .success();
}

tests!(real_sdk_traces_the_tables_of_other_libraries: "needs rocprofiler-sdk 0.6 or later, and its headers, in ROCM_PATH");

fn real_sdk_traces_the_tables_of_other_libraries() {
    let program = Program::new(|| {
        let named = Domain::Named("ROCDECODE_API".into());
        let domains = [Domain::Collectives, Domain::CompilerApi, named];
        let (profiler, _stream) = start(builder().domains(domains));
        let _step = rocprof::scope!("step");
        call_through_table(c"rccl", 15);
        call_through_table(c"hip_compiler", 8);
        call_through_table(c"rocdecode", 2);

        let mut calls = calls(&profiler.finish().unwrap());
        calls.retain(|call| call.operation.domain.ends_with("_API"));
        assert!(
            calls
                .iter()
                .all(|call| call.region.as_ref().unwrap().path.name() == "step")
        );
        let names: Vec<_> = calls
            .iter()
            .map(|call| [&*call.operation.domain, &*call.operation.name])
            .collect();
        let expected = [
            ["RCCL_API", "ncclGetVersion"],
            ["HIP_COMPILER_API", "__hipUnregisterFatBinary"],
            ["ROCDECODE_API", "rocDecDestroyVideoParser"],
        ];
        assert_eq!(names, expected);
    });
    program.on(Level::RealSdk).run().success();
}
