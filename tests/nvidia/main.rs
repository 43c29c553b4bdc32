//! Programs that need an NVIDIA GPU, under the command and the C library that `install.sh` put in
//! `ROCPROF_PREFIX`. Their sources are built in, so that this executable can be carried there.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use rocprof::Profile;
use rocprof::model::{Dispatch, Event};
use rocprof::profile::{By, SamplesBy};
use tempfile::TempDir;
use test_support::{outline, stdout_of};

fn prefix() -> PathBuf {
    let prefix = env::var_os("ROCPROF_PREFIX");
    prefix.expect("ROCPROF_PREFIX is set").into()
}

/// Runs `script` in a new folder that holds `source`. Its capture must lack nothing.
fn shell(source: [&str; 2], script: &str) -> (TempDir, Profile, String) {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join(source[0]), source[1]).unwrap();
    let mut shell = Command::new("sh");
    shell
        .args(["-ec", script])
        .env("PREFIX", prefix())
        .current_dir(&folder);
    let printed = stdout_of(&mut shell);
    let profile = Profile::open([folder.path().join("run.rocprof")]).unwrap();
    let summary = profile.summary().unwrap();
    println!("{summary}");
    let totals = summary.totals();
    assert_eq!(
        [totals.unfinished_launches, totals.unattributed_dispatches],
        [0, 0]
    );
    (folder, profile, printed)
}

#[test]
#[ignore = "needs an NVIDIA GPU, nvcc and ROCPROF_PREFIX"]
fn nvidia_a_cpp_program_uses_the_header() {
    let script = r#"nvcc -I"$PREFIX/include" runtime.cu -L"$PREFIX/lib" -lrocprof -ldl
        LD_LIBRARY_PATH="$PREFIX/lib:$LD_LIBRARY_PATH" ./a.out"#;
    let (folder, profile, _) = shell(["runtime.cu", include_str!("runtime.cu")], script);
    let lines = [
        "step",
        "step/library",
        "kernel touch(int*) in step/library",
        "step/increment",
        "kernel increment in step/increment",
    ];
    assert_eq!(outline(folder.path().join("run.rocprof")), lines);

    let (mut streams, mut copies, mut calls) = (Vec::new(), Vec::new(), Vec::new());
    let mut sink = |event: Event<'_>| match event {
        Event::Dispatch(it) => streams.extend(it.stream.clone()),
        Event::Transfer(it) => copies.push((it.operation.name.to_string(), it.region().is_some())),
        Event::Call(it) if &*it.operation.name == "cudaLaunchKernel" => calls.push(it.correlation),
        _ => {}
    };
    profile.read(&mut sink).unwrap();
    assert!(streams.len() == 2 && streams.iter().all(|it| &*it.name.get() == "compute"));
    let expected = [("MEMORY_FILL", true), ("MEMORY_COPY_DEVICE_TO_HOST", false)];
    assert_eq!(
        copies,
        expected.map(|(name, is_in_region)| (name.to_owned(), is_in_region))
    );
    let kernels = profile.dispatches().unwrap();
    assert!(calls.len() == 3 && kernels.iter().all(|it| calls.contains(&it.correlation)));
    assert!(
        kernels[0].agent.architecture.starts_with("sm_") && kernels[0].kernel.vector_registers > 0
    );
}

#[test]
#[ignore = "needs an NVIDIA GPU, CUDA 13's nvcc, NCCL_HOME and ROCPROF_PREFIX"]
fn nvidia_nccls_ranges_close_and_leave_cupti_free_to_detach() {
    let script = r#"nvcc -I"$PREFIX/include" -I"$NCCL_HOME/include" nccl.cu \
            -L"$PREFIX/lib" -L"$NCCL_HOME/lib" -lrocprof -l:libnccl.so.2 -ldl
        LD_LIBRARY_PATH="$PREFIX/lib:$NCCL_HOME/lib:$LD_LIBRARY_PATH" ./a.out"#;
    let (folder, ..) = shell(["nccl.cu", include_str!("nccl.cu")], script);
    let step = ["step", "kernel touch(float*) in step", "step/ncclAllReduce"];
    let lines = [&["ncclCommInitAll"][..], &step, &step].concat();
    assert_eq!(outline(folder.path().join("run.rocprof")), lines);
}

