//! Reads AMD's counter input files and definition files. The format is detected from the content.

mod definitions;
mod jobs;
mod markup;
mod text;
mod tree;

use std::fs::File;
use std::io::Read;
use std::ops::RangeInclusive;
use std::path::Path;

use rocprof_core::Error;
use rocprof_core::text::OneLine;

use super::{Item, Plan};
use crate::decode;

/// AMD's largest file has less than a tenth of this.
const MAX_LEN: u64 = 8 << 20;
const MAX_COUNTERS: usize = 4096;

pub(super) fn plan(path: &Path) -> Result<Plan, Error> {
    parse_plan(&read(path)?)
}

pub(super) fn parse_plan(text: &str) -> Result<Plan, Error> {
    let first = first_line(text);
    let is_yaml = |line: &str| line.trim_matches([' ', '"', '\'']).starts_with("jobs");
    let plan = if first.starts_with('<') {
        markup::plan(text)?
    } else if first.starts_with(['{', '[', '%', '-'])
        || first.starts_with("rocprofiler-sdk")
        || text.lines().any(is_yaml)
    {
        jobs::plan(&tree::parse(text)?)?
    } else {
        text::plan(text)?
    };
    if plan
        .groups
        .iter()
        .map(|it| it.counters.len())
        .sum::<usize>()
        > MAX_COUNTERS
    {
        let reason = format!("it names more than the limit of {MAX_COUNTERS} counters");
        return Err(Error::invalid(reason));
    }
    Ok(plan)
}

/// The text of a file in UTF-8, or in UTF-16 with a byte-order mark, with Unix's line ends.
fn read(path: &Path) -> Result<String, Error> {
    let mut bytes = Vec::new();
    File::open(path)?
        .take(MAX_LEN + 1)
        .read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_LEN {
        let reason = format!("it is larger than the limit of {} MiB", MAX_LEN >> 20);
        return Err(Error::invalid(reason));
    }
    let text = decode::to_string(&bytes)?;
    if text.contains('\0') {
        return Err(Error::invalid("it is not text: save it as UTF-8"));
    }
    let text = text.trim_end_matches(|it: char| it == '\x1a' || it.is_whitespace());
    Ok(text
        .replace("\r\n", "\n")
        .replace('\r', "\n")
        .replace('\u{a0}', " ")
        + "\n")
}

/// The first line that is neither blank nor a comment.
fn first_line(text: &str) -> &str {
    let mut lines = text.lines().map(str::trim);
    let first = lines.find(|line| !line.is_empty() && !line.starts_with('#'));
    first.unwrap_or_default()
}

/// Splits a list of counters, and checks each one's syntax.
fn counters(list: &str) -> Result<Vec<String>, Error> {
    let items = Item::split(list);
    (items.iter()).try_for_each(|item| item.parse::<Item>().map(drop))?;
    Ok(items)
}

fn words(list: &str) -> impl Iterator<Item = &str> {
    let words = list.split(|it: char| it == ',' || it.is_whitespace());
    words.filter(|word| !word.is_empty())
}

fn devices(list: &str) -> Result<Vec<u32>, Error> {
    let number = |word: &str| word.parse().map_err(|_| malformed(list, "GPUs' numbers"));
    words(list).map(number).collect()
}

/// The legacy `3`, `3:` or `3:9`, which leaves out the 9.
fn dispatches(text: &str) -> Result<Vec<RangeInclusive<u64>>, Error> {
    let number = |text: &str| text.trim().parse::<u64>().ok();
    let range = match text.split_once(':') {
        None if text.trim().is_empty() => return Ok(Vec::new()),
        None => number(text).map(|only| only..=only),
        Some((first, end)) if end.trim().is_empty() => number(first).map(|it| it..=u64::MAX),
        Some((first, end)) => (number(first).zip(number(end)))
            .and_then(|(first, end)| Some(first..=end.checked_sub(1)?)),
    };
    let range = range.filter(|range| !range.is_empty());
    Ok(vec![range.ok_or_else(|| {
        malformed(text, "a range such as 3, 3: or 3:9")
    })?])
}

fn malformed(found: &str, expected: &str) -> Error {
    let found = OneLine::cut(found.trim(), 80);
    Error::invalid(format!("expected {expected}, and found `{found}`"))
}

/// Prefixes an error with its location in the file.
fn at(location: impl std::fmt::Display) -> impl FnOnce(Error) -> Error {
    move |error| Error::invalid(format!("{location}: {error}"))
}
