//! Which dispatches to trace.

use std::collections::VecDeque;
use std::ops::RangeInclusive;

use hashbrown::HashMap;
use regex_lite::Regex;
use rocprof_profile::NameStyle;
use rocprof_profile::model::Kernel;

use crate::options::InstructionOptions;
use crate::recorder::Trail;

/// A request is served within the call that made it, so few others come between.
const REMEMBERED_REQUESTS: usize = 256;

#[derive(Debug)]
pub(super) struct Choice {
    pattern: Option<Regex>,
    regions: Vec<String>,
    iterations: Vec<RangeInclusive<u64>>,
    /// The latest requests that were made in those regions.
    requests: VecDeque<u64>,
    /// How often each kernel has run in them, unless its name rules it out.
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
            iterations: options.iterations.clone(),
            requests: VecDeque::new(),
            runs: HashMap::new(),
        }
    }

    pub(super) fn note_request(&mut self, request: u64, trail: impl FnOnce() -> Trail) {
        let is_chosen = |name: &str| self.regions.iter().any(|region| region == name);
        if !self.regions.is_empty() && trail().has_name(is_chosen) {
            self.requests.truncate(REMEMBERED_REQUESTS - 1);
            self.requests.push_front(request);
        }
    }

    /// Call it once for each dispatch.
    pub(super) fn chooses(
        &mut self,
        request: u64,
        kernel: u64,
        describe: impl FnOnce() -> Kernel,
    ) -> bool {
        if !self.regions.is_empty() && !self.requests.contains(&request) {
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
