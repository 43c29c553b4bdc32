//! Memory straight from the system. Unlike the allocator's, running out of it is only an error.

use std::ffi::{c_int, c_void};
use std::fs::File;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::ptr::{self, NonNull};
use std::sync::atomic::AtomicU64;
use std::{io, process, slice};

use crate::marker::instances::LINK;

/// A multiple of every page size.
pub(super) const PAGE_MULTIPLE: usize = 64 << 10;

/// A mapping. Its pages read as zeroes at first, and cost nothing until they are written.
#[derive(Debug)]
pub(crate) struct Pages {
    start: NonNull<u8>,
    len: usize,
    shared: Option<Shared>,
}

#[derive(Clone, Copy, Debug)]
struct Shared {
    file_offset: usize,
    /// A forked child does not have the mapping.
    pid: u32,
}

// SAFETY: the mapping belongs to no thread, and `Pages` only hands out raw pointers into it.
unsafe impl Send for Pages {}
// SAFETY: as above.
unsafe impl Sync for Pages {}

impl Pages {
    pub(crate) fn private(len: usize) -> io::Result<Self> {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        Self::map(len, flags, -1)
    }

    /// The start of `file`. A forked child does not get it, so it cannot write to it by accident.
    pub(super) fn shared(file: &File, len: usize) -> io::Result<Self> {
        let mut pages = Self::map(len, libc::MAP_SHARED, file.as_raw_fd())?;
        pages.shared = Some(Shared {
            file_offset: 0,
            pid: process::id(),
        });
        // SAFETY: this advice changes no contents.
        unsafe { pages.advise(0..len, libc::MADV_DONTFORK) };
        Ok(pages)
    }

    fn map(len: usize, flags: c_int, descriptor: c_int) -> io::Result<Self> {
        let protection = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: a new mapping overlaps nothing.
        let start = unsafe { libc::mmap(ptr::null_mut(), len, protection, flags, descriptor, 0) };
        let pages = Self {
            start: mapped(start)?,
            len,
            shared: None,
        };
        // SAFETY: this advice changes no contents. A huge page would cost a quiet thread 2 MiB.
        unsafe { pages.advise(0..len, libc::MADV_NOHUGEPAGE) };
        Ok(pages)
    }

    /// Moves a shared mapping `len` bytes on in its file, and returns a mapping of those bytes.
    pub(super) fn advance(&mut self, len: usize) -> io::Result<Self> {
        let (old, grown_len) = (self.start().cast(), len + self.len);
        // SAFETY: the range is this mapping, into which `&mut` shows that nothing points.
        let start =
            mapped(unsafe { libc::mremap(old, self.len, grown_len, libc::MREMAP_MAYMOVE) })?;
        // SAFETY: that is within the grown mapping.
        self.start = unsafe { start.add(len) };
        let shared = self.shared;
        self.shared.iter_mut().for_each(|it| it.file_offset += len);
        Ok(Self { start, len, shared })
    }

    /// Its lowest pages fault, so that an overflow reaches no other mapping.
    pub(super) fn stack(len: usize) -> io::Result<Self> {
        let pages = Self::private(PAGE_MULTIPLE + len)?;
        // SAFETY: the range is within the new mapping.
        unsafe { libc::mprotect(pages.start().cast(), PAGE_MULTIPLE, libc::PROT_NONE) };
        Ok(pages)
    }

