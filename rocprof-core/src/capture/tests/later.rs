//! What a later release might write.

use super::listing::listing;
use super::sample::sample;
use super::{at, read};
use crate::Error;
use crate::capture::block::{self, HEADER_LEN};
use crate::capture::records::{GENERAL_TAG, Kind};
use crate::capture::wire::{Coded, HotCursor, Put};
use crate::capture::{Writer, trailer};
use crate::model::{Ending, Process};

const WRITER: &str = concat!("; the capture is from rocprof ", env!("CARGO_PKG_VERSION"));

fn block(kind: u8, payload: &[u8]) -> Vec<u8> {
    let mut block = [&[0; HEADER_LEN], payload].concat();
    block::seal(&mut block, kind);
    block
}

fn record(kind: u64, fields: &[u8]) -> Vec<u8> {
    let mut record = Vec::new();
    record.number(kind << 2 | GENERAL_TAG);
    record.number(fields.len() as u64);
    [&record, fields].concat()
}

/// Gives every record that has a length two more fields, and a record of a new kind after it. Each
/// block gets one of a new kind before it.
pub(super) fn with_additions(capture: &[u8]) -> Vec<u8> {
    let mut later = Vec::new();
    for original in super::blocks(capture) {
        later.extend(block(200, b"anything"));
        let (kind, mut records) = (original[9], HotCursor::new(&original[HEADER_LEN..]));
        if kind == block::TRAILER {
            later.extend(original);
            continue;
        }
        let mut payload = Vec::new();
        while let Ok(head) = records.number() {
            if head & 3 == GENERAL_TAG {
                payload.extend(record(
                    head >> 2,
                    &[records.bytes().unwrap(), &[0, 7]].concat(),
                ));
                payload.extend(record(5000, b"\xffanything"));
            } else {
                payload.number(head);
                if head & 1 == 1 {
                    payload.number(records.number().unwrap());
                }
            }
        }
        later.extend(block(kind, &payload));
    }
    later
}

/// A profile with an unknown value of each open type.
pub(super) fn with_new_codes() -> Vec<u8> {
    let process = Process {
        pid: 1,
        ..Process::default()
    };
    let opening = Writer::new(process.into()).flush(|block| block.bytes.to_vec());
    let records: [(Kind, &[u8]); 14] = [
        (Kind::Text, b"\x01t"),
        (Kind::Site, b"\x01s\x09\x01\x00"),
        (Kind::Thread, &[0, 1, 0]),
        (Kind::Switch, &[1, 0, 0]),
        (
            Kind::Arguments,
            &[2, 1 << 3 | 5, 2, 0xff, 0xff, 1 << 3 | 2, 42],
        ),
        (Kind::Mark, &[1, 0]),
        (Kind::Enter, &[1, 0, 0, 1]),
        (Kind::Remove, &[0, 9, 0]),
        (Kind::Launch, &[9 << 1, 2, 1, 0, 0, 0, 0]),
        (Kind::Agent, &[9, 0, 0, 0, 0, 0, 0, 0]),
        (Kind::Counter, &[0, 0, 2, 3, 9, 0, 1, 0, 2, 9]),
        (Kind::DeviceCounters, &[1, 0, 0, 1, 1, 0, 0, 0]),
        (Kind::Piece, &[0, 0, 0, 9, 1, 2, 3]),
        (Kind::Losses, &[1, 99, 5]),
    ];
    let records = records.map(|(kind, fields)| record(kind.code(), fields));
    let end = block(block::TRAILER, &[9, 0, 0, 0, 0, 0, 0, 0, 0]);
    [
        opening.unwrap(),
        block(block::RECORDS, &records.concat()),
        end,
    ]
    .concat()
}

pub(super) fn in_a_later_format() -> Vec<u8> {
    let mut bytes = sample(4, 10, 10).bytes;
    bytes[8] += 1;
    let checksum = crc32fast::hash(&bytes[..20]);
    bytes[20..24].copy_from_slice(&checksum.to_le_bytes());
    bytes
}

#[test]
fn new_blocks_records_and_fields_are_skipped_and_cost_no_event() {
    let capture = super::every_record::every_record();
    let mut expected = listing(&capture).unwrap();
    let remarks = expected
        .iter_mut()
        .filter_map(|it| it.get_mut("has_remarks"));
    remarks.for_each(|has_remarks| *has_remarks = true.into());
    let found = listing(&with_additions(&capture)).unwrap();
    super::kept::assert_same(&found, &expected, "with additions");
}

#[test]
fn what_is_skipped_is_counted_and_its_writer_named() {
    let opening = Writer::new(Default::default()).flush(|block| block.bytes.to_vec());
    let capture = [&opening.unwrap()[..], &trailer(Ending::Finished, at(1))].concat();
    let reading = read(&[&with_additions(&capture)]).unwrap();
    let skipped = "2 blocks, 3 records, the last fields of 3 records";
    let notice = format!("this release skipped what it does not know: {skipped}{WRITER}");
    assert_eq!(reading.conclusions[0].notices, [notice]);
}

#[test]
fn a_file_of_nothing_but_a_new_block_says_so() {
    let reading = read(&[&block(200, b"anything")]).unwrap();
    assert!(reading.conclusions[0].notices[0].ends_with("1 block"));
    assert!(reading.conclusions[0].damage.is_empty());
}

#[test]
fn new_codes_are_read_as_the_specification_says() {
    let capture = with_new_codes();
    let events = listing(&capture).unwrap();
    let event = |name: &str| events.iter().find(|it| it["event"] == name);
    for (name, field, expected) in [
        ("Mark", "/site/kind", r#""Plain""#),
        ("Mark", "/arguments", r#"[["t","Unsigned",42]]"#),
        ("Leave", "/outcome", r#""Abandoned""#),
        ("Launch", "/kind", r#""Graph""#),
        ("Agent", "/kind", r#""Other""#),
        (
            "DeviceCounters",
            "/readings/0/counter/aggregation",
            r#""Unknown""#,
        ),
        ("Conclusion", "/ending", r#""Finished""#),
        ("Conclusion", "/damage", "[]"),
    ] {
        let found = event(name).unwrap().pointer(field).unwrap();
        assert_eq!(found.to_string(), expected);
    }
    assert_eq!(event("Piece"), None);
    let notices = &read(&[&capture]).unwrap().conclusions[0].notices;
    assert!(notices[0].ends_with("does not know (code 99)"));
    assert!(
        notices[1].ends_with(&format!(": 1 record, 8 values{WRITER}")),
        "{notices:?}"
    );
}

#[test]
fn a_later_format_is_refused_by_name() {
    let refusal = read(&[&in_a_later_format()]).unwrap_err();
    assert!(matches!(refusal, Error::LaterFormat { found: 2 }));
    assert!(
        refusal
            .to_string()
            .contains("in format 2, and this release reads format 1")
    );
}
