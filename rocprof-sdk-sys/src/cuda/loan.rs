//! The buffers that CUPTI borrows to write its records in.
//!
//! CUPTI gives a buffer back only when all the work in it has finished. So one kernel that hangs
//! would hide those that finished around it, and forcing the buffer back loses the records of what
//! is still running. Instead, finished records are read from a buffer while it is on loan.
//!
//! That is undocumented, so a record is believed only if it has stood unchanged through a flush and
//! its times are plausible. If none passes, the records come with the buffer, as they always would.

use std::collections::BTreeSet;
use std::ffi::c_void;
use std::ops::Range;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, OnceLock};
use std::{iter, mem, ptr};

use super::activity::time_of;
use super::driver::ask;
use super::{Activity, Cupti, abi};
use crate::{guard, lock};

/// 1,200 kernels. Below 64 KiB, asking for buffers shows in the cost of a launch.
const BUFFER_WORDS: usize = (256 << 10) / size_of::<u64>();
/// What may be on loan at once, beyond which CUPTI drops records and counts them.
const MAX_LOANS: usize = 1024;
/// Kept for use again, as a new buffer costs its launching thread a fault for every page.
const MAX_SPARES: usize = 16;
/// Set in the kind of a record whose work has not finished.
const UNFINISHED: u64 = 1 << 31;

#[derive(Debug, Default)]
pub(super) struct Loans {
    out: Mutex<Vec<Arc<Loan>>>,
    spares: Mutex<Vec<Loan>>,
    lengths: OnceLock<Vec<(u32, usize)>>,
    /// Whether buffers are being taken back though their work has not finished.
    is_forcing: AtomicBool,
}

#[derive(Debug)]
pub(super) struct Loan {
    /// Atomic, as they are read while CUPTI writes.
    pub(super) words: Box<[AtomicU64]>,
    /// Where each record that has been reported starts. `None` once they all have.
    reported: Mutex<Option<BTreeSet<usize>>>,
}

/// The length in words of each kind of record, which grows from version to version.
pub(super) type Lengths = [(u32, usize)];

impl Loan {
    pub(super) fn new(words: usize) -> Self {
        Self {
            words: (0..words).map(|_| AtomicU64::new(0)).collect(),
            reported: Mutex::new(Some(BTreeSet::new())),
        }
    }

    fn blank(mut self) -> Self {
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

    /// Reports the records at `starts` that are still new. False if some work has not finished.
    ///
    /// Only in a buffer that was forced back does a missing time mean that. In any other, CUPTI
    /// could not time the work.
    pub(super) fn read_last(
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
    /// Work can only have run since `since`, and `clock` is the subscription's.
    pub fn flush(&self, since: u64, clock: extern "C" fn() -> u64) {
        self.flush_with(0);
        let held = lock(&self.loans.out).clone();
        if held.is_empty() {
            return;
        }
        let earlier: Vec<_> = held.iter().map(|loan| loan.snapshot(usize::MAX)).collect();
        self.flush_with(0);
        let plausible = since..clock();
        let lengths = self.loans.lengths.get_or_init(|| self.measure_records());
        for (loan, earlier) in held.iter().zip(earlier) {
            loan.read_early(&earlier, &plausible, lengths, |records| {
                self.report(records)
            });
        }
    }

    /// Reports all work that has finished, and gives up the records of the rest.
    pub fn abandon_unfinished(&self) {
        self.flush_with(0);
        self.loans.is_forcing.store(true, SeqCst);
        self.flush_with(abi::FLUSH_FORCED);
        self.loans.is_forcing.store(false, SeqCst);
    }

    /// Whether any recorded work is unfinished, or has finished since the last flush.
    pub fn holds_records(&self) -> bool {
        !lock(&self.loans.out).is_empty()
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

    /// CUPTI tells a record's length only by stepping over it, so it is shown blank ones.
    pub(super) fn measure_records(&self) -> Vec<(u32, usize)> {
        let measure = |kind: u32| {
            let blanks = [u64::from(kind); 256];
            // SAFETY: it reads only kinds, and wherever a record may start there is one.
            let second = unsafe { self.record_starts(blanks.as_ptr(), blanks.len()) }.nth(1)?;
            (second > 0).then_some((kind, second))
        };
        let kinds = [
            abi::KERNEL,
            abi::SERIAL_KERNEL,
            abi::COPY,
            abi::FILL,
            abi::PEER_COPY,
            abi::NAME,
        ];
        kinds.into_iter().filter_map(measure).collect()
    }

    fn report(&self, records: Vec<&[u64]>) {
        // SAFETY: each is a whole record that CUPTI has finished writing.
        let decode = |record| unsafe { Activity::decode(record) };
        self.listener
            .activities(&mut records.into_iter().filter_map(decode));
    }
}

/// # Safety
/// All three can be written.
pub(super) unsafe extern "C" fn lend(start: *mut *mut u8, size: *mut usize, records: *mut usize) {
    let lent = guard::or(None, || {
        let cupti = Cupti::opened()?;
        let spare = lock(&cupti.loans.spares).pop();
        let loan = Arc::new(spare.unwrap_or_else(|| Loan::new(BUFFER_WORDS)));
        let words = ptr::from_ref(&*loan.words);
        let mut loans = lock(&cupti.loans.out);
        (loans.len() < MAX_LOANS).then(|| loans.push(loan))?;
        Some(words)
    });
    // SAFETY: the caller's promise. The words may be written through a shared reference.
    unsafe {
        *start = lent.map_or(ptr::null_mut(), |words| words.cast_mut().cast());
        *size = lent.map_or(0, |words| words.len() * size_of::<u64>());
        *records = 0;
    }
}

pub(super) extern "C" fn take_back(
    context: *mut c_void,
    stream: u32,
    start: *mut u8,
    _size: usize,
    valid_size: usize,
) {
    if let Some(cupti) = Cupti::opened() {
        guard::run(|| reclaim(cupti, context, stream, start, valid_size));
    }
}

fn reclaim(cupti: &Cupti, context: *mut c_void, stream: u32, start: *mut u8, valid_size: usize) {
    let is_it = |loan: &Arc<Loan>| loan.words.as_ptr().addr() == start.addr();
    let loan = lock(&cupti.loans.out)
        .iter()
        .find(|loan| is_it(loan))
        .cloned();
    if let Some(loan) = &loan {
        let len = loan.words.len().min(valid_size / size_of::<u64>());
        // SAFETY: CUPTI has written that many of the loan's words.
        let starts: Vec<_> =
            unsafe { cupti.record_starts(loan.words.as_ptr().cast(), len) }.collect();
        let is_forced = cupti.loans.is_forcing.load(SeqCst);
        if !loan.read_last(&starts, len, is_forced, |records| {
            guard::run(|| cupti.report(records))
        }) {
            // Nothing promises that CUPTI will not write to it when that work does finish.
            mem::forget(Arc::clone(loan));
        }
    }
    // SAFETY: these are CUPTI's own arguments, and it writes one size.
    let dropped = ask(|count| unsafe { (cupti.functions.dropped)(context, stream, count) });
    cupti.listener.dropped(dropped.unwrap_or(0));
    // Last, so that nothing is unreported once no buffer is on loan.
    lock(&cupti.loans.out).retain(|loan| !is_it(loan));
    if let Some(spare) = loan.and_then(Arc::into_inner).map(Loan::blank) {
        let mut spares = lock(&cupti.loans.spares);
        spares.truncate(MAX_SPARES - 1);
        spares.push(spare);
    }
}
