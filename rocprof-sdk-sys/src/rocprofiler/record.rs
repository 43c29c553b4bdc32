//! Callback records, in one shape for every version.

use std::cell::Cell;
use std::ffi::{c_char, c_int, c_void};
use std::fmt;

use super::abi::{self, Data, Opaque, Text, read_sized};
use super::{Kind, Sdk};
use crate::{Error, guard};

/// The phase of an operation that a callback reports.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// It begins, or something is loaded.
    Enter,
    /// It ends, or something is unloaded.
    Exit,
    /// It has no duration.
    Instantaneous,
}

/// What a record is about.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's type describes it")]
pub enum Payload<'a> {
    CodeObject(abi::CodeObject<'a>),
    KernelSymbol(abi::KernelSymbol<'a>),
    HostFunction(abi::HostFunction<'a>),
    Dispatch(abi::Dispatch),
    MemoryCopy(abi::MemoryCopy),
    Allocation(abi::Allocation),
    Scratch(abi::Scratch),
    RuntimeStart(abi::RuntimeStart),
    /// An API call, which has [`Record::arguments`], or something that is not declared here.
    Other,
}

/// One callback. Handlers only borrow it, because its fields determine the payload's type.
#[derive(Debug)]
#[non_exhaustive]
pub struct Record<'a> {
    /// Which of its kind's operations this is.
    pub operation: i32,
    /// The operation's phase.
    pub phase: Phase,
    /// The SDK's id of the API call that it belongs to.
    pub correlation: u64,
    /// A word of the tool's, which the SDK keeps from `Enter` to `Exit`.
    pub user_data: &'a Cell<u64>,
    payload: *const c_void,
    raw: Raw<'a>,
    service: &'static Service,
}

#[derive(Debug)]
enum Raw<'a> {
    V0(&'a abi::RecordV0),
    V1(&'a abi::RecordV1),
}

impl<'a> Record<'a> {
    /// What the record is about.
    #[inline]
    pub fn payload(&self) -> Payload<'a> {
        let from = self.payload;
        if from.is_null() {
            return Payload::Other;
        }
        // SAFETY: the kind and operation say which struct it is, and each begins with its size.
        unsafe {
            match (self.service.payload_type, self.operation) {
                (PayloadType::Code, abi::CODE_OBJECT) => Payload::CodeObject(read_sized(from)),
                (PayloadType::Code, abi::KERNEL_SYMBOL) => Payload::KernelSymbol(read_sized(from)),
                (PayloadType::Code, abi::HOST_FUNCTION) => Payload::HostFunction(read_sized(from)),
                (PayloadType::Dispatch, _) => Payload::Dispatch(read_sized(from)),
                (PayloadType::Copy, _) => Payload::MemoryCopy(read_sized(from)),
                (PayloadType::Allocation, _) => Payload::Allocation(read_sized(from)),
                (PayloadType::Scratch, _) => Payload::Scratch(read_sized(from)),
                (PayloadType::Runtime, _) => Payload::RuntimeStart(read_sized(from)),
                (PayloadType::Code | PayloadType::Other, _) => Payload::Other,
            }
        }
    }

    /// Passes `visit` the name and value of each argument of an API call, as the SDK prints them.
    pub fn arguments(&self, mut visit: impl FnMut(&str, &str)) {
        type Visit<'a> = &'a mut dyn FnMut(&str, &str);
        unsafe extern "C" fn on_argument(
            _kind: c_int,
            _operation: c_int,
            _number: u32,
            _address: Opaque,
            _indirections: i32,
            _type: *const c_char,
            name: Text<'static>,
            value: Text<'static>,
            _dereferences: i32,
            visit: Data,
        ) -> c_int {
            // SAFETY: `visit` is the one passed below. It cannot keep the texts.
            guard::run(|| unsafe { (*visit.cast::<Visit<'_>>())(&name.get(), &value.get()) });
            0
        }
        // Deeper than this, the SDK would follow pointers that the program has not set.
        const DEREFERENCES: i32 = 1;
        let mut visit: Visit<'_> = &mut visit;
        let visit = (&raw mut visit).cast();
        let (v0, v1) = self.service.iterate_arguments;
        // SAFETY: the record is live, and goes back in the layout that it came in.
        unsafe {
            match self.raw {
                Raw::V0(record) => v0(*record, on_argument, DEREFERENCES, visit),
                Raw::V1(record) => v1(*record, on_argument, DEREFERENCES, visit),
            };
        }
    }
}

#[derive(Clone, Copy, Debug)]
enum PayloadType {
    Code,
    Dispatch,
    Copy,
    Allocation,
    Scratch,
    Runtime,
    Other,
}

type Handler = Box<dyn Fn(&Record<'_>) + Sync>;

/// The handler of one kind, and what decoding its records needs.
pub(super) struct Service {
    payload_type: PayloadType,
    handler: Handler,
    /// The same function, under each of its signatures.
    iterate_arguments: (abi::IterateArgumentsV0, abi::IterateArgumentsV1),
}

impl Service {
    /// Returns the callback and the data to give the SDK.
    pub(super) fn leak(sdk: &Sdk, kind: &Kind, handler: Handler) -> Result<(Opaque, Data), Error> {
        let payload_type = match kind.name() {
            "CODE_OBJECT" => PayloadType::Code,
            "KERNEL_DISPATCH" => PayloadType::Dispatch,
            "MEMORY_COPY" => PayloadType::Copy,
            "MEMORY_ALLOCATION" => PayloadType::Allocation,
            "SCRATCH_MEMORY" => PayloadType::Scratch,
            "RUNTIME_INITIALIZATION" => PayloadType::Runtime,
            _ => PayloadType::Other,
        };
        let name = c"rocprofiler_iterate_callback_tracing_kind_operation_args";
        // SAFETY: only the signature that matches the version is ever called.
        let iterate_arguments =
            unsafe { (sdk.library.function(name)?, sdk.library.function(name)?) };
        let callback = match sdk.version().major {
            0 => on_record_v0 as abi::OnRecordV0 as Opaque,
            _ => on_record_v1 as abi::OnRecordV1 as Opaque,
        };
        let service = Self {
            payload_type,
            handler,
            iterate_arguments,
        };
        Ok((callback, Box::into_raw(Box::new(service)).cast()))
    }
}

impl fmt::Debug for Service {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.payload_type.fmt(f)
    }
}

macro_rules! on_record {
    ($name:ident, $record:ty, $raw:path) => {
        unsafe extern "C" fn $name(record: $record, user_data: *mut u64, service: Data) {
            let mut spare = 0;
            // SAFETY: the data is a leaked service, and the SDK passes a word that is ours for the call.
            let (service, user_data) = unsafe { (&*service.cast::<Service>(), user_data.as_mut()) };
            let record = Record {
                operation: record.operation,
                phase: match record.phase {
                    abi::PHASE_ENTER => Phase::Enter,
                    abi::PHASE_EXIT => Phase::Exit,
                    _ => Phase::Instantaneous,
                },
                correlation: record.correlation_id[0],
                user_data: Cell::from_mut(user_data.unwrap_or(&mut spare)),
                payload: record.payload,
                raw: $raw(&record),
                service,
            };
            guard::run(|| (service.handler)(&record));
        }
    };
}

on_record!(on_record_v0, abi::RecordV0, Raw::V0);
on_record!(on_record_v1, abi::RecordV1, Raw::V1);
