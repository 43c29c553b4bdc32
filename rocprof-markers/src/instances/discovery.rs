//! How an instance with no recorder and the owner find each other, whichever is loaded first.

use std::ffi::CStr;
use std::ops::ControlFlow;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::SeqCst;

use super::{Link, note};
use crate::table::Table;

/// Under `rocprof-rs run`, it names a shared library that has a recorder. It is not part of the API.
pub const TOOL_VARIABLE: &CStr = c"ROCPROF_RS__TOOL";

/// The note of an instance that has a recorder. It leads to a [`Table`].
pub const TABLE_NOTE: u32 = 1;
/// The note of any instance. It leads to a pointer to the [`Link`], which is null unless the
/// instance has been loaded and has no recorder.
const LINK_NOTE: u32 = 2;

/// The table of the first recorder in the loader's list, to which later loads only append.
pub fn first_table() -> Option<&'static Table> {
    let mut first = None;
    note::for_each(TABLE_NOTE, &mut |table| {
        // SAFETY: such a note leads to a table. Whoever keeps it has its instance stay loaded.
        first = Some(unsafe { &*table.cast() });
        ControlFlow::Break(())
    });
    first
}

/// Attaches the instances that found no recorder when they were loaded. The owner calls it once.
pub fn attach_earlier_instances(owner: &'static Table) {
    note::for_each(LINK_NOTE, &mut |waiting| {
        // SAFETY: such a note leads to this pointer, and nothing is unloaded during the search.
        let link = unsafe { (*waiting.cast::<AtomicPtr<Link>>()).load(SeqCst).as_ref() };
        link.inspect(|link| link.attach(owner));
        ControlFlow::Continue(())
    });
}

#[cfg(not(feature = "disable"))]
mod at_load {
    use std::ptr;

    use super::*;
    use crate::instances::{LINK, local_recorder};

    static WAITING: AtomicPtr<Link> = AtomicPtr::new(ptr::null_mut());

    crate::__note!(LINK_NOTE, WAITING);

    /// Just after a recorder's constructor, which does this work for its own instance.
    #[used]
    #[unsafe(link_section = ".init_array.00201")]
    static CONSTRUCTOR: extern "C" fn() = find_owner;

    extern "C" fn find_owner() {
        if local_recorder().is_some() {
            return;
        }
        // Before the search, so that an owner which it misses does not miss this instance.
        WAITING.store(ptr::from_ref(&LINK).cast_mut(), SeqCst);
        // SAFETY: this is the calling thread's `errno`.
        let errno = unsafe { libc::__errno_location().read() };
        if let Some(owner) = first_table().or_else(load_tool) {
            (owner.stay_loaded)();
            LINK.attach(owner);
            (owner.load)(false);
        }
        // SAFETY: as above.
        unsafe { libc::__errno_location().write(errno) };
    }

    /// A privileged program does not let its user choose the code that it loads.
    fn load_tool() -> Option<&'static Table> {
        // SAFETY: the name is a C string, and so is a variable's value.
        unsafe {
            let path = libc::getenv(TOOL_VARIABLE.as_ptr());
            if path.is_null() || libc::getauxval(libc::AT_SECURE) != 0 {
                return None;
            }
            if libc::dlopen(path, libc::RTLD_NOW).is_null() {
                // The program is not to find our error there.
                libc::dlerror();
            }
        }
        first_table()
    }
}

/// Leaves an ELF note of type `$kind` that leads to the static `$target`. The note holds their
/// distance, which needs no relocation.
///
/// Put it beside the static, so that a linker that takes either from an archive takes both.
#[doc(hidden)]
#[macro_export]
macro_rules! __note {
    ($kind:expr, $target:ident) => {
        ::core::arch::global_asm!(
            ".pushsection .note.rocprof, \"a\", %note",
            ".balign 4",
            ".long 8, 4, {kind}",
            ".asciz \"rocprof\"",
            ".hidden {target}",
            ".long {target} - .",
            ".popsection",
            kind = const $kind,
            target = sym $target,
        );
    };
}
