//! A copy of the newest reports of finished GPU work, which otherwise wait in private memory.

use std::sync::atomic::Ordering::Release;
use std::sync::{Arc, Mutex};

use super::area::{self, Area};
use super::dictionary::{Dictionary, Key};
use crate::common::codec::{Codec, Origin, Word, codec};
use crate::common::feed::{Dispatched, Mirror, Node, Report, Transferred};
use crate::common::lock;

/// Room for 16,000 reports.
pub(super) const SIZE: usize = 4 << 20;
const SLOT_LEN: usize = 32;

codec!(struct Node { graph, node });
codec!(struct Dispatched {
    launch, id, correlation, kernel, agent, queue, stream, start, end, grid, workgroup,
    shared_bytes, scratch_bytes, node
} without counters);
codec!(struct Transferred {
    launch, operation, correlation, source, destination, source_address, destination_address,
    bytes, stream, start, end
});

/// A report, after its index among those that were copied.
struct Numbered(u64, Report);

impl Codec for Numbered {
    fn put(&self, out: &mut impl FnMut(Word)) {
        out(self.0);
        matches!(self.1, Report::Dispatch(_)).put(out);
        match &self.1 {
            Report::Dispatch(dispatch) => dispatch.put(out),
            Report::Transfer(transfer) => transfer.put(out),
            _ => {}
        }
    }

    fn take(words: &mut &[Word], origin: &impl Origin) -> Option<Self> {
        let (number, is_dispatch) = Codec::take(words, origin)?;
        let report = match is_dispatch {
            true => Report::Dispatch(Codec::take(words, origin)?),
            false => Report::Transfer(Codec::take(words, origin)?),
        };
        Some(Self(number, report))
    }
}

/// A ring of slots. The first is not part of it, and counts the reports.
#[derive(Debug)]
pub(crate) struct Reports {
    area: Area,
    dictionary: Arc<Dictionary>,
    /// Only the vendor's threads lock it, so none waits for the collector.
    count: Mutex<u64>,
}

impl Reports {
    pub(super) fn new(area: Area, dictionary: Arc<Dictionary>) -> Self {
        Self {
            area,
            dictionary,
            count: Mutex::new(0),
        }
    }

    /// Counters do not fit a slot. A kernel that has them is recovered as unfinished.
    pub(crate) fn copies(report: &Report) -> bool {
        match report {
            Report::Dispatch(dispatch) => dispatch.counters.is_empty(),
            other => matches!(other, Report::Transfer(_)),
        }
    }

    fn define_ids(&self, report: &Report) {
        let dictionary = &self.dictionary;
        match report {
            Report::Dispatch(dispatch) => {
                dictionary.define(Key::Kernel(dispatch.kernel));
                dictionary.define(Key::Agent(dispatch.agent));
            }
            Report::Transfer(transfer) => {
                dictionary.define(Key::Operation(transfer.operation));
                let agents = transfer.source.into_iter().chain([transfer.destination]);
                agents.for_each(|agent| dictionary.define(Key::Agent(agent)));
            }
            _ => {}
        }
    }
}

impl Mirror for Reports {
    fn push(&self, report: Report, enqueue: &dyn Fn(Report)) {
        if !Self::copies(&report) {
            return enqueue(report);
        }
        self.define_ids(&report);
        // Held until the report is in the queue, so that the two orders are the same.
        let mut count = lock(&self.count);
        let (words, numbered) = (self.area.words(), Numbered(*count, report));
        let slot = 1 + *count as usize % (words.len() / SLOT_LEN - 1);
        area::write_entry(&words[slot * SLOT_LEN..][..SLOT_LEN], &numbered);
        *count += 1;
        words[0].store(*count, Release);
        enqueue(numbered.1);
    }
}

/// A dead process's reports after the first `taken`, and whether that is all of them.
pub(crate) fn read(words: &[Word], taken: u64) -> (Vec<Report>, bool) {
    let slots = words.chunks_exact(SLOT_LEN).skip(1);
    let numbered = slots.filter_map(area::read_entry::<Numbered>);
    let mut unread: Vec<_> = numbered.filter(|it| it.0 >= taken).collect();
    unread.sort_unstable_by_key(|it| it.0);
    // The last may have been written, and not yet counted.
    let uncounted = (taken + unread.len() as u64).checked_sub(*words.first().unwrap_or(&0));
    let is_whole = matches!(uncounted, Some(0 | 1));
    (unread.into_iter().map(|it| it.1).collect(), is_whole)
}
