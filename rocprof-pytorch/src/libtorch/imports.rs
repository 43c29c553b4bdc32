//! Redirects the calls that one loaded library makes to a function of another.
//!
//! Such calls go through a word of the caller's global offset table, which the loader fills in.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::{io, ptr, slice};

use libc::{Elf64_Phdr, Elf64_Sym};
use rocprof_sdk_sys::Library;

const DT_STRTAB: usize = 5;
const DT_SYMTAB: usize = 6;
/// The tags of the address and the size of each table of relocations: the PLT's, and the others.
const RELOCATION_TABLES: [(usize, usize); 2] = [(23, 2), (7, 8)];
/// `GLOB_DAT` and `JUMP_SLOT`.
const SLOT_KINDS: [u32; 2] = match cfg!(target_arch = "aarch64") {
    true => [1025, 1026],
    false => [6, 7],
};

/// `Elf64_Rela`, on a little-endian machine.
#[repr(C)]
struct Relocation {
    offset: usize,
    kind: u32,
    symbol: u32,
    _addend: isize,
}

/// A library that stays loaded, as the loader has laid it out.
#[derive(Clone, Copy)]
pub(super) struct Importer {
    library: Library,
    base: usize,
    segments: &'static [Elf64_Phdr],
}

impl Importer {
    pub(super) fn loaded(name: &str) -> Option<Self> {
        type Search<'a> = (&'a [u8], Option<(usize, &'static [Elf64_Phdr])>);
        unsafe extern "C" fn visit(
            object: *mut libc::dl_phdr_info,
            _: usize,
            search: *mut c_void,
        ) -> c_int {
            // SAFETY: the object is the loader's, and the search is the one below.
            unsafe {
                let (object, (path, found)) = (&*object, &mut *search.cast::<Search<'_>>());
                let name = object.dlpi_name;
                if !name.is_null() && CStr::from_ptr(name).to_bytes() == *path {
                    let segments =
                        slice::from_raw_parts(object.dlpi_phdr, object.dlpi_phnum.into());
                    *found = Some((object.dlpi_addr as usize, segments));
                }
                found.is_some().into()
            }
        }
        let library = Library::loaded(name)?;
        let path = library.path()?;
        let mut search: Search<'_> = (path.as_os_str().as_bytes(), None);
        // SAFETY: `visit` takes the data for what it is.
        unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut search).cast()) };
        search.1.map(|(base, segments)| Self {
            library,
            base,
            segments,
        })
    }

    /// Sends its calls of `function` to `replacement`, after setting `original` to what they reached.
    ///
    /// # Safety
    /// `replacement` has the function's type, and stays loaded.
    pub(super) unsafe fn redirect(
        self,
        function: &CStr,
        replacement: *const (),
        original: &AtomicUsize,
    ) -> Result<(), String> {
        let (slots, defined) = (self.slots(function), self.library.symbol(function));
        let Some((first, defined)) = slots.first().zip(defined) else {
            return Err(format!("it does not call {}", function.to_string_lossy()));
        };
        // Until its first call, a slot leads to the library's own stub, which would overwrite it.
        let current = first.load(Acquire);
        let is_stub = self.is_in(libc::PT_LOAD, current);
        let defined = defined.as_ptr().expose_provenance();
        original.store(if is_stub { defined } else { current }, Release);
        (slots.iter())
            .try_for_each(|slot| self.write(slot, replacement.expose_provenance()))
            .map_err(|error| format!("its table of functions cannot be written: {error}"))
    }

    fn slots(self, function: &CStr) -> Vec<&'static AtomicUsize> {
        let Some((names, symbols)) = self.address(DT_STRTAB).zip(self.address(DT_SYMTAB)) else {
            return Vec::new();
        };
        // SAFETY: the loader has used these tables in the same way, and a slot is an aligned word.
        unsafe {
            let table = |(address, size)| {
                let start = at::<Relocation>(self.address(address)?);
                let len = self.entry(size)? / size_of::<Relocation>();
                Some(slice::from_raw_parts(start, len))
            };
            let name = |it: &Relocation| {
                let symbol = &*at::<Elf64_Sym>(symbols).add(it.symbol as usize);
                CStr::from_ptr(at::<c_char>(names).add(symbol.st_name as usize))
            };
            (RELOCATION_TABLES.into_iter().filter_map(table).flatten())
                .filter(|it| SLOT_KINDS.contains(&it.kind) && name(it) == function)
                .map(|it| AtomicUsize::from_ptr(at(self.base + it.offset)))
                .collect()
        }
    }

    fn write(self, slot: &AtomicUsize, value: usize) -> io::Result<()> {
        // SAFETY: it takes any number.
        let page_size = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
        let page_of = |address: usize| address & !(page_size - 1);
        let page = page_of(slot.as_ptr().addr());
        // The loader protects the pages of this segment, but for a last one that it only begins.
        let is_protected = (self.ranges(libc::PT_GNU_RELRO))
            .any(|range| (page_of(range.start)..page_of(range.end)).contains(&page));
        let protect = |access| {
            // SAFETY: the page holds data, and stays readable.
            match is_protected && unsafe { libc::mprotect(at(page), page_size, access) } != 0 {
                true => Err(io::Error::last_os_error()),
                false => Ok(()),
            }
        };
        protect(libc::PROT_READ | libc::PROT_WRITE)?;
        slot.store(value, Release);
        protect(libc::PROT_READ)
    }

    /// The value of an entry of the dynamic section.
    fn entry(self, tag: usize) -> Option<usize> {
        let section = self.ranges(libc::PT_DYNAMIC).next()?;
        let len = section.len() / size_of::<[usize; 2]>();
        // SAFETY: the segment is loaded, and is a list of tags and values.
        let entries = unsafe { slice::from_raw_parts(at::<[usize; 2]>(section.start), len) };
        let mut entries = entries.iter().take_while(|entry| entry[0] != 0);
        entries.find(|entry| entry[0] == tag).map(|entry| entry[1])
    }

    /// An entry that is an address. Some loaders add the base to it, and some do not.
    fn address(self, tag: usize) -> Option<usize> {
        let value = self.entry(tag)?;
        ([value, value.wrapping_add(self.base)].into_iter())
            .find(|&address| self.is_in(libc::PT_LOAD, address))
    }

    fn is_in(self, kind: u32, address: usize) -> bool {
        self.ranges(kind).any(|range| range.contains(&address))
    }

    fn ranges(self, kind: u32) -> impl Iterator<Item = Range<usize>> {
        let segments = self.segments.iter().filter(move |it| it.p_type == kind);
        segments.map(move |segment| {
            let start = self.base + segment.p_vaddr as usize;
            start..start + segment.p_memsz as usize
        })
    }
}

fn at<T>(address: usize) -> *mut T {
    ptr::with_exposed_provenance_mut(address)
}
