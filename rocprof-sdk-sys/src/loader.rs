//! Redirects calls between the objects that the loader has loaded.
//!
//! Such a call goes through a *slot*: a word of the caller's, which the loader fills in from the
//! symbol table of the library that has the function.

use std::ffi::{CStr, OsStr, c_char, c_int, c_void};
use std::mem::MaybeUninit;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::{io, ptr, slice};

use libc::{Elf64_Phdr, Elf64_Sym};

use crate::Library;

const DT_STRTAB: usize = 5;
const DT_SYMTAB: usize = 6;
/// The tags of the address and the size of each table of relocations: the PLT's, and the others.
const RELOCATION_TABLES: [(usize, usize); 2] = [(23, 2), (7, 8)];
/// `GLOB_DAT`, `JUMP_SLOT`, and a plain pointer in the object's data.
const SLOT_KINDS: [u32; 3] = match cfg!(target_arch = "aarch64") {
    true => [1025, 1026, 257],
    false => [6, 7, 1],
};
/// Asks `dladdr1` for the symbol's entry.
const RTLD_DL_SYMENT: c_int = 1;

/// `Elf64_Rela`, on a little-endian machine.
#[repr(C)]
struct Relocation {
    offset: usize,
    kind: u32,
    symbol: u32,
    _addend: isize,
}

/// A library that stays loaded, and whose own calls can be redirected.
#[derive(Clone, Copy, Debug)]
pub struct Importer {
    library: Library,
    object: Object<'static>,
}

impl Importer {
    /// The library of this name, if the process has loaded it.
    pub fn loaded(name: &str) -> Option<Self> {
        let library = Library::loaded(name)?;
        let (path, mut found) = (library.path()?, None);
        for_each_object(&mut |name, Object { base, segments }| {
            if name == path {
                // SAFETY: a `Library` is never unloaded.
                let segments = unsafe { &*ptr::from_ref(segments) };
                found.get_or_insert(Object { base, segments });
            }
        });
        found.map(|object| Self { library, object })
    }

    /// Sends its calls of `function` to `replacement`, after setting `original` to what they reached.
    ///
    /// # Errors
    /// If it makes no such call, or cannot be changed.
    ///
    /// # Safety
    /// `replacement` has the function's type, and stays loaded.
    pub unsafe fn redirect(
        self,
        function: &CStr,
        replacement: *const (),
        original: &AtomicUsize,
    ) -> Result<(), String> {
        let object = self.object;
        let named = (object.slots()).filter(|&(_, symbol)| object.name(symbol) == Some(function));
        let slots: Vec<_> = named.map(|(slot, _)| slot).collect();
        let Some((first, defined)) = slots.first().zip(self.library.symbol(function)) else {
            return Err(format!("it does not call {}", function.to_string_lossy()));
        };
        // Until its first call, a slot leads to the library's own stub, which would overwrite it.
        let current = first.load(Acquire);
        let is_stub = object.holds(current);
        let defined = defined.as_ptr().expose_provenance();
        original.store(if is_stub { defined } else { current }, Release);
        (slots.iter())
            .try_for_each(|slot| object.write(slot, replacement.expose_provenance()))
            .map_err(|error| format!("its table of functions cannot be written: {error}"))
    }
}

/// The files of the loaded libraries.
pub fn loaded_files() -> Vec<PathBuf> {
    let mut files = Vec::new();
    for_each_object(&mut |name, _| files.push(name.to_owned()));
    files
}

/// Sends every call of some functions to their replacements, under whichever name it is made.
///
/// Each pair is the addresses of a function and of its replacement. The function's symbols are
/// changed too, for the calls that are bound later: lazily, by `dlopen` or through `dlsym`.
///
/// # Safety
/// Each replacement has its function's type, and both stay loaded.
pub(crate) unsafe fn replace_functions(pairs: &mut [(usize, usize)]) -> io::Result<()> {
    pairs.sort_unstable();
    // Symbols first. Finding one waits for any `dlopen` under way, and a later one binds anew.
    for &(function, replacement) in &*pairs {
        while let Some(value) = symbol_value(function) {
            let moved = (value.load(Acquire)).wrapping_add(replacement.wrapping_sub(function));
            let mut written = Err(io::ErrorKind::NotFound.into());
            for_each_object(&mut |_, object| {
                if object.holds(value.as_ptr().addr()) {
                    written = object.write(value, moved);
                }
            });
            written?;
        }
    }
    let mut outcome = Ok(());
    for_each_object(&mut |_, object| {
        for (slot, _) in object.slots() {
            if let Ok(index) = pairs.binary_search_by_key(&slot.load(Acquire), |pair| pair.0)
                && let Err(error) = object.write(slot, pairs[index].1)
            {
                outcome = Err(error);
            }
        }
    });
    outcome
}

/// The `st_value` of one of the symbols that lead to `function`.
fn symbol_value(function: usize) -> Option<&'static AtomicUsize> {
    let (mut info, mut symbol) = (MaybeUninit::<libc::Dl_info>::uninit(), ptr::null_mut());
    // SAFETY: `dladdr1` fills in both unless it returns 0, and an entry's value is an aligned word.
    unsafe {
        let is_found = libc::dladdr1(at(function), info.as_mut_ptr(), &mut symbol, RTLD_DL_SYMENT);
        (is_found != 0 && info.assume_init().dli_saddr.addr() == function).then(|| {
            AtomicUsize::from_ptr((&raw mut (*symbol.cast::<Elf64_Sym>()).st_value).cast())
        })
    }
}

