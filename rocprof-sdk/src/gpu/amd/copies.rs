//! Copies by the copy engines.
//!
//! The SDK times single copies. It reports wrong agents and sizes between two GPUs and for
//! rectangles, so those come from the call to HSA. Batches are timed without the SDK.

use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use rocprof_core::model::{AgentKind, Timestamp};
use rocprof_sdk_sys::rocprofiler::copies::{CopyHooks, Location, MemoryCopy};
use rocprof_sdk_sys::rocprofiler::{Payload, Phase, Record, hsa};

use super::current::{self, NO_PROFILE, ProfileNumber};
use super::tool::Tool;
use super::{agents, calls, domains, submission};
use crate::common::feed::{Report, Transferred};
use crate::common::{IdMap, id_map, lock};
use crate::os::clock;
use crate::recorder;

/// Copies' launch ids start here, so that they differ from kernels'.
const FIRST_ID: u64 = 1 << 47;

/// The single copies in flight, by id.
static SUBMITTED: Mutex<IdMap<Submitted>> = Mutex::new(id_map());
static HAS_ANY_FAILED: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// The single copy that this thread is submitting.
    static SUBMITTING: Cell<Option<MemoryCopy>> = const { Cell::new(None) };
    /// The ids that the current call to HSA has used.
    static IDS: RefCell<Vec<u64>> = const { RefCell::new(Vec::new()) };
}

/// A copy, or an operation of a batch. Its transfers lack only their times.
#[derive(Debug)]
pub(super) struct Submitted {
    id: u64,
    profile: ProfileNumber,
    time: Timestamp,
    transfers: Vec<Transferred>,
}

impl Submitted {
    /// Records the launch. `None` unless the profile is recording.
    fn new(mut transfers: Vec<Transferred>, correlation: u64) -> Option<Self> {
        static COPIES: AtomicU64 = AtomicU64::new(0);
        let profile = Some(current::recording()).filter(|&it| it != NO_PROFILE)?;
        let id = FIRST_ID | (COPIES.fetch_add(1, Relaxed) % FIRST_ID);
        let launch = submission::copy_launch(id);
        match launch {
            Some(launch) => recorder::launch(launch),
            None => current::warn_unattributed(),
        }
        for transfer in &mut transfers {
            (transfer.launch, transfer.correlation) = (launch.map(|it| it.id), correlation);
        }
        let _ = IDS.try_with(|ids| ids.borrow_mut().push(id));
        Some(Self {
            id,
            profile,
            time: clock::boot_time(),
            transfers,
        })
    }

    fn report(self, start: Timestamp, end: Timestamp) {
        for mut transfer in self.transfers {
            (transfer.start, transfer.end) = (start, end);
            current::report_to(self.profile, Report::Transfer(transfer));
        }
    }
}

pub(super) fn on_record(operation: u32, record: &Record<'_>) {
    let Payload::MemoryCopy(copy) = record.payload() else {
        return;
    };
    if record.phase == Phase::Enter {
        let transfer = SUBMITTING.take().and_then(describe).unwrap_or(Transferred {
            operation,
            source: Some(copy.src_agent_id),
            destination: copy.dst_agent_id,
            source_address: copy.src_address,
            destination_address: copy.dst_address,
            bytes: copy.bytes,
            ..Transferred::default()
        });
        let submitted = Submitted::new(vec![transfer], calls::correlation(record));
        (record.user_data).set(submitted.as_ref().map_or(0, |it| it.id));
        lock(&SUBMITTED).extend(submitted.map(|it| (it.id, it)));
    } else {
        let submitted = lock(&SUBMITTED).remove(&record.user_data.get());
        let [start, end] = [copy.start_timestamp, copy.end_timestamp].map(Timestamp::from_nanos);
        submitted.into_iter().for_each(|it| it.report(start, end));
    }
}

/// Whether HSA rejected a copy that the SDK was tracing. The SDK waits for it at exit.
pub(super) fn has_any_failed() -> bool {
    HAS_ANY_FAILED.load(Relaxed)
}

/// Forgets the copies that never ended in a profile.
pub(super) fn close() {
    lock(&SUBMITTED).clear();
}

pub(super) struct Hooks;

impl CopyHooks for Hooks {
    type Operation = Submitted;

    fn before_copy(copy: MemoryCopy) {
        SUBMITTING.set(Some(copy));
    }

    fn after_submit(succeeded: bool) {
        SUBMITTING.set(None);
        let ids = IDS.try_with(RefCell::take).unwrap_or_default();
        for id in ids.into_iter().filter(|_| !succeeded) {
            HAS_ANY_FAILED.fetch_or(lock(&SUBMITTED).remove(&id).is_some(), Relaxed);
            recorder::withdraw(id);
        }
    }

    /// Makes one transfer for each pair of agents, as the copies have no times of their own.
    fn before_operation(copies: &[MemoryCopy]) -> Option<Submitted> {
        if !current::traces_copies() || !recorder::is_recording() {
            return None;
        }
        let mut transfers = Vec::<Transferred>::new();
        for copy in copies.iter().copied().filter_map(describe) {
            let ends = |it: &Transferred| (it.source, it.destination);
            match transfers.iter_mut().find(|it| ends(it) == ends(&copy)) {
                Some(transfer) => transfer.bytes += copy.bytes,
                None => transfers.push(copy),
            }
        }
        Submitted::new(transfers, calls::enclosing())
    }

    fn on_operation_end(operation: Submitted, time: Option<Range<u64>>) {
        // The GPU's clock drifts from the host's, so clamp the times between submission and now.
        let (earliest, latest) = (operation.time.nanos(), clock::boot_time().nanos());
        let (start, end) = time.map_or((latest, latest), |time| {
            let length = time.end.saturating_sub(time.start).min(latest - earliest);
            let start = time.start.clamp(earliest, latest - length);
            (start, start + length)
        });
        operation.report(Timestamp::from_nanos(start), Timestamp::from_nanos(end));
    }
}

/// `None` if HSA cannot identify the agents.
fn describe(copy: MemoryCopy) -> Option<Transferred> {
    let named = |end: Location| end.agent.map_or_else(agents::host, agents::find);
    let (mut source, mut destination) = (named(copy.source)?, named(copy.destination)?);
    if [source.1.kind, destination.1.kind] == [AgentKind::Gpu; 2] {
        let owner = |end: Location| agents::find(hsa::Agent::owning(end.address)?);
        source = owner(copy.source).unwrap_or(source);
        destination = owner(copy.destination).unwrap_or(destination);
    }
    let side = |kind| match kind {
        AgentKind::Cpu => "HOST",
        _ => "DEVICE",
    };
    let (from, to) = (side(source.1.kind), side(destination.1.kind));
    let copies = Tool::registered()?.names.kind(domains::COPIES)?;
    Some(Transferred {
        operation: copies.operation(&format!("{}_{from}_TO_{to}", domains::COPIES))?,
        source: Some(source.0),
        destination: destination.0,
        source_address: copy.source.address,
        destination_address: copy.destination.address,
        bytes: copy.bytes,
        ..Transferred::default()
    })
}
