//! Finding the SDK, registering with it in time, and leaving other programs alone.

use std::ffi::{c_int, c_void};
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;
use std::{env, fs, ptr};

use rocprof::{ErrorKind, Profile, Profiler};
use test_support::{Generation, Level, Program};

use super::libraries::{SDK, function, touch_hip};
use crate::harness::*;

scenarios!([every_generation, real_sdk] {
    starting_after_hip_is_refused_with_the_fix,
    after_another_tool_it_joins_or_is_refused_with_the_fix,
    a_hip_call_that_starts_nothing_costs_no_kernel,
    the_environment_profiles_from_load_to_exit,
    programs_that_it_starts_are_unharmed,
    the_programs_choice_of_queues_is_overruled_and_put_back,
    a_machine_without_a_gpu_records_the_host,
});

fn refusal() -> String {
    let error = Profiler::builder().output(CAPTURE).start().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Gpu);
    assert!(!Path::new(CAPTURE).exists(), "an empty profile was left");
    error.to_string()
}

fn starting_after_hip_is_refused_with_the_fix(level: Level) {
    let program = Program::new(|| {
        let stream = gpu().stream().unwrap();
        let message = refusal();
        assert!(message.contains("HIP has started already"), "{message}");
        assert!(message.contains("register_at_startup!()"), "{message}");
        stream.empty().unwrap();
        stream.synchronize().unwrap();
    });
    program.on(level).run().success();
}

fn after_another_tool_it_joins_or_is_refused_with_the_fix(level: Level) {
    extern "C" fn rival() -> *const c_void {
        ptr::null()
    }

    let program = Program::new(|| {
        type Force = unsafe extern "C" fn(extern "C" fn() -> *const c_void) -> c_int;
        // SAFETY: a tool may ignore its arguments, and return null.
        let status = unsafe { function::<Force>(SDK, "rocprofiler_force_configure")(rival) };
        assert_eq!(status, 0);
        if !level.is_before(Generation::LaterMinor) {
            let (profiler, stream) = start(builder());
            launch_in("joined", &stream);
            return assert_eq!(paths(&kernels_of(profiler)), ["joined"]);
        }
        let before_hip = refusal();
        assert!(
            before_hip.contains("has locked rocprofiler-sdk"),
            "{before_hip}"
        );
        gpu();
        assert_eq!(refusal(), before_hip);
    });
    program.on(level).run().success();
}

fn a_hip_call_that_starts_nothing_costs_no_kernel(level: Level) {
    let program = Program::new(|| {
        touch_hip();
        let (profiler, stream) = start(builder());
        launch_in("step", &stream);
        let profile = profiler.finish().unwrap();
        let kernels = kernels(&profile);
        assert_eq!(paths(&kernels), ["step"]);

        // Only ROCm 7 can hand HIP's table over afterwards.
        let late_hand_over = b"rocprofiler_register_invoke_nonpropagated_registrations";
        // SAFETY: the library is loaded already, and the function is never called.
        let is_rocm_6 = unsafe {
            let register = libloading::Library::new("librocprofiler-register.so.0").unwrap();
            register.get::<fn()>(late_hand_over).is_err()
        };
        let summary = profile.summary().unwrap().to_string();
        assert_eq!(kernels[0].stream.is_none(), is_rocm_6);
        assert_eq!(
            summary.contains("streams and HIP calls are unknown"),
            is_rocm_6,
            "{summary}"
        );
    });
    program.on(level).run().success();
}

fn the_environment_profiles_from_load_to_exit(level: Level) {
    let program = Program::new(|| {
        let stream = gpu().stream().unwrap();
        let _step = rocprof::scope!("step");
        stream.spin(20 * MILLISECOND).unwrap();
    });
    let outcome = program
        .on(level)
        .env("ROCPROF_RS_OUTPUT", CAPTURE)
        .run()
        .success();
    let profile = Profile::open([outcome.path(CAPTURE)]).unwrap();
    assert_whole(&profile);
    assert_eq!(paths(&kernels(&profile)), ["step"]);
    assert_eq!(outcome.stderr, "");
}

