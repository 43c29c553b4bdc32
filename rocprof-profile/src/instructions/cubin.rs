//! Source lines and disassembly for NVIDIA's cubins.
//!
//! Each kernel has its own section, and all sections are at address 0. So a location holds the
//! section's index in its upper 32 bits, and the offset in its lower.

use std::collections::BTreeMap;
use std::env;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use gimli::{DebugLine, DebugLineOffset, EndianSlice, LineProgramHeader, LittleEndian};
use hashbrown::HashMap;
use object::read::elf::ElfFile64;
use object::{Object, ObjectSection, ObjectSymbol, RelocationTarget, SectionIndex};

type Elf<'a> = ElfFile64<'a, object::LittleEndian>;
type Slice<'a> = EndianSlice<'a, LittleEndian>;

/// What is known of the sampled functions of one cubin.
#[derive(Debug, Default)]
pub(super) struct Cubin {
    /// The location of each function.
    functions: HashMap<String, u64>,
    /// From each location on, the index in `files` and the line.
    lines: BTreeMap<u64, Option<(usize, u64)>>,
    files: Vec<String>,
    texts: HashMap<u64, String>,
}

impl Cubin {
    /// Parses `bytes` as far as possible, and disassembles the sampled functions with `nvdisasm`.
    pub(super) fn new(bytes: &[u8], is_sampled: impl Fn(&str) -> bool) -> Self {
        let (mut cubin, mut indices) = (Self::default(), Vec::new());
        let Ok(elf) = Elf::parse(bytes) else {
            return cubin;
        };
        for symbol in elf.symbols() {
            if let (Ok(name), Some(location)) = (symbol.name(), location_of(&symbol))
                && is_sampled(name)
            {
                cubin.functions.insert(name.into(), location);
                indices.push(symbol.index().0.to_string());
            }
        }
        if let Some(table) = line_table(&elf) {
            // What came before any damage is kept.
            let _ = cubin.read_lines(&table);
        }
        if let Some(listing) = disassemble(bytes, &indices.join(",")) {
            cubin.read_texts(&elf, &listing);
        }
        cubin
    }

    pub(super) fn has_lines(&self) -> bool {
        !self.lines.is_empty()
    }

    pub(super) fn has_text(&self) -> bool {
        !self.texts.is_empty()
    }

    /// The text and the source line of an instruction.
    pub(super) fn describe(&self, function: &str, offset: u64) -> (Option<&str>, Option<String>) {
        let start = self.functions.get(function);
        let Some(location) = start.and_then(|start| start.checked_add(offset)) else {
            return (None, None);
        };
        let line = self
            .lines
            .range(..=location)
            .next_back()
            .and_then(|it| *it.1);
        let source = line.map(|(file, line)| format!("{}:{line}", self.files[file]));
        (self.texts.get(&location).map(String::as_str), source)
    }

    /// `-lineinfo` emits line tables but no compilation units, so walk the tables in sequence.
    fn read_lines(&mut self, table: &[u8]) -> gimli::Result<()> {
        let mut offset = 0;
        while offset < table.len() {
            let tables = DebugLine::new(table, LittleEndian);
            let program = tables.program(DebugLineOffset(offset), 8, None, None)?;
            let header = program.header();
            offset += usize::from(header.format().initial_length_size()) + header.unit_length();
            let (mut rows, mut files) = (program.rows(), HashMap::new());
            while let Some((header, row)) = rows.next_row()? {
                if row.end_sequence() {
                    self.lines.entry(row.address()).or_insert(None);
                    continue;
                }
                let file = *files.entry(row.file_index()).or_insert_with(|| {
                    self.files.push(path(header, row.file_index())?);
                    Some(self.files.len() - 1)
                });
                // Of several rows for one location, the last is the innermost inlined function's.
                let line = row.line().map(u64::from);
                self.lines.insert(row.address(), file.zip(line));
            }
        }
        Ok(())
    }

    fn read_texts(&mut self, elf: &Elf<'_>, listing: &str) {
        let mut section = None;
        for line in listing.lines().map(str::trim) {
            if let Some(rest) = line.strip_prefix(".section") {
                let name = rest.split(',').next().unwrap_or_default().trim();
                section = elf.section_by_name(name).map(|it| it.index());
            } else if let Some((offset, text)) =
                line.strip_prefix("/*").and_then(|it| it.split_once("*/"))
                && let (Some(section), Ok(offset)) = (section, u64::from_str_radix(offset, 16))
            {
                let words = Vec::from_iter(text.trim_end_matches(';').split_whitespace());
                self.texts
                    .insert(location(section, offset), words.join(" "));
            }
        }
    }
}

fn location(section: SectionIndex, offset: u64) -> u64 {
    ((section.0 as u64) << 32).wrapping_add(offset)
}

fn location_of<'a>(symbol: &impl ObjectSymbol<'a>) -> Option<u64> {
    Some(location(symbol.section_index()?, symbol.address()))
}

/// `.debug_line`, with its addresses relocated to locations.
fn line_table(elf: &Elf<'_>) -> Option<Vec<u8>> {
    let section = elf.section_by_name(".debug_line")?;
    let mut table = section.data().ok()?.to_vec();
    for (offset, relocation) in section.relocations() {
        let RelocationTarget::Symbol(index) = relocation.target() else {
            continue;
        };
        let symbol = elf.symbol_by_index(index).ok();
        let word = table
            .get_mut(offset as usize..)
            .and_then(<[u8]>::first_chunk_mut);
        if let (Some(location), Some(word)) = (symbol.as_ref().and_then(location_of), word) {
            let addend = match relocation.has_implicit_addend() {
                true => i64::from_le_bytes(*word),
                false => relocation.addend(),
            };
            *word = location.wrapping_add_signed(addend).to_le_bytes();
        }
    }
    Some(table)
}

fn path(header: &LineProgramHeader<Slice<'_>>, file: u64) -> Option<String> {
    let text = |value| match value {
        gimli::AttributeValue::String(text) => Some(Slice::to_string_lossy(&text).into_owned()),
        _ => None,
    };
    let file = header.file(file)?;
    let folder = PathBuf::from(file.directory(header).and_then(text).unwrap_or_default());
    Some(folder.join(text(file.path_name())?).display().to_string())
}

/// The output of the first `nvdisasm` that succeeds on the functions with these symbols.
fn disassemble(bytes: &[u8], symbols: &str) -> Option<String> {
    if symbols.is_empty() {
        return None;
    }
    let mut file = tempfile::NamedTempFile::new().ok()?;
    file.write_all(bytes).ok()?;
    let in_toolkit = |home| PathBuf::from(home).join("bin/nvdisasm");
    let chosen = ["CUDA_HOME", "CUDA_PATH"]
        .into_iter()
        .filter_map(env::var_os);
    let others = [
        "nvdisasm",
        "/usr/local/cuda/bin/nvdisasm",
        "/opt/cuda/bin/nvdisasm",
    ];
    let mut programs = chosen.map(in_toolkit).chain(others.map(PathBuf::from));
    programs.find_map(|program| {
        let mut command = Command::new(program);
        command.args(["--print-code", "--no-dataflow"]);
        command.args(["--cuda-function-index", symbols]);
        let output = command
            .arg(file.path())
            .stdin(Stdio::null())
            .output()
            .ok()?;
        (output.status.success()).then(|| String::from_utf8_lossy(&output.stdout).into())
    })
}
