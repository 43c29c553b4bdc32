//! Decodes bytes into costs, in three streaming stages:
//!
//! 1. [`gfx9`] or [`rdna`] reads packets, and turns them into the timed steps of each wave.
//! 2. A [`wave`] holds its latest steps, which later packets may still amend, and then gives each
//!    an address by walking the code.
//! 3. The [`engine_state`] adds them up.

#[cfg(feature = "rocm")]
mod amd;
mod engine_state;
mod gfx9;
mod loads;
mod rdna;
mod slots;
mod wave;

use std::num::NonZero;
use std::sync::Mutex;
use std::{panic, thread};

use self::engine_state::EngineState;
use self::loads::Loads;
use crate::code::Generation;
use crate::{Bytes, Decoded, Engine, Problem, Trace, WavePart, bits};

/// No real clock reaches this, and sums of a few times cannot overflow.
const END_OF_TIME: u64 = 1 << 56;
/// The length of a trace's header.
const HEADER: usize = 8;

/// Decodes traces. It never fails: what it cannot decode is reported as a [`Problem`].
#[derive(Clone, Debug, Default)]
pub struct Decoder {
    timelines: bool,
    threads: Option<NonZero<usize>>,
    #[cfg(feature = "rocm")]
    library: Option<std::sync::Arc<amd::Library>>,
}

impl Decoder {
    /// A decoder that keeps only statistics. Its memory grows with the size of the code.
    pub fn new() -> Self {
        Self::default()
    }

    /// Also keeps every wave, step and counter sample. Memory then grows with the trace's length.
    #[must_use]
    pub fn timelines(mut self, keep: bool) -> Self {
        self.timelines = keep;
        self
    }

    /// How many shader engines to decode at once. The default is one for each core.
    #[must_use]
    pub fn threads(mut self, threads: NonZero<usize>) -> Self {
        self.threads = Some(threads);
        self
    }

    /// Decodes every shader engine of `trace`.
    pub fn decode(&self, trace: &Trace) -> Decoded {
        let waiting = Mutex::new(trace.engines.iter());
        let next = || waiting.lock().ok()?.next();
        let work = || {
            let mut part = Decoded::default();
            while let Some((&index, bytes)) = next() {
                part += self.engine(trace, index, bytes);
            }
            part
        };
        let threads = self
            .threads
            .or_else(|| thread::available_parallelism().ok());
        let threads = threads.map_or(1, NonZero::get).min(trace.engines.len());
        let mut decoded = thread::scope(|scope| {
            let spawn = |_| thread::Builder::new().spawn_scoped(scope, work).ok();
            let others: Vec<_> = (1..threads).filter_map(spawn).collect();
            let mut all = work();
            for other in others {
                all += other
                    .join()
                    .unwrap_or_else(|cause| panic::resume_unwind(cause));
            }
            all
        });
        decoded.engines.sort_by_key(|engine| engine.index);
        decoded.problems.extend(trace.problems.iter().cloned());
        let unknown = trace
            .architecture
            .clone()
            .filter(|name| Generation::of(name).is_none());
        decoded
            .problems
            .extend(unknown.map(Problem::UnknownArchitecture));
        decoded
    }

