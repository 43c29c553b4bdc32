//! Real traces, against what AMD's and tinygrad's decoders made of them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{env, fs, io};

use flate2::read::GzDecoder;
use rocprof_trace::{Address, Bytes, CodeObject, Cost, Decoded, Decoder, Listing, Trace};
use serde_json::{Value, json};

fn entries(folder: &Path, prefix: &str) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let named = |path: &PathBuf| {
        path.file_name()
            .unwrap()
            .to_str()
            .unwrap()
            .starts_with(prefix)
    };
    let mut paths: Vec<_> = paths.filter(named).collect();
    assert!(!paths.is_empty(), "no {prefix}* in {folder:?}");
    paths.sort();
    paths
}

fn data(folder: &str) -> PathBuf {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    root.join("../../shared/data").join(folder)
}

fn cases(prefix: &str) -> Vec<PathBuf> {
    entries(&data("att"), prefix)
}

/// Gives `test` each of the traces that AMD tests its decoder on, with its folder.
///
/// `DECODER_TESTS` names another folder of them: for each, its raw files and `compare_*.csv`.
pub(crate) fn each_decoder_test(mut test: impl FnMut(&Path, &[Trace])) {
    let root = env::var_os("DECODER_TESTS").map_or_else(|| data("decoder-tests"), Into::into);
    for case in entries(&root, "") {
        let unpacked = tempfile::tempdir().unwrap();
        for path in entries(&case, "") {
            let name = path.file_name().unwrap().to_str().unwrap();
            if let Some(name) = name.strip_suffix(".gz") {
                let mut copy = fs::File::create(unpacked.path().join(name)).unwrap();
                let mut bytes = GzDecoder::new(fs::File::open(&path).unwrap());
                io::copy(&mut bytes, &mut copy).unwrap();
            } else {
                fs::copy(&path, unpacked.path().join(name)).unwrap();
            }
        }
        test(&case, &rocprof_trace::read_folder(&unpacked).unwrap());
    }
}

fn read_json(path: &Path) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

pub(crate) fn rocprofv3_cases() -> impl Iterator<Item = (PathBuf, Trace, Decoded)> {
    cases("rocprofv3-").into_iter().map(|case| {
        let [trace] = rocprof_trace::read_folder(&case)
            .unwrap()
            .try_into()
            .unwrap();
        let decoded = Decoder::new().timelines(true).decode(&trace);
        assert!(
            decoded.problems.is_empty(),
            "{case:?}: {:?}",
            decoded.problems
        );
        (case, trace, decoded)
    })
}

/// The rows of AMD's statistics that are instructions.
fn statistics(case: &Path, prefix: &str) -> Vec<csv::StringRecord> {
    let readers = entries(case, prefix)
        .into_iter()
        .map(csv::Reader::from_path);
    readers
        .flat_map(|reader| reader.unwrap().into_records().map(Result::unwrap))
        .filter(|row| !row[2].starts_with(';'))
        .collect()
}

/// A row's code object, address, hits, latency, stall and idle time.
fn numbers(row: &csv::StringRecord) -> [u64; 6] {
    [0, 1, 3, 4, 5, 6].map(|column| row[column].parse().unwrap())
}

fn numbers_of(at: Address, cost: Cost) -> [u64; 6] {
    [
        at.code_object,
        at.vaddr,
        cost.hits,
        cost.latency,
        cost.stall,
        cost.idle,
    ]
}

/// Whether the decoder that rocprofv3's folders were written with counted this otherwise than
/// AMD's current one does.
fn was_counted_otherwise(text: &str) -> bool {
    matches!(text.trim(), "s_barrier" | "s_endpgm")
}

#[test]
#[ignore = "needs ../shared"]
fn every_instruction_costs_what_amds_own_tests_expect() {
    each_decoder_test(|case, traces| {
        let mut decoded = Decoded::default();
        for trace in traces {
            decoded += Decoder::new().decode(trace);
        }
        let ours = decoded
            .costs
            .iter()
            .map(|(&at, &cost)| numbers_of(at, cost));
        let mut expected = Vec::from_iter(statistics(case, "compare_").iter().map(numbers));
        expected.retain(|row| row[2] > 0);
        expected.sort_unstable();
        assert_eq!(Vec::from_iter(ours), expected, "{case:?}");
        assert!(
            !expected.is_empty() && decoded.unplaced.hits == 0,
            "{case:?}"
        );
    });
}

