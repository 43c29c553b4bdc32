//! `rocprof-rs att`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use rocprof_core::capture::Writer;
use rocprof_core::model::{Piece, Process, Whole};
use serde_json::{Value, json};
use test_support::thread_trace::{Gfx9, LOOP, code_object};

use crate::support::{Folder, assert_says, rows};

/// rocprofv3's files for two dispatches, of 3 and 10 rounds.
pub(crate) fn two_dispatches() -> Folder {
    let folder = Folder::new();
    folder.write("att/7_1_shader_engine_0_4.att", Gfx9::looping(1, 3).0);
    folder.write("att/7_1_shader_engine_0_5.att", Gfx9::looping(1, 10).0);
    folder.write("att/7_gfx90a_code_object_id_1.out", code_object(&LOOP));
    folder
}

fn hits(folder: &Folder, arguments: &str) -> Vec<String> {
    let table = folder
        .succeed(&format!("att --format csv {arguments}"))
        .stdout;
    let rows = rows(table.as_bytes()).into_iter();
    rows.map(|row| row["Hitcount"].clone()).collect()
}

#[test]
fn dispatches_are_shown_apart_added_up_or_chosen() {
    let folder = two_dispatches();
    let table = folder.succeed("att att --top 1").stdout;
    assert_says(
        &table,
        &[
            "Dispatch 4 on agent 1: 1 wave started, 1 traced, 8 hits",
            "Dispatch 5",
            "… and 3 more",
            "compile the kernel with -g",
        ],
    );
    assert_eq!(hits(&folder, "att"), ["13", "13", "2", "2"]);
    assert_eq!(hits(&folder, "att --dispatch 5"), ["10", "10", "1", "1"]);
    let printed: Value =
        serde_json::from_str(&folder.succeed("att att --format json").stdout).unwrap();
    assert_eq!(
        printed["traces"][1]["functions"][0]["instructions"][2]["stall"],
        104
    );
    assert_says(
        &folder.refuse("att att --dispatch 6"),
        &["dispatch 6, but has 4, 5"],
    );
}

#[test]
fn what_is_lacking_is_said() {
    let folder = two_dispatches();
    let code = folder.path("att/7_gfx9zz_code_object_id_1.out");
    fs::rename(folder.path("att/7_gfx90a_code_object_id_1.out"), &code).unwrap();
    let printed = folder.succeed("att att --dispatch 4");
    assert_says(&printed.stdout, &[".long 0xbf8c0000", "8 hits"]);
    assert_says(&printed.stderr, &["install ROCm, or a comgr or an llvm-mc"]);

    fs::remove_file(code).unwrap();
    let printed = folder.succeed("att att --dispatch 4");
    assert_says(
        &printed.stderr,
        &["code object 1 is missing", "8 hits have no address"],
    );

    folder.write("junk/1_1_shader_engine_0_1.att", "not a trace");
    assert_says(
        &folder.refuse("att junk"),
        &["unknown architecture", "no header"],
    );
    folder.write("other/notes.txt", "");
    assert_says(&folder.refuse("att other"), &["has no thread trace"]);
    assert_says(&folder.refuse("att absent"), &["absent", "No such file"]);
}

#[test]
#[ignore = "needs comgr"]
fn outside_comgr_gives_text_where_there_is_no_llvm() {
    let folder = two_dispatches();
    let mut command = folder.command("att att --format csv");
    let table = test_support::stdout_of(command.env("PATH", "").env("ROCM_PATH", "absent"));
    let rows = rows(table.as_bytes());
    let wait = "s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)";
    assert_eq!(
        Vec::from_iter(rows.iter().map(|row| &row["Instruction"])),
        [
            "v_mov_b32_e32 v0, 0",
            "s_cbranch_scc1 65534",
            wait,
            "s_endpgm"
        ]
    );
}

#[test]
fn a_capture_stands_alone_and_survives_conversion_and_damage() {
    let whole = Whole::ThreadTrace {
        dispatch: 9,
        stretch: 0,
        node: 1,
        engine: 0,
        counters: Vec::new(),
    };
    let (trace, code) = (Gfx9::looping(1, 200_000).0, code_object(&LOOP));
    let (mut writer, mut capture) = (Writer::new(Arc::new(Process::default())), Vec::new());
    for piece in Piece::cut(&Whole::Code(1), &code).chain(Piece::cut(&whole, &trace)) {
        writer.piece(&piece);
        writer.flush(|block| capture.extend(block.bytes));
    }
    let folder = Folder::new();
    folder.write("in.rocprof", &capture);
    folder.convert("in.rocprof", "out.rocprof");
    assert_eq!(hits(&folder, "out.rocprof"), ["200000", "200000", "1", "1"]);
    assert_eq!(folder.summary("out.rocprof")["totals"]["thread_traces"], 1);

    let mut command = folder.command("att out.rocprof");
    let refusal = command.env("TMPDIR", "nowhere").output().unwrap().stderr;
    assert_says(str::from_utf8(&refusal).unwrap(), &["nowhere"]);

    folder.write("cut.rocprof", &capture[..capture.len() / 2]);
    let notes = folder.succeed("att cut.rocprof").stderr;
    assert_says(
        &notes,
        &[
            "lacks part of shader engine 0",
            "ends while waves are running",
        ],
    );
}

