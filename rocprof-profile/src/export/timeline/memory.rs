//! The memory in use, as a series for each GPU and allocator.

use std::collections::BTreeMap;
use std::sync::Arc;

use hashbrown::HashMap;
use rocprof_core::by_address::address;
use rocprof_core::model::{Agent, AgentKind, Allocation, Argument, MemoryAction, Timestamp};

use super::painter::{Label, Painter};
use super::{Canvas, Shape, Track, TrackKind, Word};

/// Threads' events do not arrive in time order, so this many of the vendor's wait to be sorted.
const HELD_BACK: usize = 1 << 16;
const PYTORCH_SERIES: [&str; 2] = ["memory allocated by PyTorch", "memory reserved by PyTorch"];
const DRIVER_SERIES: &str = "memory from the driver";

/// An address, and whether it is a handle of physical memory instead.
type Block = (u64, bool);

#[derive(Debug)]
enum Change {
    Allocate(Block, Arc<Agent>, u64),
    Free(Block),
    /// Recording stops, so any block may be freed unseen.
    Gap,
}

#[derive(Debug)]
struct Series {
    /// Its address is the key.
    _agent: Arc<Agent>,
    track: Track,
    label: Label,
    last: u64,
}

#[derive(Debug, Default)]
pub(super) struct Memory {
    series: HashMap<(usize, &'static str), Series>,
    /// By time and arrival.
    waiting: BTreeMap<(Timestamp, u64), Change>,
    arrivals: u64,
    live: HashMap<Block, (Arc<Agent>, u64)>,
}

impl Memory {
    /// PyTorch's allocator gives its own totals.
    pub(super) fn pytorchs(&mut self, allocation: &Allocation, painter: &mut Painter<impl Canvas>) {
        let call = &allocation.call;
        for (name, title) in MemoryAction::TOTALS.into_iter().zip(PYTORCH_SERIES) {
            let total = Argument::find(&call.arguments, name).and_then(|it| it.as_u64());
            if let Some((agent, total)) = allocation.agent.as_ref().zip(total) {
                self.draw(agent, title, call.start, |_| total, painter);
            }
        }
    }

    pub(super) fn vendors(&mut self, allocation: &Allocation, painter: &mut Painter<impl Canvas>) {
        let (call, block) = (
            &allocation.call,
            (allocation.address, allocation.is_physical()),
        );
        let gpu = (allocation.agent.clone()).filter(|agent| agent.kind != AgentKind::Cpu);
        match (allocation.action(), gpu) {
            _ if allocation.is_scratch() => {}
            (MemoryAction::Allocate, Some(gpu)) => {
                let change = Change::Allocate(block, gpu, allocation.bytes);
                self.hold(call.end.max(call.start), change, painter);
            }
            (MemoryAction::Free, _) => self.hold(call.start, Change::Free(block), painter),
            _ => {}
        }
    }

    pub(super) fn gap(&mut self, time: Timestamp, painter: &mut Painter<impl Canvas>) {
        self.hold(time, Change::Gap, painter);
    }

    pub(super) fn conclude(mut self, painter: &mut Painter<impl Canvas>) {
        while !self.waiting.is_empty() {
            self.apply_earliest(painter);
        }
    }

    fn hold(&mut self, time: Timestamp, change: Change, painter: &mut Painter<impl Canvas>) {
        self.arrivals += 1;
        self.waiting.insert((time, self.arrivals), change);
        if self.waiting.len() > HELD_BACK {
            self.apply_earliest(painter);
        }
    }

    fn apply_earliest(&mut self, painter: &mut Painter<impl Canvas>) {
        let Some(((time, _), change)) = self.waiting.pop_first() else {
            return;
        };
        let freed = match &change {
            Change::Allocate(block, ..) | Change::Free(block) => {
                Vec::from_iter(self.live.remove(block))
            }
            Change::Gap => std::mem::take(&mut self.live).into_values().collect(),
        };
        for (agent, bytes) in freed {
            let rest = match change {
                Change::Gap => 0,
                _ => u64::MAX,
            };
            let level = |total: u64| total.saturating_sub(bytes).min(rest);
            self.draw(&agent, DRIVER_SERIES, time, level, painter);
        }
        if let Change::Allocate(block, agent, bytes) = change {
            let level = |total: u64| total.saturating_add(bytes);
            self.draw(&agent, DRIVER_SERIES, time, level, painter);
            self.live.insert(block, (agent, bytes));
        }
    }

    /// `level` takes the series' last value. A point that repeats it is left out.
    fn draw(
        &mut self,
        agent: &Arc<Agent>,
        title: &'static str,
        time: Timestamp,
        level: impl FnOnce(u64) -> u64,
        painter: &mut Painter<impl Canvas>,
    ) {
        let series = self
            .series
            .entry((address(agent), title))
            .or_insert_with(|| {
                let (name, parent) = (format!("{agent} {title} (bytes)"), painter.process);
                Series {
                    _agent: Arc::clone(agent),
                    track: painter.track(TrackKind::Series { parent }, &name),
                    label: Label::new(Word::Memory, painter.names.get(&name)),
                    last: 0,
                }
            });
        let bytes = level(series.last);
        if std::mem::replace(&mut series.last, bytes) != bytes {
            painter.draw(series.track, Shape::Point(time, bytes as f64), series.label);
        }
    }
}
