//! The buffers in which CUPTI writes its activity records.
//!
//! CUPTI returns a buffer only when all the work in it has finished. So one hung kernel would hide
//! the finished ones around it, and a forced flush loses the records of running work. Instead,
//! finished records are read from buffers that CUPTI still holds.
//!
//! That is undocumented, so a record is accepted only if a flush left it unchanged and its times
//! are plausible. Any other record is read when CUPTI returns the buffer.

use std::collections::BTreeSet;
use std::ffi::c_void;
use std::ops::Range;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, OnceLock};
use std::{iter, mem, ptr};

use super::activity::{WORK_KINDS, time_of};
use super::driver::query;
use super::{Activity, Cupti, abi};
use crate::{guard, lock};

/// Set in the kind of a record whose work has not finished.
const UNFINISHED: u64 = 1 << 31;

/// How much memory CUPTI gets for its records.
#[derive(Clone, Copy, Debug, Default)]
pub struct BufferLimits {
    /// The size of one buffer.
    pub bytes: usize,
    /// How many CUPTI may hold at once. Beyond that it drops records, and counts them.
    pub in_use: usize,
    /// How many are kept for reuse.
    pub spare: usize,
}

#[derive(Debug, Default)]
pub(super) struct Pool {
    in_use: Mutex<Vec<Arc<Buffer>>>,
    spares: Mutex<Vec<Buffer>>,
    lengths: OnceLock<Vec<(u32, usize)>>,
    /// Whether a forced flush is under way.
    is_forcing: AtomicBool,
}

impl Pool {
    /// For buffers that CUPTI will never return, though it might still write to them.
    pub(super) fn forget_buffers_in_use(&self) {
        lock(&self.in_use).drain(..).for_each(mem::forget);
    }
}

#[derive(Debug)]
pub(super) struct Buffer {
    /// Atomic, as they are read while CUPTI writes.
    pub(super) words: Box<[AtomicU64]>,
    /// The offset of each record that has been reported. `None` once CUPTI has returned the buffer.
    reported: Mutex<Option<BTreeSet<usize>>>,
}

/// The length in words of each kind of record, which grows from version to version.
pub(super) type Lengths = [(u32, usize)];

impl Buffer {
    pub(super) fn new(words: usize) -> Self {
        Self {
            words: (0..words).map(|_| AtomicU64::new(0)).collect(),
            reported: Mutex::new(Some(BTreeSet::new())),
        }
    }

    fn cleared(mut self) -> Self {
        self.words.iter_mut().for_each(|word| *word.get_mut() = 0);
        self.reported = Mutex::new(Some(BTreeSet::new()));
        self
    }

    pub(super) fn snapshot(&self, len: usize) -> Vec<u64> {
        let words = self.words.iter().take(len);
        words.map(|word| word.load(Relaxed)).collect()
    }

    /// Reports the new records that are the same as in `earlier`, and ran within `plausible`.
    pub(super) fn read_early(
        &self,
        earlier: &[u64],
        plausible: &Range<u64>,
        lengths: &Lengths,
        report: impl FnOnce(Vec<&[u64]>),
    ) {
        let mut reported = lock(&self.reported);
        let Some(reported) = &mut *reported else {
            return;
        };
        let words = self.snapshot(earlier.len());
        let is_plausible = |time: Range<u64>| {
            plausible.start <= time.start && time.start <= time.end && time.end <= plausible.end
        };
        let records = split(&words, lengths).filter(|at| {
            let record = &words[at.clone()];
            *record == earlier[at.clone()]
                && time_of(record).is_some_and(is_plausible)
                && reported.insert(at.start)
        });
        report(records.map(|at| &words[at]).collect());
    }

    /// Reports the records at `starts`, but for those read early. False if work is unfinished.
    ///
    /// A missing time means unfinished work after a forced flush, and untimed work otherwise.
    pub(super) fn read_completed(
        &self,
        starts: &[usize],
        len: usize,
        is_forced: bool,
        report: impl FnOnce(Vec<&[u64]>),
    ) -> bool {
        let reported = lock(&self.reported).take().unwrap_or_default();
        let words = self.snapshot(len);
        let ends = starts.iter().skip(1).chain([&len]);
        let (finished, unfinished): (Vec<_>, Vec<_>) = (starts.iter().zip(ends))
            .filter(|(start, _)| !reported.contains(start))
            .filter_map(|(&start, &end)| words.get(start..end))
            .partition(|record| {
                !is_forced || time_of(record).is_none_or(|time| time.start != 0 && time.end != 0)
            });
        report(finished);
        unfinished.is_empty()
    }
}

/// Where each record is, finished or not, up to the first of an unknown kind.
fn split(words: &[u64], lengths: &Lengths) -> impl Iterator<Item = Range<usize>> {
    let record_at = move |start: usize| {
        let kind = (words.get(start)? & !UNFINISHED) as u32;
        let (_, len) = lengths.iter().find(|&&(known, _)| known == kind)?;
        Some(start..start + len).filter(|record| record.end <= words.len())
    };
    iter::successors(record_at(0), move |last| record_at(last.end))
}

impl Cupti {
    /// Reports all work that has finished, without waiting for the GPU.
    ///
    /// No recorded work started before `since`. `clock` is the subscription's.
    pub fn flush(&self, since: u64, clock: extern "C" fn() -> u64) {
        self.flush_with(0);
        let held = lock(&self.pool.in_use).clone();
        if held.is_empty() {
            return;
        }
        let earlier: Vec<_> = held
            .iter()
            .map(|buffer| buffer.snapshot(usize::MAX))
            .collect();
        self.flush_with(0);
        let plausible = since..clock();
        let lengths = self.pool.lengths.get_or_init(|| self.record_lengths());
        for (buffer, earlier) in held.iter().zip(earlier) {
            buffer.read_early(&earlier, &plausible, lengths, |records| {
                self.report(records)
            });
        }
    }

