//! Queries the CUDA driver about itself and its devices, without initialising it.

use std::ffi::{CStr, c_char, c_int};

use super::abi;
use crate::{Error, Library};

const PROPERTIES: [(&str, u32); 10] = [
    ("multiprocessor_count", abi::MULTIPROCESSORS),
    ("warp_size", abi::WARP_SIZE),
    ("clock_rate_khz", abi::CLOCK_KHZ),
    ("memory_clock_rate_khz", abi::MEMORY_CLOCK_KHZ),
    ("global_memory_bus_width", abi::MEMORY_BUS_BITS),
    ("l2_cache_size", abi::L2_BYTES),
    ("max_threads_per_block", abi::MAX_BLOCK_THREADS),
    (
        "max_threads_per_multiprocessor",
        abi::MAX_MULTIPROCESSOR_THREADS,
    ),
    (
        "max_shared_memory_per_multiprocessor",
        abi::MULTIPROCESSOR_SHARED_BYTES,
    ),
    (
        "max_registers_per_multiprocessor",
        abi::MULTIPROCESSOR_REGISTERS,
    ),
];

/// A `CUcontext`. Holding one does not keep the context alive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Context(pub(super) usize);

/// A loaded `libcuda`.
#[derive(Debug)]
pub struct Driver {
    version: unsafe extern "C" fn(*mut c_int) -> u32,
    count: unsafe extern "C" fn(*mut c_int) -> u32,
    device: unsafe extern "C" fn(*mut c_int, c_int) -> u32,
    name: GetText,
    bus_id: GetText,
    memory: unsafe extern "C" fn(*mut usize, c_int) -> u32,
    attribute: unsafe extern "C" fn(*mut c_int, u32, c_int) -> u32,
}

type GetText = unsafe extern "C" fn(*mut c_char, c_int, c_int) -> u32;

/// A GPU that the process can use.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Device {
    /// The product's name.
    pub name: String,
    /// Its PCI address, such as `0000:3B:00.0`.
    pub bus_id: String,
    /// Its compute capability, major and minor.
    pub capability: (u32, u32),
    /// Its sizes and rates, named after the driver's attributes.
    pub properties: Vec<(&'static str, u64)>,
}

impl Driver {
    /// Loads the driver's library.
    ///
    /// # Errors
    /// If it is not installed.
    pub fn open() -> Result<Self, Error> {
        let library = libcuda()?;
        // SAFETY: each field has its function's type.
        unsafe {
            Ok(Self {
                version: library.function(c"cuDriverGetVersion")?,
                count: library.function(c"cuDeviceGetCount")?,
                device: library.function(c"cuDeviceGet")?,
                name: library.function(c"cuDeviceGetName")?,
                bus_id: library.function(c"cuDeviceGetPCIBusId")?,
                memory: library.function(c"cuDeviceTotalMem_v2")?,
                attribute: library.function(c"cuDeviceGetAttribute")?,
            })
        }
    }

    /// The latest CUDA that it supports, major and minor.
    pub fn version(&self) -> Option<(u32, u32)> {
        // SAFETY: it writes one int.
        let version = query(|version| unsafe { (self.version)(version) })?.cast_unsigned();
        Some((version / 1000, version % 1000 / 10))
    }

    /// How many devices the process sees. It sees none until it has started CUDA.
    pub fn device_count(&self) -> u32 {
        // SAFETY: it writes one int.
        query(|count| unsafe { (self.count)(count) }).map_or(0, c_int::cast_unsigned)
    }

    /// Describes a device, once the process has started CUDA.
    pub fn device(&self, ordinal: u32) -> Option<Device> {
        // SAFETY: it writes one int.
        let device = query(|device| unsafe { (self.device)(device, ordinal.cast_signed()) })?;
        let attribute = |attribute| {
            // SAFETY: it writes one int.
            query(|value| unsafe { (self.attribute)(value, attribute, device) })
                .map(c_int::cast_unsigned)
        };
        let text = |get: GetText| {
            // SAFETY: it writes no more bytes than it is told.
            let words: [u64; 32] =
                query(|to: *mut [u64; 32]| unsafe { get(to.cast(), 255, device) })?;
            let bytes = words.map(u64::to_ne_bytes).concat();
            Some(
                CStr::from_bytes_until_nul(&bytes)
                    .ok()?
                    .to_string_lossy()
                    .into_owned(),
            )
        };
        // SAFETY: it writes one size.
        let memory = query(|bytes| unsafe { (self.memory)(bytes, device) });
        let properties = PROPERTIES
            .into_iter()
            .filter_map(|(name, id)| Some((name, attribute(id)?.into())))
            .chain(memory.map(|bytes| ("total_memory", bytes as u64)));
        Some(Device {
            name: text(self.name)?,
            bus_id: text(self.bus_id).unwrap_or_default(),
            capability: (
                attribute(abi::COMPUTE_MAJOR)?,
                attribute(abi::COMPUTE_MINOR)?,
            ),
            properties: properties.collect(),
        })
    }
}

/// The device of this thread's current context.
pub fn current_device() -> Option<u32> {
    type GetDevice = unsafe extern "C" fn(*mut c_int) -> u32;
    // SAFETY: the type is the function's, and it writes one int.
    unsafe {
        let get: GetDevice = libcuda().ok()?.function(c"cuCtxGetDevice").ok()?;
        query(|device| get(device)).map(c_int::cast_unsigned)
    }
}

pub(super) fn libcuda() -> Result<Library, Error> {
    Library::open("libcuda.so.1".as_ref(), false)
}

/// The value that a call writes to its output parameter, if it succeeds.
pub(super) fn query<T: Default>(call: impl FnOnce(*mut T) -> u32) -> Option<T> {
    let mut value = T::default();
    (call(&raw mut value) == 0).then_some(value)
}
