//! No input may make the decoder panic, hang, or give more than its input can account for.
//!
//! `FUZZ_ROUNDS=100000 cargo test --release -p rocprof-trace fuzz -- --include-ignored` runs longer.

use std::sync::Arc;

use fastrand::Rng;
use rocprof_trace::{CodeObject, Decoder, Listing, Trace};
use test_support::thread_trace::{Gfx9, LOOP, Rdna, TEXT, code_object};

use crate::BASE;

pub(crate) fn rounds(default: u64) -> u64 {
    std::env::var("FUZZ_ROUNDS").map_or(default, |rounds| rounds.parse().unwrap())
}

fn mutate(bytes: &[u8], rng: &mut Rng) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    for _ in 0..rng.usize(1..12) {
        let at = rng.usize(..bytes.len());
        let span = at..(at + rng.usize(1..200)).min(bytes.len());
        match rng.u8(..8) {
            0 => rng.fill(&mut bytes[span]),
            1 => bytes[span].fill(0xff),
            2 => _ = bytes.splice(at..at, bytes[span].repeat(rng.usize(..20))),
            3 if at > 0 => _ = bytes.drain(span),
            _ => bytes[at] ^= 1 << rng.u8(..8),
        }
    }
    bytes
}

/// Decodes and lists a damaged copy of a trace, or of its code object.
pub(crate) fn try_damaged(bytes: &[u8], elf: &[u8], id: u64, base: u64, seed: u64) {
    let rng = &mut Rng::with_seed(seed);
    let (bytes, elf) = match rng.u8(..4) {
        0 => (bytes.to_vec(), mutate(elf, rng)),
        _ => (mutate(bytes, rng), elf.to_vec()),
    };
    let mut trace = Trace::default();
    trace.engines.insert(0, bytes.clone().into());
    let object = CodeObject::new(id, elf).ok();
    // An object that states its architecture would have the listing run a disassembler.
    let lists =
        object.as_ref().is_none_or(|it| it.architecture().is_none()) || seed.is_multiple_of(64);
    trace
        .code
        .extend(object.map(|object| Arc::new(object.loaded_at(base))));
    let decoded = Decoder::new().timelines(true).decode(&trace);
    let steps: usize = decoded.engines[0]
        .waves
        .iter()
        .map(|wave| wave.steps.len())
        .sum();
    assert!(steps <= 16 * bytes.len(), "seed {seed}");
    assert!(
        decoded.engines[0].occupancy.len() <= bytes.len(),
        "seed {seed}"
    );
    if lists {
        let listing = Listing::new(&trace, &decoded);
        let listed = listing
            .instructions()
            .filter(|line| line.cost.hits > 0)
            .count();
        assert_eq!(listed, decoded.costs.len(), "seed {seed}");
    }
}

#[test]
fn damaged_traces_and_code_are_decoded_as_far_as_they_go() {
    let rdna = |generation| {
        let mut trace = Rdna::start(generation, BASE + TEXT);
        (0..150).for_each(|_| _ = trace.vector().issue(19).issue(3));
        trace.ready().save().restore(BASE + TEXT).vector();
        (
            trace.end(),
            code_object(&[0x7e00_0280, 0xbf94_0000, 0xbfa2_fffd, 0xbfb0_0000]),
        )
    };
    let seeds = [
        (Gfx9::looping(1, 150).0, code_object(&LOOP)),
        rdna(10),
        rdna(11),
        rdna(12),
    ];
    for seed in 0..rounds(1000) {
        seeds
            .iter()
            .for_each(|(bytes, elf)| try_damaged(bytes, elf, 1, BASE, seed));
    }
}
