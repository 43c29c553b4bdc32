//! Restores the pauses and the switches of tracing that one of our own exports lists.

use std::time::Duration;

use rocprof_core::model::{Event, Overhead, Pause, Timestamp, TracingSwitch};
use rocprof_core::{Error, Sink};

use crate::amd::extras::TracingExtras;

impl TracingExtras {
    /// Call it before any region or launch is emitted.
    pub(super) fn replay(&mut self, sink: &mut dyn Sink) -> Result<(), Error> {
        // A spreadsheet may have sorted the rows by another column.
        self.untraced.sort_unstable();
        self.paused.sort_unstable();
        for stretch in &self.untraced {
            for (time, is_on) in stretch.iter().zip([false, true]) {
                let switch = TracingSwitch::new(Timestamp::from_nanos(*time), is_on);
                sink.event(Event::Tracing(&switch))?;
            }
        }
        self.paused.iter().try_for_each(|stretch| {
            let [start, end] = stretch.map(Timestamp::from_nanos);
            sink.event(Event::Pause(&Pause::new(start, end)))
        })
    }

    pub(super) fn overhead(&self) -> Option<Overhead> {
        let (budget, cost, span, is_measured) = self.overhead?;
        let mut overhead = Overhead::default();
        (overhead.budget, overhead.is_measured) = (budget, is_measured);
        [overhead.cost, overhead.span] = [cost, span].map(Duration::from_nanos);
        Some(overhead)
    }
}
