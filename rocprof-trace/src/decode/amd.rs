//! Decodes with AMD's library instead of our own readers. It needs each instruction's text.

use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use hashbrown::{HashMap, HashSet};
use rocprof_sdk_sys::trace_decoder::{self, Listener, Pc, Record, TraceDecoder};

use super::engine_state::EngineState;
use super::loads::Loads;
use super::{Decoder, HEADER, identify, word_at};
use crate::code::{Generation, Shape, disassemble};
use crate::{Address, Bytes, Category, CodeObject, Cost, CounterSample, Error, Problem};
use crate::{Slot, Step, Trace, Wave, rocm_path};

/// How many instructions are disassembled at a time.
const BATCH: usize = 4096;

#[derive(Debug)]
pub(super) struct Library {
    decoder: TraceDecoder,
    texts: Mutex<Texts>,
}

/// The disassembly of the last trace's code, which the next trace usually shares.
#[derive(Debug, Default)]
struct Texts {
    code: Vec<Arc<CodeObject>>,
    /// Each instruction's text, which is empty if it has none, and its length.
    known: HashMap<Address, (String, u64)>,
}

impl Decoder {
    /// Decodes with AMD's library, from the ROCm in `ROCM_PATH` or `/opt/rocm`, or the loader's path.
    ///
    /// That needs a disassembler, and memory for the whole trace. It decodes one shader engine at a
    /// time, and is not safe Rust.
    pub fn amd_library(self) -> Result<Self, Error> {
        let installed = rocm_path().join("lib").join(TraceDecoder::FILE_NAME);
        let path = match installed.exists() {
            true => &installed,
            false => Path::new(TraceDecoder::FILE_NAME),
        };
        let library = Some(Arc::new(Library {
            decoder: TraceDecoder::open(path).map_err(Error::Library)?,
            texts: Mutex::default(),
        }));
        Ok(Self { library, ..self })
    }
}

impl Library {
    pub(super) fn read(&self, bytes: &Bytes, trace: &Trace, state: &mut EngineState<'_>) {
        let mut bytes = match bytes.to_vec() {
            Ok(bytes) if bytes.len() > HEADER => bytes,
            Ok(_) => return,
            Err(error) => return state.report(Problem::Unreadable(error.to_string())),
        };
        let generation = identify(word_at(&bytes, 0)).ok().map(|it| it.0);
        generation.inspect(|&it| add_preamble(&mut bytes, it));
        let mut texts = self.texts.lock().unwrap_or_else(PoisonError::into_inner);
        let code = trace.code.iter().map(Arc::as_ptr);
        if !code.eq(texts.code.iter().map(Arc::as_ptr)) {
            (texts.code, texts.known) = (trace.code.clone(), HashMap::new());
        }
        let mut translator = Translator {
            state,
            trace,
            generation,
            texts: &mut texts.known,
            textless: HashSet::new(),
        };
        if let Err(status) = self.decoder.decode(&bytes, &mut translator) {
            let reason = format!("AMD's decoder failed with status {status}");
            state.report(Problem::Unreadable(reason));
        }
    }
}

/// The library ignores load records before a preamble word, which some real traces lack. A second
/// preamble is harmless.
fn add_preamble(bytes: &mut Vec<u8>, generation: Generation) {
    const PREAMBLE: u32 = u32::from_le_bytes(*b"\0ROC");
    let write_register = match generation {
        // Without this bit it is a read.
        Generation::Gfx9 => 2 | 1 << 15,
        _ => 9,
    };
    let packet = write_register | Loads::REGISTER << 16 | u64::from(PREAMBLE) << 32;
    bytes.splice(HEADER..HEADER, packet.to_le_bytes());
}

struct Translator<'l, 'a> {
    state: &'l mut EngineState<'a>,
    trace: &'l Trace,
    generation: Option<Generation>,
    texts: &'l mut HashMap<Address, (String, u64)>,
    /// The code objects that could not be disassembled.
    textless: HashSet<u64>,
}

impl Translator<'_, '_> {
    fn address(&mut self, pc: Pc) -> Option<Address> {
        match pc.code_object_id {
            0 => self.state.loads.resolve(pc.address),
            code_object => Some(Address {
                code_object,
                vaddr: pc.address,
            }),
        }
    }

