//! Stalls, calls, traps, context switches, unloading, and each kind of loss.

use std::fs;
use std::io::Cursor;
use std::num::NonZero;

use rocprof_trace::{Bytes, Category, Decoded, Decoder, Problem};
use test_support::thread_trace::{Gfx9, Kind, LOOP, Rdna, TEXT};

use crate::{BASE, decode_at_base, hits, trace};

fn decode(bytes: &Gfx9, code: &[&[u32]]) -> Decoded {
    Decoder::new()
        .timelines(true)
        .decode(&trace(&bytes.0, code))
}

fn problems(decoded: &Decoded) -> Vec<Problem> {
    decoded.problems.iter().cloned().collect()
}

fn loop_hits(id: u64, rounds: u64) -> [(u64, u64, u64); 4] {
    [(id, 0, rounds), (id, 1, rounds), (id, 2, 1), (id, 3, 1)]
}

#[test]
fn a_stall_is_latency_and_a_gap_is_idle() {
    let mut bytes = Gfx9::default();
    bytes
        .start(BASE + TEXT)
        .pause(40)
        .stall()
        .pause(20)
        .issue(Kind::Vector)
        .end();
    let cost = decode_at_base(&bytes.0, &LOOP)
        .costs
        .into_values()
        .next()
        .unwrap();
    assert_eq!(
        [cost.hits, cost.latency, cost.stall, cost.idle],
        [1, 28, 24, 44]
    );
}

#[test]
fn gfx10_and_gfx11_report_a_stall_after_the_issue_that_ended_it() {
    let stalls = |generation| {
        let mut bytes = Rdna::start(generation, BASE + TEXT);
        let bytes = bytes.vector().ready().vector().end();
        let decoded = decode_at_base(&bytes, &[0x7e00_0280, 0x7e00_0280]);
        Vec::from_iter(decoded.costs.values().map(|cost| cost.stall))
    };
    assert_eq!([10, 11, 12].map(stalls), [[1, 0], [1, 0], [0, 1]]);
}

#[test]
fn a_file_longer_than_a_piece_reads_as_memory_does() {
    let folder = tempfile::tempdir().unwrap();
    let mut rdna = Rdna::start(12, BASE + TEXT);
    (0..150_001).for_each(|_| _ = rdna.vector().issue(3).vector().issue(3).vector());
    for bytes in [Gfx9::looping(1, 100_000).0, rdna.end()] {
        let mut trace = trace(&bytes, &[&LOOP]);
        let from_memory = Decoder::new().decode(&trace);
        let file = folder.path().join("trace");
        fs::write(&file, &bytes).unwrap();
        trace.engines.insert(0, Bytes::from_file(file));
        assert_eq!(Decoder::new().decode(&trace), from_memory);
        assert_eq!(from_memory.engines[0].waves_ended, 1);
    }
}

#[test]
fn zeros_between_packets_change_nothing() {
    // The longest runs cross a piece of a stream.
    for length in [1, 2, 15, 16, 17, 511, 513, 1_200_001] {
        let gfx9 = |length: usize| {
            let mut bytes = Gfx9::looping(1, 2);
            bytes.0.resize(bytes.0.len() + 2 * length, 0);
            [bytes.run_loop(BASE, 3).0.clone(), vec![0; length]].concat()
        };
        let rdna = |length: usize| {
            let mut bytes = Rdna::start(11, BASE + TEXT);
            bytes.vector().pad(length).ready().pad(length).vector();
            [bytes.end(), vec![0; length]].concat()
        };
        for (plain, padded) in [(gfx9(0), gfx9(length)), (rdna(0), rdna(length))] {
            let decoder = Decoder::new().timelines(true);
            let mut trace = trace(&plain, &[&LOOP]);
            let expected = decoder.decode(&trace);
            assert!(expected.engines[0].waves[0].steps.len() >= 2);
            let stream = Bytes::from_reader("padded", move || Ok(Cursor::new(padded.clone())));
            trace.engines.insert(0, stream);
            assert_eq!(decoder.decode(&trace), expected, "{length}");
        }
    }
}

#[test]
fn a_wave_that_is_switched_back_in_is_a_new_one_and_was_not_idle_meanwhile() {
    let code = [0x7e00_0280, 0x7e00_0280, 0x7e00_0280, 0xbfb0_0000];
    for generation in [11, 12] {
        let mut bytes = Rdna::start(generation, BASE + TEXT);
        bytes.vector().save().pause(19).restore(BASE + TEXT + 8);
        let decoded = decode_at_base(&bytes.vector().end(), &code);
        assert_eq!(
            (hits(&decoded), problems(&decoded)),
            (vec![(1, 0, 1), (1, 2, 1), (1, 3, 1)], vec![])
        );
        assert_eq!(decoded.costs.values().nth(1).unwrap().idle, 3);
        let engine = &decoded.engines[0];
        assert_eq!(
            [
                engine.waves_started,
                engine.waves_ended,
                engine.waves_traced
            ],
            [2; 3]
        );
        let events = engine.occupancy.iter();
        assert!(events.clone().all(|it| it.entry.is_some()));
        assert_eq!(
            Vec::from_iter(events.map(|it| (it.time, it.start))),
            [(0, true), (1, false), (27, true), (37, false)]
        );
    }
}

