//! Barriers and the end of a wave, which each generation reports in its own way.

use rocprof_trace::Decoded;
use test_support::thread_trace::{Gfx9, Kind, Rdna, TEXT};

use crate::{BASE, decode_at_base};

const MOVE: u32 = 0x7e00_0280;
/// The operation code of a barrier.
const BARRIER: u128 = 19;

/// Each instruction's hits, latency, stall and idle time.
fn costs(decoded: &Decoded) -> Vec<[u64; 4]> {
    assert!(decoded.problems.is_empty(), "{:?}", decoded.problems);
    let costs = decoded.costs.values();
    Vec::from_iter(costs.map(|it| [it.hits, it.latency, it.stall, it.idle]))
}

#[test]
fn a_gfx9_barrier_is_two_hits_and_keeps_the_stall_of_its_arrival() {
    let mut bytes = Gfx9::default();
    bytes.start(BASE + TEXT).issue(Kind::Vector);
    bytes.stall().pause(1000).issue(Kind::Message);
    bytes.pause(40).immediate().issue(Kind::Message).end();
    let decoded = decode_at_base(&bytes.0, &[MOVE, 0xbf8a_0000, 0xbf81_0000]);
    assert_eq!(costs(&decoded)[1], [2, 1008 + 44, 1004 + 44, 0]);
}

#[test]
fn a_gfx9_wave_is_idle_while_its_last_stores_finish() {
    let mut bytes = Gfx9::default();
    bytes.start(BASE + TEXT).issue(Kind::Vector);
    bytes.pause(400).issue(Kind::Message).end();
    let decoded = decode_at_base(&bytes.0, &[MOVE, 0xbf81_0000]);
    assert_eq!(costs(&decoded)[1], [1, 4, 0, 400]);
    assert_eq!(decoded.engines[0].waves[0].end, 416);
}

#[test]
fn a_barrier_before_gfx12_ends_when_the_wave_is_ready_even_if_that_is_reported_late() {
    for (generation, barrier, end) in [
        (10, 0xbf8a_0000, 0xbf81_0000),
        (11, 0xbfbd_0000, 0xbfb0_0000),
    ] {
        // Each length puts the late packet elsewhere in the decoder's batches.
        for moves in 250..260 {
            let mut bytes = Rdna::start(generation, BASE + TEXT);
            (0..moves).for_each(|_| _ = bytes.vector());
            bytes.issue(BARRIER).pause(19).vector().ready();
            let code = [vec![MOVE; moves], vec![barrier, MOVE, end]].concat();
            let costs = costs(&decode_at_base(&bytes.end(), &code));
            assert_eq!(costs[moves..], [[1, 18, 0, 0], [1, 2, 1, 1], [1, 6, 0, 0]]);
        }
    }
}

#[test]
fn a_gfx12_barrier_wait_without_a_packet_is_the_gap_before_the_next_step() {
    // s_barrier_wait, s_nop, s_endpgm.
    let (wait, nop, end) = (0xbf94_ffff, 0xbf80_0000, 0xbfb0_0000);
    let start = || Rdna::start(12, BASE + TEXT).vector().pause(19).clone();
    let decoded = decode_at_base(&start().vector().end(), &[MOVE, wait, MOVE, end]);
    assert_eq!(costs(&decoded)[1..3], [[1, 19, 0, 0], [1, 1, 0, 0]]);

    // A wait that follows it leaves no gap, and gives up its first cycle.
    let decoded = decode_at_base(&start().immediate().end(), &[MOVE, wait, nop, end]);
    assert_eq!(costs(&decoded)[1..3], [[1, 1, 0, 0], [1, 19, 19, 0]]);
}