    pub(crate) fn start(&self) -> *mut u8 {
        self.start.as_ptr()
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    /// Where it is in its file, if it is shared.
    pub(crate) fn file_offset(&self) -> Option<usize> {
        self.shared.map(|shared| shared.file_offset)
    }

    /// False for shared pages in a forked child, where their addresses may be in other use.
    pub(crate) fn is_mapped(&self) -> bool {
        self.shared.is_none_or(|shared| shared.pid == process::id())
    }

    /// Has a forked child see zeroes, though it was forked in a way that runs no handler.
    ///
    /// # Safety
    /// Zeroes must be valid contents.
    pub(crate) unsafe fn wipe_on_fork(&self) {
        // SAFETY: the caller's promise.
        unsafe { self.advise(0..self.len, libc::MADV_WIPEONFORK) };
    }

    /// Has the system provide these pages now, which spares their writer the faults. Linux refuses
    /// before 5.14.
    pub(crate) fn populate(&self, bytes: Range<usize>) {
        let start = bytes.start / PAGE_MULTIPLE * PAGE_MULTIPLE;
        // SAFETY: this advice changes no contents.
        unsafe { self.advise(start..bytes.end, libc::MADV_POPULATE_WRITE) };
    }

    /// Gives the pages after the first `kept` bytes back to the system. They can still be written.
    ///
    /// # Safety
    /// Nothing may rely on their contents from now on.
    pub(crate) unsafe fn discard_after(&self, kept: usize) {
        let advice = (self.shared).map_or(libc::MADV_DONTNEED, |_| libc::MADV_REMOVE);
        // SAFETY: the caller's promise.
        unsafe { self.advise(kept.next_multiple_of(PAGE_MULTIPLE)..self.len, advice) };
    }

    /// # Safety
    /// The caller answers for what the advice does to the contents.
    unsafe fn advise(&self, bytes: Range<usize>, advice: c_int) {
        let len = bytes.end.min(self.len).saturating_sub(bytes.start);
        // SAFETY: the range is within this mapping.
        unsafe { libc::madvise(self.start().wrapping_add(bytes.start).cast(), len, advice) };
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: the range is this mapping, and whoever held a pointer into it has let go of it.
        unsafe {
            if self.is_mapped() {
                // Shared pages would outlive the mapping, in their file.
                self.shared.inspect(|_| self.discard_after(0));
                libc::munmap(self.start().cast(), self.len);
            }
        }
    }
}

fn mapped(start: *mut c_void) -> io::Result<NonNull<u8>> {
    let start = NonNull::new(start).filter(|start| start.as_ptr() != libc::MAP_FAILED);
    Ok(start.ok_or_else(io::Error::last_os_error)?.cast())
}

/// Shared pages that any thread can write without unsafe code.
#[derive(Debug)]
pub(crate) struct AtomicPages(Pages);

impl AtomicPages {
    pub(crate) fn new(pages: Pages) -> Self {
        Self(pages)
    }

    pub(crate) fn words(&self) -> &[AtomicU64] {
        let len = self.0.len / size_of::<AtomicU64>();
        // SAFETY: the pages are aligned, any bits are valid, and nothing else points into them.
        unsafe { slice::from_raw_parts(self.0.start().cast(), len) }
    }

    pub(crate) fn file_offset(&self) -> usize {
        self.0.file_offset().unwrap_or_default()
    }
}

/// A static word that fills a page, so that a forked child can be kept from inheriting it.
#[repr(C, align(4096))]
pub(crate) struct PrivateWord(pub(crate) AtomicU64);

impl PrivateWord {
    pub(crate) fn wipe_on_fork(&'static self) {
        // SAFETY: zero is a valid word.
        unsafe { wipe_static_on_fork(self) };
    }
}

/// Turns the markers off in a forked child, which must not write to its parent's buffers.
pub(crate) fn wipe_link_on_fork() {
    // SAFETY: it has only atomics, and zeroes are what it starts with.
    unsafe { wipe_static_on_fork(&LINK) };
}

/// As [`Pages::wipe_on_fork`]. It does nothing unless the value is exactly one page.
///
/// # Safety
/// Zeroes must be a valid `T`, and it may change behind a shared reference.
unsafe fn wipe_static_on_fork<T>(value: &'static T) {
    let start = ptr::from_ref(value).cast_mut().cast();
    // SAFETY: the page holds only the value.
    unsafe {
        let page_size = libc::sysconf(libc::_SC_PAGESIZE) as usize;
        if [align_of::<T>(), size_of::<T>()] == [page_size; 2] {
            libc::madvise(start, page_size, libc::MADV_WIPEONFORK);
        }
    }
}
