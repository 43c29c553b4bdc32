//! CUPTI's records of finished work.

use std::ffi::CStr;
use std::ops::Range;

use super::abi;
use super::cupti::text_or_empty;

/// The kinds of record that have a start and an end.
pub(super) const WORK_KINDS: [u32; 6] = [
    abi::KERNEL,
    abi::SERIAL_KERNEL,
    abi::COPY,
    abi::FILL,
    abi::PEER_COPY,
    abi::GRAPH,
];

/// A kind of activity that CUPTI can record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ActivityKind {
    /// Kernels, without serialising them.
    Kernels,
    /// Kernels, one at a time and with no instructions added. It excludes `Kernels`.
    SerialKernels,
    /// Fills, and copies other than those between two devices.
    Transfers,
    /// Copies between two devices.
    PeerCopies,
    /// Each replay of a graph as one record, in place of those of its nodes.
    ///
    /// CUPTI 13.0 crashes on the replay of a graph that was instantiated while this was off.
    WholeGraphs,
    /// The names that NVTX gives streams.
    Names,
}

impl ActivityKind {
    pub(super) fn ids(self) -> &'static [u32] {
        match self {
            Self::Kernels => &[abi::KERNEL],
            Self::SerialKernels => &[abi::SERIAL_KERNEL],
            Self::Transfers => &[abi::COPY, abi::FILL],
            Self::PeerCopies => &[abi::PEER_COPY],
            Self::WholeGraphs => &[abi::GRAPH],
            Self::Names => &[abi::NAME],
        }
    }
}

/// One record.
#[derive(Clone, Debug)]
pub enum Activity<'a> {
    /// A finished kernel.
    Kernel(Kernel<'a>),
    /// A finished copy or fill.
    Transfer(Transfer),
    /// A finished replay of a graph.
    Replay(Replay),
    /// A stream was given a name.
    StreamName(Location, &'a CStr),
}

/// Where work ran.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Location {
    /// The device's CUDA ordinal.
    pub device: u32,
    /// The context's id.
    pub context: u32,
    /// The stream's id, which is unique only within its context.
    pub stream: u32,
}

/// One run of a kernel.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Kernel<'a> {
    /// Its mangled name.
    pub symbol: &'a CStr,
    /// The id of the call that launched it, or its graph.
    pub correlation: u32,
    /// Where it ran.
    pub location: Location,
    /// The hardware channel that it went through, if it was traced.
    pub channel: Option<u32>,
    /// When it ran, on the subscription's clock. It is `0..0` if CUPTI could not time it.
    pub time: Range<u64>,
    /// The grid's size in blocks.
    pub grid: [u32; 3],
    /// A block's size in threads.
    pub block: [u32; 3],
    /// Registers per thread.
    pub registers: u32,
    /// Static shared memory per block.
    pub static_shared_bytes: u32,
    /// Dynamic shared memory per block.
    pub dynamic_shared_bytes: u32,
    /// Local memory per thread.
    pub local_bytes: u32,
    /// Its graph's id and its node's id, if it ran in a graph.
    pub node: Option<(u32, u64)>,
}

/// A copy or a fill.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Transfer {
    /// What it did.
    pub kind: TransferKind,
    /// The id of the call that asked for it.
    pub correlation: u32,
    /// Where it ran.
    pub location: Location,
    /// When it ran, on the subscription's clock. It is `0..0` if CUPTI could not time it.
    pub time: Range<u64>,
    /// Its size.
    pub bytes: u64,
}

/// One replay of a graph, from the start of its first node to the end of its last.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Replay {
    /// The graph's id.
    pub graph: u32,
    /// The id of the call that launched it.
    pub correlation: u32,
    /// Where its first node ran.
    pub location: Location,
    /// When it ran, on the subscription's clock. It is `0..0` if CUPTI could not time it.
    pub time: Range<u64>,
}

/// What a transfer did. Arrays count as device memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names say it all")]
pub enum TransferKind {
    HostToHost,
    HostToDevice,
    DeviceToHost,
    DeviceToDevice { source: u32, destination: u32 },
    Fill,
}

/// The fields that copies and fills share.
macro_rules! transfer {
    ($record:ident, $kind:expr) => {
        Activity::Transfer(Transfer {
            kind: $kind,
            correlation: $record.correlation,
            location: location!($record),
            time: $record.start..$record.end,
            bytes: $record.bytes,
        })
    };
}

