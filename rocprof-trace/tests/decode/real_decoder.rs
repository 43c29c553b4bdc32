//! This decoder against AMD's, which is `librocprof-trace-decoder.so` in `ROCM_PATH`.

use std::collections::BTreeMap;
use std::sync::Arc;

use fastrand::Rng;
use rocprof_trace::{CodeObject, Decoded, Decoder, Listing, Problem, Trace};
use test_support::thread_trace::{Gfx9, Kind, Rdna, TEXT, code_object};

use crate::shared_data::{each_decoder_test, rocprofv3_cases, tinygrad_engines};
use crate::{BASE, trace};

/// Ours, and AMD's.
fn decode_with_both(trace: &Trace) -> [Decoded; 2] {
    let ours = Decoder::new().timelines(true);
    [ours.clone(), ours.amd_library().unwrap()].map(|decoder| decoder.decode(trace))
}

/// Asserts that both give the same costs, problems, occupancy and steps. Returns ours.
fn assert_alike(trace: &Trace) -> Decoded {
    let ([ours, amds], name) = (decode_with_both(trace), &trace.engines);
    assert_eq!(ours.costs, amds.costs, "{name:?}");
    assert_eq!(ours.unplaced, amds.unplaced, "{name:?}");
    assert_eq!(ours.problems, amds.problems, "{name:?}");
    let is_whole = !ours.problems.contains(&Problem::CutShort);
    for (ours, amds) in ours.engines.iter().zip(&amds.engines) {
        assert_eq!(ours.occupancy, amds.occupancy, "{name:?}");
        assert_eq!(ours.waves.len(), amds.waves.len(), "{name:?}");
        for pair in ours.waves.iter().zip(&amds.waves) {
            let [ours, amds] = [pair.0, pair.1].map(|wave| {
                let steps = wave.steps.iter().filter(|step| step.address.is_some());
                (
                    wave.start,
                    is_whole.then_some(wave.end),
                    Vec::from_iter(steps),
                )
            });
            assert!(ours == amds, "{name:?}: the wave of cycle {}", ours.0);
        }
    }
    ours
}

/// Compares the decoders on a trace that has no fault, and says how often each mnemonic ran.
fn mnemonics(trace: &Trace) -> BTreeMap<String, u64> {
    let (decoded, mut hits) = (assert_alike(trace), BTreeMap::new());
    assert!(decoded.problems.is_empty(), "{:?}", decoded.problems);
    let listing = Listing::new(trace, &decoded);
    for line in listing.instructions().filter(|line| line.cost.hits > 0) {
        let mnemonic = line.text.split(' ').next().unwrap();
        *hits.entry(mnemonic.into()).or_default() += line.cost.hits;
    }
    hits
}

#[test]
#[ignore = "needs AMD's decoder, llvm-mc and ../shared"]
fn amds_own_traces_decode_alike() {
    each_decoder_test(|case, traces| {
        let instructions = traces.iter().map(|trace| assert_alike(trace).costs.len());
        assert!(instructions.sum::<usize>() > 0, "{case:?}");
    });
}

#[test]
#[ignore = "needs AMD's decoder, llvm-mc and ../shared"]
fn rocprofv3s_traces_decode_alike() {
    let hits = rocprofv3_cases().flat_map(|(_, trace, _)| mnemonics(&trace).into_values());
    assert_eq!(hits.sum::<u64>(), 302_312);
}

#[test]
#[ignore = "needs AMD's decoder, llvm-mc and ../shared"]
fn tinygrads_gfx9_traces_decode_alike() {
    // The later ones have packets for each execution in an ALU, which AMD's decoder does not know.
    let traces = tinygrad_engines().into_iter().map(|(trace, _)| trace);
    let traces = traces.filter(|trace| trace.architecture.as_deref() == Some("gfx950"));
    let hits = traces.flat_map(|trace| mnemonics(&trace).into_values());
    assert!(hits.sum::<u64>() >= 200);
}

#[derive(Clone, Copy)]
enum Statement {
    Vector,
    Scalar,
    Wait,
    ScaledMatrix,
    /// Of the function with this index.
    Call(usize),
}

/// Functions that call later ones, and where each is.
struct Program {
    generation: u32,
    functions: Vec<(u64, Vec<Statement>)>,
    /// The words of two code objects, which take the functions in turn.
    objects: [Vec<u32>; 2],
}

impl Program {
    const BASES: [u64; 2] = [BASE, 2 * BASE];

    fn new(generation: u32, rng: &mut Rng) -> Self {
        const FUNCTIONS: usize = 6;
        let mut program = Self {
            generation,
            functions: Vec::new(),
            objects: Default::default(),
        };
        for index in 0..FUNCTIONS {
            let mut body = Vec::new();
            for _ in 0..rng.usize(2..12) {
                match rng.u8(..8) {
                    0..3 if index + 1 < FUNCTIONS => {
                        body.push(Statement::Call(rng.usize(index + 1..FUNCTIONS)))
                    }
                    // AMD's decoder leaves out the scales of one that a jump lands on.
                    3 if generation == 9 => {
                        body.extend([Statement::Scalar, Statement::ScaledMatrix])
                    }
                    4 => body.push(Statement::Scalar),
                    5 => body.push(Statement::Wait),
                    _ => body.push(Statement::Vector),
                }
            }
            let mut words = Vec::from_iter(body.iter().flat_map(|&it| program.words(it)));
            // s_endpgm, or s_setpc_b64.
            words.push(match (index, generation) {
                (0, 9 | 10) => 0xbf81_0000,
                (0, _) => 0xbfb0_0000,
                (_, 9) => 0xbe80_1d1e,
                (_, 10) => 0xbe80_201e,
                _ => 0xbe80_481e,
            });
            let object = &mut program.objects[index % 2];
            let address = Self::BASES[index % 2] + TEXT + 4 * object.len() as u64;
            program.functions.push((address, body));
            object.extend(words);
        }
        program
    }