#[test]
fn gfx10_instructions_of_each_length_are_followed() {
    /// The words of an instruction, and the operation code that it leaves.
    const STRAIGHT: [(&[u32], u128); 11] = [
        (&[0x7e00_02f9, 0x0006_1001], 10),              // v_mov_b32_sdwa
        (&[0x4200_0501, 0x4049_0fdb], 10),              // v_madak_f32
        (&[0xd54b_0000, 0x03fe_0501, 0x4049_0fdb], 10), // v_fma_f32, with a literal
        (&[0xcc0f_4000, 0x1801_ff01, 0x0000_1234], 10), // v_pk_add_f16, with a literal
        (&[0xba80_f801, 0x0000_0007], 0),               // s_setreg_imm32_b32
        (&[0xbfa5_0000], 0),                            // s_denorm_mode
        (&[0xf400_0000, 0xfa00_0000], 1),               // s_load_dword
        (&[0xf080_0112, 0x0040_0001, 0x0000_0503], 57), // image_sample
        (&[0xdc30_0000, 0x007d_0000], 30),              // flat_load_dword
        (&[0xdc30_8000, 0x007d_0000], 35),              // global_load_dword
        (&[0xbb1e_0000], 0),                            // s_call_b64, of the next instruction
    ];
    let (mut bytes, mut code, mut expected) = (Rdna::start(10, BASE + TEXT), vec![], vec![]);
    for (words, operation) in STRAIGHT {
        expected.push((1, code.len() as u64, 1));
        code.extend(words);
        bytes.issue(operation);
    }
    // s_waitcnt_vscnt, s_endpgm.
    expected.extend([0, 1].map(|word| (1, code.len() as u64 + word, 1)));
    code.extend([0xbbfd_0000, 0xbf81_0000]);
    let decoded = decode_at_base(&bytes.immediate().end(), &code);
    assert_eq!((hits(&decoded), problems(&decoded)), (expected, vec![]));
}

#[test]
fn engines_add_up_however_many_threads_decode_them() {
    let mut trace = trace(&[], &[&LOOP]);
    for engine in 0..7 {
        trace.engines.insert(engine, Gfx9::looping(1, 300).0.into());
    }
    let with = |threads| {
        Decoder::new()
            .threads(NonZero::new(threads).unwrap())
            .decode(&trace)
    };
    assert_eq!(with(1), with(4));
    assert_eq!(
        hits(&with(4)),
        loop_hits(1, 300).map(|(id, word, hits)| (id, word, 7 * hits))
    );
}

#[test]
fn an_address_means_the_code_object_that_is_there_at_the_time() {
    let mut bytes = Gfx9::looping(1, 3);
    bytes.unload(1).load(2, BASE, false).run_loop(BASE, 5);
    bytes.unload(2).run_loop(BASE, 1);
    let decoded = decode(&bytes, &[&LOOP, &LOOP]);
    assert_eq!(hits(&decoded), [loop_hits(1, 3), loop_hits(2, 5)].concat());
    assert_eq!(
        (decoded.unplaced.hits, problems(&decoded)),
        (4, vec![Problem::UnknownCode])
    );
}

#[test]
fn a_load_from_before_the_trace_may_be_noted_at_its_end() {
    let mut bytes = Gfx9::default();
    bytes.run_loop(BASE, 2).load(1, BASE, true);
    let decoded = decode(&bytes, &[&LOOP]);
    assert_eq!(
        (hits(&decoded), problems(&decoded)),
        (loop_hits(1, 2).into(), vec![])
    );
}