    /// Decodes the shader engine `index` with its timelines, but hands its waves to `take` instead of
    /// keeping them. A long wave comes in several parts, between which other waves' can come.
    ///
    /// Returns `None` if `trace` has no such engine.
    pub fn stream(
        &self,
        trace: &Trace,
        index: u32,
        mut take: impl FnMut(WavePart<'_>),
    ) -> Option<Engine> {
        let bytes = trace.engines.get(&index)?;
        // Steps cannot be taken back, so first learn where the code was loaded.
        let mut trial = EngineState::new(&trace.code, Loads::of(&trace.code), index, false);
        self.read(trace, bytes, &mut trial);
        let loads = trial.loads.for_second_pass(&trace.code);
        let loads = loads.unwrap_or_else(|| Loads::of(&trace.code));
        let mut state = EngineState::new(&trace.code, loads, index, true);
        state.wave_sink = Some(&mut take);
        self.read(trace, bytes, &mut state);
        state.close().engines.pop()
    }

    #[cfg_attr(not(feature = "rocm"), expect(unused_variables))]
    fn read(&self, trace: &Trace, bytes: &Bytes, state: &mut EngineState<'_>) {
        #[cfg(feature = "rocm")]
        if let Some(library) = &self.library {
            return library.read(bytes, trace, state);
        }
        read(bytes, state);
    }

    fn engine(&self, trace: &Trace, index: u32, bytes: &Bytes) -> Decoded {
        let pass = |loads| {
            let mut state = EngineState::new(&trace.code, loads, index, self.timelines);
            self.read(trace, bytes, &mut state);
            state
        };
        let state = pass(Loads::of(&trace.code));
        match state.loads.for_second_pass(&trace.code) {
            Some(loads) => pass(loads).close(),
            None => state.close(),
        }
    }
}

/// Turns one generation's packets into steps.
trait Reader {
    /// Reads the packets that start in `bytes[start..end]`, and says where the next one starts.
    fn read(
        &mut self,
        bytes: &[u8],
        start: usize,
        end: usize,
        state: &mut EngineState<'_>,
    ) -> usize;

    /// Closes the waves that are left.
    fn finish(&mut self, state: &mut EngineState<'_>);
}

fn read(bytes: &Bytes, state: &mut EngineState<'_>) {
    let mut reader = None;
    let outcome = bytes.pieces(|bytes, end| {
        let mut start = 0;
        if reader.is_none() && !bytes.is_empty() {
            match identify(word_at(bytes, 0)) {
                Ok((generation, chosen)) => {
                    state.engine.generation = Some(generation as u32);
                    (reader, start) = (Some(chosen), HEADER.min(end));
                }
                Err(found) => state.report(Problem::UnknownArchitecture(found)),
            }
        }
        Some(reader.as_mut()?.read(bytes, start, end, state))
    });
    if let Err(error) = outcome {
        state.report(Problem::Unreadable(error.to_string()));
    }
    if let Some(mut reader) = reader {
        reader.finish(state);
    }
}

/// The hardware writes the header from gfx10 on. On gfx9 the runtime does, as if of version 0.
fn identify(header: u64) -> Result<(Generation, Box<dyn Reader>), String> {
    let generation = match (bits(header, 0, 7), bits(header, 7, 6), bits(header, 13, 3)) {
        (0 | 0x11, 0, 4..=6) => return Ok((Generation::Gfx9, Box::new(gfx9::Gfx9::new(header)))),
        (0x11, 1 | 2, _) => Generation::Gfx10,
        (0x11, 3, _) => Generation::Gfx11,
        (0x11, 4, _) => Generation::Gfx12,
        (0x11, version, _) => return Err(format!("version {version} of the trace format")),
        _ => return Err("the trace has no header".into()),
    };
    Ok((generation, Box::new(rdna::Rdna::new(generation, header))))
}

/// How many zeros `bytes` starts with. The unused part of a buffer can be most of a trace.
fn zeros(bytes: &[u8]) -> usize {
    const BLOCK: usize = 256;
    let blocks = bytes.as_chunks().0.iter();
    let whole = BLOCK * blocks.take_while(|&block| block == &[0; BLOCK]).count();
    whole + bytes[whole..].iter().take_while(|&&byte| byte == 0).count()
}

/// The eight bytes at `offset`, with zeros past the end.
#[inline]
fn word_at(bytes: &[u8], offset: usize) -> u64 {
    let rest = bytes.get(offset..).unwrap_or_default();
    u64::from_le_bytes(rest.first_chunk().copied().unwrap_or_else(|| {
        let mut padded = [0; 8];
        padded[..rest.len()].copy_from_slice(rest);
        padded
    }))
}
