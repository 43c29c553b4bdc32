//! Buffers, for the records that the SDK has no callbacks for.

use std::slice;

use super::abi::{self, Data, RecordHeader};
use super::sdk::call;
use super::{Context, Sdk, Setup};
use crate::{Error, guard};

/// Where the SDK keeps records until it is [flushed](Sdk::flush), or half full.
#[derive(Clone, Copy, Debug)]
pub struct Buffer(pub(super) u64);

impl Sdk {
    /// Waits until the buffer's records have reached their handler.
    pub fn flush(&self, buffer: Buffer) -> Result<(), Error> {
        // SAFETY: the type is the function's.
        let flush: abi::FlushBuffer =
            unsafe { self.library.function(c"rocprofiler_flush_buffer")? };
        self.call_with_handle("rocprofiler_flush_buffer", flush, buffer.0)
    }
}

impl Setup<'_> {
    /// Creates a buffer of `bytes`. The SDK allocates 32 times that.
    ///
    /// `handler` runs on a thread of the SDK's. A header's record lives until it returns.
    pub(super) fn buffer<H: Fn(RecordHeader) + Sync + 'static>(
        &self,
        context: Context,
        bytes: usize,
        handler: H,
    ) -> Result<Buffer, Error> {
        let (data, mut handle) = (Box::into_raw(Box::new(handler)).cast(), 0);
        // The discarding policy loses the records of every second flush, without counting them.
        let (policy, deliver) = (abi::LOSSLESS, deliver::<H>);
        // SAFETY: the type is the function's, and the handler lives for ever.
        unsafe {
            call!(self.sdk, c"rocprofiler_create_buffer": abi::CreateBuffer,
                (context.0, bytes, bytes / 2, policy, deliver, data, &mut handle))
        }?;
        Ok(Buffer(handle))
    }
}

unsafe extern "C" fn deliver<H: Fn(RecordHeader)>(
    _context: u64,
    _buffer: u64,
    headers: *const *const RecordHeader,
    count: usize,
    handler: Data,
    _dropped: u64,
) {
    if count > 0 {
        // SAFETY: the data is a leaked `H`, and the SDK passes `count` headers.
        unsafe {
            let headers = slice::from_raw_parts(headers, count).iter();
            headers.for_each(|&header| guard::run(|| (*handler.cast::<H>())(*header)));
        }
    }
}
