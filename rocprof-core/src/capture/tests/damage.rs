use std::collections::HashSet;
use std::io::{self, Read};

use super::read;
use super::sample::sample;
use crate::capture::Reader;
use crate::capture::block::{self, HEADER_LEN};
use crate::model::{Ending, Event};
use crate::{Catalog, Error};

#[test]
fn a_cut_at_any_byte_keeps_all_before_it() {
    for seed in 0..3 {
        let sample = sample(seed, 120, 40);
        for len in 0..sample.bytes.len() {
            let reading = match read(&[&sample.bytes[..len]]) {
                Err(Error::Empty) if len < HEADER_LEN => continue,
                other => other.unwrap(),
            };
            assert_eq!(
                reading.lines,
                sample.lines_in(..len),
                "seed {seed}, cut at {len}"
            );
            let [conclusion] = &reading.conclusions[..] else {
                panic!("cut at {len}: {reading:?}")
            };
            assert_eq!(conclusion.ending, Ending::CutShort);
            assert_eq!(conclusion.damage, [], "cut at {len}");
        }
    }
}

#[test]
fn a_flipped_bit_costs_one_segment_and_is_reported() {
    let mut random = fastrand::Rng::with_seed(1);
    let sample = sample(5, 160, 40);
    let truth: HashSet<_> = sample.lines_in(..).into_iter().collect();
    for offset in 0..sample.bytes.len() {
        let mut bytes = sample.bytes.clone();
        bytes[offset] ^= 1 << random.u8(..8);
        let reading = read(&[&bytes]).unwrap();

        let next = sample
            .segment_starts
            .partition_point(|&start| start <= offset);
        let start = sample.segment_starts[next - 1];
        let end = sample
            .segment_starts
            .get(next)
            .copied()
            .unwrap_or(bytes.len());
        let found: HashSet<_> = reading.lines.iter().cloned().collect();
        assert_eq!(
            found.len(),
            reading.lines.len(),
            "offset {offset}: nothing comes twice"
        );
        assert!(
            found.is_subset(&truth),
            "offset {offset}: nothing is made up"
        );
        for line in sample
            .lines_in(..start)
            .iter()
            .chain(&sample.lines_in(end..))
        {
            assert!(found.contains(line), "offset {offset} lost {line}");
        }
        let [conclusion] = &reading.conclusions[..] else {
            panic!("offset {offset}: one profile")
        };
        let [damage] = &conclusion.damage[..] else {
            panic!("offset {offset}: {conclusion:?}")
        };
        assert!((damage.offset..damage.offset + damage.length).contains(&(offset as u64)));
        assert!(damage.offset >= start as u64 && damage.offset + damage.length <= end as u64);
    }
}

#[test]
fn damage_to_the_only_segment_is_reported() {
    let mut bytes = sample(6, 20, 100).bytes;
    bytes[HEADER_LEN] ^= 1;
    assert_eq!(read(&[&bytes]).unwrap().conclusions[0].damage.len(), 1);
}

/// Mends the checksums after each mutation, so that the record decoders meet the damage.
#[test]
fn fuzzed_records_never_panic() {
    let rounds = std::env::var("FUZZ_ROUNDS").map_or(4000, |rounds| rounds.parse().unwrap());
    let mut random = fastrand::Rng::with_seed(2);
    let sample = sample(7, 90, 30);
    let mut blocks = super::blocks(&sample.bytes);
    blocks.pop();

    let mut damaged = 0;
    for _ in 0..rounds {
        let mut blocks = blocks.clone();
        for _ in 0..random.usize(1..4) {
            let index = random.usize(..blocks.len());
            let block = &mut blocks[index];
            let at = random.usize(HEADER_LEN..block.len());
            match random.u8(..4) {
                0 => block[at] = random.u8(..),
                1 => block[at] = block[at].wrapping_add(1),
                2 => drop(block.splice(at..at, [0xff; 9])),
                _ => block.insert(at, random.u8(..8)),
            }
            let kind = block[9];
            block::seal(block, kind);
        }
        let reading = read(&[&blocks.concat()]).unwrap();
        damaged += usize::from(reading.conclusions.iter().any(|end| !end.damage.is_empty()));
    }
    assert!(damaged > rounds / 4, "the mutations reach the decoders");
}

#[test]
fn an_endless_foreign_input_is_refused() {
    let mut sink = |_: Event<'_>| {};
    let endless = b"Name,Calls\n".chain(io::repeat(b'x'));
    let refusal = Reader::new(&mut Catalog::default(), &mut sink).read(endless);
    assert!(matches!(refusal, Err(Error::NotACapture)));
    assert!(matches!(read(&[b"{}"]), Err(Error::NotACapture)));
}
