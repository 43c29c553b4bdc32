//! Reads the ELF notes that instances leave for each other, as `dlsym` cannot see into an executable.

use std::ffi::{c_int, c_void};
use std::ops::ControlFlow;
use std::{iter, ptr, slice};

const NAME: &[u8] = b"rocprof\0";
const HEADER_LEN: usize = 12;

type Visit<'a> = dyn FnMut(*const c_void) -> ControlFlow<()> + 'a;

/// Shows `visit` where each note of type `kind` leads, in the loader's order. It must not panic.
pub(super) fn for_each(kind: u32, visit: &mut Visit<'_>) {
    let mut search = (kind, visit);
    // SAFETY: `search_object` takes the data for what it is.
    unsafe { libc::dl_iterate_phdr(Some(search_object), (&raw mut search).cast()) };
}

/// # Safety
/// `object` is the loader's, and `search` is [`for_each`]'s.
unsafe extern "C" fn search_object(
    object: *mut libc::dl_phdr_info,
    _: usize,
    search: *mut c_void,
) -> c_int {
    // SAFETY: the caller's promise.
    let (object, (kind, visit)) =
        unsafe { (&*object, &mut *search.cast::<(u32, &mut Visit<'_>)>()) };
    // SAFETY: these are the object's headers.
    let segments = unsafe { slice::from_raw_parts(object.dlpi_phdr, object.dlpi_phnum.into()) };
    let is_loaded = |notes: &&libc::Elf64_Phdr| {
        segments.iter().any(|loaded| {
            let room = (notes.p_vaddr.checked_sub(loaded.p_vaddr))
                .and_then(|offset| loaded.p_memsz.checked_sub(offset));
            loaded.p_type == libc::PT_LOAD && room >= Some(notes.p_memsz)
        })
    };
    let notes = segments.iter().filter(|it| it.p_type == libc::PT_NOTE);
    let outcome = notes.filter(is_loaded).try_for_each(|segment| {
        let start = object.dlpi_addr.wrapping_add(segment.p_vaddr) as usize;
        let len = segment.p_memsz as usize;
        // SAFETY: they are within a loaded segment.
        let notes = unsafe { slice::from_raw_parts(ptr::with_exposed_provenance(start), len) };
        let alignment = if segment.p_align == 8 { 8 } else { 4 };
        targets(notes, alignment, *kind)
            .try_for_each(|it| visit(ptr::with_exposed_provenance(start.wrapping_add_signed(it))))
    });
    outcome.is_break().into()
}

/// Where each of our notes of type `kind` leads, counted from the start of `notes`.
fn targets(notes: &[u8], alignment: usize, kind: u32) -> impl Iterator<Item = isize> {
    let word = |at: usize| Some(u32::from_ne_bytes(*notes.get(at..)?.first_chunk()?));
    let mut at = 0;
    iter::from_fn(move || {
        loop {
            let (name_len, len) = (word(at)? as usize, word(at + 4)? as usize);
            let name = notes.get(at + HEADER_LEN..)?.get(..name_len)?;
            let is_wanted = (name, word(at + 8)?) == (NAME, kind);
            let contents = (at + HEADER_LEN + name_len).next_multiple_of(alignment);
            at = (contents + len).next_multiple_of(alignment);
            if is_wanted {
                return Some(contents.cast_signed() + word(contents)?.cast_signed() as isize);
            }
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn other_notes_are_stepped_over_and_a_cut_one_is_not_read() {
        let words = |words: &[u32]| words.iter().flat_map(|word| word.to_ne_bytes()).collect();
        let other: [Vec<u8>; 3] = [words(&[4, 5, 3]), b"GNU\0".into(), vec![7; 8]];
        let ours = |kind, distance: i32| {
            let distance = words(&[distance.cast_unsigned()]);
            [words(&[8, 4, kind]), NAME.into(), distance].concat()
        };
        let notes = [other.concat(), ours(2, -100), ours(1, 0), ours(2, 8)].concat();
        assert!(targets(&notes, 4, 2).eq([44 - 100, 92 + 8]));
        assert!((0..48).all(|len| targets(&notes[..len], 4, 2).next().is_none()));
    }
}