#[test]
#[ignore = "needs an NVIDIA GPU with tensor cores for fp64, nvcc and ROCPROF_PREFIX"]
fn nvidia_the_presets_count_known_arithmetic() {
    let script = r#"nvcc -arch=native -I"$PREFIX/include" flops.cu -L"$PREFIX/lib" -lrocprof
        LD_LIBRARY_PATH="$PREFIX/lib:$LD_LIBRARY_PATH" ./a.out"#;
    let (_folder, profile, _) = shell(["flops.cu", include_str!("flops.cu")], script);
    let scalar = 256.0 * 100.0 * 4.0;
    let matrix = |m: f64, k: f64| 8.0 * 100.0 * 2.0 * m * m * k;
    let expected = [
        ("fp32", [scalar, 0.0, 0.0]),
        ("fp64", [0.0, scalar, 0.0]),
        ("matrix fp16", [0.0, 0.0, matrix(16.0, 16.0)]),
        ("matrix bf16", [0.0, 0.0, matrix(16.0, 16.0)]),
        ("matrix tf32", [0.0, 0.0, matrix(16.0, 8.0)]),
        ("matrix fp64", [0.0, 0.0, matrix(8.0, 4.0)]),
    ];
    let summary = profile.summary().unwrap();
    let counted = expected.map(|(region, _)| {
        let mean = |metric| Some(summary.counter(By::Region, region, metric)?.values.mean());
        let metrics = ["fp32_flops", "fp64_flops", "matrix_flops"];
        (region, metrics.map(|it| mean(it).unwrap_or(f64::NAN)))
    });
    assert_eq!(counted, expected);
}

#[test]
#[ignore = "needs an NVIDIA GPU with tensor cores for fp64, nvcc and ROCPROF_PREFIX"]
fn nvidia_a_replayed_kernel_is_described_as_a_traced_one_is() {
    let script = r#"nvcc -arch=native replayed.cu -lcuda
        "$PREFIX/bin/rocprof-rs" run --quiet -o run.rocprof --counters fp32_flops,matrix_flops ./a.out"#;
    let (_folder, profile, _) = shell(["replayed.cu", include_str!("replayed.cu")], script);
    let mut dispatches = profile.dispatches().unwrap();
    dispatches.sort_by_key(|it| it.id);
    let describe = |it: &Dispatch| {
        let place = (it.agent.index, it.stream.as_ref().map(|stream| stream.id));
        let memory = (it.shared_bytes, it.scratch_bytes);
        (it.kernel.clone(), place, it.grid, it.workgroup, memory)
    };
    let timed = dispatches.iter().map(|it| it.end > it.start);
    assert_eq!(Vec::from_iter(timed), [true, false].repeat(5));
    for pair in dispatches.chunks(2) {
        assert_eq!(describe(&pair[0]), describe(&pair[1]));
        assert!(!pair[1].counters.is_empty());
    }
}

#[test]
#[ignore = "needs an NVIDIA GPU, PyTorch and ROCPROF_PREFIX"]
fn nvidia_unchanged_pytorch_has_the_kernels_that_its_own_profiler_counts() {
    let script = r#""$PREFIX/bin/rocprof-rs" run -o run.rocprof python3 training.py
        python3 training.py --count"#;
    let (_folder, profile, printed) = shell(["training.py", include_str!("training.py")], script);
    let theirs: BTreeMap<String, u64> = serde_json::from_str(&printed).unwrap();
    let summary = profile.summary().unwrap();
    let ours = summary.rows(By::Kernel);
    assert_eq!(
        by_stem(ours.iter().map(|row| (&*row.name, row.calls()))),
        by_stem(theirs.iter().map(|(name, &calls)| (&**name, calls)))
    );
    for (name, has_kernels) in [
        ("step", true),
        ("load", false),
        ("forward", true),
        ("update", true),
    ] {
        let region = summary.region(name).unwrap();
        assert_eq!(
            (region.calls(), region.kernels > 0),
            (20, has_kernels),
            "{name}"
        );
    }
}

#[test]
#[ignore = "needs an NVIDIA GPU, PyTorch, transformers and the Python package"]
fn nvidia_a_transformers_operators_are_those_that_pytorchs_profiler_sees() {
    let folder = tempfile::tempdir().unwrap();
    let script = folder.path().join("transformer.py");
    fs::write(&script, include_str!("transformer.py")).unwrap();
    println!("{}", stdout_of(Command::new("python3").arg(script)));
}