    /// Reports all work that has finished, and discards the records of the rest.
    pub fn force_flush(&self) {
        self.flush_with(0);
        self.pool.is_forcing.store(true, SeqCst);
        self.flush_with(abi::FLUSH_FORCED);
        self.pool.is_forcing.store(false, SeqCst);
    }

    /// Whether any recorded work is unfinished, or has finished since the last flush.
    pub fn holds_records(&self) -> bool {
        !lock(&self.pool.in_use).is_empty()
    }

    fn flush_with(&self, flags: u32) {
        // SAFETY: it takes any flags, and fails harmlessly before the buffer callbacks are set.
        unsafe { (self.functions.flush)(flags) };
    }

    /// Where each record in `len` words starts.
    ///
    /// # Safety
    /// That many words can be read at `words`, and hold records.
    unsafe fn record_starts(&self, words: *const u64, len: usize) -> impl Iterator<Item = usize> {
        let mut record = ptr::null();
        iter::from_fn(move || {
            let bytes = len * size_of::<u64>();
            // SAFETY: the caller's promise. `record` is null or what the last call gave.
            let status = unsafe { (self.functions.next_record)(words.cast(), bytes, &mut record) };
            (status == 0).then(|| (record.addr() - words.addr()) / size_of::<u64>())
        })
    }

    /// CUPTI reveals a record's length only by stepping over it, so this steps over blank records.
    pub(super) fn record_lengths(&self) -> Vec<(u32, usize)> {
        let measure = |kind: u32| {
            let blanks = [u64::from(kind); 256];
            // SAFETY: it reads only kinds, and wherever a record may start there is one.
            let second = unsafe { self.record_starts(blanks.as_ptr(), blanks.len()) }.nth(1)?;
            (second > 0).then_some((kind, second))
        };
        let kinds = WORK_KINDS.into_iter().chain([abi::NAME]);
        kinds.filter_map(measure).collect()
    }

    fn report(&self, records: Vec<&[u64]>) {
        // SAFETY: each is a whole record that CUPTI has finished writing.
        let decode = |record| unsafe { Activity::decode(record) };
        self.listener
            .on_activities(&mut records.into_iter().filter_map(decode));
    }
}

/// # Safety
/// All three can be written.
pub(super) unsafe extern "C" fn buffer_requested(
    start: *mut *mut u8,
    size: *mut usize,
    records: *mut usize,
) {
    let provided = guard::or(None, || {
        let Cupti { pool, limits, .. } = Cupti::opened()?;
        let spare = lock(&pool.spares).pop();
        let buffer =
            Arc::new(spare.unwrap_or_else(|| Buffer::new(limits.bytes / size_of::<u64>())));
        let words = ptr::from_ref(&*buffer.words);
        let mut in_use = lock(&pool.in_use);
        (in_use.len() < limits.in_use).then(|| in_use.push(buffer))?;
        Some(words)
    });
    // SAFETY: the caller's promise. The words may be written through a shared reference.
    unsafe {
        *start = provided.map_or(ptr::null_mut(), |words| words.cast_mut().cast());
        *size = provided.map_or(0, |words| words.len() * size_of::<u64>());
        *records = 0;
    }
}

/// # Safety
/// The arguments are CUPTI's.
pub(super) unsafe extern "C" fn buffer_completed(
    context: *mut c_void,
    stream: u32,
    start: *mut u8,
    _size: usize,
    valid_size: usize,
) {
    if let Some(cupti) = Cupti::opened() {
        // SAFETY: the caller's promise.
        guard::run(|| unsafe { reclaim(cupti, context, stream, start, valid_size) });
    }
}

/// # Safety
/// As for [`buffer_completed`].
unsafe fn reclaim(
    cupti: &Cupti,
    context: *mut c_void,
    stream: u32,
    start: *mut u8,
    valid_size: usize,
) {
    let is_completed = |buffer: &Arc<Buffer>| buffer.words.as_ptr().addr() == start.addr();
    let buffer = lock(&cupti.pool.in_use)
        .iter()
        .find(|buffer| is_completed(buffer))
        .cloned();
    if let Some(buffer) = &buffer {
        let len = buffer.words.len().min(valid_size / size_of::<u64>());
        // SAFETY: CUPTI has written that many of the buffer's words.
        let starts: Vec<_> =
            unsafe { cupti.record_starts(buffer.words.as_ptr().cast(), len) }.collect();
        let is_forced = cupti.pool.is_forcing.load(SeqCst);
        if !buffer.read_completed(&starts, len, is_forced, |records| {
            guard::run(|| cupti.report(records))
        }) {
            // CUPTI may still write to the buffer when that work finishes.
            mem::forget(Arc::clone(buffer));
        }
    }
    // SAFETY: these are CUPTI's own arguments, and it writes one size.
    let dropped = query(|count| unsafe { (cupti.functions.dropped)(context, stream, count) });
    cupti.listener.on_dropped(dropped.unwrap_or(0));
    // Last, so that `holds_records` stays true until every record has been reported.
    lock(&cupti.pool.in_use).retain(|buffer| !is_completed(buffer));
    if let Some(spare) = buffer.and_then(Arc::into_inner).map(Buffer::cleared) {
        let mut spares = lock(&cupti.pool.spares);
        spares.truncate(cupti.limits.spare.saturating_sub(1));
        spares.push(spare);
    }
}
