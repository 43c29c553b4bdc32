//! The GPU work that is half joined at a checkpoint, and how recovery goes on with it.

use std::borrow::Cow;
use std::sync::Arc;

use hashbrown::HashMap;
use rocprof_core::capture::{Definitions, Writer};
use rocprof_core::model::{Launch, LaunchKind};

use super::Work;
use crate::collector::join::Cause;
use crate::collector::statistics::Statistics;
use crate::common::codec::codec;
use crate::common::feed::Report;
use crate::common::record::Enqueued;

/// How many of the oldest waiting launches a checkpoint looks at. They are the next to finish.
const MAX_EXAMINED: usize = 1 << 14;

/// What the capture does not say of the work that is on its way.
#[derive(Debug, Default)]
pub(crate) struct Pending {
    enqueued: Vec<(Enqueued, bool)>,
    /// Encoded [`Definitions`]: the requests that have had a kernel and may have more, and those
    /// that have had none.
    requests: (Cow<'static, [u8]>, Cow<'static, [u8]>),
    exceptions: Vec<Exception>,
    /// Whether there may be more exceptions than those.
    is_partial: bool,
}

/// Work whose report will not simply name a launch that waits in the capture.
#[derive(Debug)]
struct Exception {
    id: u64,
    /// `None` if the work is to be left out.
    launch: Option<u64>,
    node: Option<(u32, u32)>,
}

codec!(struct Pending { enqueued, requests, exceptions, is_partial });
codec!(struct Exception { id, launch, node });

impl Work {
    /// The launches whose work has yet to come, with those that the vendor has yet to enqueue.
    pub(crate) fn waiting(&self) -> impl Iterator<Item = &Launch> {
        // A request without a stream is of a packet that is no kernel.
        let requests = self.requests.unserved().filter(|it| it.stream.is_some());
        self.join.waiting().map(Arc::as_ref).chain(requests)
    }

    pub(crate) fn pending(&self) -> Pending {
        let exception = |(&id, cause): (&u64, &Cause)| {
            let (launch, node) = match cause {
                Cause::Launch(launch, None) if launch.id == id => return None,
                Cause::Launch(launch, node) => (Some(launch.id), *node),
                Cause::Ignored => (None, None),
                Cause::Unknown => return None,
            };
            Some(Exception { id, launch, node })
        };
        let mut awaited = self.join.awaited();
        let exceptions = awaited.by_ref().take(MAX_EXAMINED).filter_map(exception);
        let early = self.early.iter().map(|&enqueued| (enqueued, true));
        Pending {
            enqueued: self.enqueued.iter().copied().chain(early).collect(),
            requests: (
                encode(self.requests.latest_served().into_values()),
                encode(self.requests.unserved()),
            ),
            exceptions: exceptions.collect(),
            is_partial: awaited.next().is_some(),
        }
    }

    /// Takes over from a dead process's collector, whose capture has `waiting` and `recent`.
    pub(crate) fn resume(
        &mut self,
        pending: &Pending,
        waiting: Vec<Arc<Launch>>,
        recent: Vec<Arc<Launch>>,
    ) {
        self.enqueued = pending.enqueued.iter().copied().collect();
        for (bytes, is_served) in [(&pending.requests.0, true), (&pending.requests.1, false)] {
            for request in Definitions::decode(bytes).unwrap_or_default().launches {
                let id = request.id;
                self.requests.insert(Arc::unwrap_or_clone(request));
                is_served.then(|| self.requests.serve(id));
            }
        }
        let mut waiting: HashMap<_, _> = waiting.into_iter().map(|it| (it.id, it)).collect();
        for &Exception { id, launch, node } in &pending.exceptions {
            match launch.map(|launch| waiting.remove(&launch)) {
                Some(Some(launch)) => self.join.expect(id, Cause::Launch(launch, node)),
                Some(None) => {}
                None => self.join.ignore(id, LaunchKind::Graph),
            }
        }
        (waiting.into_values()).for_each(|launch| self.join.add(launch));
        (recent.into_iter()).for_each(|launch| self.join.add_served(launch));
    }

    /// As `report`, but where it is uncertain whether the work belongs in the profile, its launch stays
    /// unfinished.
    pub(crate) fn recover(
        &mut self,
        report: Report,
        pending: &Pending,
        writer: &mut Writer,
        statistics: &mut Statistics,
    ) {
        let is_uncertain = match &report {
            Report::Dispatch(dispatch) => {
                let is_unknown = dispatch.launch.is_some_and(|id| !self.join.knows(id));
                let counts_runs = self.filter.as_ref().is_some_and(|it| it.counts_runs());
                counts_runs || is_unknown && pending.is_partial
            }
            _ => false,
        };
        if !is_uncertain {
            self.report(report, writer, statistics, |_| None);
        }
    }

    /// Writes the kernels that HIP had been asked for, and the vendor had yet to enqueue.
    pub(crate) fn conclude_recovery(&mut self, writer: &mut Writer) {
        self.conclude(writer);
        // No other launch has this bit in its id.
        const UNENQUEUED: u64 = 1 << 62;
        let served = self.requests.latest_served();
        let is_kernel = |request: &&Launch| {
            // Any other is of a packet that is no kernel, such as a barrier.
            let latest = served.get(&request.thread.number);
            let is_last = latest.is_none_or(|latest| request.time > latest.time);
            is_last && request.kind == LaunchKind::Kernel && request.stream.is_some()
        };
        for request in self.requests.unserved().filter(is_kernel) {
            let mut launch = request.clone();
            launch.id |= UNENQUEUED;
            writer.launch(&Arc::new(launch));
        }
    }
}

fn encode<'a>(requests: impl Iterator<Item = &'a Launch>) -> Cow<'static, [u8]> {
    let definitions = Definitions {
        launches: requests.cloned().map(Arc::new).collect(),
        ..Definitions::default()
    };
    definitions.encode().into()
}
