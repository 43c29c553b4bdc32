//! The folder that ROCprof Compute Viewer opens.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use hashbrown::HashMap;
use rocprof_core::{About, Error};
use rocprof_trace::{Address, Category, Engine, Wave};
use serde_json::{Value, json};

use super::waits::{Effect, Pending};
use crate::TraceReport;
use crate::export::folder::Folder;

const VERSION: &str = "3.0.0";
/// Larger files are not copied as source.
const SOURCE_LIMIT: u64 = 16 << 20;

/// What a wave is doing, with the viewer's numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum State {
    Idle = 1,
    Executing = 2,
    Waiting = 3,
    Stalled = 4,
}

impl TraceReport {
    /// Writes a folder for ROCprof Compute Viewer within `parent`, and returns its path.
    ///
    /// The source files that the code names are copied into it, where this machine has them.
    /// It has waves only if the decoder kept [timelines](rocprof_trace::Decoder::timelines).
    pub fn export_viewer(&self, parent: impl AsRef<Path>) -> Result<PathBuf, Error> {
        let (agent, number) = (self.trace.agent, self.trace.dispatch);
        let path = parent.as_ref().join(match self.trace.stretch {
            0 => format!("ui_output_agent_{agent}_dispatch_{number}"),
            stretch => format!("ui_output_agent_{agent}_stretch_{stretch}"),
        });
        fs::create_dir_all(&parent).about(parent.as_ref())?;
        let mut folder = ViewerFolder {
            files: Folder::create(&path)?,
            rows: HashMap::new(),
            effects: Vec::new(),
            changes: BTreeMap::new(),
        };
        let mut engines = self.decoded.engines.iter();
        let generation = engines.find_map(|engine| engine.generation);
        folder.code(self, generation.unwrap_or_default())?;
        folder.sources(self)?;
        folder.occupancy(self)?;
        let mut waves = json!({});
        for engine in &self.decoded.engines {
            folder.counters(engine)?;
            folder.waves(engine, &mut waves)?;
        }
        folder.states()?;
        let index = json!({
            "counter_names": self.counter_names(),
            "gfxip": generation,
            "gfxv": if generation > Some(9) { "navi" } else { "vega" },
            "global_begin_time": 0,
            "version": VERSION,
            "wave_filenames": waves,
        });
        folder.write("filenames.json", &index)?;
        folder.files.commit(std::iter::empty())?;
        Ok(path)
    }
}

struct ViewerFolder {
    files: Folder,
    /// The row of each instruction in `code.json`.
    rows: HashMap<Address, usize>,
    /// Each row's effect on the wait counters.
    effects: Vec<Effect>,
    /// How the number of waves in each state changes with time.
    changes: BTreeMap<State, BTreeMap<u64, i64>>,
}

impl ViewerFolder {
    fn write(&mut self, name: &str, contents: &Value) -> Result<(), Error> {
        self.write_bytes(name, contents.to_string().into())
    }

    fn write_bytes(&mut self, name: &str, bytes: Vec<u8>) -> Result<(), Error> {
        let mut out = self.files.open(name)?;
        out.buffer = bytes;
        self.files.close(out)
    }

    /// Copies the sources, and writes the tree of folders that says where each came from.
    fn sources(&mut self, report: &TraceReport) -> Result<(), Error> {
        let lines = report.listing.instructions().flat_map(|it| &it.source);
        let paths = BTreeSet::from_iter(lines.map(|line| Path::new(&line.file)));
        let files = paths.into_iter().filter_map(|path| {
            let is_source = |it: fs::Metadata| it.is_file() && it.len() <= SOURCE_LIMIT;
            fs::metadata(path).is_ok_and(is_source).then_some(())?;
            Some((path, path.file_name()?, fs::read(path).ok()?))
        });
        let mut tree = Value::Null;
        for (number, (path, name, bytes)) in files.enumerate() {
            let copy = format!("source_{number}_{}", name.display());
            self.write_bytes(&copy, bytes)?;
            // The viewer joins the parts again, and the result must match the listing exactly.
            let path = path.to_string_lossy();
            let root = path.starts_with('/').then_some("/");
            let parts = root
                .into_iter()
                .chain(path.split('/').filter(|it| !it.is_empty()));
            *parts.fold(&mut tree, |folder, part| &mut folder[part]) = copy.into();
        }
        match tree.is_null() {
            true => Ok(()),
            false => self.write("snapshots.json", &tree),
        }
    }

    fn code(&mut self, report: &TraceReport, generation: u32) -> Result<(), Error> {
        let rows = report.code_rows().enumerate().map(|(number, row)| {
            // An instruction replaces the label at the same address.
            self.rows.insert(row.address, number);
            self.effects.push(Effect::of(&row.text, generation));
            let (at, [hits, latency, stall, idle]) = (row.address, row.costs());
            json!([
                row.text,
                0,
                number,
                row.source,
                at.code_object,
                at.vaddr,
                hits,
                latency,
                stall,
                idle
            ])
        });
        let header = "ISA, _, LineNumber, Source, Codeobj, Vaddr, Hit, Latency, Stall, Idle";
        let code = json!({"code": Value::from_iter(rows), "header": header, "version": VERSION});
        self.write("code.json", &code)
    }

