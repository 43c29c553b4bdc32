//! Which dispatches to trace.

use std::ops::RangeInclusive;
use std::thread::{self, ThreadId};

use hashbrown::HashMap;
use regex_lite::Regex;
use rocprof_core::NameStyle;
use rocprof_core::model::Kernel;

use super::super::by_request::ByRequest;
use crate::marker::ContextSnapshot;
use crate::options::InstructionOptions;

#[derive(Debug)]
pub(super) struct Choice {
    pattern: Option<Regex>,
    regions: Vec<String>,
    iterations: Vec<RangeInclusive<u64>>,
    /// The only thread whose launches count, if there is one.
    thread: Option<ThreadId>,
    /// The requests that were made on that thread, or in those regions.
    requests: ByRequest<()>,
    /// How often each kernel has run in those requests. `None` if its name does not match.
    runs: HashMap<u64, Option<u64>>,
}

impl Choice {
    /// The pattern was checked with the other options.
    pub(super) fn new(options: &InstructionOptions) -> Self {
        Self {
            pattern: options
                .kernels
                .as_deref()
                .and_then(|it| Regex::new(it).ok()),
            regions: options.regions.clone(),
            iterations: options.traced_runs(),
            thread: None,
            requests: ByRequest::new(),
            runs: HashMap::new(),
        }
    }

    #[cfg(feature = "instructions")]
    pub(super) fn all_of_this_thread() -> Self {
        Self {
            iterations: vec![1..=u64::MAX],
            thread: Some(thread::current().id()),
            ..Self::new(&InstructionOptions::default())
        }
    }

    pub(super) fn on_request(&mut self, request: u64, context: impl FnOnce() -> ContextSnapshot) {
        let is_chosen = |name: &str| self.regions.iter().any(|region| region == name);
        let is_on_thread = self.thread.is_some_and(|it| it == thread::current().id());
        if is_on_thread || (!self.regions.is_empty() && context().has_name(is_chosen)) {
            self.requests.insert(request, ());
        }
    }

    /// Call it once for each dispatch.
    pub(super) fn chooses(
        &mut self,
        request: u64,
        kernel: u64,
        describe: impl FnOnce() -> Kernel,
    ) -> bool {
        let is_restricted = self.thread.is_some() || !self.regions.is_empty();
        if is_restricted && self.requests.get(request).is_none() {
            return false;
        }
        let matches = |pattern: &Regex| pattern.is_match(&describe().name(NameStyle::Demangled));
        let runs = self.runs.entry(kernel);
        let Some(runs) =
            runs.or_insert_with(|| self.pattern.as_ref().is_none_or(matches).then_some(0))
        else {
            return false;
        };
        *runs += 1;
        self.iterations.iter().any(|chosen| chosen.contains(runs))
    }
}
