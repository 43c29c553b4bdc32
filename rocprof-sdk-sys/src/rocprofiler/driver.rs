//! The kernel driver's events, which the SDK delivers only through buffers, from ROCm 7 on.

use std::ffi::c_int;
use std::{ptr, slice};

use super::abi::{self, Data, read_sized};
use super::kind::KindQueries;
use super::{Context, Error, Kind, Sdk, Setup};

/// The SDK gives a buffer 32 times its size in memory.
const BUFFER_BYTES: usize = 16 << 10;

/// Something that the driver did to this process.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's type describes it")]
pub enum DriverEvent {
    Migration(abi::Migration),
    Eviction(abi::Eviction),
    Dropped(abi::DroppedEvents),
}

/// Where the SDK keeps events until it is [flushed](Sdk::flush), or half full.
#[derive(Clone, Copy, Debug)]
pub struct Buffer(pub(super) u64);

impl DriverEvent {
    /// The names of the kinds, in the order of the variants.
    pub const KINDS: [&str; 3] = ["KFD_PAGE_MIGRATE", "KFD_QUEUE", "KFD_EVENT_DROPPED_EVENTS"];
}

struct Listener {
    kind: Kind,
    handler: Box<dyn Fn(DriverEvent) + Sync>,
}

impl Sdk {
    /// Those of [`DriverEvent::KINDS`] that this version has.
    pub fn driver_kinds(&self) -> Vec<Kind> {
        self.buffer_kinds(|name| DriverEvent::KINDS.contains(&name))
    }

    fn buffer_kinds(&self, is_wanted: impl Fn(&str) -> bool) -> Vec<Kind> {
        let names = [
            c"rocprofiler_iterate_buffer_tracing_kinds",
            c"rocprofiler_iterate_buffer_tracing_kind_operations",
            c"rocprofiler_query_buffer_tracing_kind_name",
            c"rocprofiler_query_buffer_tracing_kind_operation_name",
        ];
        let queries = KindQueries::resolve(self.library, names);
        let kinds = queries.map(|it| it.kinds(is_wanted));
        kinds.unwrap_or_default()
    }

    /// Waits until the buffer's events have reached their handler.
    pub fn flush(&self, buffer: Buffer) -> Result<(), Error> {
        // SAFETY: the type is the function's.
        let flush: abi::FlushBuffer =
            unsafe { self.library.function(c"rocprofiler_flush_buffer")? };
        self.call_with_handle("flush_buffer", flush, buffer.0)
    }
}

impl Setup<'_> {
    /// Sends the events of one of the [`driver_kinds`](Sdk::driver_kinds) to `handler`, on a thread
    /// of the SDK's, while `context` runs. The SDK aborts here if it cannot open `/dev/kfd`.
    pub fn trace_driver(
        &self,
        context: Context,
        kind: &Kind,
        handler: impl Fn(DriverEvent) + Sync + 'static,
    ) -> Result<Buffer, Error> {
        let (sdk, mut buffer) = (self.sdk, 0);
        let listener = Box::into_raw(Box::new(Listener {
            kind: kind.clone(),
            handler: Box::new(handler),
        }));
        // SAFETY: the types are the functions', and the listener lives for ever.
        unsafe {
            let create: abi::CreateBuffer = sdk.library.function(c"rocprofiler_create_buffer")?;
            let configure: abi::ConfigureBuffered =
                (sdk.library).function(c"rocprofiler_configure_buffer_tracing_service")?;
            // The other policy loses every second flush's records, uncounted.
            let (size, policy, data) = (BUFFER_BYTES, abi::LOSSLESS, listener.cast());
            let status = create(
                context.0,
                size,
                size / 2,
                policy,
                on_records,
                data,
                &mut buffer,
            );
            sdk.check("create_buffer", status)?;
            // The SDK pairs beginnings with ends only for a context that takes them singly too.
            let singly = kind.name().replace("KFD_", "KFD_EVENT_");
            for kind in sdk.buffer_kinds(|name| name == kind.name() || name == singly) {
                let status = configure(context.0, kind.id, ptr::null(), 0, buffer);
                sdk.check("configure_buffer_tracing_service", status)?;
            }
        }
        Ok(Buffer(buffer))
    }
}

unsafe extern "C" fn on_records(
    _context: u64,
    _buffer: u64,
    headers: *const *const abi::RecordHeader,
    count: usize,
    listener: Data,
    _dropped: u64,
) {
    if count == 0 {
        return;
    }
    // SAFETY: the data is a leaked listener, and the SDK lends `count` headers with their records.
    // The kind says which struct a record is, and each begins with its size.
    unsafe {
        let Listener { kind, handler } = &*listener.cast::<Listener>();
        let headers = slice::from_raw_parts(headers, count).iter().map(|&it| *it);
        for header in headers.filter(|header| header.kind as c_int == kind.id) {
            handler(
                match DriverEvent::KINDS
                    .iter()
                    .position(|&name| name == kind.name())
                {
                    Some(0) => DriverEvent::Migration(read_sized(header.payload)),
                    Some(1) => DriverEvent::Eviction(read_sized(header.payload)),
                    Some(2) => DriverEvent::Dropped(read_sized(header.payload)),
                    _ => return,
                },
            );
        }
    }
}
