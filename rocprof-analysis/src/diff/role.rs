//! Tells causes from their effects, and start-up from the steady state.

use rocprof_profile::By;
use rocprof_profile::communication::Communication;

use super::{Change, Measure, Verdict};
use crate::Straggler;

/// What a [`Change`] means for the run. Changes are listed in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Role {
    /// It is where a straggler loses its time.
    Cause,
    /// None of the others applies.
    Ordinary,
    /// It is where ranks wait for a straggler.
    Waiting,
    /// It happens only outside the steady state.
    StartUp,
}

impl Change {
    /// `stragglers` are those before and after. Only the slower side's can explain a change.
    pub(super) fn find_role(&mut self, stragglers: [&[Straggler]; 2]) {
        let stragglers = match self.verdict {
            _ if self.role == Role::StartUp || self.is_counter() => return,
            Verdict::Higher | Verdict::New => stragglers[1],
            Verdict::Lower | Verdict::Vanished => stragglers[0],
            Verdict::Same | Verdict::TooFew => return,
        };
        if stragglers.iter().any(|it| self.is_cause_of(it)) {
            self.role = Role::Cause;
        } else if stragglers.iter().any(|it| self.is_wait_for(it)) {
            self.role = Role::Waiting;
        }
    }

    fn is_cause_of(&self, straggler: &Straggler) -> bool {
        straggler.cause.as_ref().is_some_and(|cause| {
            let on_gpu = self.measure == Measure::GpuTime;
            (cause.by, cause.on_gpu) == (self.by, on_gpu) && self.is_end_of(&cause.name)
        })
    }

    fn is_wait_for(&self, straggler: &Straggler) -> bool {
        let is_wait = match &self.symbol {
            Some(symbol) => Communication::of_kernel(symbol).is_some(),
            None if Communication::of_range(&self.name).is_some() => true,
            None => {
                let place = straggler.waits_in.as_deref();
                self.measure == Measure::HostTime && place.is_some_and(|it| self.is_end_of(it))
            }
        };
        is_wait && straggler.is_waited_for
    }

    /// Regions are compared by name, and ranks by path.
    fn is_end_of(&self, path: &str) -> bool {
        let outer = path.strip_suffix(&*self.name);
        outer.is_some_and(|it| it.is_empty() || self.by == By::Region && it.ends_with('/'))
    }
}
