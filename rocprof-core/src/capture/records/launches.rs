//! Launch records. A launch is both an event and a definition that later work refers to.

use std::mem;
use std::sync::Arc;

use hashbrown::{HashMap, HashSet};

use super::Kind;
use crate::capture::decoder::{Decoded, Decoder};
use crate::capture::encoder::Encoder;
use crate::capture::tables::{Previous, Tables, index_of};
use crate::capture::wire::{Coded, Cursor, HotCursor, Malformed, Put, codes};
use crate::capture::{ThreadWriter, Writer};
use crate::model::{Attribution, Event, Launch, LaunchKind, RegionId, RegionPath, Timestamp};
use crate::{Error, Sink};

codes!(LaunchKind { Kernel = 0, Graph = 1, Transfer = 2 });

impl Writer {
    /// Writes a launch. It counts as unfinished until work refers to it, or it is withdrawn.
    pub fn launch(&mut self, launch: &Arc<Launch>) {
        self.encoder.define_launch(Some(launch), false);
    }

    /// States that no work will refer to a launch.
    pub fn withdraw(&mut self, launch_id: u64) {
        self.encoder.withdraw(launch_id);
    }
}

impl ThreadWriter<'_> {
    /// As [`Writer::launch`].
    pub fn launch(&mut self, launch: &Arc<Launch>) {
        self.encoder.define_launch(Some(launch), false);
    }

    /// As [`Writer::withdraw`].
    pub fn withdraw(&mut self, launch_id: u64) {
        self.encoder.withdraw(launch_id);
    }
}

impl Encoder {
    /// The id of an earlier launch, which is restated if it was in an earlier segment.
    pub(crate) fn launch_reference(&mut self, launch: Option<&Arc<Launch>>) -> u64 {
        self.define_launch(launch, true)
    }

    pub(crate) fn define_launch(&mut self, launch: Option<&Arc<Launch>>, is_restated: bool) -> u64 {
        self.define(launch, |encoder, launch| {
            let thread = encoder.thread_id(&launch.thread);
            let stream = encoder.stream_id(launch.stream.as_ref());
            let kernel = encoder.kernel_id(launch.kernel.as_ref());
            let region = encoder.region_field(launch.region.as_ref());
            encoder.record_with_deltas(Kind::Launch, |out, previous| {
                out.number(launch.kind.code() << 1 | u64::from(is_restated));
                out.delta(&mut previous.launch_id, launch.id);
                out.number(thread);
                out.delta(&mut previous.launch_time, launch.time.nanos());
                region(out, previous);
                out.number(stream);
                out.number(kernel);
            });
        })
    }

    fn withdraw(&mut self, launch_id: u64) {
        self.record_with_deltas(Kind::Withdraw, |out, previous| {
            out.delta(&mut previous.launch_id, launch_id);
        });
    }

    /// Defines the region's path, and returns a closure that writes the region into a record.
    pub(super) fn region_field(
        &mut self,
        region: Option<&Attribution>,
    ) -> impl FnOnce(&mut Vec<u8>, &mut Previous) + use<> {
        let path = self.path_id(region.map(|region| &region.path));
        let id = region.map(|region| region.id);
        move |out, previous| {
            out.number(path);
            if let Some(id) = id {
                out.number(id.thread);
                out.delta(&mut previous.region_serial, id.serial);
            }
        }
    }
}

impl Tables {
    /// Reads what [`Encoder::region_field`] writes.
    #[inline(always)]
    pub(super) fn region<const IS_HOT: bool>(
        &self,
        fields: &mut Cursor<'_, IS_HOT>,
        previous: &mut Previous,
    ) -> Result<Option<(RegionId, &Arc<RegionPath>)>, Malformed> {
        let Some(path) = self.paths.get_optional(fields.number()?)? else {
            return Ok(None);
        };
        let thread = fields.narrow()?;
        let serial = fields.delta(&mut previous.region_serial)?;
        Ok(Some((RegionId { thread, serial }, path)))
    }
}

impl Decoder<'_> {
    #[inline(always)]
    pub(super) fn launch(&mut self, fields: &mut HotCursor<'_>) -> Decoded {
        let (tables, previous) = (&self.tables, &mut self.previous);
        let flags = fields.number()?;
        let id = fields.delta(&mut previous.launch_id)?;
        let thread = tables.threads.get(fields.number()?)?;
        let time = fields.time_delta(&mut previous.launch_time)?;
        let region = tables.region(fields, previous)?;
        let stream = tables.streams.get_optional(fields.number()?)?;
        let kernel = tables.kernels.get_optional(fields.number()?)?;
        let kind = self.unknown.decode(flags >> 1).unwrap_or(LaunchKind::Graph);

        let is_new = flags & 1 == 0;
        let shared = self
            .launches
            .define(is_new, || Launch::new(id, kind, Arc::clone(thread), time));
        let launch = Arc::make_mut(shared);
        (launch.id, launch.kind, launch.time) = (id, kind, time);
        share(&mut launch.thread, thread);
        share_optional(&mut launch.stream, stream);
        share_optional(&mut launch.kernel, kernel);
        match (&mut launch.region, region) {
            (Some(own), Some((id, path))) => {
                own.id = id;
                share(&mut own.path, path);
            }
            (own, region) => *own = region.map(|(id, it)| Attribution::new(id, Arc::clone(it))),
        }
        match is_new {
            true => self.sink.event(Event::Launch(shared))?,
            false => self.launches.resolve_restated(self.sink)?,
        }
        self.extend_to(time);
        Ok(())
    }

    pub(super) fn withdraw(&mut self, fields: &mut Cursor<'_>) -> Decoded {
        let id = fields.delta(&mut self.previous.launch_id)?;
        self.launches.index_recent();
        self.launches.waiting.remove(&id);
        Ok(())
    }
}