type Visit<'a> = dyn FnMut(&Path, Object<'_>) + 'a;

/// Nothing is unloaded meanwhile. `visit` must not call the loader.
fn for_each_object(mut visit: &mut Visit<'_>) {
    unsafe extern "C" fn call(
        info: *mut libc::dl_phdr_info,
        _: usize,
        visit: *mut c_void,
    ) -> c_int {
        // SAFETY: `info` is the loader's, and `visit` is the closure below.
        let (name, object, visit) = unsafe {
            let info = &*info;
            let name = info.dlpi_name.as_ref().map(|name| CStr::from_ptr(name));
            let object = Object {
                base: info.dlpi_addr as usize,
                segments: slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()),
            };
            (name, object, &mut *visit.cast::<&mut Visit<'_>>())
        };
        let name = OsStr::from_bytes(name.unwrap_or_default().to_bytes());
        crate::guard::run(|| visit(name.as_ref(), object));
        0
    }
    // SAFETY: `call` takes the data for what it is.
    unsafe { libc::dl_iterate_phdr(Some(call), (&raw mut visit).cast()) };
}

/// An executable or a library, as the loader has laid it out.
#[derive(Clone, Copy, Debug)]
struct Object<'a> {
    base: usize,
    segments: &'a [Elf64_Phdr],
}

impl<'a> Object<'a> {
    /// Each slot, with the index of its symbol.
    fn slots(self) -> impl Iterator<Item = (&'a AtomicUsize, u32)> {
        let table = move |(address, size)| {
            let start = at::<Relocation>(self.address(address)?);
            let len = self.entry(size)? / size_of::<Relocation>();
            // SAFETY: the loader has read the table in the same way.
            Some(unsafe { slice::from_raw_parts(start, len) })
        };
        (RELOCATION_TABLES.into_iter().filter_map(table).flatten())
            .filter(|it| SLOT_KINDS.contains(&it.kind) && it.offset % size_of::<usize>() == 0)
            .map(move |it| {
                // SAFETY: the loader has written this word, which is aligned.
                let slot = unsafe { AtomicUsize::from_ptr(at(self.base + it.offset)) };
                (slot, it.symbol)
            })
    }

    fn name(self, symbol: u32) -> Option<&'a CStr> {
        let (names, symbols) = self.address(DT_STRTAB).zip(self.address(DT_SYMTAB))?;
        // SAFETY: the index is a relocation's, which the loader has looked up in the same way.
        unsafe {
            let symbol = &*at::<Elf64_Sym>(symbols).add(symbol as usize);
            Some(CStr::from_ptr(
                at::<c_char>(names).add(symbol.st_name as usize),
            ))
        }
    }

    /// Stores to one of its words, which may be read-only.
    fn write(self, word: &AtomicUsize, value: usize) -> io::Result<()> {
        // SAFETY: it takes any number.
        let page_size = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
        let page_of = |address: usize| address & !(page_size - 1);
        let (address, page) = (word.as_ptr().addr(), page_of(word.as_ptr().addr()));
        // The loader protects the pages of this segment, but for a last one that it only begins.
        let is_relro = (self.segments(libc::PT_GNU_RELRO))
            .any(|(range, _)| (page_of(range.start)..page_of(range.end)).contains(&page));
        let mut loaded = self.segments(libc::PT_LOAD);
        let flags = loaded
            .find(|it| it.0.contains(&address))
            .map_or(0, |it| it.1);
        let is_writable = flags & libc::PF_W != 0 && !is_relro;
        let usual = match flags & libc::PF_X {
            0 => libc::PROT_READ,
            _ => libc::PROT_READ | libc::PROT_EXEC,
        };
        let protect = |access| {
            // SAFETY: the page keeps all the access that it had.
            match !is_writable && unsafe { libc::mprotect(at(page), page_size, access) } != 0 {
                true => Err(io::Error::last_os_error()),
                false => Ok(()),
            }
        };
        protect(usual | libc::PROT_WRITE)?;
        word.store(value, Release);
        protect(usual)
    }

    /// The value of an entry of the dynamic section.
    fn entry(self, tag: usize) -> Option<usize> {
        let (section, _) = self.segments(libc::PT_DYNAMIC).next()?;
        let len = section.len() / size_of::<[usize; 2]>();
        // SAFETY: the segment is loaded, and is a list of tags and values.
        let entries = unsafe { slice::from_raw_parts(at::<[usize; 2]>(section.start), len) };
        let mut entries = entries.iter().take_while(|entry| entry[0] != 0);
        entries.find(|entry| entry[0] == tag).map(|entry| entry[1])
    }

    /// An entry that is an address. Some loaders add the base to it, and some do not.
    fn address(self, tag: usize) -> Option<usize> {
        let value = self.entry(tag)?;
        ([value, value.wrapping_add(self.base)].into_iter()).find(|&address| self.holds(address))
    }

    fn holds(self, address: usize) -> bool {
        (self.segments(libc::PT_LOAD)).any(|(range, _)| range.contains(&address))
    }

    /// The addresses and the flags of each segment of a kind.
    fn segments(self, kind: u32) -> impl Iterator<Item = (Range<usize>, u32)> {
        let segments = self.segments.iter().filter(move |it| it.p_type == kind);
        segments.map(move |segment| {
            let start = self.base.wrapping_add(segment.p_vaddr as usize);
            (start..start + segment.p_memsz as usize, segment.p_flags)
        })
    }
}

fn at<T>(address: usize) -> *mut T {
    ptr::with_exposed_provenance_mut(address)
}
