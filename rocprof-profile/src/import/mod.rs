//! Reads the files of AMD's and PyTorch's profilers.
//!
//! Each of AMD's importers only parses: it hands [`records`] to an [`Assembler`](assembler::Assembler), which
//! puts them in order, ties GPU work to regions, and yields the same events as a capture.

pub(crate) mod csv;
pub(crate) mod json;
pub(crate) mod pytorch;
pub(crate) mod sqlite;

mod assembler;
mod records;
mod walker;

use std::io::Read;

use rocprof_core::{Catalog, Error, Sink};

use crate::decode;
use crate::file::Input;
use crate::progress::Progress;

/// The longest CSV row or JSON record.
const MAX_RECORD_LEN: usize = 16 << 20;
/// The most processes in one database or set of tables.
const MAX_PROCESSES: usize = 4096;
/// How much of an import's work is parsing. The rest is assembling.
const PARSING_SHARE: f64 = 0.6;

/// Where an importer's results go.
pub(crate) struct Target<'a> {
    pub(crate) catalog: &'a mut Catalog,
    pub(crate) progress: &'a Progress<'a>,
    pub(crate) sink: &'a mut dyn Sink,
}

fn text_of<'a>(input: &Input, progress: &'a Progress<'a>) -> Result<impl Read + use<'a>, Error> {
    Ok(decode::reader(input.contents(progress, PARSING_SHARE)?))
}

/// The share of the progress that assembling `input` stands for.
fn assembly_work(input: &Input) -> f64 {
    input.size() as f64 * (1.0 - PARSING_SHARE)
}

fn too_long(what: &str) -> Error {
    let limit = MAX_RECORD_LEN >> 20;
    Error::invalid(format!("{what} is longer than the limit of {limit} MiB"))
}

fn too_many_processes() -> Error {
    Error::invalid(format!("more than the limit of {MAX_PROCESSES} processes"))
}

/// Parses `0x7f00` or a decimal number. Anything else gives 0, which means unknown.
fn parse_address(text: &str) -> u64 {
    let parsed = match text.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16),
        None => text.parse(),
    };
    parsed.unwrap_or(0)
}
