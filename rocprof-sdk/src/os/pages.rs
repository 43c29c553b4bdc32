//! Memory straight from the system. Unlike the allocator's, running out of it is only an error.

use std::ffi::c_int;
use std::ops::Range;
use std::ptr::{self, NonNull};
use std::{env, io};

/// A multiple of every page size.
pub(crate) const PAGE_MULTIPLE: usize = 64 << 10;

/// A mapping. Its pages read as zeroes at first, and cost nothing until they are written.
#[derive(Debug)]
pub(crate) struct Pages {
    start: NonNull<u8>,
    len: usize,
}

// SAFETY: the mapping belongs to no thread, and `Pages` only hands out raw pointers into it.
unsafe impl Send for Pages {}
// SAFETY: as above.
unsafe impl Sync for Pages {}

impl Pages {
    pub(crate) fn private(len: usize) -> io::Result<Self> {
        let protection = libc::PROT_READ | libc::PROT_WRITE;
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: a new anonymous mapping overlaps nothing.
        let start = unsafe { libc::mmap(ptr::null_mut(), len, protection, flags, -1, 0) };
        let start = NonNull::new(start).filter(|start| start.as_ptr() != libc::MAP_FAILED);
        let pages = Self {
            start: start.ok_or_else(io::Error::last_os_error)?.cast(),
            len,
        };
        // SAFETY: this advice changes no contents. A huge page would cost a quiet thread 2 MiB.
        unsafe { pages.advise(0..len, libc::MADV_NOHUGEPAGE) };
        Ok(pages)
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

    /// Has the system provide these pages now, which spares their writer the faults. Linux refuses
    /// before 5.14.
    pub(crate) fn populate(&self, bytes: Range<usize>) {
        let start = bytes.start / PAGE_MULTIPLE * PAGE_MULTIPLE;
        // SAFETY: this advice changes no contents.
        unsafe { self.advise(start..bytes.end, libc::MADV_POPULATE_WRITE) };
    }

    /// Gives the pages from `start` on back to the system. They can still be written.
    ///
    /// # Safety
    /// Nothing may rely on their contents from now on.
    pub(crate) unsafe fn discard_from(&self, start: usize) {
        // SAFETY: the caller's promise.
        unsafe { self.advise(start..self.len, libc::MADV_DONTNEED) };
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
        unsafe { libc::munmap(self.start().cast(), self.len) };
    }
}

/// The limit of `ulimit -v` or `ulimit -d`, whichever is lower.
pub(crate) fn memory_limit() -> Option<usize> {
    let limits = [libc::RLIMIT_AS, libc::RLIMIT_DATA].map(soft_limit);
    limits.into_iter().flatten().min()
}

pub(super) fn soft_limit(resource: libc::__rlimit_resource_t) -> Option<usize> {
    let mut limit = libc::rlimit {
        rlim_cur: libc::RLIM_INFINITY,
        rlim_max: libc::RLIM_INFINITY,
    };
    // SAFETY: `limit` is valid to write.
    unsafe { libc::getrlimit(resource, &mut limit) };
    (limit.rlim_cur != libc::RLIM_INFINITY).then_some(limit.rlim_cur as usize)
}

/// Keeps glibc's allocator from reserving more than `bytes` of addresses for threads' arenas.
pub(crate) fn limit_arenas(bytes: usize) {
    const ARENA_SIZE: usize = 64 << 20;
    const DEFAULT_ARENAS_PER_CORE: usize = 8;
    let arenas = 1 + bytes / ARENA_SIZE;
    // SAFETY: neither has preconditions.
    unsafe {
        let cores = libc::sysconf(libc::_SC_NPROCESSORS_ONLN).max(1) as usize;
        if arenas < DEFAULT_ARENAS_PER_CORE * cores && env::var_os("MALLOC_ARENA_MAX").is_none() {
            libc::mallopt(libc::M_ARENA_MAX, arenas as c_int);
        }
    }
}
