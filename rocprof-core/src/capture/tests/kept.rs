//! Holds the reader to the captures of each release, and the specification to the code.
//!
//! A kept capture never changes once it is released. When the format grows, extend `every_record`
//! and keep another: `KEEP_CAPTURE=VERSION cargo test -p rocprof-core kept`.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{env, fs};

use serde_json::Value as Json;

use super::every_record::every_record;
use super::listing::listing;
use crate::model::Loss;

/// Each variant's code and name.
type Variants = &'static [(u64, &'static str)];

/// Each variant of each coded type that was read, and whether that variant came up.
type Codes = BTreeMap<(&'static str, u64, &'static str), bool>;

thread_local! {
    /// `None` but in [`codes_in`]: keeping it would slow the other tests down.
    static MET: RefCell<Option<Codes>> = const { RefCell::new(None) };
}

pub(in crate::capture) fn note_code(type_name: &'static str, variants: Variants, found: u64) {
    MET.with_borrow_mut(|met| {
        let Some(met) = met else { return };
        for &(code, variant) in variants {
            *met.entry((type_name, code, variant)).or_default() |= code == found;
        }
    });
}

fn codes_in(capture: &[u8]) -> Codes {
    MET.set(Some(Codes::new()));
    listing(capture).unwrap();
    MET.take().unwrap()
}

pub(super) fn in_project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

/// Each capture, and its events.
pub(super) fn kept_captures() -> Vec<(Vec<u8>, Vec<Json>)> {
    let folder = fs::read_dir(in_project("rocprof-core/tests/captures")).unwrap();
    let paths = folder.map(|entry| entry.unwrap().path());
    let captures = paths.filter(|path| path.extension().is_some_and(|it| it == "rocprof"));
    let read = |path: PathBuf| {
        let events = fs::read(path.with_extension("jsonl")).unwrap();
        (fs::read(path).unwrap(), parse_lines(&events))
    };
    let kept: Vec<_> = captures.map(read).collect();
    assert!(!kept.is_empty());
    kept
}

pub(super) fn parse_lines(json: &[u8]) -> Vec<Json> {
    let values = serde_json::Deserializer::from_slice(json).into_iter();
    values.collect::<Result<_, _>>().unwrap()
}

pub(super) fn assert_same(found: &[Json], expected: &[Json], case: &str) {
    for (found, expected) in found.iter().zip(expected) {
        assert!(
            found == expected,
            "{case}:\n   found {found}\nexpected {expected}"
        );
    }
    assert_eq!(found.len(), expected.len(), "{case}");
}

#[test]
fn each_kept_capture_gives_its_events() {
    for (capture, events) in kept_captures() {
        assert_same(&listing(&capture).unwrap(), &events, "a kept capture");
    }
}

#[test]
fn what_the_writer_writes_is_in_a_kept_capture() {
    let capture = every_record();
    let events = listing(&capture).unwrap();
    if let Ok(name) = env::var("KEEP_CAPTURE") {
        let path = |ending| in_project(&format!("rocprof-core/tests/captures/{name}.{ending}"));
        let lines = events.iter().map(|event| format!("{event}\n"));
        fs::write(path("jsonl"), String::from_iter(lines)).unwrap();
        fs::write(path("rocprof"), capture).unwrap();
    }
    assert!(kept_captures().iter().any(|(_, kept)| *kept == events));
}

#[test]
fn every_kind_and_code_is_in_a_kept_capture() {
    let (captures, events): (Vec<_>, Vec<_>) = kept_captures().into_iter().unzip();
    let losses = events
        .iter()
        .flatten()
        .filter_map(|it| it["losses"].as_array());
    assert_eq!(losses.map(Vec::len).max(), Some(Loss::ALL.len()));
    let mut missing = codes_in(&captures.concat());
    assert!(missing.contains_key(&("Kind", 12, "Dispatch")));
    missing.retain(|_, came_up| !*came_up);
    assert!(missing.is_empty(), "not kept: {:?}", missing.keys());
}

#[test]
fn the_specification_has_every_kind_and_code_and_no_other() {
    let coded = codes_in(&every_record()).into_keys();
    let coded = coded.map(|(type_name, code, variant)| format!("{type_name} {code} {variant}"));
    let losses = Loss::ALL
        .iter()
        .map(|&it| format!("Loss {} {it:?}", it as u64));
    let mut in_code: Vec<_> = coded.chain(losses).collect();

    let page = fs::read_to_string(in_project("docs/capture-format.md")).unwrap();
    let codes = page.split("\n#").find(|it| it.starts_with("## Codes"));
    let mut on_page = Vec::new();
    for row in table_rows(codes.unwrap()).skip(1) {
        let variants = row[1].split("; ").map(|it| it.split(" (").next().unwrap());
        on_page.extend(variants.map(|variant| format!("{} {variant}", row[0])));
    }
    let records = table_rows(page.split_once("\n## Records").unwrap().1);
    let records = records.filter(|row| row[0].parse::<u64>().is_ok());
    on_page.extend(records.map(|row| format!("Kind {} {}", row[0], row[1])));

    in_code.sort();
    on_page.sort();
    assert_eq!(on_page, in_code);
}

fn table_rows(markdown: &str) -> impl Iterator<Item = Vec<&str>> {
    let rows = markdown.lines().filter_map(|line| line.strip_prefix("| "));
    rows.map(|row| row.split(" | ").collect())
}
