//! AMD's library in place of our readers. It follows waves by the text of their instructions.

use std::path::{Path, PathBuf};
use std::{env, fs};

use hashbrown::HashMap;
use rocprof_sdk_sys::trace_decoder::{self, Listener, Pc, Record, TraceDecoder};

use super::Decoder;
use super::ledger::Ledger;
use crate::code::{Generation, Shape, disassemble};
use crate::{
    Address, Bytes, Category, Cost, CounterSample, Error, Problem, Slot, Step, Trace, Wave,
};

/// How many instructions are disassembled at a time.
const BATCH: usize = 4096;

impl Decoder {
    /// Decodes with AMD's library, from the ROCm in `ROCM_PATH` or `/opt/rocm`, or the loader's path.
    ///
    /// That needs a disassembler, and memory for the whole trace. It is not safe Rust.
    pub fn amd_library(self) -> Result<Self, Error> {
        let rocm = PathBuf::from(env::var_os("ROCM_PATH").unwrap_or("/opt/rocm".into()));
        let installed = rocm.join("lib").join(TraceDecoder::FILE_NAME);
        self.amd_library_at(if installed.exists() {
            &installed
        } else {
            Path::new(TraceDecoder::FILE_NAME)
        })
    }

    /// As [`amd_library`](Self::amd_library), with the one at `path`.
    pub fn amd_library_at(self, path: impl AsRef<Path>) -> Result<Self, Error> {
        let library = Some(TraceDecoder::open(path.as_ref()).map_err(Error::Library)?);
        Ok(Self { library, ..self })
    }
}

pub(super) fn read(library: TraceDecoder, bytes: &Bytes, trace: &Trace, ledger: &mut Ledger<'_>) {
    let mut translator = Translator {
        ledger,
        trace,
        texts: HashMap::new(),
    };
    let outcome = match bytes {
        Bytes::Memory(bytes) => Ok(library.decode(bytes, &mut translator)),
        Bytes::File(path) => fs::read(path)
            .map(|bytes| library.decode(&bytes, &mut translator))
            .map_err(|cause| Error::Read(path.clone(), cause)),
    };
    match outcome {
        Ok(Ok(())) => {}
        Ok(Err(status)) => ledger.report(Problem::Unreadable(format!(
            "AMD's decoder failed with status {status}"
        ))),
        Err(error) => ledger.report(Problem::Unreadable(error.to_string())),
    }
}

struct Translator<'l, 'a> {
    ledger: &'l mut Ledger<'a>,
    trace: &'l Trace,
    /// Each instruction's text, which is empty if it has none, and its length.
    texts: HashMap<Address, (String, u64)>,
}

impl Translator<'_, '_> {
    fn address(&mut self, pc: Pc) -> Option<Address> {
        match pc.code_object_id {
            0 => self.ledger.loads.resolve(pc.address),
            code_object => Some(Address {
                code_object,
                vaddr: pc.address,
            }),
        }
    }

    fn disassemble_from(&mut self, start: Address) -> Result<(), Problem> {
        let object = self.ledger.code_object(start.code_object);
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
                "AMD's decoder needs an llvm-mc that knows {architecture}"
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
        let [begin, end] = [from.begin_time, from.end_time].map(cycles);
        let mut wave = Wave {
            slot: slot(from.place),
            begin,
            end: end.max(begin),
            ..Wave::default()
        };
        let mut busy_until = begin;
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
                self.ledger.charge(
                    step.address,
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
                .extend(self.ledger.keeps_timelines.then_some(step));
        }
        self.ledger.engine.waves_traced += 1;
        self.ledger
            .engine
            .waves
            .extend(self.ledger.keeps_timelines.then_some(wave));
    }
}

impl Listener for Translator<'_, '_> {
    fn instruction(&mut self, pc: Pc) -> Option<(&str, u64)> {
        let address = self.address(pc)?;
        if !self.texts.contains_key(&address) {
            // So that a failure is not tried again.
            self.texts.insert(address, Default::default());
            self.disassemble_from(address)
                .unwrap_or_else(|problem| self.ledger.report(problem));
        }
        let (text, length) = self
            .texts
            .get(&address)
            .filter(|(text, _)| !text.is_empty())?;
        Some((text, *length))
    }

    fn record(&mut self, record: Record<'_>) {
        match record {
            Record::Generation(generation) => self.ledger.engine.generation = Some(generation),
            Record::Occupancy(events) => {
                for event in events {
                    let entry = self.address(event.pc);
                    match event.flags & 1 {
                        1 => self.ledger.occupy(slot(event.place), event.time, entry),
                        _ => self.ledger.vacate(slot(event.place), event.time),
                    }
                }
            }
            Record::Counters(samples) if self.ledger.keeps_timelines => {
                let samples = samples.iter().map(|it| CounterSample {
                    time: cycles(it.time),
                    unit: it.cu,
                    bank: it.bank,
                    values: it.events,
                });
                self.ledger.engine.counters.extend(samples);
            }
            Record::Wave(wave, instructions) => self.wave(wave, instructions),
            Record::DataLost => self.ledger.report(Problem::PacketsLost),
            Record::StitchIncomplete => self.ledger.report(Problem::CodeDiffers),
            Record::WaveIncomplete => self.ledger.report(Problem::CutShort),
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
