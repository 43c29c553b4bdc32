//! The folder that ROCprof Compute Viewer opens.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{cmp, fs, io};

use hashbrown::HashMap;
use rocprof_core::{About, Error};
use rocprof_trace::{Address, Engine, Wave};
use serde_json::{Value, json};

use super::states::{StateChanges, states};
use super::waits::{Effect, Pending};
use crate::TraceReport;
use crate::append::Append;
use crate::export::folder::Folder;
use crate::instructions::Waves;
use crate::output::Output;
use crate::sorter::Sorter;

const VERSION: &str = "3.0.0";
/// Larger files are not copied as source.
const SOURCE_LIMIT: u64 = 16 << 20;

impl TraceReport {
    /// Writes a folder for ROCprof Compute Viewer within `parent`, and returns its path.
    ///
    /// The source files that the code names are copied into it, where this machine has them.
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
            changes: StateChanges::default(),
        };
        let mut engines = self.decoded.engines.iter();
        let generation = engines.find_map(|engine| engine.generation);
        folder.code(self, generation.unwrap_or_default())?;
        folder.sources(self)?;
        let (mut occupancy, mut wave_files) = (Occupancy::open(&mut folder.files)?, json!({}));
        let mut counter_names = Vec::new();
        for timeline in self.timelines() {
            let (engine, waves) = timeline?;
            counter_names = cmp::max_by_key(counter_names, self.counter_names(&engine), Vec::len);
            occupancy.add(&engine)?;
            folder.counters(&engine)?;
            folder.waves(&engine, waves, &mut wave_files)?;
        }
        folder.files.close(occupancy.finish(self))?;
        folder.states()?;
        let index = json!({
            "counter_names": counter_names,
            "gfxip": generation,
            "gfxv": if generation > Some(9) { "navi" } else { "vega" },
            "global_begin_time": 0,
            "version": VERSION,
            "wave_filenames": wave_files,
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
    changes: StateChanges,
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

    fn counters(&mut self, engine: &Engine) -> Result<(), Error> {
        if engine.counters.is_empty() {
            return Ok(());
        }
        let rows = engine.counters.iter().map(|sample| {
            let [a, b, c, d] = sample.values;
            json!([sample.time, a, b, c, d, sample.unit, sample.bank])
        });
        let name = format!("se{}_perfcounter.json", engine.index);
        let mut out = self.files.open(&name)?;
        write_array(&mut out, r#"{"data":"#, rows)?;
        out.buffer.raw("}");
        self.files.close(out)
    }

    fn waves(&mut self, engine: &Engine, mut waves: Waves, index: &mut Value) -> Result<(), Error> {
        let mut counts = HashMap::<_, u64>::new();
        while let Some(wave) = &waves.pop()? {
            if wave.steps.is_empty() {
                continue;
            }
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
            let stitched = wave.steps.iter().filter(|step| step.address.is_some());
            let head = json!({
                "duration": wave.end - wave.start,
                "name": format!("SE{se}"),
                "num_insts": wave.steps.len(),
                "num_stitched": stitched.count(),
                "wave": {
                    "begin": wave.start, "cu": slot.unit, "end": wave.end, "id": id,
                    "simd": slot.simd, "slot": slot.index,
                },
            });
            // The long arrays are streamed into the inner object, which is left open for them.
            let mut out = self.files.open(&name)?;
            out.buffer.raw(head.to_string().trim_end_matches('}'));
            write_array(&mut out, r#","instructions":"#, steps)?;
            write_array(&mut out, r#","waitcnt":"#, self.waits(wave))?;
            let states = states(wave);
            self.changes.add(wave.start, &states)?;
            let timeline = (states.into_iter()).map(|(state, cycles)| json!([state as u8, cycles]));
            write_array(&mut out, r#","timeline":"#, timeline)?;
            out.buffer.raw("}}");
            self.files.close(out)?;
        }
        Ok(())
    }

    fn waits(&self, wave: &Wave) -> impl Iterator<Item = Value> {
        let mut pending = Pending::default();
        let rows = wave
            .steps
            .iter()
            .filter_map(|step| self.rows.get(&step.address?));
        rows.flat_map(move |&row| {
            let ended = pending.step(row, &self.effects[row]).into_iter();
            ended.map(move |rows| {
                json!([row, Value::from_iter(rows.iter().map(|it| json!([it, 0])))])
            })
        })
    }

    fn states(&mut self) -> Result<(), Error> {
        let mut counts = std::mem::take(&mut self.changes).into_counts()?;
        while let Some(state) = counts.next_state() {
            let name = format!("wstates{state}.json");
            let mut out = self.files.open(&name)?;
            out.buffer.raw(r#"{"name":"#).json_text(&name);
            // The times come after all the counts, so they wait in a temporary file.
            let mut times = Sorter::default();
            write_each(&mut out, r#","state":"#, || {
                let point = counts.pop(state)?;
                let count = point.map(|(time, count)| times.push([0; 4], &time).map(|()| count));
                count.transpose()
            })?;
            let mut times = times.into_sorted()?;
            write_each(&mut out, r#","time":"#, || times.pop())?;
            out.buffer.raw("}");
            self.files.close(out)?;
        }
        Ok(())
    }
}

/// `occupancy.json`, which has a member for each engine.
struct Occupancy {
    out: Output,
    /// The number of each kernel, by its entry.
    kernels: HashMap<Option<Address>, usize>,
}

impl Occupancy {
    fn open(files: &mut Folder) -> Result<Self, Error> {
        let mut out = files.open("occupancy.json")?;
        out.buffer.raw(r#"{"version":"#).json_text(VERSION);
        let kernels = HashMap::from([(None, 0)]);
        Ok(Self { out, kernels })
    }

    fn add(&mut self, engine: &Engine) -> Result<(), Error> {
        let rows = engine.occupancy.iter().map(|event| {
            let (slot, next) = (event.slot, self.kernels.len());
            let kernel = self.kernels.entry(event.entry).or_insert(next);
            let start = u8::from(event.start);
            json!([event.time, slot.unit, slot.simd, slot.index, start, kernel])
        });
        write_array(&mut self.out, &format!(",\"{}\":", engine.index), rows)
    }

    fn finish(mut self, report: &TraceReport) -> Output {
        let kernels = self.kernels.into_iter();
        let names = BTreeMap::from_iter(kernels.map(|(entry, id)| (id, report.name_at(entry))));
        let out = self.out.buffer.raw(r#","dispatches":"#);
        out.raw(&json!(names).to_string()).raw("}");
        self.out
    }
}

/// Writes `prefix`, and then `items` one at a time: as a [`Value`], a long array is far larger.
fn write_array(
    out: &mut Output,
    prefix: &str,
    mut items: impl Iterator<Item: Into<Value>>,
) -> Result<(), Error> {
    write_each(out, prefix, || Ok(items.next()))
}

/// Like [`write_array`], for items that can fail to be read.
fn write_each<T: Into<Value>>(
    out: &mut Output,
    prefix: &str,
    mut next: impl FnMut() -> Result<Option<T>, Error>,
) -> Result<(), Error> {
    out.buffer.raw(prefix).raw("[");
    let mut separator = "";
    while let Some(item) = next()? {
        out.buffer.raw(std::mem::replace(&mut separator, ","));
        serde_json::to_writer(&mut out.buffer, &item.into()).map_err(io::Error::from)?;
        out.drain()?;
    }
    out.buffer.raw("]");
    Ok(())
}