/// Avoids two atomic operations if `own` is already `wanted`.
#[inline(always)]
fn share<T>(own: &mut Arc<T>, wanted: &Arc<T>) {
    if !Arc::ptr_eq(own, wanted) {
        *own = Arc::clone(wanted);
    }
}

#[inline(always)]
fn share_optional<T>(own: &mut Option<Arc<T>>, wanted: Option<&Arc<T>>) {
    if own.as_ref().map(Arc::as_ptr) != wanted.map(Arc::as_ptr) {
        *own = wanted.cloned();
    }
}

/// The reader's table of launches.
#[derive(Debug, Default)]
pub(crate) struct Launches {
    /// This segment's launches, then those of earlier segments, whose allocations are reused.
    slots: Vec<Slot>,
    defined: usize,
    /// No slot before this one is recent.
    indexed: usize,
    /// The launches that have no work yet, by id, except the recent ones.
    waiting: HashMap<u64, Arc<Launch>>,
    /// When the last gap ended. A restated launch from before then may not have been seen.
    resumed: Option<Timestamp>,
    /// The launches from before then that were already emitted.
    known_before_gap: HashSet<u64>,
}

#[derive(Debug, Default)]
struct Slot {
    launch: Option<Arc<Launch>>,
    /// It has no work yet, but is not in `waiting`. Most get their work first, which saves hashing.
    is_recent: bool,
}

impl Launches {
    pub(crate) fn start_segment(&mut self) {
        self.index_recent();
        (self.defined, self.indexed) = (0, 0);
    }

    /// Waiting launches may have finished in the gap. The segment restates those that have not.
    pub(crate) fn resume_after_gap(&mut self, time: Timestamp) {
        self.resumed = Some(time);
        self.known_before_gap
            .extend(self.waiting.drain().map(|(id, _)| id));
    }

    pub(crate) fn conclude(mut self, sink: &mut dyn Sink) -> Result<(), Error> {
        let waiting = self.waiting();
        (waiting.iter()).try_for_each(|launch| sink.event(Event::Unfinished(launch)))
    }

    /// Oldest first.
    pub(crate) fn waiting(&mut self) -> Vec<Arc<Launch>> {
        self.index_recent();
        let mut waiting: Vec<_> = self.waiting.values().cloned().collect();
        waiting.sort_unstable_by_key(|launch| (launch.time, launch.id));
        waiting
    }

    /// The launch that some work refers to, which stops waiting. The caller may take it out for the
    /// length of one event.
    #[inline(always)]
    pub(super) fn claim(
        &mut self,
        reference: u64,
    ) -> Result<Option<&mut Option<Arc<Launch>>>, Malformed> {
        if reference == 0 {
            return Ok(None);
        }
        let slot = self.slots[..self.defined]
            .get_mut(index_of(reference))
            .ok_or(Malformed)?;
        if let (false, Some(launch)) = (mem::take(&mut slot.is_recent), &slot.launch) {
            self.waiting.remove(&launch.id);
        }
        Ok(Some(&mut slot.launch))
    }

    /// The next launch slot, for the caller to fill in. `make` is called if none can be reused.
    #[inline(always)]
    fn define(&mut self, is_new: bool, make: impl FnOnce() -> Launch) -> &mut Arc<Launch> {
        if self.defined == self.slots.len() {
            self.slots.push(Slot::default());
        }
        let slot = &mut self.slots[self.defined];
        self.defined += 1;
        slot.is_recent = is_new;
        match &mut slot.launch {
            Some(launch) => launch,
            none => none.insert(Arc::new(make())),
        }
    }

    /// Handles a restated launch, which is emitted only if its original segment was lost.
    #[inline(never)]
    fn resolve_restated(&mut self, sink: &mut dyn Sink) -> Result<(), Error> {
        self.index_recent();
        let Some(launch) = &mut self.slots[self.defined - 1].launch else {
            return Ok(());
        };
        if let Some(known) = self.waiting.get(&launch.id) {
            *launch = Arc::clone(known);
        } else if Some(launch.time) <= self.resumed {
            if self.known_before_gap.insert(launch.id) {
                sink.event(Event::Launch(launch))?;
            }
            self.waiting.insert(launch.id, Arc::clone(launch));
        }
        Ok(())
    }

    /// Must be called before looking up a launch by id.
    fn index_recent(&mut self) {
        for slot in &mut self.slots[self.indexed..self.defined] {
            if let (true, Some(launch)) = (mem::take(&mut slot.is_recent), &slot.launch) {
                self.waiting.insert(launch.id, Arc::clone(launch));
            }
        }
        self.indexed = self.defined;
    }
}