fn programs_that_it_starts_are_unharmed(level: Level) {
    const IS_CHILD: &str = "IS_CHILD";
    let program = Program::new(|| {
        let use_gpu = || gpu().stream().and_then(|stream| stream.empty()).unwrap();
        if env::var_os(IS_CHILD).is_some() {
            return use_gpu();
        }
        let start_child = || {
            let mut child = Command::new(env::current_exe().unwrap());
            let status = child
                .args(env::args_os().skip(1))
                .env(IS_CHILD, "1")
                .status();
            assert!(status.unwrap().success());
        };
        let profiler = builder().start().unwrap();
        start_child();
        use_gpu();
        start_child();
        let mut names = env::vars_os().map(|(name, _)| name);
        assert_eq!(
            names.find(|it| it.as_encoded_bytes().starts_with(b"ROCPROFILER_")),
            None
        );
        assert_eq!(kernels_of(profiler).len(), 1);
    });
    program.on(level).run().success();
}

fn the_programs_choice_of_queues_is_overruled_and_put_back(level: Level) {
    const CHOICE: &str = "ROCPROFILER_QUEUE_INTERPOSITION";
    let program = Program::new(|| {
        let (profiler, stream) = start(builder());
        launch_in("step", &stream);
        assert_eq!(paths(&kernels_of(profiler)), ["step"]);
        assert_eq!(env::var(CHOICE).unwrap(), "1");
    });
    let outcome = program.on(level).env(CHOICE, "1").run().success();
    assert_eq!(outcome.stderr, "");
}

fn a_machine_without_a_gpu_records_the_host(level: Level) {
    let program = Program::new(|| {
        let required = builder().start().unwrap_err().to_string();
        assert!(
            required.contains("rocprofiler-sdk lists no GPU"),
            "{required}"
        );
        let profile = Profiler::builder().start().unwrap().finish().unwrap();
        assert!(!profile.summary().unwrap().runs()[0].traced_gpu());
    });
    program.on_machine(level, "C").run().success();
}

fn print_what_traces() {
    match builder().start() {
        Ok(profiler) => {
            let summary = profiler.finish().unwrap().summary().unwrap();
            print!("{}", summary.runs()[0].process().gpu_backend);
        }
        Err(error) => print!("{error}"),
    }
}

tests!(stand_in_is_found_in_each_place_in_order);

fn stand_in_is_found_in_each_place_in_order() {
    let program = Program::new(|| {
        if let Ok(path) = env::var("LOAD_FIRST") {
            // SAFETY: it is never called.
            unsafe { function::<fn()>(&[&path], "rocprofiler_get_version") };
        }
        print_what_traces();
    });
    let mut program = program
        .env("SIM_AGENTS", "CG")
        .env_remove("ROCM_PATH")
        .env_remove("LD_LIBRARY_PATH");
    let mut expect = |variable: &str, value: &Path, version: &str| {
        program = program.clone().env(variable, value);
        assert_eq!(
            program.run().success().stdout,
            format!("rocprofiler-sdk {version}")
        );
    };
    let lib = |generation: Generation| generation.install().join("lib");

    // An installation in /opt would come before this one.
    if !fs::read_dir("/opt")
        .into_iter()
        .flatten()
        .flatten()
        .any(|it| it.file_name().as_encoded_bytes().starts_with(b"rocm"))
    {
        let venv = tempfile::tempdir().unwrap();
        let package = venv
            .path()
            .join("lib/python3.12/site-packages/_rocm_sdk_core");
        fs::create_dir_all(&package).unwrap();
        symlink(lib(Generation::Rocm7_1), package.join("lib")).unwrap();
        expect("VIRTUAL_ENV", venv.path(), "1.0.0");
    }
    expect("LD_LIBRARY_PATH", &lib(Generation::Rocm10), "1.3.5");
    expect("ROCM_PATH", &Generation::Rocm6_4.install(), "0.6.0");
    expect(
        "LOAD_FIRST",
        &lib(Generation::Rocm6_2).join("librocprofiler-sdk.so.0"),
        "0.4.0",
    );
}

tests!(stand_in_of_a_later_major_version_is_refused_by_name);

fn stand_in_of_a_later_major_version_is_refused_by_name() {
    let program = Program::new(print_what_traces);
    let message = program
        .on(Level::StandIn(Generation::LaterMajor))
        .run()
        .success()
        .stdout;
    assert!(
        message.contains("the ABI of version 2.0.0 is unknown"),
        "{message}"
    );
}

tests!(stand_in_a_start_that_loses_a_race_is_tried_again);

fn stand_in_a_start_that_loses_a_race_is_tried_again() {
    let program = Program::new(|| {
        let (profiler, stream) = start(builder());
        launch_in("step", &stream);
        assert_eq!(paths(&kernels_of(profiler)), ["step"]);
    });
    let program = program.on(Level::StandIn(Generation::Rocm7_1));
    program.env("SIM_RACING_STARTS", "1").run().success();
}
