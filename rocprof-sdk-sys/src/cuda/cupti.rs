//! Loading `libcupti`, and the calls that need no subscription.

use std::ffi::{CStr, c_char, c_void};
use std::path::{Path, PathBuf};
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::driver::query;
use super::{Api, BufferLimits, Listener, Purpose, buffers};
use crate::Error;
use crate::library::{Library, file_of};

/// An upper bound on callback ids. CUDA 13's end at 806.
const MAX_FUNCTION_ID: u32 = 2048;

/// A static, because CUPTI's buffer callbacks have no user data.
static OPENED: OnceLock<Cupti> = OnceLock::new();
/// Set by a fork handler. Every callback reads it, so comparing process ids would cost too much.
static IS_INHERITED: AtomicBool = AtomicBool::new(false);

macro_rules! functions {
    ($($field:ident($($parameter:ty),*) = $name:literal;)*) => {
        #[derive(Debug)]
        pub(super) struct Functions {
            $(pub(super) $field: unsafe extern "C" fn($($parameter),*) -> u32,)*
        }

        impl Functions {
            fn find(library: Library) -> Result<Self, Error> {
                // SAFETY: each field has its function's type.
                unsafe { Ok(Self { $($field: library.function($name)?,)* }) }
            }
        }
    };
}

type Callback = unsafe extern "C" fn(*const Cupti, u32, u32, *const c_void);
type BufferRequested = unsafe extern "C" fn(*mut *mut u8, *mut usize, *mut usize);
type BufferCompleted = unsafe extern "C" fn(*mut c_void, u32, *mut u8, usize, usize);

functions! {
    version(*mut u32) = c"cuptiGetVersion";
    status_name(u32, *mut *const c_char) = c"cuptiGetResultString";
    function_name(u32, u32, *mut *const c_char) = c"cuptiGetCallbackName";
    node_id(*const c_void, *mut u64) = c"cuptiGetGraphNodeId";
    context_id(usize, *mut u32) = c"cuptiGetContextId";
    stream_id(usize, *const c_void, u8, *mut u32) = c"cuptiGetStreamIdEx";
    subscribe(*mut usize, Callback, *const Cupti) = c"cuptiSubscribe";
    unsubscribe(usize) = c"cuptiUnsubscribe";
    finalize() = c"cuptiFinalize";
    enable_callback(u32, usize, u32, u32) = c"cuptiEnableCallback";
    enable_domain(u32, usize, u32) = c"cuptiEnableDomain";
    set_clock(extern "C" fn() -> u64) = c"cuptiActivityRegisterTimestampCallback";
    set_buffers(BufferRequested, BufferCompleted) = c"cuptiActivityRegisterCallbacks";
    enable_activity(u32) = c"cuptiActivityEnable";
    disable_activity(u32) = c"cuptiActivityDisable";
    flush(u32) = c"cuptiActivityFlushAll";
    next_record(*const u8, usize, *mut *const u8) = c"cuptiActivityGetNextRecord";
    dropped(*mut c_void, u32, *mut usize) = c"cuptiActivityGetNumDroppedRecords";
}

/// A loaded `libcupti`. A process uses one.
#[derive(Debug)]
pub struct Cupti {
    pub(super) functions: Functions,
    pub(super) listener: &'static dyn Listener,
    pub(super) limits: BufferLimits,
    pub(super) pool: buffers::Pool,
    /// Of the driver's functions, indexed by callback id.
    purposes: OnceLock<Vec<Purpose>>,
    pub(super) is_subscribed: AtomicBool,
    pub(super) library: Library,
    path: PathBuf,
}

impl Cupti {
    /// The CUDA major versions whose CUPTI is known, newest first.
    pub const MAJOR_VERSIONS: [u32; 2] = [13, 12];

    /// The library's file name in a major version of CUDA.
    pub fn file_name(major: u32) -> String {
        format!("libcupti.so.{major}")
    }