    fn words(&self, statement: Statement) -> Vec<u32> {
        match (statement, self.generation) {
            (Statement::Vector, _) => vec![0x7e00_0280],
            (Statement::Scalar, 10) => vec![0xbe80_03ff, 7],
            (Statement::Scalar, _) => vec![0xbe80_00ff, 7],
            (Statement::Wait, _) => vec![0xbf80_0000],
            (Statement::ScaledMatrix, _) => {
                vec![0xd3ac_0000, 0x0002_0f04, 0xd3ad_0800, 0x0402_0900]
            }
            (Statement::Call(_), 9) => vec![0xbe9e_1e04],
            (Statement::Call(_), 10) => vec![0xbe9e_2104],
            (Statement::Call(_), _) => vec![0xbe9e_4904],
        }
    }

    /// What a wave issues in a function. Each jump has the address that it leads to.
    fn run(&self, function: usize, steps: &mut Vec<(Statement, u64)>) {
        let (mut next, body) = self.functions[function].clone();
        for statement in body {
            next += 4 * self.words(statement).len() as u64;
            if let Statement::Call(callee) = statement {
                steps.push((statement, self.functions[callee].0));
                self.run(callee, steps);
            }
            steps.push((statement, next));
        }
    }

    fn trace(&self, rng: &mut Rng) -> Trace {
        let mut steps = Vec::new();
        self.run(0, &mut steps);
        let (bytes, architecture) = match self.generation {
            9 => (gfx9(&steps, rng), "gfx950"),
            10 => (rdna(10, &steps), "gfx1030"),
            11 => (rdna(11, &steps), "gfx1100"),
            _ => (rdna(12, &steps), "gfx1201"),
        };
        let mut trace = trace(&bytes, &[]);
        trace.architecture = Some(architecture.into());
        for (id, (words, base)) in (1..).zip(self.objects.iter().zip(Self::BASES)) {
            let object = CodeObject::new(id, code_object(words)).unwrap();
            trace.code.push(Arc::new(object.loaded_at(base)));
        }
        trace
    }
}

fn gfx9(steps: &[(Statement, u64)], rng: &mut Rng) -> Vec<u8> {
    let (mut bytes, mut late) = (Gfx9::default(), None);
    bytes.start(BASE + TEXT);
    for &(statement, target) in steps {
        bytes.pause(4 * rng.u64(..5));
        if rng.bool() && !matches!(statement, Statement::Wait) {
            bytes.stall().pause(4 * rng.u64(..5));
        }
        match statement {
            Statement::Vector | Statement::ScaledMatrix => bytes.issue(Kind::Vector),
            Statement::Scalar => bytes.issue(Kind::Scalar),
            Statement::Wait => bytes.immediate(),
            Statement::Call(_) => bytes.issue(Kind::Jump),
        };
        // A target can come after the step that follows its jump.
        late.take().map(|target| bytes.target(target));
        match statement {
            Statement::Call(_) if rng.bool() => late = Some(target),
            Statement::Call(_) => _ = bytes.target(target),
            _ => {}
        }
    }
    late.map(|target| bytes.target(target));
    bytes.issue(Kind::Message).end().0.clone()
}

fn rdna(generation: u32, steps: &[(Statement, u64)]) -> Vec<u8> {
    let mut bytes = Rdna::start(generation, BASE + TEXT);
    for &(statement, target) in steps {
        match statement {
            Statement::Vector | Statement::ScaledMatrix => bytes.vector(),
            Statement::Scalar => bytes.issue(0),
            Statement::Wait => bytes.immediate(),
            Statement::Call(_) => bytes.issue(5).target(target),
        };
    }
    // The hardware pads a trace, and AMD's decoder counts on it.
    [bytes.end(), vec![0; 32]].concat()
}

#[test]
#[ignore = "needs AMD's decoder and llvm-mc"]
fn nested_calls_between_code_objects_cost_the_same() {
    for generation in [9, 10, 11, 12] {
        let (mut calls, mut returns) = (0, 0);
        for seed in 0..25 {
            let rng = &mut Rng::with_seed(seed);
            let trace = Program::new(generation, rng).trace(rng);
            let hits = mnemonics(&trace);
            calls += hits.get("s_swappc_b64").unwrap_or(&0);
            returns += hits.get("s_setpc_b64").unwrap_or(&0);
        }
        assert!(calls > 200 && calls == returns, "{calls}, {returns}");
    }
}

#[test]
#[ignore = "needs AMD's decoder and llvm-mc"]
fn traps_page_faults_and_unloading_cost_the_same() {
    // buffer_load_dword, v_mov_b32, s_endpgm.
    let code = [0xe050_0000, 0x8000_0000, 0x7e00_0280, 0xbf81_0000];
    let mut bytes = Gfx9::default();
    bytes.load(1, BASE, true).start(BASE + TEXT);
    bytes.issue(Kind::Memory).issue(Kind::Vector).pause(200);
    bytes.issue(Kind::Replay).issue(Kind::Message).end();
    bytes.unload(1).load(2, BASE, false).start(BASE + TEXT);
    bytes.issue(Kind::Memory).issue(Kind::Trap).pause(400);
    bytes.issue(Kind::Jump).target(BASE + TEXT + 8);
    bytes.issue(Kind::Vector).issue(Kind::Message).end();
    let mut trace = trace(&bytes.0, &[&code, &code]);
    trace.architecture = Some("gfx942".into());
    let hits = mnemonics(&trace);
    assert_eq!(Vec::from_iter(hits.into_values()), [2, 2, 2]);
}