macro_rules! location {
    ($record:ident) => {
        Location {
            device: $record.device,
            context: $record.context,
            stream: $record.stream,
        }
    };
}

impl Activity<'_> {
    /// `None` for a kind of record that was not asked for.
    ///
    /// # Safety
    /// `record` is one whole record of CUPTI's. The names in it last as long as the library.
    pub(super) unsafe fn decode(record: &[u64]) -> Option<Self> {
        // SAFETY: each struct is read from a record of its kind, and holds only numbers and names.
        unsafe {
            Some(match read::<u32>(record)? {
                abi::KERNEL | abi::SERIAL_KERNEL => Self::Kernel(kernel(&read(record)?)),
                abi::COPY => {
                    let copy: abi::CopyRecord = read(record)?;
                    transfer!(copy, copy_kind(&copy))
                }
                abi::FILL => {
                    let fill: abi::FillRecord = read(record)?;
                    transfer!(fill, TransferKind::Fill)
                }
                abi::PEER_COPY => {
                    let copy: abi::PeerCopyRecord = read(record)?;
                    let (source, destination) = (copy.source, copy.destination);
                    transfer!(
                        copy,
                        TransferKind::DeviceToDevice {
                            source,
                            destination
                        }
                    )
                }
                abi::GRAPH => {
                    let replay: abi::GraphRecord = read(record)?;
                    Self::Replay(Replay {
                        graph: replay.graph,
                        correlation: replay.correlation,
                        location: location!(replay),
                        time: replay.start..replay.end,
                    })
                }
                abi::NAME => {
                    let name = read::<abi::NameRecord>(record)
                        .filter(|name| name.object_kind == abi::STREAM_OBJECT)?;
                    Self::StreamName(location!(name), text_or_empty(name.name))
                }
                _ => return None,
            })
        }
    }
}

/// When the work that a record describes ran. It follows none of the record's pointers.
pub(super) fn time_of(record: &[u64]) -> Option<Range<u64>> {
    const {
        assert!(std::mem::offset_of!(abi::KernelRecord, start) == 16);
        assert!(std::mem::offset_of!(abi::CopyRecord, start) == 16);
        assert!(std::mem::offset_of!(abi::FillRecord, start) == 16);
        assert!(std::mem::offset_of!(abi::PeerCopyRecord, start) == 16);
        assert!(std::mem::offset_of!(abi::GraphRecord, start) == 8);
    }
    match *record {
        [kind, start, end, ..] if kind as u32 == abi::GRAPH => Some(start..end),
        [kind, _, start, end, ..] if WORK_KINDS.contains(&(kind as u32)) => Some(start..end),
        _ => None,
    }
}

/// # Safety
/// Any bytes are a valid `T`.
unsafe fn read<T: Copy>(record: &[u64]) -> Option<T> {
    // SAFETY: there are enough bytes, and no record needs more than a word's alignment.
    (size_of_val(record) >= size_of::<T>()).then(|| unsafe { record.as_ptr().cast::<T>().read() })
}

/// # Safety
/// The record's name is null, or a C string that lasts for `'a`.
unsafe fn kernel<'a>(record: &abi::KernelRecord) -> Kernel<'a> {
    Kernel {
        // SAFETY: the caller's promise.
        symbol: unsafe { text_or_empty(record.name) },
        correlation: record.correlation,
        location: location!(record),
        channel: Some(record.channel),
        time: record.start..record.end,
        grid: [record.grid_x, record.grid_y, record.grid_z],
        block: [record.block_x, record.block_y, record.block_z],
        registers: record.registers.into(),
        static_shared_bytes: record.static_shared,
        dynamic_shared_bytes: record.dynamic_shared,
        local_bytes: record.local,
        node: (record.graph != 0).then_some((record.graph, record.node)),
    }
}

fn copy_kind(copy: &abi::CopyRecord) -> TransferKind {
    match copy.copy_kind.into() {
        abi::HOST_TO_HOST => TransferKind::HostToHost,
        abi::HOST_TO_DEVICE | abi::HOST_TO_ARRAY => TransferKind::HostToDevice,
        abi::DEVICE_TO_HOST | abi::ARRAY_TO_HOST => TransferKind::DeviceToHost,
        _ => TransferKind::DeviceToDevice {
            source: copy.device,
            destination: copy.device,
        },
    }
}