pub(crate) fn shared_cases() -> Vec<PathBuf> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared/data/att");
    let names = ["elementwise", "fill-buffer", "random-normal", "wave-gemm"];
    names
        .map(|name| root.join(format!("rocprofv3-gfx950-{name}")))
        .into()
}

/// Whether AMD's current decoder counts this otherwise than the one that wrote those cases.
pub(crate) fn is_recounted(instruction: &str) -> bool {
    matches!(instruction.trim(), "s_barrier" | "s_endpgm")
}

#[test]
#[ignore = "needs ../shared"]
fn shared_data_the_table_is_amds() {
    for case in shared_cases() {
        let mut command = Folder::new().command("att --format csv");
        let ours = test_support::stdout_of(command.current_dir(&case).arg("."));
        let mut files = fs::read_dir(&case).unwrap().map(|it| it.unwrap().path());
        let theirs = files.find(|it| it.extension().is_some_and(|it| it == "csv"));
        let theirs = fs::read(theirs.unwrap()).unwrap();
        let recounted = rows(&theirs).into_iter();
        let recounted = recounted.filter(|row| is_recounted(&row["Instruction"]));
        let recounted = Vec::from_iter(recounted.map(|row| row["Vaddr"].clone()));
        // The text depends on what is installed, and the decoder's own tests check it.
        let numbers = |table: &[u8]| {
            let mut rows = rows(table);
            rows.iter_mut().for_each(|row| {
                if recounted.contains(&row["Vaddr"]) {
                    row.retain(|key, _| key == "Vaddr");
                }
                row.retain(|key, cell| {
                    key != "Source" && (key != "Instruction" || cell.starts_with(';'))
                })
            });
            rows
        };
        assert_eq!(numbers(ours.as_bytes()), numbers(&theirs), "{case:?}");
    }
}

#[test]
#[ignore = "needs ../shared, and Perfetto's importer"]
fn outside_perfetto_finds_every_wave_and_instruction() {
    let folder = Folder::new();
    let status = folder
        .command("att --perfetto waves.pftrace")
        .arg(&shared_cases()[3])
        .output()
        .unwrap()
        .status;
    assert!(status.success());
    let mut command = Command::new("python3");
    command.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/outside/perfetto_query.py"));
    for query in [
        "SELECT name FROM stats WHERE severity IN ('error', 'data_loss') AND value > 0",
        "SELECT depth, count(*) FROM slice WHERE dur >= 0 GROUP BY depth",
        "SELECT count(*), max(value) FROM counter JOIN counter_track t ON t.id = track_id WHERE name LIKE '% waves'",
        "SELECT max(value) FROM counter WHERE id IN (SELECT max(id) FROM counter GROUP BY track_id)",
    ] {
        command.args(["--query", query]);
    }
    let answers = test_support::stdout_of(command.arg(folder.path("waves.pftrace")));
    let answers: Value = serde_json::from_str(&answers).unwrap();
    assert_eq!(
        answers[0],
        json!([[], [[0, 16], [1, 3712]], [[512, 8]], [[0]]])
    );
}

#[test]
#[ignore = "needs an llvm-mc that knows gfx90a"]
fn outside_amds_library_is_given_text_and_its_records_are_read() {
    let folder = two_dispatches();
    let run = |line: &str| {
        folder
            .command(line)
            .env("ROCM_PATH", folder.path("rocm"))
            .output()
            .unwrap()
    };
    let line = "att att --dispatch 4 --decoder amd --format json";
    assert_says(
        str::from_utf8(&run(line).stderr).unwrap(),
        &["librocprof-trace-decoder.so", "ROCm 7.13"],
    );

    fs::create_dir_all(folder.path("rocm/lib")).unwrap();
    let mut compile = test_support::strict("cc");
    compile
        .args(["-shared", "-fPIC", "-o"])
        .arg(folder.path("rocm/lib/librocprof-trace-decoder.so"));
    test_support::stdout_of(
        compile.arg(test_support::root().join("tests/sim/stand_in/trace_decoder.c")),
    );
    let trace = serde_json::from_slice::<Value>(&run(line).stdout).unwrap()["traces"][0].take();
    let last = &trace["functions"][0]["instructions"][3];
    assert_eq!(
        json!([last["text"], last["vaddr"], last["latency"], last["stall"]]),
        json!(["s_endpgm", 0x10c, 8, 1])
    );
    assert_eq!(trace["functions"][0]["instructions"][0]["idle"], 90);
    assert_eq!([&trace["waves_started"], &trace["waves_traced"]], [1, 1]);
    let [note] = &trace["notes"].as_array().unwrap()[..] else {
        panic!("{trace}")
    };
    assert_says(note.as_str().unwrap(), &["lost packets"]);
}