#[test]
#[ignore = "needs ../shared"]
fn every_instruction_costs_what_rocprofv3_says() {
    for (case, trace, decoded) in rocprofv3_cases() {
        let listing = Listing::new(&trace, &decoded);
        let expected = statistics(&case, "stats_");
        assert_eq!(listing.instructions().count(), expected.len(), "{case:?}");
        for (line, row) in listing.instructions().zip(expected) {
            let (ours, mut theirs) = (numbers_of(line.address, line.cost), numbers(&row));
            theirs[2] *= if row[2].trim() == "s_barrier" { 2 } else { 1 };
            let columns = if was_counted_otherwise(&row[2]) { 3 } else { 6 };
            assert_eq!(ours[..columns], theirs[..columns], "{case:?}: {row:?}");
        }
        assert_eq!(Decoder::new().decode(&trace).costs, decoded.costs);
    }
}

#[test]
#[ignore = "needs ../shared"]
fn waves_start_end_and_step_when_rocprofv3_says() {
    for (case, _, decoded) in rocprofv3_cases() {
        let folder = &entries(&case, "ui_output_")[0];
        let occupancy = read_json(&folder.join("occupancy.json"));
        let code = read_json(&folder.join("code.json"));
        let code = code["code"].as_array().unwrap();
        let is_alike = |row: &&Value| !was_counted_otherwise(row[0].as_str().unwrap());
        let alike = code.iter().filter(is_alike);
        let rows_at: BTreeMap<_, _> = alike.map(|row| (row[5].as_u64(), &row[2])).collect();
        let mut compared = 0;
        for engine in &decoded.engines {
            let rows = occupancy[engine.index.to_string()].as_array().unwrap();
            assert_eq!(engine.occupancy.len(), rows.len(), "{case:?}");
            for (event, row) in engine.occupancy.iter().zip(rows) {
                let slot = event.slot;
                let ours = json!([
                    event.time,
                    slot.unit,
                    slot.simd,
                    slot.index,
                    u8::from(event.start),
                    row[5]
                ]);
                assert_eq!(&ours, row, "{case:?}");
            }
            let mut seen = BTreeMap::new();
            for wave in &engine.waves {
                let (slot, id) = (
                    wave.slot,
                    seen.entry(wave.slot).and_modify(|id| *id += 1).or_insert(0),
                );
                let file = folder.join(format!(
                    "se{}_sm{}_sl{}_wv{id}.json",
                    engine.index, slot.simd, slot.index
                ));
                if !file.exists() {
                    continue;
                }
                let theirs = read_json(&file)["wave"].take();
                // That decoder also left out the last four cycles.
                assert_eq!(
                    json!([wave.start, wave.end - 4]),
                    json!([theirs["begin"], theirs["end"]])
                );
                let ours = wave.steps.iter().filter_map(|step| {
                    let row = rows_at.get(&step.address.map(|it| it.vaddr))?;
                    let category = step.category as u8;
                    Some(json!([step.time, category, step.stall, step.duration, row]))
                });
                let steps = theirs["instructions"].as_array().unwrap().iter();
                let steps = steps.filter(|it| is_alike(&&code[it[4].as_u64().unwrap() as usize]));
                assert!(ours.eq(steps.cloned()), "{file:?}");
                compared += 1;
            }
        }
        assert!(compared >= 4, "{case:?}");
    }
}

#[test]
#[ignore = "needs ../shared, and an llvm-mc that knows gfx950"]
fn outside_llvm_gives_the_text_that_amds_tools_show() {
    for (case, trace, decoded) in rocprofv3_cases() {
        let listing = Listing::new(&trace, &decoded);
        assert_eq!(listing.advice, None);
        for (line, row) in listing.instructions().zip(statistics(&case, "stats_")) {
            assert_eq!(line.text, row[2].trim(), "{case:?}");
        }
    }
}

/// Each shader engine of each of tinygrad's traces, with what its decoder says.
pub(crate) fn tinygrad_engines() -> Vec<(Trace, Value)> {
    let mut engines = Vec::new();
    for case in cases("tinygrad-") {
        let manifest = read_json(&case.join("manifest.json"));
        let expected = read_json(&case.join("expected.json"));
        let file = |name: &Value| case.join(name.as_str().unwrap());
        for (about, expected) in manifest["traces"]
            .as_array()
            .unwrap()
            .iter()
            .zip(expected["traces"].as_array().unwrap())
        {
            let object =
                CodeObject::new(1, fs::read(file(&about["code_object"])).unwrap()).unwrap();
            let mut trace = Trace::default();
            trace.architecture = manifest["arch"].as_str().map(String::from);
            trace.code.push(Arc::new(
                object.loaded_at(about["load_base"].as_u64().unwrap()),
            ));
            trace
                .engines
                .insert(0, Bytes::from_file(file(&about["file"])));
            engines.push((trace, expected.clone()));
        }
    }
    engines
}