#[test]
fn calls_and_returns_follow_their_targets_between_code_objects() {
    // s_swappc_b64, s_endpgm; and v_mov_b32, s_setpc_b64.
    let (caller, callee) = ([0xbe9e_1e04, 0xbf81_0000], [0x7e00_0280, 0xbe80_1d1e]);
    let mut bytes = Gfx9::default();
    bytes
        .load(1, BASE, true)
        .load(2, 2 * BASE, true)
        .start(BASE + TEXT);
    // A target can come after the step that follows the jump.
    bytes
        .issue(Kind::Jump)
        .issue(Kind::Vector)
        .target(2 * BASE + TEXT);
    bytes
        .issue(Kind::Jump)
        .target(BASE + TEXT + 4)
        .issue(Kind::Message)
        .end();
    let decoded = decode(&bytes, &[&caller, &callee]);
    assert_eq!(hits(&decoded), [(1, 0, 1), (1, 1, 1), (2, 0, 1), (2, 1, 1)]);
    assert!(decoded.problems.is_empty());

    // s_swappc_b64, s_endpgm, s_delay_alu, v_mov_b32, s_setpc_b64.
    let code = [
        0xbe9e_4904,
        0xbfb0_0000,
        0xbf87_0001,
        0x7e00_0280,
        0xbe80_481e,
    ];
    for generation in [11, 12] {
        let mut bytes = Rdna::start(generation, BASE + TEXT);
        bytes
            .issue(5)
            .target(BASE + TEXT + 8)
            .vector()
            .issue(5)
            .target(BASE + TEXT + 4);
        let decoded = decode_at_base(&bytes.end(), &code);
        assert_eq!(hits(&decoded), [(1, 0, 1), (1, 1, 1), (1, 3, 1), (1, 4, 1)]);
        assert!(decoded.problems.is_empty());
    }
}

#[test]
fn a_trap_handler_is_one_step_that_no_instruction_pays_for() {
    let mut bytes = Gfx9::default();
    bytes
        .start(BASE + TEXT)
        .issue(Kind::Vector)
        .issue(Kind::Trap)
        .issue(Kind::Scalar)
        .pause(400);
    bytes
        .issue(Kind::Jump)
        .target(BASE + TEXT + 4)
        .issue(Kind::NotTaken)
        .immediate()
        .issue(Kind::Message)
        .end();
    let decoded = decode_at_base(&bytes.0, &LOOP);
    assert_eq!(hits(&decoded), loop_hits(1, 1));
    let trap = decoded.engines[0].waves[0].steps[1];
    assert_eq!((trap.category, trap.duration), (Category::Trap, 412));
}

#[test]
fn a_replayed_access_is_a_stall_of_the_first_try() {
    let mut bytes = Gfx9::default();
    bytes
        .start(BASE + TEXT)
        .issue(Kind::Memory)
        .pause(200)
        .issue(Kind::Replay)
        .issue(Kind::Message)
        .end();
    let decoded = decode_at_base(&bytes.0, &[0xe050_0000, 0, 0xbf81_0000]);
    assert_eq!(hits(&decoded), [(1, 0, 1), (1, 2, 1)]);
    assert_eq!(decoded.costs.values().next().unwrap().stall, 204);
}

#[test]
fn a_full_buffer_is_reported_with_what_came_before() {
    let mut bytes = Gfx9::looping(1, 1000);
    // In the middle of a packet.
    bytes.0.truncate(bytes.0.len() - 12 * 400 - 11);
    let decoded = decode(&bytes, &[&LOOP]);
    assert_eq!(problems(&decoded), [Problem::CutShort]);
    assert_eq!(hits(&decoded), [(1, 0, 600), (1, 1, 600)]);
}

#[test]
fn lost_packets_are_reported_on_each_generation() {
    let decoded = decode(Gfx9::looping(1, 2).lose_packets(), &[&LOOP]);
    assert_eq!(
        (hits(&decoded), problems(&decoded)),
        (loop_hits(1, 2).into(), vec![Problem::PacketsLost])
    );
    for generation in [10, 11, 12] {
        let bytes = Rdna::start(generation, BASE + TEXT).lose_packets().end();
        assert_eq!(
            problems(&decode_at_base(&bytes, &[0xbfb0_0000])),
            [Problem::PacketsLost]
        );
    }
}

#[test]
fn waves_are_counted_without_their_code() {
    let decoded = decode(&Gfx9::looping(7, 2), &[&LOOP]);
    assert_eq!(problems(&decoded), [Problem::MissingCodeObject(7)]);
    assert_eq!(
        (decoded.unplaced.hits, decoded.engines[0].waves_traced),
        (6, 1)
    );

    let other_code = decode(&Gfx9::looping(1, 2), &[&[0x7e00_0280, 0xbf81_0000]]);
    assert_eq!(
        (hits(&other_code), problems(&other_code)),
        (vec![(1, 0, 1)], vec![Problem::CodeDiffers])
    );
}

#[test]
fn an_unknown_architecture_leaves_the_other_engines_decoded() {
    let mut trace = trace(&Gfx9::looping(1, 2).0, &[&LOOP]);
    trace
        .engines
        .insert(1, vec![0x91, 0x02, 0, 0, 0, 0, 0, 0].into());
    trace.architecture = Some("gfx1310".into());
    let decoded = Decoder::new().decode(&trace);
    assert_eq!(
        problems(&decoded),
        ["gfx1310", "version 5 of the trace format"]
            .map(|name| Problem::UnknownArchitecture(name.into()))
    );
    assert_eq!(hits(&decoded), loop_hits(1, 2));
}
