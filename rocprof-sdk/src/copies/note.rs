//! How copies find each other. `dlsym` cannot see into an executable, so each leaves an ELF note.

use std::ffi::{c_int, c_void};
use std::{ptr, slice};

use rocprof_sdk_sys::guard;

use super::serve;
use super::table::Table;

const NAME: &[u8] = b"rocprof\0";
/// Another type would be for a table that does not begin as this one does.
const TYPE: u32 = 1;
const HEADER_LEN: usize = 12;

/// It is beside the note, so that a linker that takes either from an archive takes both.
pub(super) static TABLE: Table = serve::TABLE;

// The note holds the distance to the table, which needs no relocation.
#[cfg(not(feature = "disable"))]
std::arch::global_asm!(
    ".pushsection .note.rocprof, \"a\", %note",
    ".balign 4",
    ".long 8, 4, {kind}",
    ".asciz \"rocprof\"",
    ".hidden {table}",
    ".long {table} - .",
    ".popsection",
    kind = const TYPE,
    table = sym TABLE,
);

/// The table of the first copy in the loader's list, to which later loads only append.
pub(super) fn first_table() -> Option<&'static Table> {
    let mut table: *const Table = ptr::null();
    // SAFETY: `search` takes the data for what it is, and a note points to a table.
    unsafe {
        libc::dl_iterate_phdr(Some(search), (&raw mut table).cast());
        table.as_ref()
    }
}

/// # Safety
/// `object` is the loader's, and `found` is a `*const Table` to write.
unsafe extern "C" fn search(
    object: *mut libc::dl_phdr_info,
    _: usize,
    found: *mut c_void,
) -> c_int {
    // SAFETY: the caller's promise. Only notes within a loaded segment are read.
    guard::or(0, || unsafe {
        let object = &*object;
        let segments = slice::from_raw_parts(object.dlpi_phdr, object.dlpi_phnum.into());
        let is_loaded = |notes: &libc::Elf64_Phdr| {
            segments.iter().any(|loaded| {
                loaded.p_type == libc::PT_LOAD
                    && loaded.p_vaddr <= notes.p_vaddr
                    && notes.p_vaddr + notes.p_memsz <= loaded.p_vaddr + loaded.p_memsz
            })
        };
        for segment in segments {
            if segment.p_type != libc::PT_NOTE || !is_loaded(segment) {
                continue;
            }
            let start = object.dlpi_addr.wrapping_add(segment.p_vaddr) as usize;
            let notes = slice::from_raw_parts(
                ptr::with_exposed_provenance(start),
                segment.p_memsz as usize,
            );
            if let Some(offset) = table_offset(notes, segment.p_align.max(4) as usize) {
                *found.cast::<*const Table>() =
                    ptr::with_exposed_provenance(start.wrapping_add_signed(offset));
                return 1;
            }
        }
        0
    })
}

/// Where the table is, counted from the start of `notes`.
fn table_offset(notes: &[u8], alignment: usize) -> Option<isize> {
    let word = |at: usize| Some(u32::from_ne_bytes(*notes.get(at..)?.first_chunk()?));
    let mut at = 0;
    loop {
        let (name_len, len, kind) = (word(at)? as usize, word(at + 4)? as usize, word(at + 8)?);
        let name = notes.get(at + HEADER_LEN..)?.get(..name_len)?;
        let contents = (at + HEADER_LEN + name_len).next_multiple_of(alignment);
        if (name, kind) == (NAME, TYPE) {
            return Some(contents.cast_signed() + word(contents)?.cast_signed() as isize);
        }
        at = (contents + len).next_multiple_of(alignment);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[cfg(not(feature = "disable"))]
    fn a_lone_copy_finds_itself() {
        assert!(ptr::eq(first_table().unwrap(), &TABLE));
    }

    #[test]
    fn other_notes_are_stepped_over_and_a_cut_one_is_not_read() {
        let words = |words: &[u32]| words.iter().flat_map(|word| word.to_ne_bytes()).collect();
        let other: [Vec<u8>; 3] = [words(&[4, 5, 3]), b"GNU\0".into(), vec![7; 8]];
        let ours = [
            words(&[8, 4, TYPE]),
            NAME.into(),
            words(&[(-100_i32).cast_unsigned()]),
        ];
        let notes = [other.concat(), ours.concat()].concat();
        assert_eq!(table_offset(&notes, 4), Some(44 - 100));
        assert!((0..notes.len()).all(|len| table_offset(&notes[..len], 4).is_none()));
    }
}
