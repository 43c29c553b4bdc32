//! The memory in use, as a series for each GPU and allocator.

use std::collections::BTreeMap;
use std::sync::Arc;

use hashbrown::HashMap;
use rocprof_core::by_address::address;
use rocprof_core::model::{Agent, AgentKind, Allocation, Argument, MemoryAction, Timestamp};

use super::painter::{Label, Painter};
use super::{Canvas, Shape, Track, TrackKind, Word};

/// Threads' events do not arrive in time order, so this many wait to be sorted.
const HELD_BACK: usize = 1 << 16;
const PYTORCH_SERIES: [&str; 2] = ["memory allocated by PyTorch", "memory reserved by PyTorch"];
const DRIVER_SERIES: &str = "memory from the driver";

/// An address, and whether it is a handle of physical memory instead.
type Block = (u64, bool);

#[derive(Debug)]
enum Change {
    Allocate(Block, Arc<Agent>, u64),
    Free(Block),
    /// PyTorch's own totals.
    Totals(Arc<Agent>, [Option<u64>; 2]),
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
    pub(super) fn pytorchs(&mut self, allocation: &Allocation, painter: &mut Painter<impl Canvas>) {
        let call = &allocation.call;
        let totals =
            MemoryAction::TOTALS.map(|name| Argument::find(&call.arguments, name)?.as_u64());
        if let Some(agent) = allocation.agent.clone() {
            self.hold(call.start, Change::Totals(agent, totals), painter);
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
        match change {
            Change::Allocate(block, agent, bytes) => {
                // A block that is still at that address must have been freed unseen.
                self.free(block, time, painter);
                self.draw(
                    &agent,
                    DRIVER_SERIES,
                    time,
                    |it| it.saturating_add(bytes),
                    painter,
                );
                self.live.insert(block, (agent, bytes));
            }
            Change::Free(block) => self.free(block, time, painter),
            Change::Totals(agent, totals) => {
                for (title, total) in PYTORCH_SERIES.into_iter().zip(totals) {
                    total.inspect(|&total| self.draw(&agent, title, time, |_| total, painter));
                }
            }
            Change::Gap => {
                for (agent, _) in std::mem::take(&mut self.live).into_values() {
                    self.draw(&agent, DRIVER_SERIES, time, |_| 0, painter);
                }
            }
        }
    }

    fn free(&mut self, block: Block, time: Timestamp, painter: &mut Painter<impl Canvas>) {
        if let Some((agent, bytes)) = self.live.remove(&block) {
            self.draw(
                &agent,
                DRIVER_SERIES,
                time,
                |it| it.saturating_sub(bytes),
                painter,
            );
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