#[test]
#[ignore = "needs ../shared"]
fn hits_waves_and_issue_times_are_what_tinygrads_decoder_says() {
    let mut compared = 0;
    for (trace, expected) in tinygrad_engines() {
        let decoded = Decoder::new().timelines(true).decode(&trace);
        let (engine, name) = (&decoded.engines[0], &trace.engines);
        assert!(
            decoded.problems.is_empty(),
            "{name:?}: {:?}",
            decoded.problems
        );
        assert_eq!(engine.waves_started, expected["wave_starts"], "{name:?}");
        assert_eq!(engine.waves_ended, expected["wave_ends"], "{name:?}");
        let Some(hits) = expected["hits"].as_array() else {
            continue;
        };
        assert_eq!(engine.waves_traced, expected["traced_waves"], "{name:?}");

        // tinygrad gives no hit to `s_barrier_wait`.
        let listing = Listing::new(&trace, &decoded);
        let is_wait =
            |text: &str| text.starts_with("s_barrier_wait") || text.starts_with(".long 0xbf94");
        let counted = listing
            .instructions()
            .filter(|line| line.cost.hits > 0 && !is_wait(&line.text));
        let counted: BTreeMap<_, _> = counted
            .map(|line| (line.address.vaddr, line.cost.hits))
            .collect();
        let number = |value: &Value| value.as_u64().unwrap();
        let hits = hits
            .iter()
            .map(|row| (number(&row["vaddr"]), number(&row["hits"])));
        assert_eq!(counted, hits.collect(), "{name:?}");

        let mut theirs: Vec<_> = expected["waves"]
            .as_array()
            .unwrap()
            .iter()
            .map(|wave| &wave["instructions"])
            .collect();
        for wave in &engine.waves {
            let steps = wave
                .steps
                .iter()
                .map(|step| (step.address.unwrap().vaddr, step.time + step.stall));
            let mut steps: Vec<_> = steps
                .filter(|(vaddr, _)| counted.contains_key(vaddr))
                .collect();
            // It puts `s_endpgm` at the end of the wave.
            steps.last_mut().unwrap().1 = wave.end;
            let found = theirs.iter().position(|theirs| **theirs == json!(steps));
            theirs.swap_remove(
                found.unwrap_or_else(|| panic!("{name:?}: {steps:?} is none of {theirs:?}")),
            );
            compared += steps.len();
        }
    }
    assert_eq!(compared, 2716);
}

#[test]
#[ignore = "needs ../shared"]
fn gfx12_stalls_begin_when_amds_decoder_says() {
    let is_plus =
        |trace: &Trace| format!("{:?}", trace.engines).contains("gfx1201-plus-0/dispatch1_se1");
    let (trace, _) = tinygrad_engines()
        .into_iter()
        .find(|(trace, _)| is_plus(trace))
        .unwrap();
    let decoded = Decoder::new().timelines(true).decode(&trace);
    let times: Vec<_> = decoded.engines[0].waves[0]
        .steps
        .iter()
        .map(|step| step.time)
        .collect();
    let expected = [
        28178, 28179, 28180, 28181, 28182, 29882, 29883, 29884, 29885, 30966, 30983, 30985, 30992,
        30993,
    ];
    assert_eq!(times, expected);
}

#[test]
#[ignore = "needs ../shared"]
fn fuzzed_real_traces_are_decoded_as_far_as_they_go() {
    let mut seeds = Vec::new();
    for case in cases("tinygrad-") {
        let manifest = read_json(&case.join("manifest.json"));
        let read = |name: &Value| fs::read(case.join(name.as_str().unwrap())).unwrap();
        let engines = manifest["traces"].as_array().unwrap().iter();
        let busiest = engines
            .max_by_key(|engine| read(&engine["file"]).len())
            .unwrap();
        seeds.push((
            read(&busiest["file"]),
            read(&busiest["code_object"]),
            busiest["load_base"].as_u64().unwrap(),
        ));
    }
    for seed in 1..crate::fuzz::rounds(60) {
        seeds
            .iter()
            .for_each(|(bytes, elf, base)| crate::fuzz::try_damaged(bytes, elf, 1, *base, seed));
    }
}