    fn disassemble_from(&mut self, start: Address) -> Result<(), Problem> {
        let object = self.state.code_object(start.code_object);
        let object = object.ok_or(Problem::MissingCodeObject(start.code_object))?;
        let architecture = object
            .architecture()
            .or(self.trace.architecture.as_deref())
            .unwrap_or("none is stated");
        let generation = Generation::of(architecture)
            .ok_or_else(|| Problem::UnknownArchitecture(architecture.into()))?;
        let mut rest = object.code_at(start.vaddr);
        let code =
            std::iter::from_fn(|| rest.split_off(..Shape::of(rest, generation)?.length.into()));
        let code: Vec<_> = code.take(BATCH).collect();
        let texts = disassemble(architecture, &code).ok_or_else(|| {
            Problem::Unreadable(format!(
                "AMD's decoder needs a comgr or an llvm-mc that knows {architecture}"
            ))
        })?;
        let mut address = start;
        for (bytes, text) in code.iter().zip(texts) {
            self.texts.insert(address, (text, bytes.len() as u64));
            address.vaddr += bytes.len() as u64;
        }
        Ok(())
    }

    fn wave(&mut self, from: &trace_decoder::Wave, instructions: &[trace_decoder::Instruction]) {
        let [start, end] = [from.begin_time, from.end_time].map(cycles);
        let mut wave = Wave {
            slot: slot(from.place),
            start,
            end: end.max(start),
            ..Wave::default()
        };
        let mut busy_until = start;
        for instruction in instructions {
            let step = Step {
                time: cycles(instruction.time),
                stall: (instruction.category_and_stall >> 8).into(),
                duration: cycles(instruction.duration.into()),
                category: category(instruction.category_and_stall as u8),
                address: self.address(instruction.pc),
            };
            wave.entry = wave.entry.or(step.address);
            if !matches!(step.category, Category::Trap | Category::Unknown) {
                let idle = step.time.saturating_sub(busy_until);
                // Code without text has been reported as such.
                if wave.entry.is_none() && self.textless.is_empty() {
                    self.state.report(Problem::UnknownCode);
                }
                let known = step.address.zip(self.generation);
                let site = known.and_then(|(address, it)| Some(self.state.visit(address, it)?.0));
                self.state.add_cost(
                    site,
                    Cost {
                        hits: 1,
                        latency: step.duration,
                        stall: step.stall,
                        idle,
                    },
                );
                busy_until = busy_until.max(step.end());
            }
            wave.steps
                .extend(self.state.keeps_timelines.then_some(step));
        }
        self.state.add_wave(wave);
    }
}

impl Listener for Translator<'_, '_> {
    fn instruction(&mut self, pc: Pc) -> Option<(&str, u64)> {
        let address = self.address(pc)?;
        if !self.texts.contains_key(&address) && !self.textless.contains(&address.code_object) {
            match self.disassemble_from(address) {
                // It may be past the end of the code.
                Ok(()) => _ = self.texts.entry(address).or_default(),
                Err(problem) => {
                    self.textless.insert(address.code_object);
                    self.state.report(problem);
                }
            }
        }
        let (text, length) = self
            .texts
            .get(&address)
            .filter(|(text, _)| !text.is_empty())?;
        Some((text, *length))
    }

    fn record(&mut self, record: Record<'_>) {
        match record {
            Record::Generation(generation) => self.state.engine.generation = Some(generation),
            Record::Occupancy(events) => {
                for event in events {
                    let entry = self.address(event.pc);
                    match event.flags & 1 {
                        1 => self
                            .state
                            .slots
                            .occupy(slot(event.place), event.time, entry),
                        _ => self.state.slots.vacate(slot(event.place), event.time),
                    }
                }
            }
            Record::Counters(samples) if self.state.keeps_timelines => {
                let samples = samples.iter().map(|it| CounterSample {
                    time: cycles(it.time),
                    unit: it.cu,
                    bank: it.bank,
                    values: it.events,
                });
                self.state.engine.counters.extend(samples);
            }
            Record::Wave(wave, instructions) => self.wave(wave, instructions),
            Record::DataLost => self.state.report(Problem::PacketsLost),
            Record::StitchIncomplete => self.state.report(Problem::CodeDiffers),
            Record::WaveIncomplete => self.state.report(Problem::CutShort),
            _ => {}
        }
    }
}

fn cycles(count: i64) -> u64 {
    count.try_into().unwrap_or(0)
}

fn slot([unit, simd, index]: [u8; 3]) -> Slot {
    Slot { unit, simd, index }
}

fn category(number: u8) -> Category {
    use Category::*;
    let all = [
        ScalarMemory,
        Scalar,
        VectorMemory,
        Flat,
        Lds,
        Vector,
        BranchTaken,
        BranchNotTaken,
        Immediate,
        Trap,
        Message,
        RayTracing,
    ];
    all.into_iter()
        .find(|&it| it as u8 == number)
        .unwrap_or(Unknown)
}
