//! Exports a profile as a capture.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use hashbrown::HashMap;
use rocprof_core::Error;
use rocprof_core::by_address::AddressMap;
use rocprof_core::capture::{self, Block, SiteHandle, ThreadWriter, Writer, trailer};
use rocprof_core::model::{
    Conclusion, Event, ExhaustiveEvent as Kind, Launch, Outcome, Process, Region, RegionId,
    RegionPath, Site, Stream, Thread, Timestamp,
};

use super::{Export, Exporter, Omissions, feed};
use crate::output::Output;
use crate::{Profile, Run};

pub(super) fn export(profile: &Profile, path: &Path) -> Result<Export, Error> {
    let out = Output::create(path, capture::is_converted)?;
    feed(profile, Capture { out, profile: None }, path)
}

#[derive(Debug)]
struct Capture {
    out: Output,
    profile: Option<Recording>,
}

impl Exporter for Capture {
    const WRITES_MESSAGES: bool = true;

    fn event(&mut self, event: Event<'_>) -> Result<(), Error> {
        match (event, &mut self.profile) {
            (Event::Process(process), profile) => *profile = Some(Recording::new(process)),
            (_, Some(profile)) => profile.event(event, &mut self.out.buffer),
            (_, None) => {}
        }
        self.out.drain()
    }

    fn conclude(&mut self, run: &Run) -> Result<(), Error> {
        if let Some(profile) = self.profile.take() {
            profile.conclude(run, &mut self.out.buffer);
        }
        self.out.drain()
    }

    fn finish(self) -> Result<Omissions, Error> {
        self.out.close()?.commit()?;
        Ok(Omissions::default())
    }
}

/// The profile that is being written.
#[derive(Debug)]
struct Recording {
    writer: Writer,
    sites: AddressMap<Site, SiteHandle>,
    /// Each thread's open frames, where `None` is a barrier.
    stacks: HashMap<u32, (Arc<Thread>, Vec<Option<FrameKey>>)>,
    stream_names: AddressMap<Stream, Arc<str>>,
    /// The launches that have had no work yet, by id.
    waiting: BTreeMap<u64, Arc<Launch>>,
    unfinished: Vec<Arc<Launch>>,
    latest: Timestamp,
}

type FrameKey = (RegionId, Timestamp);

impl Recording {
    fn new(process: &Arc<Process>) -> Self {
        Self {
            writer: Writer::new(Arc::clone(process)),
            sites: AddressMap::default(),
            stacks: HashMap::new(),
            stream_names: AddressMap::default(),
            waiting: BTreeMap::new(),
            unfinished: Vec::new(),
            latest: process.start,
        }
    }

    fn event(&mut self, event: Event<'_>, out: &mut Vec<u8>) {
        match event.exhaustive() {
            Kind::Agent(agent) => self.writer.agent(agent),
            Kind::Begin(region) => self.begin(region),
            Kind::End(region) => match region.busy {
                // A task with no end record reads back as open.
                Some(_) if region.outcome == Outcome::Open => {}
                Some(busy) => {
                    _ = (self.writer).end_task(region.id, region.end, busy, region.outcome)
                }
                None => {
                    if let Some(mut thread) = (!region.messages.is_empty())
                        .then(|| self.writer.thread(region.thread.number))
                        .flatten()
                    {
                        region.messages.iter().for_each(|it| thread.message(it));
                    }
                    let key = (region.id, region.start);
                    self.end(&region.thread, key, region.outcome, region.end);
                }
            },
            Kind::Enter(visit) => {
                let (region, key) = (&visit.region, (visit.region.id, visit.start));
                self.open(&visit.thread, &region.path, key, |thread, site| {
                    thread.enter(site, region.id, visit.start);
                });
            }
            Kind::Leave(visit) => {
                let key = (visit.region.id, visit.start);
                self.end(&visit.thread, key, visit.outcome, visit.end);
            }
            Kind::Mark(mark) => self.write(&mark.thread, &mark.site, |thread, site, _| {
                thread.mark(site, mark.time, &mark.arguments);
            }),
            Kind::Plot(plot) => self.write(&plot.thread, &plot.site, |thread, site, _| {
                thread.plot(site, plot.time, plot.value);
            }),
            Kind::Launch(launch) => {
                self.writer.launch(launch);
                self.waiting.insert(launch.id, Arc::clone(launch));
                self.latest = self.latest.max(launch.time);
            }
            Kind::Unfinished(launch) => self.unfinished.extend(self.waiting.remove(&launch.id)),
            Kind::Dispatch(dispatch) => {
                self.before_work(&dispatch.stream, out);
                self.writer.dispatch(dispatch);
                self.after_work(&dispatch.launch);
            }
            Kind::Transfer(transfer) => {
                self.before_work(&transfer.stream, out);
                self.writer.transfer(transfer);
                self.after_work(&transfer.launch);
            }
            Kind::DeviceCounters(counted) => self.writer.device_counters(counted),
            Kind::Sample(sample) => self.writer.sample(sample),
            Kind::Piece(piece) => self.writer.piece(piece),
            Kind::Call(call) => self.writer.call(call),
            Kind::Allocation(allocation) => self.writer.allocation(allocation),
            Kind::CodeObject(change) => self.writer.code_object(change),
            Kind::Pause(pause) => self.writer.pause(pause),
            Kind::Tracing(switch) => self.writer.tracing(*switch),
            Kind::Process(_) | Kind::Conclusion(_) => {}
        }
        if self.writer.is_full() {
            self.next_segment(out);
        }
    }