    /// Loads the library at `path`, unless one is open already.
    ///
    /// # Errors
    /// If it cannot be loaded, or lacks a function.
    pub fn open(
        path: &Path,
        listener: &'static dyn Listener,
        limits: BufferLimits,
    ) -> Result<&'static Self, Error> {
        if let Some(cupti) = OPENED.get() {
            return Ok(cupti);
        }
        let library = Library::open(path, false)?;
        let functions = Functions::find(library)?;
        let path = file_of(functions.version as *const c_void).unwrap_or_else(|| path.into());
        extern "C" fn in_child() {
            IS_INHERITED.store(true, Relaxed);
        }
        // SAFETY: the handler only stores a flag.
        unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
        Ok(OPENED.get_or_init(|| Self {
            functions,
            listener,
            limits,
            pool: buffers::Pool::default(),
            purposes: OnceLock::new(),
            is_subscribed: AtomicBool::new(false),
            library,
            path,
        }))
    }

    /// The library, if it was opened in this process and not before a fork.
    pub fn opened() -> Option<&'static Self> {
        OPENED.get().filter(|_| !Self::is_inherited())
    }

    /// Whether it was opened before a fork, which takes its thread and may leave its locks held.
    pub fn is_inherited() -> bool {
        IS_INHERITED.load(Relaxed)
    }

    /// The file that it was loaded from.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Its `CUPTI_API_VERSION`.
    pub fn version(&self) -> u32 {
        // SAFETY: it writes one u32.
        query(|version| unsafe { (self.functions.version)(version) }).unwrap_or(0)
    }

    /// The purpose of each of the driver's functions, indexed by callback id.
    #[inline]
    pub fn purposes(&self) -> &[Purpose] {
        let of = |id| (self.function_name(Api::Driver, id)).map_or(Purpose::Other, Purpose::of);
        (self.purposes).get_or_init(|| (0..MAX_FUNCTION_ID).map(of).collect())
    }

    /// The name of a function.
    pub fn function_name(&self, api: Api, id: u32) -> Option<&'static str> {
        // SAFETY: it writes one pointer, to a static string.
        unsafe { static_text(|name| (self.functions.function_name)(api.domain(), id, name)) }
    }

    /// # Safety
    /// `parameters` is the struct that `function` takes, with valid pointers.
    pub(super) unsafe fn call<T>(
        &self,
        function: &'static CStr,
        parameters: *mut T,
    ) -> Result<(), Error> {
        // SAFETY: the caller's promise.
        let status = unsafe {
            self.library
                .function::<unsafe extern "C" fn(*mut T) -> u32>(function)?(parameters)
        };
        self.check(function.to_str().unwrap_or_default(), status)
    }

    pub(super) fn check(&self, function: &'static str, status: u32) -> Result<(), Error> {
        if status == 0 {
            return Ok(());
        }
        // SAFETY: it writes one pointer, to a static string.
        let name = unsafe { static_text(|name| (self.functions.status_name)(status, name)) };
        Err(Error::Call {
            function,
            status: name.map_or_else(|| format!("error {status}"), str::to_owned),
        })
    }
}

/// # Safety
/// If `call` succeeds, it has stored null or a pointer to a static C string.
unsafe fn static_text(call: impl FnOnce(*mut *const c_char) -> u32) -> Option<&'static str> {
    let mut text = ptr::null();
    let is_set = call(&raw mut text) == 0 && !text.is_null();
    // SAFETY: the caller's promise.
    is_set.then(|| unsafe { CStr::from_ptr(text) }.to_str().ok())?
}

/// # Safety
/// `text` is null, or a C string that lasts for `'a`.
pub(super) unsafe fn text_or_empty<'a>(text: *const c_char) -> &'a CStr {
    if text.is_null() {
        c""
    } else {
        // SAFETY: the caller's promise.
        unsafe { CStr::from_ptr(text) }
    }
}
