//! Ordered, asynchronous work: kernels, copies and graphs.

use std::ffi::{c_int, c_void};
use std::marker::PhantomData;
use std::ptr;
use std::sync::RwLock;

use crate::driver::Handle;
use crate::{Buffer, Error, Gpu, Result};

const BLOCK: u32 = 256;
const CAPTURE_THREAD_LOCAL: c_int = 1;

/// A queue of device work. Methods return once the work is queued, unless they say otherwise.
#[derive(Debug)]
pub struct Stream {
    gpu: &'static Gpu,
    handle: Handle,
    /// Keeps copies out of graphs, which would outlive the host memory that they name.
    capturing: RwLock<()>,
}

const NON_BLOCKING: u32 = 1;

impl Gpu {
    /// A new stream, which does not wait for the default one.
    pub fn stream(&'static self) -> Result<Stream> {
        let mut handle = Handle::default();
        // SAFETY: the pointer is to a local handle.
        unsafe { self.driver()?.create_stream(&mut handle, NON_BLOCKING)? };
        Ok(Stream::new(self, handle))
    }

    /// The null stream.
    pub fn default_stream(&'static self) -> Stream {
        Stream::new(self, Stream::NULL)
    }

    /// The null stream by its other name, `hipStreamLegacy`.
    pub fn legacy_stream(&'static self) -> Stream {
        Stream::new(self, Stream::LEGACY)
    }

    /// `hipStreamPerThread`: a different stream for each thread that uses it.
    pub fn per_thread_stream(&'static self) -> Stream {
        Stream::new(self, Stream::PER_THREAD)
    }
}

impl Stream {
    const NULL: Handle = Handle(0);
    const LEGACY: Handle = Handle(1);
    const PER_THREAD: Handle = Handle(2);

    fn new(gpu: &'static Gpu, handle: Handle) -> Self {
        Self {
            gpu,
            handle,
            capturing: RwLock::new(()),
        }
    }

    /// The vendor's handle, for calls that this crate does not make.
    pub fn handle(&self) -> usize {
        self.handle.0
    }

    /// Launches the kernel `empty`, which does nothing.
    pub fn empty(&self) -> Result {
        // SAFETY: it has no parameters.
        unsafe { self.launch(self.gpu.kernels.empty, 1, &[]) }
    }

    /// Launches the kernel `spin`, which runs for `nanoseconds`. With `u64::MAX` it never ends.
    pub fn spin(&self, nanoseconds: u64) -> Result {
        let ticks = (nanoseconds.checked_mul(self.gpu.clock_khz))
            .map_or(u64::MAX, |product| product.div_ceil(1_000_000));
        // SAFETY: its one parameter is a u64.
        unsafe { self.launch(self.gpu.kernels.spin, 1, &[argument(&ticks)]) }
    }

    /// Launches the kernel `iota`, which counts up from `first`.
    pub fn iota(&self, data: &Buffer, first: u32) -> Result {
        // SAFETY: its third parameter is a u32.
        unsafe { self.launch_over(self.gpu.kernels.iota, data, argument(&first)) }
    }

    /// Launches the kernel `scramble`, which hashes each element `rounds` times.
    pub fn scramble(&self, data: &Buffer, rounds: u32) -> Result {
        // SAFETY: its third parameter is a u32.
        unsafe { self.launch_over(self.gpu.kernels.scramble, data, argument(&rounds)) }
    }

    /// Launches the kernel `accumulate`, which adds every element to `total[0]`, wrapping.
    pub fn accumulate(&self, data: &Buffer, total: &Buffer) -> Result {
        if total.len == 0 {
            return Err(Error("the total's buffer is empty".into()));
        }
        // SAFETY: its third parameter is the address of one u32.
        unsafe { self.launch_over(self.gpu.kernels.accumulate, data, argument(&total.address)) }
    }

    /// Sets every element to `value`, with the vendor's memset.
    pub fn fill(&self, data: &Buffer, value: u32) -> Result {
        // SAFETY: the length is the buffer's own.
        unsafe { (self.gpu.driver()?).fill(data.address, value, data.len as usize, self.handle) }
    }

    /// Copies to the device. Returns once `from` has been read.
    pub fn upload(&self, to: &Buffer, from: &[u32]) -> Result {
        if from.len() != to.len as usize {
            return Err(Error(format!(
                "{} numbers for a buffer of {}",
                from.len(),
                to.len
            )));
        }
        let _guard = self.capturing.try_read().map_err(|_| copy_in_graph())?;
        // SAFETY: the sizes agree, and both vendors consume pageable memory before returning.
        unsafe {
            (self.gpu.driver()?).upload(to.address, from.as_ptr(), size_of_val(from), self.handle)
        }
    }