    fn occupancy(&mut self, report: &TraceReport) -> Result<(), Error> {
        let (mut file, mut kernels) = (json!({}), HashMap::<_, usize>::from([(None, 0)]));
        for engine in &report.decoded.engines {
            let rows = engine.occupancy.iter().map(|event| {
                let (slot, next) = (event.slot, kernels.len());
                let kernel = kernels.entry(event.entry).or_insert(next);
                let start = u8::from(event.start);
                json!([event.time, slot.unit, slot.simd, slot.index, start, kernel])
            });
            file[engine.index.to_string()] = rows.collect();
        }
        let kernels: BTreeMap<_, _> = kernels.into_iter().map(|(entry, id)| (id, entry)).collect();
        for (id, entry) in kernels {
            file["dispatches"][id.to_string()] = report.name_at(entry).into();
        }
        file["version"] = VERSION.into();
        self.write("occupancy.json", &file)
    }

    fn counters(&mut self, engine: &Engine) -> Result<(), Error> {
        if engine.counters.is_empty() {
            return Ok(());
        }
        let rows = engine.counters.iter().map(|sample| {
            let [a, b, c, d] = sample.values;
            json!([sample.time, a, b, c, d, sample.unit, sample.bank])
        });
        let name = format!("se{}_perfcounter.json", engine.index);
        self.write(&name, &json!({"data": Value::from_iter(rows)}))
    }

    fn waves(&mut self, engine: &Engine, index: &mut Value) -> Result<(), Error> {
        let mut counts = HashMap::<_, u64>::new();
        for wave in engine.waves.iter().filter(|wave| !wave.steps.is_empty()) {
            let (slot, count) = (wave.slot, counts.entry(wave.slot).or_default());
            let id = std::mem::replace(count, *count + 1);
            let [se, sm, sl, wv] = [engine.index.into(), slot.simd.into(), slot.index.into(), id]
                .map(|it: u64| it.to_string());
            let name = format!("se{se}_sm{sm}_sl{sl}_wv{wv}.json");
            index[&se][sm][sl][wv] = json!([name, wave.start, wave.end]);

            let steps = wave.steps.iter().map(|step| {
                let row = step.address.and_then(|address| self.rows.get(&address));
                let (category, row) = (step.category as u8, row.unwrap_or(&0));
                json!([step.time, category, step.stall, step.duration, row])
            });
            let (steps, mut time) = (Value::from_iter(steps), wave.start);
            let waits = self.waits(wave);
            let timeline = states(wave).into_iter().map(|(state, duration)| {
                let changes = self.changes.entry(state).or_default();
                *changes.entry(time).or_default() += 1;
                time += duration;
                *changes.entry(time).or_default() -= 1;
                json!([state as u8, duration])
            });
            let file = json!({
                "duration": wave.end - wave.start,
                "name": format!("SE{se}"),
                "num_insts": wave.steps.len(),
                "num_stitched": wave.steps.iter().filter(|step| step.address.is_some()).count(),
                "wave": {
                    "begin": wave.start, "cu": slot.unit, "end": wave.end, "id": id,
                    "instructions": steps, "simd": slot.simd, "slot": slot.index,
                    "timeline": Value::from_iter(timeline), "waitcnt": waits,
                },
            });
            self.write(&name, &file)?;
        }
        Ok(())
    }

    fn waits(&self, wave: &Wave) -> Value {
        let mut pending = Pending::default();
        let rows = wave
            .steps
            .iter()
            .filter_map(|step| self.rows.get(&step.address?));
        let waits = rows.flat_map(|&row| {
            let ended = pending.step(row, &self.effects[row]).into_iter();
            ended.map(move |rows| {
                json!([row, Value::from_iter(rows.iter().map(|it| json!([it, 0])))])
            })
        });
        waits.collect()
    }

    fn states(&mut self) -> Result<(), Error> {
        for (state, changes) in std::mem::take(&mut self.changes) {
            let name = format!("wstates{}.json", state as u8);
            let counts = changes.values().scan(0, |count, change| {
                *count += change;
                Some(*count)
            });
            let times = Value::from_iter(changes.keys().copied());
            let file = json!({"name": name, "state": Value::from_iter(counts), "time": times});
            self.write(&name, &file)?;
        }
        Ok(())
    }
}

/// The states of a wave from its beginning, each with its duration.
fn states(wave: &Wave) -> Vec<(State, u64)> {
    let (mut states, mut now) = (Vec::<(State, u64)>::new(), wave.start);
    let mut until = |end: u64, state| {
        let duration = end.saturating_sub(now);
        now += duration;
        match states.last_mut() {
            Some(last) if last.0 == state => last.1 += duration,
            _ if duration > 0 => states.push((state, duration)),
            _ => {}
        }
    };
    let mut between = State::Idle;
    for step in &wave.steps {
        until(step.time, between);
        between = State::Executing;
        match step.category {
            Category::Immediate | Category::Message | Category::Trap => {
                until(step.end(), State::Waiting)
            }
            _ => until(step.time + step.stall, State::Stalled),
        }
    }
    until(wave.end, between);
    states
}
