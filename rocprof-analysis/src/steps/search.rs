//! Searches a profile for steps, in as few passes over the input as it can.

use hashbrown::HashSet;
use rocprof_core::model::{Event, Process};
use rocprof_core::{Error, Sink};
use rocprof_profile::{Profile, without_operators};

use super::census::{self, Census, Repeats};
use super::kernel_order::KernelOrder;
use super::starts::StartRecorder;
use super::{Anchor, Loop, SteadyState, StepOptions, Steps};

/// A loop with less than this share of the kernel time is not what the program is about.
const MIN_KERNEL_SHARE: f64 = 0.25;

/// A search whose first pass is done.
#[derive(Debug)]
pub(crate) struct StepSearch<'a> {
    profile: &'a Profile,
    options: &'a StepOptions,
    censuses: Vec<Repeats>,
}

impl<'a> StepSearch<'a> {
    /// Makes the first pass, and shares it with a sink for each process, as
    /// [`Profile::per_process`] describes.
    pub(crate) fn begin<S: Sink, T: Send>(
        profile: &'a Profile,
        options: &'a StepOptions,
        start: impl Fn() -> S + Sync,
        finish: impl Fn(S) -> T + Sync,
        mut take: impl FnMut(T),
    ) -> Result<Self, Error> {
        let mut censuses = Vec::new();
        let census = || (!options.whole_run).then(|| Census::new(options.step.as_deref()));
        profile.per_process(
            |_| WithCensus(start(), census()),
            |WithCensus(sink, census)| (finish(sink), census.map(Census::finish)),
            |(result, repeats)| {
                take(result);
                censuses.extend(repeats);
            },
        )?;
        Ok(Self {
            profile,
            options,
            censuses,
        })
    }

    /// It is an error if no process has the steps asked for.
    pub(crate) fn finish(self) -> Result<SteadyState, Error> {
        let mut found = SteadyState::default();
        self.find_marked(&mut found)?;
        self.find_unmarked(&mut found)?;
        match (found.is_empty(), &self.options.step, self.options.warm_up) {
            _ if self.options.whole_run => Ok(found),
            (true, Some(name), None) => Err(Error::invalid(format!(
                "no region, mark or kernel called {name:?} occurs at least twice"
            ))),
            (true, _, Some(steps)) => Err(Error::invalid(format!(
                "no step was found after a warm-up of {steps}"
            ))),
            _ => Ok(found),
        }
    }

    /// Reads the input again only if a census did not learn enough.
    fn find_marked(&self, found: &mut SteadyState) -> Result<(), Error> {
        let mut chosen = census::choose(&self.censuses);
        for known in self.censuses.iter().filter_map(|it| it.first_loop.as_ref()) {
            let is_chosen =
                (chosen.get(&*known.process)).is_some_and(|it| it.anchor == known.anchor);
            if is_chosen && self.accepts(known) {
                chosen.remove(&*known.process);
                self.add(Some(known.clone()), found);
            }
        }
        if chosen.is_empty() {
            return Ok(());
        }
        let recorder = |process: &Process| StartRecorder::new(chosen.get(process).copied());
        (self.profile).per_process_with(recorder, StartRecorder::finish, |it| self.add(it, found))
    }

    /// Reads the input again if a process has kernels, and still no steps.
    fn find_unmarked(&self, found: &mut SteadyState) -> Result<(), Error> {
        let name = self.options.step.as_deref();
        let unmarked = self.censuses.iter().filter(|it| match name {
            _ if !it.has_kernels => false,
            Some(_) => it.candidates.is_empty(),
            // What repeats inside a single declared step is a model's layers.
            None => found.get(&it.process).is_none() && !it.calls_step,
        });
        let unmarked: HashSet<_> = unmarked.map(|it| &*it.process).collect();
        if unmarked.is_empty() {
            return Ok(());
        }
        let order = |it: &Process| KernelOrder::new(unmarked.contains(it), name);
        (self.profile).per_process_with(order, KernelOrder::finish, |it| self.add(it, found))
    }

    fn accepts(&self, found: &Loop) -> bool {
        let is_asked_for = self.options.step.is_some() || found.anchor == Anchor::StepCall;
        is_asked_for || found.kernel_share >= MIN_KERNEL_SHARE
    }

    fn add(&self, found: Option<Loop>, steady: &mut SteadyState) {
        if let Some(found) = found.filter(|it| self.accepts(it))
            && let Some(steps) = Steps::new(found.anchor, found.starts, self.options)
        {
            steady.0.insert(found.process, steps);
        }
    }
}

struct WithCensus<'a, S>(S, Option<Census<'a>>);

impl<S: Sink> Sink for WithCensus<'_, S> {
    #[inline]
    fn event(&mut self, event: Event<'_>) -> Result<(), Error> {
        self.0.event(event)?;
        self.1
            .as_mut()
            .map_or(Ok(()), |census| without_operators(event, census))
    }
}
