//! Waves and occupancy as a Perfetto trace. A cycle is shown as a nanosecond.

use std::collections::BTreeMap;
use std::path::Path;

use hashbrown::HashMap;
use rocprof_core::Error;
use rocprof_core::model::{Timestamp, Value};
use rocprof_trace::{Address, Engine, Wave};

use crate::TraceReport;
use crate::export::perfetto::Perfetto;
use crate::export::timeline::{
    Canvas, Detail, Flow, Name, Names, Shape, Track, TrackEvent, TrackKind,
};
use crate::instructions::Waves;

impl TraceReport {
    /// Writes the waves, instructions, occupancy and counters of `reports` as one Perfetto trace.
    pub fn export_perfetto<'a>(
        reports: impl IntoIterator<Item = &'a Self>,
        path: impl AsRef<Path>,
    ) -> Result<(), Error> {
        let mut painter = Painter {
            canvas: Perfetto::create(path.as_ref())?,
            names: Names::default(),
            process: Track::default(),
            tracks: 0,
        };
        for report in reports {
            painter.process.pid += 1;
            painter.process = painter.track(|_| TrackKind::Process, &report.title());
            let texts = report
                .listing
                .instructions()
                .map(|it| (it.address, painter.names.get(&it.text)));
            let texts = texts.collect();
            for timeline in report.timelines() {
                let (engine, waves) = timeline?;
                painter.levels(&engine, &report.counter_names(&engine))?;
                painter.waves(report, &engine, waves, &texts)?;
            }
        }
        painter.canvas.finish()
    }
}

struct Painter {
    canvas: Perfetto,
    names: Names,
    process: Track,
    tracks: u32,
}

impl Painter {
    fn track(&mut self, track_kind: impl FnOnce(Track) -> TrackKind, name: &str) -> Track {
        self.tracks += 1;
        let track = Track {
            id: self.tracks,
            ..self.process
        };
        self.canvas.describe(track, track_kind(self.process), name);
        track
    }

    fn draw(
        &mut self,
        track: Track,
        shape: Shape,
        name: Name,
        details: &[(Name, Detail)],
    ) -> Result<(), Error> {
        let event = TrackEvent {
            track,
            shape,
            name,
            category: None,
            details,
            flow: Flow::None,
        };
        self.canvas.draw(&event, &self.names);
        self.canvas.drain()
    }

    /// Draws the engine's wave count, and the counters of each compute unit.
    fn levels(&mut self, engine: &Engine, counters: &[String]) -> Result<(), Error> {
        let series = |parent| TrackKind::Series { parent };
        let name = self.names.get("level");
        if !engine.occupancy.is_empty() {
            let track = self.track(series, &format!("SE {} waves", engine.index));
            let mut waves = 0.0;
            for event in &engine.occupancy {
                waves += if event.start { 1.0 } else { -1.0 };
                self.draw(track, Shape::Point(cycle(event.time), waves), name, &[])?;
            }
        }
        let mut banks = BTreeMap::<_, Vec<_>>::new();
        for sample in &engine.counters {
            banks
                .entry((sample.unit, sample.bank))
                .or_default()
                .push(sample);
        }
        let pairs = banks.values().flat_map(|samples| samples.windows(2));
        let gaps = pairs.map(|pair| pair[1].time.saturating_sub(pair[0].time));
        let period = gaps.filter(|&gap| gap > 0).min().unwrap_or(1);
        for ((unit, bank), samples) in banks {
            let counters = counters.chunks(4).nth(bank.into()).unwrap_or_default();
            for (index, counter) in counters.iter().enumerate() {
                let track = self.track(series, &format!("SE {} CU {unit} {counter}", engine.index));
                // A reading covers the period before it, and the hardware omits all-zero readings.
                for (at, sample) in samples.iter().enumerate() {
                    let (start, value) = (sample.time.saturating_sub(period), sample.values[index]);
                    self.draw(track, Shape::Point(cycle(start), value.into()), name, &[])?;
                    if samples
                        .get(at + 1)
                        .is_none_or(|next| next.time >= sample.time + 2 * period)
                    {
                        self.draw(track, Shape::Point(cycle(sample.time), 0.0), name, &[])?;
                    }
                }
            }
        }
        Ok(())
    }

    fn waves(
        &mut self,
        report: &TraceReport,
        engine: &Engine,
        mut waves: Waves,
        texts: &HashMap<Address, Name>,
    ) -> Result<(), Error> {
        let (mut tracks, mut kernels) = (HashMap::new(), HashMap::new());
        while let Some(wave) = waves.pop()? {
            let slot = wave.slot;
            let track = *tracks.entry(slot).or_insert_with(|| {
                let name = format!(
                    "SE {} CU {} SIMD {} slot {}",
                    engine.index, slot.unit, slot.simd, slot.index
                );
                self.track(|parent| TrackKind::Lane { parent }, &name)
            });
            let kernel = kernels.entry(wave.entry);
            let kernel = *kernel.or_insert_with(|| self.names.get(&report.name_at(wave.entry)));
            self.draw(track, Shape::Begin(cycle(wave.start)), kernel, &[])?;
            self.steps(track, &wave, texts)?;
            self.draw(track, Shape::End(cycle(wave.end)), kernel, &[])?;
        }
        Ok(())
    }

    fn steps(
        &mut self,
        track: Track,
        wave: &Wave,
        texts: &HashMap<Address, Name>,
    ) -> Result<(), Error> {
        let [stall, latency, vaddr] = ["stall", "latency", "vaddr"].map(|key| self.names.get(key));
        let limits = wave
            .steps
            .iter()
            .skip(1)
            .map(|next| next.time)
            .chain([wave.end]);
        let mut now = wave.start;
        for (step, limit) in wave.steps.iter().zip(limits) {
            // Slices must nest, and a wave may issue while its last instruction still executes.
            let start = step.time.clamp(now, wave.end);
            now = step.end().min(limit).clamp(start, wave.end);
            let text = step
                .address
                .and_then(|address| texts.get(&address).copied());
            let text = text.unwrap_or_else(|| self.names.get(&format!("{:?}", step.category)));
            let details = [
                (stall, step.stall),
                (latency, step.duration),
                (vaddr, step.address.map_or(0, |it| it.vaddr)),
            ];
            let details = details.map(|(key, value)| (key, Detail::Value(Value::Unsigned(value))));
            let slice = Shape::Slice(cycle(start), cycle(now));
            self.draw(track, slice, text, &details)?;
        }
        Ok(())
    }
}

fn cycle(time: u64) -> Timestamp {
    Timestamp::from_nanos(time)
}
