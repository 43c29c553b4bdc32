//! `rocprof-rs att --viewer`.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use test_support::stdout_of;
use test_support::thread_trace::{Gfx9, Kind, LOOP, code_object};

use crate::att::{is_recounted, shared_cases};
use crate::support::Folder;

fn read_json(path: impl AsRef<Path>) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

fn numbers(list: &Value) -> impl Iterator<Item = u64> {
    list.as_array()
        .unwrap()
        .iter()
        .map(|it| it.as_u64().unwrap())
}

fn rows(list: &mut Value) -> &mut Vec<Value> {
    list.as_array_mut().unwrap()
}

/// A value for each fourth cycle, from the times at which it changes.
fn by_cycle(changes: impl Iterator<Item = (u64, u64)>) -> BTreeMap<u64, u64> {
    let changes = Vec::from_iter(changes);
    let spans = changes
        .windows(2)
        .map(|pair| (pair[0].0..pair[1].0, pair[0].1));
    let cycles = spans.flat_map(|(span, value)| span.step_by(4).map(move |cycle| (cycle, value)));
    cycles.collect()
}

/// AMD's current decoder ends a wave four cycles later than the one that wrote the folders.
fn remove_ends(waves: &mut Value) {
    match waves {
        Value::Object(groups) => groups.values_mut().for_each(remove_ends),
        wave => rows(wave).truncate(2),
    }
}

/// Takes out of a file what need not be the same to the letter. Returns any states, by cycle.
fn normalise(name: &str, file: &mut Value, code: &Value) -> BTreeMap<u64, u64> {
    let recounted = |row: &Value| is_recounted(row[0].as_str().unwrap());
    if name == "code.json" {
        // A label's name is demangled by another library.
        rows(&mut file["code"])[0][3].take();
        for row in rows(&mut file["code"])
            .iter_mut()
            .filter(|row| recounted(row))
        {
            rows(row).truncate(6);
        }
    } else if name == "filenames.json" {
        // The raw files do not have the counters' names.
        rows(&mut file["counter_names"]).fill(Value::Null);
        remove_ends(&mut file["wave_filenames"]);
    } else if name == "occupancy.json" {
        // AMD's tool numbers kernels over all the traces of a run.
        let kernels = file["dispatches"].take();
        let engines = file.as_object_mut().unwrap().values_mut();
        for event in engines.filter_map(Value::as_array_mut).flatten() {
            event[5] = kernels[event[5].to_string()].is_string().into();
        }
    } else if name.starts_with("wstates") {
        let (times, counts) = (file["time"].take(), file["state"].take());
        // The wait before `s_endpgm` was in the second of these states, and is now in the first.
        if matches!(name, "wstates2.json" | "wstates3.json") {
            return BTreeMap::new();
        }
        return by_cycle(numbers(&times).zip(numbers(&counts)));
    } else if name.contains("_wv") {
        for key in ["/duration", "/num_insts", "/num_stitched", "/wave/end"] {
            file.pointer_mut(key).unwrap().take();
        }
        let steps = rows(&mut file["wave"]["instructions"]);
        steps.retain(|step| !recounted(&code[step[4].as_u64().unwrap() as usize]));
        let last_start = steps.last().unwrap()[0].as_u64().unwrap();
        let (mut time, mut states) = (file["wave"]["begin"].as_u64().unwrap(), Vec::new());
        for span in rows(&mut file["wave"]["timeline"].take()) {
            states.push((time, span[0].as_u64().unwrap()));
            time += span[1].as_u64().unwrap();
        }
        let mut states = by_cycle(states.into_iter().chain([(time, 0)]));
        states.retain(|&cycle, _| cycle <= last_start);
        return states;
    }
    BTreeMap::new()
}

#[test]
fn each_engines_waves_and_occupancy_are_written() {
    let folder = Folder::new();
    let counter_packet = (14_u64 | 5 << 12).to_le_bytes();
    let with_counters = [&Gfx9::looping(1, 3).0[..], &counter_packet].concat();
    folder.write("att/7_1_shader_engine_0_4.att", with_counters);
    folder.write("att/7_1_shader_engine_2_4.att", Gfx9::looping(1, 10).0);
    folder.write("att/7_gfx90a_code_object_id_1.out", code_object(&LOOP));
    folder.succeed("att att --viewer out");
    let read = |name: &str| read_json(folder.path("out/ui_output_agent_1_dispatch_4").join(name));
    let (index, mut occupancy) = (read("filenames.json"), read("occupancy.json"));
    for (engine, steps) in [("0", 8), ("2", 22)] {
        let name = &index["wave_filenames"][engine]["0"]["0"]["0"][0];
        let mut wave = read(name.as_str().unwrap());
        assert_eq!(rows(&mut wave["wave"]["instructions"]).len(), steps);
        assert_eq!(rows(&mut occupancy[engine]).len(), 2, "a start and an end");
    }
    assert_eq!(index["counter_names"][3], "COUNTER_3");
    assert_eq!(read("se0_perfcounter.json")["data"][0][1], 5);
    let executing = read("wstates2.json");
    assert_eq!(numbers(&executing["state"]).max(), Some(2));
}

