//! Puts each process's memory operations in time order, which they do not arrive in.

use std::sync::Arc;

use hashbrown::HashMap;
use rocprof_core::by_address::AddressMap;
use rocprof_core::model::{
    Agent, Allocation, Allocator, Argument, Event, MemoryAction, RegionPath, Value,
};
use rocprof_core::{Error, Id, Interner, Sink, id};
use rocprof_profile::Selection;
use rocprof_profile::sorter::Sorter;
use serde::{Deserialize, Serialize};

id! { pub(super) struct PlaceId; }

/// Where in the program something happened.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Place {
    /// The path of the program's own regions.
    pub(super) region: Option<String>,
    /// The module, or the label of the Kokkos view.
    pub(super) module: Option<Arc<str>>,
    pub(super) is_selected: bool,
}

/// An allocator on one device. A process's are numbered as they appear.
#[derive(Clone, Debug)]
pub(super) struct Source {
    pub(super) agent: Arc<Agent>,
    pub(super) allocator: Allocator,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) enum Entry {
    Operation(Operation),
    /// Recording stops, and what happens next may be missed.
    GapBegins,
    GapEnds,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Operation {
    action: u8,
    /// A vendor's free names no device.
    pub(super) source: Option<usize>,
    /// An address, and whether it is a handle of physical memory instead.
    pub(super) block: (u64, bool),
    pub(super) bytes: u64,
    place: usize,
    /// PyTorch's own totals, afterwards.
    pub(super) allocated: Option<u64>,
    pub(super) reserved: Option<u64>,
}

impl Operation {
    pub(super) fn action(&self) -> MemoryAction {
        MemoryAction::ALL[usize::from(self.action)]
    }

    pub(super) fn place(&self) -> PlaceId {
        PlaceId::from_index(self.place)
    }
}

/// What one process has logged, besides its entries.
#[derive(Debug, Default)]
pub(super) struct Logged {
    pub(super) sources: Vec<Source>,
    /// The times of its first operation and its last.
    pub(super) span: Option<[u64; 2]>,
}

/// The sink. Each entry's key is its process's index and its time.
#[derive(Debug)]
pub(super) struct Log<'a> {
    selection: &'a Selection,
    pub(super) entries: Sorter<Entry>,
    pub(super) processes: Vec<Logged>,
    pub(super) places: Interner<PlaceId, Place>,
    place_of_path: AddressMap<RegionPath, PlaceId>,
    /// Of the current process, by the agent's kind and numbers.
    source_of: HashMap<(u8, u32, u32, Allocator), usize>,
    is_tracing: bool,
}

impl<'a> Log<'a> {
    pub(super) fn new(selection: &'a Selection) -> Self {
        Self {
            selection,
            entries: Sorter::default(),
            processes: Vec::new(),
            places: Interner::default(),
            place_of_path: AddressMap::default(),
            source_of: HashMap::new(),
            is_tracing: true,
        }
    }

    fn push(&mut self, time: u64, entry: Entry) -> Result<(), Error> {
        let process = self.processes.len().saturating_sub(1) as u64;
        self.entries.push([process, time, 0, 0], &entry)
    }

    fn allocation(&mut self, allocation: &Allocation) -> Result<(), Error> {
        let (call, action) = (&allocation.call, allocation.action());
        if allocation.allocator() == Allocator::Kokkos && allocation.agent.is_none() {
            return Ok(());
        }
        let is_free = action == MemoryAction::Free;
        // An address can be reused while its free is still returning.
        let time = if is_free {
            call.start
        } else {
            call.end.max(call.start)
        }
        .nanos();
        let has_source = allocation.allocator() != Allocator::Vendor || !is_free;
        let mut place = self.place(call.region.as_ref().map(|it| &it.path));
        if let Some(Value::Text(view)) = Argument::find(&call.arguments, MemoryAction::VIEW[0]) {
            let module = Some(Arc::clone(view));
            place = (self.places).intern(
                Place {
                    module,
                    ..self.places.key(place).clone()
                },
                || (),
            );
        }
        let total = |name| Argument::find(&call.arguments, name)?.as_u64();
        let [allocated, reserved] = MemoryAction::TOTALS.map(total);
        let operation = Operation {
            action: action as u8,
            source: has_source.then(|| self.source(allocation)).flatten(),
            block: (allocation.address, allocation.is_physical()),
            bytes: allocation.bytes,
            place: place.index(),
            allocated,
            reserved,
        };
        if let Some(Logged { span, .. }) = self.processes.last_mut() {
            let [first, last] = span.unwrap_or([time; 2]);
            *span = Some([first.min(time), last.max(time)]);
        }
        self.push(time, Entry::Operation(operation))
    }

    fn source(&mut self, allocation: &Allocation) -> Option<usize> {
        let (agent, allocator) = (allocation.agent.as_ref()?, allocation.allocator());
        let sources = &mut self.processes.last_mut()?.sources;
        let add = || {
            let agent = Arc::clone(agent);
            sources.push(Source { agent, allocator });
            sources.len() - 1
        };
        let key = (agent.kind as u8, agent.node, agent.index, allocator);
        Some(*self.source_of.entry(key).or_insert_with(add))
    }

    fn place(&mut self, path: Option<&Arc<RegionPath>>) -> PlaceId {
        let mut intern = || {
            let place = Place {
                region: path.and_then(|it| Some(it.without_operators()?.to_string())),
                module: path.and_then(|it| Some(Arc::clone(&it.module()?.name))),
                is_selected: self.selection.keeps_path(path.map(|it| &**it)),
            };
            self.places.intern(place, || ())
        };
        match path {
            Some(path) => *self.place_of_path.get_or_insert_with(path, intern),
            None => intern(),
        }
    }
}

impl Sink for Log<'_> {
    fn event(&mut self, event: Event<'_>) -> Result<(), Error> {
        match event {
            Event::Process(_) => {
                self.processes.push(Logged::default());
                (self.source_of, self.is_tracing) = (HashMap::new(), true);
            }
            Event::Allocation(it) if !it.is_scratch() => self.allocation(it)?,
            Event::Pause(pause) => {
                self.push(pause.start.nanos(), Entry::GapBegins)?;
                self.push(pause.end.max(pause.start).nanos(), Entry::GapEnds)?;
            }
            // Each segment restates the last switch.
            Event::Tracing(switch) if switch.is_on != self.is_tracing => {
                self.is_tracing = switch.is_on;
                let entry = if switch.is_on {
                    Entry::GapEnds
                } else {
                    Entry::GapBegins
                };
                self.push(switch.time.nanos(), entry)?;
            }
            _ => {}
        }
        Ok(())
    }
}
