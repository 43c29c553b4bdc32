//! Holds a second reader, which follows the specification, to the same events as ours.

use std::io::Write;
use std::process::{Command, Output, Stdio};

use super::kept::{assert_same, in_project, kept_captures, parse_lines};
use super::listing::listing;
use super::{blocks, later, sample};
use crate::capture::block;

fn second_reader(capture: &[u8]) -> Output {
    let mut python = Command::new("python3");
    python
        .arg(in_project("tests/outside/read_capture.py"))
        .arg("/dev/stdin");
    python
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut python = python.spawn().unwrap();
    python.stdin.take().unwrap().write_all(capture).unwrap();
    python.wait_with_output().unwrap()
}

fn assert_gives(capture: &[u8], events: &[serde_json::Value], case: &str) {
    let output = second_reader(capture);
    let complaint = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{case}: {complaint}");
    assert_same(&parse_lines(&output.stdout), events, case);
}

fn assert_readers_agree(capture: &[u8], case: &str) {
    assert_gives(capture, &listing(capture).unwrap(), case);
}

#[test]
#[ignore = "needs Python"]
fn the_specification_is_enough_to_read_the_kept_captures() {
    for (capture, events) in kept_captures() {
        assert_gives(&capture, &events, "a kept capture");
    }
}

#[test]
#[ignore = "needs Python"]
fn the_specification_is_enough_to_read_cuts_damage_and_gaps() {
    let kept = kept_captures().into_iter().map(|(capture, _)| capture);
    for capture in kept.chain([sample::sample(8, 400, 80).bytes]) {
        let blocks = blocks(&capture);
        for (index, block) in blocks.iter().enumerate() {
            let (before, after) = (blocks[..index].concat(), blocks[index + 1..].concat());
            let middle = before.len() + block.len() / 2;
            let mut damaged = capture.clone();
            damaged[middle] ^= 1;
            assert_readers_agree(&damaged, &format!("block {index} damaged"));
            assert_readers_agree(&capture[..middle], &format!("block {index} cut"));
            if block[9] != block::TRAILER && after[9] != block::RECORDS {
                assert_readers_agree(&[before, after].concat(), &format!("block {index} missing"));
            }
        }
    }
}

#[test]
#[ignore = "needs Python"]
fn the_specification_is_enough_to_read_what_a_later_release_writes() {
    for (capture, _) in kept_captures() {
        assert_readers_agree(&later::with_additions(&capture), "with additions");
    }
    assert_readers_agree(&later::with_new_codes(), "with new codes");
    let refusal = second_reader(&later::in_a_later_format());
    assert!(String::from_utf8_lossy(&refusal.stderr).contains("in format 2"));
}