    fn begin(&mut self, region: &Region) {
        let (id, start, path) = (region.id, region.start, &region.path);
        match region.busy {
            Some(_) => self.write(&region.thread, &path.site, |thread, site, _| {
                thread.copy_task(site, region)
            }),
            None => self.open(&region.thread, path, (id, start), |thread, site| {
                thread.begin(site, id.serial, start, &region.arguments);
            }),
        }
        self.latest = self.latest.max(start);
    }

    /// Calls `begin` to open a frame, after a barrier if its path starts at the root.
    fn open(
        &mut self,
        thread: &Arc<Thread>,
        path: &RegionPath,
        key: FrameKey,
        begin: impl FnOnce(&mut ThreadWriter<'_>, &SiteHandle),
    ) {
        self.write(thread, &path.site, |thread, site, stack| {
            if path.parent.is_none() && matches!(stack.last(), Some(Some(_))) {
                thread.barrier();
                stack.push(None);
            }
            begin(thread, site);
            stack.push(Some(key));
        });
    }

    fn end(&mut self, thread: &Thread, key: FrameKey, outcome: Outcome, time: Timestamp) {
        let stack = self.stacks.get_mut(&thread.number);
        let (Some((_, stack)), Some(mut thread)) = (stack, self.writer.thread(thread.number))
        else {
            return;
        };
        let Some(index) = stack.iter().rposition(|&frame| frame == Some(key)) else {
            return;
        };
        stack.remove(index);
        thread.remove(stack.len() - index, outcome, time);
        if stack.pop_if(|frame| frame.is_none()).is_some() {
            thread.end(time);
        }
    }

    fn write(
        &mut self,
        thread: &Arc<Thread>,
        site: &Arc<Site>,
        write: impl FnOnce(&mut ThreadWriter<'_>, &SiteHandle, &mut Vec<Option<FrameKey>>),
    ) {
        let site = self
            .sites
            .get_or_insert_with(site, || SiteHandle::new(Arc::clone(site), 0));
        let (_, stack) = self.stacks.entry(thread.number).or_insert_with(|| {
            self.writer.add_thread(Arc::clone(thread));
            (Arc::clone(thread), Vec::new())
        });
        if let Some(mut thread) = self.writer.thread(thread.number) {
            write(&mut thread, site, stack);
        }
    }

    /// A segment defines a stream once, so a new name needs a new segment.
    fn before_work(&mut self, stream: &Option<Arc<Stream>>, out: &mut Vec<u8>) {
        let Some(stream) = stream else { return };
        let name = stream.name.get();
        let stated = (self.stream_names).get_or_insert_with(stream, || Arc::clone(&name));
        if *stated != name {
            *stated = name;
            self.next_segment(out);
        }
    }

    fn after_work(&mut self, launch: &Option<Arc<Launch>>) {
        if let Some(launch) = launch {
            self.waiting.remove(&launch.id);
        }
    }

    fn next_segment(&mut self, out: &mut Vec<u8>) {
        self.writer.flush(|block| append(block, out));
        let waiting = self.unfinished.iter().chain(self.waiting.values());
        self.writer.start_segment(self.latest, waiting);
    }

    fn conclude(mut self, run: &Run, out: &mut Vec<u8>) {
        for id in std::mem::take(&mut self.waiting).into_keys() {
            self.writer.withdraw(id);
        }
        // Write the final names of threads and streams.
        self.next_segment(out);
        for (thread, _) in self.stacks.values() {
            self.writer.add_thread(Arc::clone(thread));
        }
        for (stream, _) in self.stream_names.iter() {
            self.writer.stream(stream);
        }
        // The ending and the losses have records of their own. The rest becomes notices.
        let Conclusion { ending, end, .. } = run.conclusion;
        let mut rest = run.clone();
        self.writer
            .losses(&std::mem::take(&mut rest.conclusion.losses));
        rest.conclusion.ending = Default::default();
        if let Some(overhead) = run.conclusion.overhead {
            self.writer.overhead(overhead);
        }
        if run.conclusion.is_filtered {
            self.writer.filtered();
        }
        for note in rest.recording_notes() {
            self.writer.notice(&note);
        }
        self.writer.flush(|block| append(block, out));
        out.extend(trailer(ending, end));
    }
}

/// Flags the block, so that a later export can distinguish this file from a recording.
fn append(block: Block<'_>, out: &mut Vec<u8>) {
    let start = out.len();
    out.extend(block.bytes);
    capture::flag_as_converted(&mut out[start..]);
}
