//! The header's structs, and its texts.

use std::borrow::Cow;
use std::ffi::c_char;
use std::slice;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};

use sdk::__private::{self as private, SiteKind, Value, binding};
use smallvec::SmallVec;

/// Past the library's limits, which it counts, so that no huge input is read to its end.
const MAX_TEXT_READ: usize = 1024 + 4;
const USUAL_ARGUMENTS: usize = 32;

#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Options {
    pub(crate) size: usize,
    pub(crate) output: *const c_char,
    pub(crate) settings: *const *const c_char,
}

#[derive(Debug)]
#[repr(C)]
pub struct Site {
    pub(crate) name: *const c_char,
    pub(crate) file: *const c_char,
    pub(crate) line: u32,
    pub(crate) kind: u32,
    /// The library's copy, which outlives the code that this is in.
    pub(crate) state: AtomicPtr<private::Site>,
}

#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Argument {
    pub(crate) name: *const c_char,
    pub(crate) text: *const c_char,
    pub(crate) bits: u64,
    pub(crate) kind: u8,
}

#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Range {
    pub(crate) state: [u64; 4],
}

impl Site {
    #[inline(always)]
    pub(crate) fn known(&self) -> Option<&'static private::Site> {
        // SAFETY: it is null, or what `introduce` stored.
        unsafe { self.state.load(Acquire).as_ref() }
    }

    /// # Safety
    /// The file is null or a C string.
    pub(crate) unsafe fn introduce(&self, name: &str) -> Option<&'static private::Site> {
        // SAFETY: the caller's promise.
        let file = unsafe { optional_text(self.file) }.unwrap_or_default();
        let site =
            binding::persistent_site(name, SiteKind::of_number(self.kind), &file, self.line)?;
        self.state
            .store(std::ptr::from_ref(site).cast_mut(), Release);
        Some(site)
    }
}

/// Text that must be there. A null pointer is counted.
///
/// # Safety
/// `start` is null, or a C string that lasts for `'a`.
#[inline(always)]
pub(crate) unsafe fn text<'a>(start: *const c_char) -> Option<Cow<'a, str>> {
    if start.is_null() {
        binding::count_misuse();
    }
    // SAFETY: the caller's promise.
    unsafe { optional_text(start) }
}

/// # Safety
/// As for [`text`].
#[inline(always)]
unsafe fn optional_text<'a>(start: *const c_char) -> Option<Cow<'a, str>> {
    // SAFETY: no byte past the terminator is read, and ASCII is UTF-8.
    (!start.is_null()).then(|| unsafe {
        let bytes = slice::from_raw_parts(start.cast(), libc::strnlen(start, MAX_TEXT_READ));
        if bytes.is_ascii() {
            str::from_utf8_unchecked(bytes).into()
        } else {
            String::from_utf8_lossy(bytes)
        }
    })
}

/// Lends `record` the arguments in the library's form. One with no name is counted and left out.
///
/// # Safety
/// `first` is null or the first of `count` arguments, whose pointers are null or C strings.
#[inline(always)]
pub(crate) unsafe fn with_arguments<T>(
    first: *const Argument,
    count: usize,
    record: impl FnOnce(&[private::Argument<'_>]) -> T,
) -> T {
    if count == 0 {
        return record(&[]);
    }
    if first.is_null() {
        binding::count_misuse();
        return record(&[]);
    }
    // SAFETY: the caller's promise.
    let read = |argument: &Argument| unsafe {
        let is_text = argument.kind == 0;
        let value = if is_text {
            text(argument.text)?
        } else {
            "".into()
        };
        Some((text(argument.name)?, value, argument.kind, argument.bits))
    };
    // SAFETY: the caller's promise.
    let given = unsafe { slice::from_raw_parts(first, count) };
    // Filled in place: each move of a list costs a debug build 2 KiB of the thread's stack.
    let mut texts = SmallVec::<[_; USUAL_ARGUMENTS]>::new();
    texts.extend(given.iter().filter_map(read));
    let mut arguments = SmallVec::<[_; USUAL_ARGUMENTS]>::new();
    arguments.extend(texts.iter().map(|(name, text, kind, bits)| {
        private::Argument::of(name, Value::from_bits(*kind, *bits, text))
    }));
    record(&arguments)
}
