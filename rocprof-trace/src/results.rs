//! The results of decoding. Times are in shader clock cycles from the start of the trace.

use std::collections::{BTreeMap, BTreeSet};
use std::iter::Sum;
use std::ops::AddAssign;

use crate::{Address, Category, Problem};

/// A decoded trace.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Decoded {
    /// What each instruction cost, over all shader engines. One that never ran is absent.
    pub costs: BTreeMap<Address, Cost>,
    /// The cost of the instructions whose address could not be found.
    pub unplaced: Cost,
    /// Each shader engine, in order.
    pub engines: Vec<Engine>,
    /// What could not be decoded, and why.
    pub problems: BTreeSet<Problem>,
}

/// Adds another trace of the same code objects.
impl AddAssign for Decoded {
    fn add_assign(&mut self, mut other: Self) {
        if self.costs.is_empty() {
            std::mem::swap(&mut self.costs, &mut other.costs);
        }
        for (address, cost) in other.costs {
            *self.costs.entry(address).or_default() += cost;
        }
        self.unplaced += other.unplaced;
        self.engines.append(&mut other.engines);
        self.problems.append(&mut other.problems);
    }
}

/// What waves spent on an instruction, or on several.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Cost {
    /// How often it was issued. A gfx9 barrier counts twice: on arrival, and for the wait.
    pub hits: u64,
    /// Cycles of stall, plus those of issue (gfx9) or of execution (from gfx10).
    pub latency: u64,
    /// Cycles in which the wave tried to issue it, and could not.
    pub stall: u64,
    /// Cycles between the end of the instruction before and the first try at this one.
    pub idle: u64,
}

impl AddAssign for Cost {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        self.hits = self.hits.saturating_add(other.hits);
        self.latency = self.latency.saturating_add(other.latency);
        self.stall = self.stall.saturating_add(other.stall);
        self.idle = self.idle.saturating_add(other.idle);
    }
}

impl Sum for Cost {
    fn sum<I: Iterator<Item = Self>>(costs: I) -> Self {
        let mut total = Self::default();
        costs.for_each(|cost| total += cost);
        total
    }
}

/// One shader engine. Its lists are filled only by [`Decoder::timelines`](crate::Decoder::timelines).
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Engine {
    /// Its number in the GPU.
    pub index: u32,
    /// The generation that its trace is of: 9, 10, 11 or 12.
    pub generation: Option<u32>,
    /// How many waves started, on any of its compute units.
    pub waves_started: u64,
    /// How many waves ended.
    pub waves_ended: u64,
    /// How many waves had their instructions traced.
    pub waves_traced: u64,
    /// Each start and end of a wave.
    pub occupancy: Vec<Occupancy>,
    /// The waves whose instructions were traced, in the order that they began.
    pub waves: Vec<Wave>,
    /// The counters that were read during the trace.
    pub counters: Vec<CounterSample>,
}

/// Where in a shader engine a wave runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Slot {
    /// The compute unit. From gfx10, the workgroup processor, plus 128 in the second shader array.
    pub unit: u8,
    /// The SIMD of that unit.
    pub simd: u8,
    /// The wave slot of that SIMD.
    pub index: u8,
}

/// The start or the end of a wave.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Occupancy {
    /// When. A wave that began before the trace starts at 0.
    pub time: u64,
    /// Where.
    pub slot: Slot,
    /// Whether the wave starts here.
    pub start: bool,
    /// Where the wave entered its kernel.
    pub entry: Option<Address>,
}

/// A wave whose instructions were traced.
#[derive(Clone, Debug, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Wave {
    /// Where it ran.
    pub slot: Slot,
    /// Where it entered its kernel.
    pub entry: Option<Address>,
    /// When it began.
    pub start: u64,
    /// When it ended, or was last seen.
    pub end: u64,
    /// What it issued, in order.
    pub steps: Vec<Step>,
}

/// Some consecutive steps of a wave, from [`Decoder::stream`](crate::Decoder::stream).
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct WavePart<'a> {
    /// The wave, with only the steps since its previous part.
    pub wave: &'a Wave,
    /// Whether the wave ends with this part. Only then is its end known.
    pub is_last: bool,
}

/// One issue of one instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Step {
    /// When the wave first tried to issue it.
    pub time: u64,
    /// For how long it then could not.
    pub stall: u64,
    /// Its latency, which includes the stall.
    pub duration: u64,
    /// Its kind.
    pub category: Category,
    /// Its address.
    pub address: Option<Address>,
}

impl Step {
    /// When it was done.
    pub fn end(&self) -> u64 {
        self.time.saturating_add(self.duration)
    }
}

/// Four counters of one compute unit, since their last reading. Only gfx9 has them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CounterSample {
    /// When they were read.
    pub time: u64,
    /// The compute unit.
    pub unit: u8,
    /// Which four of the trace's counters: 0 is the first four.
    pub bank: u8,
    /// The counts.
    pub values: [u16; 4],
}
