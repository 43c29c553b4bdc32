//! Shared libraries, which are opened and never closed.

use std::ffi::{CStr, CString, OsStr, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::ptr::{self, NonNull};

use crate::Error;

/// A vendor's library. It is never unloaded, because it may have threads and exit handlers.
#[derive(Clone, Copy, Debug)]
pub struct Library(NonNull<c_void>);

// SAFETY: the loader's handles may be used from any thread.
unsafe impl Send for Library {}
// SAFETY: as above.
unsafe impl Sync for Library {}

impl Library {
    /// The library of this name, if the process has loaded it.
    pub fn loaded(name: &str) -> Option<Self> {
        Self::dlopen(Path::new(name), libc::RTLD_NOLOAD).ok()
    }

    /// Loads a library. `None` if the loader fails.
    pub fn load(path: &Path) -> Option<Self> {
        Self::open(path, false).ok()
    }

    /// Loads a library, with `RTLD_GLOBAL` if `global` is set.
    pub(crate) fn open(path: &Path, global: bool) -> Result<Self, Error> {
        Self::dlopen(path, if global { libc::RTLD_GLOBAL } else { 0 })
    }

    fn dlopen(path: &Path, flags: c_int) -> Result<Self, Error> {
        let path = CString::new(path.as_os_str().as_bytes())
            .map_err(|_| Error::Load(format!("{path:?} holds a NUL")))?;
        // SAFETY: the vendors' initialisers are sound to run. `dlerror`'s text is copied at once.
        unsafe {
            let handle = libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | flags);
            NonNull::new(handle).map(Self).ok_or_else(|| {
                let reason = NonNull::new(libc::dlerror());
                let reason = reason.map(|text| CStr::from_ptr(text.as_ptr()).to_string_lossy());
                Error::Load(reason.unwrap_or_default().into_owned())
            })
        }
    }

    /// The file that it was loaded from.
    pub fn path(self) -> Option<PathBuf> {
        /// The beginning of glibc's `link_map`.
        #[repr(C)]
        struct LinkMap {
            address: usize,
            name: *const std::ffi::c_char,
        }
        let mut map = ptr::null::<LinkMap>();
        // SAFETY: that request stores a pointer to the library's entry, which lasts as long as it.
        unsafe {
            libc::dlinfo(
                self.0.as_ptr(),
                libc::RTLD_DI_LINKMAP,
                (&raw mut map).cast(),
            );
            let name = CStr::from_ptr(map.as_ref()?.name);
            Some(OsStr::from_bytes(name.to_bytes()).into())
        }
    }

    /// The function `name`.
    ///
    /// # Safety
    ///
    /// `F` must be a pointer to a function of the symbol's type.
    pub unsafe fn function<F: Copy>(self, name: &'static CStr) -> Result<F, Error> {
        const { assert!(size_of::<F>() == size_of::<*mut c_void>()) };
        let address = self.symbol(name).ok_or(Error::MissingFunction(name))?;
        // SAFETY: the type is the caller's promise.
        Ok(unsafe { std::mem::transmute_copy(&address) })
    }

    /// The address of the symbol `name`.
    pub fn symbol(self, name: &CStr) -> Option<NonNull<c_void>> {
        // SAFETY: the handle is live.
        NonNull::new(unsafe { libc::dlsym(self.0.as_ptr(), name.as_ptr()) })
    }
}

/// Whether `name` is among the process's global symbols.
pub fn has_global_symbol(name: &CStr) -> bool {
    global_symbol(name).is_some()
}

/// The address of `name` among the process's global symbols.
pub(crate) fn global_symbol(name: &CStr) -> Option<NonNull<c_void>> {
    // SAFETY: the name is a C string. An error is taken, or the program's next `dlerror` would have it.
    unsafe {
        let address = NonNull::new(libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()));
        libc::dlerror();
        address
    }
}

/// The file that `address` was loaded from.
pub(crate) fn file_of(address: *const c_void) -> Option<PathBuf> {
    place_of(address.addr()).map(|(file, _)| file)
}

/// That file, and how far `address` is from where the file was loaded.
pub fn place_of(address: usize) -> Option<(PathBuf, usize)> {
    let mut info = libc::Dl_info {
        dli_fname: ptr::null(),
        dli_fbase: ptr::null_mut(),
        dli_sname: ptr::null(),
        dli_saddr: ptr::null_mut(),
    };
    // SAFETY: `dladdr` takes any address, and the name that it gives lasts as long as the library.
    let name = unsafe {
        (libc::dladdr(ptr::without_provenance(address), &mut info) != 0
            && !info.dli_fname.is_null())
        .then(|| CStr::from_ptr(info.dli_fname))?
    };
    let offset = address.wrapping_sub(info.dli_fbase.addr());
    Some((OsStr::from_bytes(name.to_bytes()).into(), offset))
}