#[test]
#[ignore = "needs an NVIDIA GPU, PyTorch and ROCPROF_PREFIX"]
fn nvidia_a_leak_is_named_and_its_peak_is_pytorchs() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("memory.py"), include_str!("memory.py")).unwrap();
    let mut shell = Command::new("sh");
    shell.args(["-c", r#"PATH="$PREFIX/bin:$PATH" python3 memory.py"#]);
    println!(
        "{}",
        stdout_of(shell.env("PREFIX", prefix()).current_dir(&folder))
    );
}

#[test]
#[ignore = "needs an NVIDIA GPU, nvcc and ROCPROF_PREFIX"]
fn nvidia_each_bad_habit_is_found_first_until_it_is_fixed() {
    let script = r#"nvcc -O2 -arch=native habits.cu -ldl
        for habit in launches waits copies; do
            "$PREFIX/bin/rocprof-rs" run --quiet -o $habit.rocprof ./a.out $habit
            "$PREFIX/bin/rocprof-rs" run --quiet -o $habit-fixed.rocprof ./a.out $habit fixed
        done
        "$PREFIX/bin/rocprof-rs" run --quiet --domains markers,runtime_api -o run.rocprof ./a.out waits"#;
    let (folder, ..) = shell(["habits.cu", include_str!("habits.cu")], script);
    let ask = |line: &str| -> serde_json::Value {
        let mut command = Command::new(prefix().join("bin/rocprof-rs"));
        command.args(line.split(' ')).args(["--format", "json"]);
        serde_json::from_str(&stdout_of(command.current_dir(&folder))).unwrap()
    };
    let findings = |name: &str| ask(&format!("findings {name}.rocprof"))["findings"].take();
    assert_eq!(findings("run")[0]["kind"], "synchronisation");
    for (habit, kind) in [
        ("launches", "launch_bound"),
        ("waits", "synchronisation"),
        ("copies", "serial_copies"),
    ] {
        assert_eq!(findings(habit)[0]["kind"], kind, "{}", findings(habit));
        assert_eq!(findings(&format!("{habit}-fixed")), serde_json::json!([]));
        let diff = ask(&format!("diff {habit}.rocprof {habit}-fixed.rocprof"));
        let mut changes = diff["changes"].as_array().unwrap().iter();
        let step = changes.find(|it| it["name"] == "step" && it["measure"] == "host_time");
        assert_eq!(step.unwrap()["verdict"], "lower", "{diff}");
    }
}

/// The two demanglers spell templates differently, so names are compared up to the first.
fn by_stem<'a>(rows: impl Iterator<Item = (&'a str, u64)>) -> Vec<(&'a str, u64)> {
    let stem = |name: &'a str| name.split(['<', '(']).next().unwrap();
    let mut stems: Vec<_> = rows.map(|(name, calls)| (stem(name), calls)).collect();
    stems.sort_unstable();
    stems
}

#[test]
#[ignore = "needs an NVIDIA GPU, nvcc and ROCPROF_PREFIX"]
fn nvidia_the_hot_loops_source_line_has_most_samples() {
    let source = include_str!("hot_loop.cu");
    let place = |mark: &str| {
        let index = source.lines().position(|line| line.contains(mark)).unwrap();
        format!("/hot_loop.cu:{}", index + 1)
    };
    for argument in ["", "late"] {
        let script = format!(
            r#"nvcc -lineinfo -arch=native -I"$PREFIX/include" hot_loop.cu -L"$PREFIX/lib" -lrocprof
            LD_LIBRARY_PATH="$PREFIX/lib:$LD_LIBRARY_PATH" ./a.out {argument}"#
        );
        let (_folder, profile, _) = shell(["hot_loop.cu", source], &script);
        let samples = profile.samples().unwrap();
        println!("{samples}\n{:?}", samples.notes());
        let lines = samples.rows(SamplesBy::Line);
        assert!(lines[0].name.ends_with(&place("The hot line")));
        assert!(lines[0].samples > samples.total() / 2);
        assert!(lines[1].name.ends_with(&place("The warm line")));
        let hottest = &samples.rows(SamplesBy::Instruction)[0];
        assert!(hottest.name.starts_with("MUFU.COS"), "{hottest:?}");
    }
}