    /// Copies from the device, and waits for the result.
    pub fn download(&self, from: &Buffer) -> Result<Vec<u32>> {
        let _guard = self.capturing.try_read().map_err(|_| copy_in_graph())?;
        let mut to = vec![0; from.len as usize];
        let bytes = size_of_val(to.as_slice());
        // SAFETY: the sizes agree, and `to` is not touched until the stream has been waited for.
        unsafe {
            (self.gpu.driver()?).download(to.as_mut_ptr(), from.address, bytes, self.handle)?
        };
        self.synchronize().map(|()| to)
    }

    /// Waits for the stream's work.
    pub fn synchronize(&self) -> Result {
        // SAFETY: the handle is live.
        unsafe { self.gpu.driver()?.synchronize_stream(self.handle) }
    }

    /// Records the kernels that `record` launches on this stream, without running them.
    pub fn capture<'buffers>(
        &self,
        record: impl FnOnce(&Self) -> Result + 'buffers,
    ) -> Result<Graph<'buffers>> {
        let busy = |_| Error("the stream is copying, or capturing already".into());
        let _guard = self.capturing.try_write().map_err(busy)?;
        let driver = self.gpu.driver()?;
        let (mut graph, mut executable) = (Handle::default(), Handle::default());
        // SAFETY: the handles are live, and the graph is used only until it is destroyed.
        unsafe {
            driver.begin_capture(self.handle, CAPTURE_THREAD_LOCAL)?;
            let recorded = record(self);
            driver.end_capture(self.handle, &mut graph)?;
            let built = recorded.and_then(|()| driver.instantiate(&mut executable, graph, 0));
            driver.destroy_graph(graph).and(built)?;
        }
        Ok(Graph {
            gpu: self.gpu,
            executable,
            buffers: PhantomData,
        })
    }

    /// Runs a captured graph.
    pub fn replay(&self, graph: &Graph<'_>) -> Result {
        // SAFETY: both handles are live.
        unsafe {
            self.gpu
                .driver()?
                .launch_graph(graph.executable, self.handle)
        }
    }

    /// `kernel` must take `data`'s address and length, and then what `third` points to.
    unsafe fn launch_over(&self, kernel: Handle, data: &Buffer, third: *const c_void) -> Result {
        let arguments = [argument(&data.address), argument(&data.len), third];
        // SAFETY: the caller's promise.
        unsafe { self.launch(kernel, data.len.max(1), &arguments) }
    }

    /// `arguments` must point to values of `kernel`'s parameter types.
    unsafe fn launch(&self, kernel: Handle, threads: u32, arguments: &[*const c_void]) -> Result {
        let (grid, block) = (threads.div_ceil(BLOCK), threads.min(BLOCK));
        let arguments = if arguments.is_empty() {
            ptr::null()
        } else {
            arguments.as_ptr()
        };
        let (driver, stream) = (self.gpu.driver()?, self.handle);
        // SAFETY: the caller's promise. The driver copies the values before it returns.
        unsafe {
            driver.launch(
                kernel,
                grid,
                1,
                1,
                block,
                1,
                1,
                0,
                stream,
                arguments,
                ptr::null(),
            )
        }
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        if self.handle.0 > Self::PER_THREAD.0 {
            // SAFETY: this stream was created for us, and its queued work still runs.
            let _ = (self.gpu.driver()).and_then(|d| unsafe { d.destroy_stream(self.handle) });
        }
    }
}

fn argument<T>(value: &T) -> *const c_void {
    ptr::from_ref(value).cast()
}

fn copy_in_graph() -> Error {
    Error("a graph cannot copy to or from the host".into())
}

/// Captured launches, ready to be replayed on any stream.
#[derive(Debug)]
pub struct Graph<'buffers> {
    gpu: &'static Gpu,
    executable: Handle,
    buffers: PhantomData<&'buffers Buffer>,
}

impl Drop for Graph<'_> {
    fn drop(&mut self) {
        // SAFETY: the graph is ours, and both vendors let a running replay finish.
        let _ = (self.gpu.driver()).and_then(|d| unsafe { d.destroy_executable(self.executable) });
    }
}