/// The engine's instructions take 29 MB, and those of one wave take 1 MB.
#[test]
fn an_export_holds_one_wave_at_a_time() {
    const WAVES: usize = 32;
    const ROUNDS: usize = 8000;
    let (folder, mut trace) = (Folder::new(), Gfx9::looping(1, ROUNDS));
    for _ in 1..WAVES {
        trace.run_loop(0x7000_0000, ROUNDS);
    }
    folder.write("7_1_shader_engine_0_1.att", &trace.0);
    let script = "ulimit -d 25000 && exec \"$0\" att . --perfetto out.pftrace --viewer out";
    let mut command = Command::new("sh");
    command.args(["-c", script, env!("CARGO_BIN_EXE_rocprof-rs")]);
    stdout_of(command.current_dir(folder.path(".")));
    let steps = (WAVES * 2 * ROUNDS) as u64;
    assert!(folder.path("out.pftrace").metadata().unwrap().len() > steps);
    let last = format!(
        "out/ui_output_agent_1_dispatch_1/se0_sm0_sl0_wv{}.json",
        WAVES - 1
    );
    assert_eq!(read_json(folder.path(last))["num_insts"], 2 * ROUNDS + 2);
}

#[test]
#[ignore = "needs ../shared, and an llvm-mc that knows gfx950"]
fn outside_every_field_is_as_in_amds_folders() {
    let (mut files, mut cycles, mut differing) = (0, 0, 0);
    for case in shared_cases() {
        let folder = Folder::new();
        stdout_of(folder.command("att --viewer .").arg(&case));
        let [output] = folder.list(".").try_into().unwrap();
        let code = read_json(case.join(&output).join("code.json"))["code"].take();
        for file in fs::read_dir(case.join(&output))
            .unwrap()
            .map(Result::unwrap)
        {
            let name = file.file_name().into_string().unwrap();
            let mut pair = [folder.path(&output).join(&name), file.path()].map(read_json);
            let [ours, amds] = pair.each_mut().map(|file| normalise(&name, file, &code));
            assert!(pair[0] == pair[1], "{output}/{name}");
            files += 1;
            cycles += amds.len();
            let is_same = |(cycle, it): &(_, &u64)| ours.get(*cycle).unwrap_or(&0) == *it;
            differing += amds.len() - amds.iter().filter(is_same).count();
        }
    }
    // A stall that ends within an instruction's own latency leaves no mark in our steps.
    assert!(
        files == 80 && differing < cycles / 500,
        "{files} files, {differing} of {cycles} cycles"
    );
}

#[test]
#[ignore = "needs clang-15 and ld.lld-15"]
fn outside_sources_are_copied_where_the_viewer_looks_for_them() {
    let folder = Folder::new();
    let header = "static inline float square(float x) { return x * x; }\n";
    let source = "#include \"../square.h\"\nfloat grow(float x) {\n  return square(x) + 1;\n}\n";
    folder.write("square.h", header);
    folder.write("a b/grow.c", source);
    for line in [
        "clang-15 -target amdgcn-amd-amdhsa -mcpu=gfx90a -nogpulib -O1 -g -ffp-contract=off -c grow.c",
        "ld.lld-15 -shared -Ttext=0x4000 grow.o -o 1_gfx90a_code_object_id_1.out",
    ] {
        let (program, arguments) = line.split_once(' ').unwrap();
        let mut command = Command::new(program);
        stdout_of(
            command
                .args(arguments.split(' '))
                .current_dir(folder.path("a b")),
        );
    }
    let mut trace = Gfx9::default();
    trace
        .load(1, 0x7000_0000, true)
        .start(0x7000_4000)
        .immediate();
    trace
        .issue(Kind::Vector)
        .issue(Kind::Vector)
        .issue(Kind::Jump);
    folder.write("a b/1_2_shader_engine_0_3.att", &trace.end().0);

    // As the viewer finds the copy of each row's file.
    let copies = || {
        folder.succeed("att . --viewer out");
        let output = folder.path("out/ui_output_agent_2_dispatch_3");
        let tree = read_json(output.join("snapshots.json"));
        let mut code = read_json(output.join("code.json"));
        let copies = rows(&mut code["code"])[1..].iter().map(|row| {
            let (path, _) = row[3].as_str().unwrap().rsplit_once(':').unwrap();
            let copy = path[1..]
                .split('/')
                .fold(&tree["/"], |folder, part| &folder[part]);
            copy.as_str()
                .map(|copy| fs::read_to_string(output.join(copy)).unwrap())
        });
        json!(Vec::from_iter(copies))
    };
    assert_eq!(copies(), json!([source, header, source, source]));
    fs::remove_file(folder.path("square.h")).unwrap();
    assert_eq!(copies(), json!([source, null, source, source]));
}
