//! The process's GPU, and memory on it.

use std::cell::Cell;
use std::ffi::{CStr, CString, c_int};
use std::sync::OnceLock;

use crate::driver::{Driver, Handle, Vendor};
use crate::{Error, Result, hiprtc};

const HIP_WALL_CLOCK_RATE: c_int = 10017;

/// The first GPU of the machine, with the kernels loaded.
#[derive(Debug)]
pub struct Gpu {
    driver: &'static Driver,
    /// CUDA's primary context, which each thread must make current.
    context: Option<Handle>,
    name: String,
    pub(crate) kernels: Kernels,
    /// The rate of the clock that `spin` reads.
    pub(crate) clock_khz: u64,
}

#[derive(Debug)]
pub(crate) struct Kernels {
    pub(crate) empty: Handle,
    pub(crate) spin: Handle,
    pub(crate) iota: Handle,
    pub(crate) scramble: Handle,
    pub(crate) accumulate: Handle,
}

impl Gpu {
    /// Starts HIP, or failing that CUDA, on the first call. The error says why neither worked.
    pub fn open() -> Result<&'static Self> {
        static GPU: OnceLock<Result<Gpu>> = OnceLock::new();
        let gpu = GPU.get_or_init(|| {
            Self::start(Vendor::Amd).or_else(|hip| {
                Self::start(Vendor::Nvidia)
                    .map_err(|cuda| Error(format!("no GPU (HIP: {hip}; CUDA: {cuda})")))
            })
        });
        gpu.as_ref().map_err(Error::clone)
    }

    fn start(vendor: Vendor) -> Result<Self> {
        // A runtime that has begun to start has threads, and must never be unloaded.
        let driver: &'static Driver = Box::leak(Box::new(Driver::load(vendor)?));
        let mut device = 0;
        let mut name = [0u8; 256];
        let (mut context, mut clock_khz) = (None, 1_000_000);
        // SAFETY: every pointer is to a local of the size that the function writes.
        let image = unsafe {
            driver.init(0)?;
            driver.device(&mut device, 0)?;
            driver.device_name(name.as_mut_ptr().cast(), 255, device)?;
            match vendor {
                Vendor::Amd => {
                    driver.device_attribute(&mut clock_khz, HIP_WALL_CLOCK_RATE, device)?;
                    hiprtc::compile(&terminated(include_str!("kernels.hip")))?
                }
                Vendor::Nvidia => {
                    let context = context.insert(Handle::default());
                    driver.retain_context(context, device)?;
                    driver.set_context(*context)?;
                    terminated(include_str!("kernels.ptx")).into_bytes_with_nul()
                }
            }
        };
        let name = CStr::from_bytes_until_nul(&name).unwrap_or_default();
        Ok(Self {
            driver,
            context,
            name: name.to_string_lossy().into_owned(),
            kernels: Kernels::load(driver, image.leak())?,
            clock_khz: clock_khz.unsigned_abs().into(),
        })
    }

    /// Whose GPU it is.
    pub fn vendor(&self) -> Vendor {
        self.driver.vendor
    }

    /// The device's product name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Device memory for `len` numbers, not yet set.
    pub fn buffer(&'static self, len: u32) -> Result<Buffer> {
        let mut address = Handle::default();
        let bytes = len as usize * size_of::<u32>();
        // SAFETY: the pointer is to a local handle.
        unsafe { self.driver()?.allocate(&mut address, bytes)? };
        Ok(Buffer {
            gpu: self,
            address,
            len,
        })
    }

    /// Waits for all work on the device.
    pub fn synchronize(&self) -> Result {
        // SAFETY: it takes no arguments.
        unsafe { self.driver()?.synchronize() }
    }

    /// The driver, ready for calls from this thread.
    pub(crate) fn driver(&self) -> Result<&Driver> {
        thread_local!(static CONTEXT_IS_CURRENT: Cell<bool> = const { Cell::new(false) });
        if let Some(context) = self.context
            && !CONTEXT_IS_CURRENT.get()
        {
            // SAFETY: the context is retained for the life of the process.
            unsafe { self.driver.set_context(context)? };
            CONTEXT_IS_CURRENT.set(true);
        }
        Ok(self.driver)
    }
}

impl Kernels {
    fn load(driver: &Driver, image: &'static [u8]) -> Result<Self> {
        let mut module = Handle::default();
        // SAFETY: the image is a code object or terminated PTX, and outlives the module.
        unsafe { driver.load_module(&mut module, image.as_ptr())? };
        let find = |name: &CStr| {
            let mut function = Handle::default();
            // SAFETY: the module is never unloaded.
            unsafe { driver.function(&mut function, module, name.as_ptr()) }.map(|()| function)
        };
        Ok(Self {
            empty: find(c"empty")?,
            spin: find(c"spin")?,
            iota: find(c"iota")?,
            scramble: find(c"scramble")?,
            accumulate: find(c"accumulate")?,
        })
    }
}

fn terminated(source: &str) -> CString {
    CString::new(source).expect("kernel sources hold no NUL")
}

/// An array of `u32` on the device. Dropping it waits for the device's work.
#[derive(Debug)]
pub struct Buffer {
    gpu: &'static Gpu,
    pub(crate) address: Handle,
    pub(crate) len: u32,
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: the address is ours, and both vendors wait for work in flight before freeing.
        let _ = (self.gpu.driver()).and_then(|driver| unsafe { driver.free(self.address) });
    }
}
