//! Parses code objects: their instructions, symbols and source lines.

mod encoding;
mod lines;
mod text;

use std::fmt;
use std::ops::Range;

use object::LittleEndian as Le;
use object::elf::{self, FileHeader64, SectionHeader64};
use object::read::elf::{FileHeader, SectionHeader, SectionTable, Sym};

pub(crate) use self::encoding::{Generation, Role, Shape};
pub use self::lines::SourceLine;
pub(crate) use self::text::disassemble;
use crate::Error;

/// The address of an instruction, independent of where its code object was loaded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Address {
    /// The id of the code object.
    pub code_object: u64,
    /// The virtual address in its ELF file.
    pub vaddr: u64,
}

/// An ELF file of GPU code.
pub struct CodeObject {
    id: u64,
    bytes: Vec<u8>,
    text: Range<usize>,
    text_vaddr: u64,
    load_base: Option<u64>,
    flags: u32,
}

type Sections<'a> = SectionTable<'a, FileHeader64<Le>>;

impl CodeObject {
    /// Parses a code object. `id` is the id in the trace's load records.
    pub fn new(id: u64, mut bytes: Vec<u8>) -> Result<Self, Error> {
        let invalid = |reason: &dyn fmt::Display| Error::CodeObject(reason.to_string());
        complete_header(&mut bytes);
        let header = FileHeader64::<Le>::parse(&*bytes).map_err(|cause| invalid(&cause))?;
        let sections = header.section_headers(Le, &*bytes);
        let code = sections.map_err(|cause| invalid(&cause))?.iter();
        let code = code.filter(|section| section.sh_flags(Le) & u64::from(elf::SHF_EXECINSTR) != 0);
        let section: &SectionHeader64<Le> = code
            .max_by_key(|section| section.sh_size(Le))
            .ok_or_else(|| invalid(&"it has no section of code"))?;
        let length = section
            .data(Le, &*bytes)
            .map_err(|cause| invalid(&cause))?
            .len();
        let (start, text_vaddr) = (section.sh_offset(Le) as usize, section.sh_addr(Le));
        if length == 0 || text_vaddr.checked_add(length as u64).is_none() {
            return Err(invalid(&"its code is empty, or out of range"));
        }
        Ok(Self {
            id,
            text: start..start + length,
            text_vaddr,
            load_base: None,
            flags: header.e_flags(Le),
            bytes,
        })
    }

    /// Sets its load base, for a trace that has no load record for it.
    #[must_use]
    pub fn loaded_at(mut self, base: u64) -> Self {
        self.load_base = Some(base);
        self
    }

    /// The id that it was given.
    pub fn id(&self) -> u64 {
        self.id
    }

    /// The architecture that its header states.
    pub fn architecture(&self) -> Option<&'static str> {
        Some(match self.flags & 0xff {
            0x2c => "gfx900",
            0x2f => "gfx906",
            0x30 => "gfx908",
            0x3f => "gfx90a",
            0x40 | 0x4b | 0x4c => "gfx942",
            0x4f => "gfx950",
            0x33 => "gfx1010",
            0x34 => "gfx1011",
            0x35 => "gfx1012",
            0x42 => "gfx1013",
            0x36 => "gfx1030",
            0x37 => "gfx1031",
            0x38 => "gfx1032",
            0x39 => "gfx1033",
            0x3e => "gfx1034",
            0x3d => "gfx1035",
            0x45 => "gfx1036",
            0x41 => "gfx1100",
            0x46 => "gfx1101",
            0x47 => "gfx1102",
            0x44 => "gfx1103",
            0x43 => "gfx1150",
            0x4a => "gfx1151",
            0x48 => "gfx1200",
            0x4e => "gfx1201",
            _ => return None,
        })
    }

    /// Its load base and size, if [`loaded_at`](Self::loaded_at) set a base.
    pub(crate) fn placement(&self) -> Option<(u64, u64)> {
        Some((self.load_base?, self.text_vaddr + self.text.len() as u64))
    }

    /// The code from `vaddr` on.
    #[inline]
    pub(crate) fn code_at(&self, vaddr: u64) -> &[u8] {
        let offset = usize::try_from(vaddr.wrapping_sub(self.text_vaddr)).ok();
        let code = offset.and_then(|offset| self.bytes[self.text.clone()].get(offset..));
        code.unwrap_or_default()
    }

    fn sections(&self) -> Option<Sections<'_>> {
        let header = FileHeader64::<Le>::parse(&*self.bytes).ok()?;
        header.sections(Le, &*self.bytes).ok()
    }

    /// Its functions' addresses and symbols, in order, without overlap.
    pub(crate) fn functions(&self) -> Vec<(Range<u64>, String)> {
        let table = |kind| self.sections()?.symbols(Le, &*self.bytes, kind).ok();
        let mut functions = Vec::new();
        for table in [elf::SHT_SYMTAB, elf::SHT_DYNSYM]
            .into_iter()
            .filter_map(table)
        {
            for symbol in table
                .iter()
                .filter(|symbol| symbol.st_type() == elf::STT_FUNC)
            {
                let start = symbol.st_value(Le);
                // Assembly that has no `.size` runs up to the next function.
                let size = match symbol.st_size(Le) {
                    0 => u64::MAX,
                    size => size,
                };
                let end = start + size.min(self.code_at(start).len() as u64);
                let name = symbol.name(Le, table.strings()).unwrap_or_default();
                functions.push((start..end, String::from_utf8_lossy(name).into_owned()));
            }
        }
        functions.sort_by_key(|(range, _)| range.start);
        functions.dedup_by_key(|(range, _)| range.start);
        let mut limit = u64::MAX;
        for (range, _) in functions.iter_mut().rev() {
            range.end = range.end.min(limit);
            limit = range.start;
        }
        functions
    }
}

/// Fills in the fields that some assemblers leave zero, since a GPU's loader never looks at them.
fn complete_header(bytes: &mut [u8]) {
    const DEFAULTS: [(usize, u8); 3] = [
        (5, elf::ELFDATA2LSB),
        (6, elf::EV_CURRENT),
        (58, size_of::<SectionHeader64<Le>>() as u8),
    ];
    for (offset, value) in DEFAULTS {
        if let Some(field @ 0) = bytes.get_mut(offset) {
            *field = value;
        }
    }
}

impl fmt::Debug for CodeObject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("CodeObject");
        fields
            .field("id", &self.id)
            .field("bytes", &self.bytes.len());
        fields.finish_non_exhaustive()
    }
}
