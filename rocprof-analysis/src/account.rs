//! Where the time of one steady step goes, and what comes before the steady state.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;

use hashbrown::HashMap;
use rocprof_core::model::Process;
use rocprof_core::text::plural;
use rocprof_core::{Accumulator, Error};
use rocprof_profile::Profile;
use serde_json::{Value, json};

use crate::Ranks;
use crate::analysis::Analysis;
use crate::overhead::JudgedOverhead;
use crate::sheet::{Cell, Sheet};
use crate::steps::{Anchor, SteadyState, StepOptions, Steps};
use crate::sweep::device::Device;
use crate::sweep::gap::Cause;
use crate::sweep::paths::PathId;

/// The mean step of the steady state, in parts that add up to it. It displays as text.
///
/// With several GPUs or processes, each figure is the mean over them.
#[derive(Clone, Debug)]
pub struct StepAccount {
    anchor: Anchor,
    steps: u64,
    /// The length of a step.
    pub(crate) nanos: u64,
    warm_up_steps: u64,
    warm_up_nanos: u64,
    /// The time before the steady state, warm-up steps included.
    start_up_nanos: u64,
    /// The share of all kernel time that is outside the steady state.
    kernels_outside: Cell,
    /// Whether `steps` are only the traced ones.
    is_sampled: bool,
    /// The median time of a step that an overhead budget did not trace.
    untraced_nanos: Option<u64>,
    /// What tracing adds to a step.
    overhead: Option<JudgedOverhead>,
    /// Empty without GPU work.
    parts: Vec<Part>,
}

#[derive(Clone, Debug)]
struct Part {
    key: &'static str,
    title: &'static str,
    nanos: u64,
    /// For idle time, the region with the most.
    region: Option<String>,
}

impl StepAccount {
    /// `None` if no step repeats. It reuses any steps that `ranks` found with the same `options`.
    pub fn of(
        profile: &Profile,
        options: &StepOptions,
        ranks: &Ranks,
    ) -> Result<Option<Self>, Error> {
        let steady = match &ranks.steady {
            Some(steady) => steady.clone(),
            None => SteadyState::of(profile, options)?,
        };
        match steady.is_empty() {
            true => Ok(None),
            false => Ok(Analysis::new(profile, steady)?.account()),
        }
    }

    /// What was judged, what was set aside, and what tracing cost, in a few sentences.
    pub(crate) fn headline(&self) -> Vec<String> {
        let [step, start_up, warm_up] =
            [self.nanos, self.start_up_nanos, self.warm_up_nanos].map(Cell::Nanos);
        let noun = if self.is_sampled {
            "traced step"
        } else {
            "step"
        };
        let (steps, anchor) = (plural(self.steps, noun), &self.anchor);
        let mut aside = format!("Set aside: {start_up} of start-up");
        if self.warm_up_steps > 0 {
            let steps = plural(self.warm_up_steps, "warm-up step");
            aside += &format!(" ({warm_up} of it in {steps})");
        }
        aside += match anchor {
            Anchor::StepCall => ", and all after the last step",
            _ => ", and all from the last step on",
        };
        if self.kernels_outside != Cell::Empty {
            aside += &format!(". That is {} of kernel time", self.kernels_outside);
        }
        let mut lines = vec![
            format!("Steady state: {steps} of {step}, each {anchor}."),
            aside + ".",
        ];
        if let Some(overhead) = self.overhead {
            let (time, source) = (Cell::Nanos(overhead.nanos), overhead.source());
            let untraced = self.untraced_nanos.map(Cell::Nanos);
            let untraced = untraced.map_or(String::new(), |it| {
                format!(" The median untraced step takes {it}.")
            });
            lines.push(format!(
                "Tracing adds about {time} to the host's time in such a step ({source}).{untraced}"
            ));
        }
        lines
    }

    /// A row for each part.
    pub(crate) fn sheet(&self) -> Sheet {
        Sheet::of(&self.parts)
            .column("Per step", "per_step_ns", |it| Cell::Nanos(it.nanos))
            .column("Share", "percent", |it| Cell::share(it.nanos, self.nanos))
            .column("", "part", |it| Cell::text(it.key))
            .column("The GPU's time", "title", |it| Cell::text(it.title))
            .column("Most in", "region", |it| {
                it.region.clone().map_or(Cell::Empty, Cell::Text)
            })
            .sheet
    }

    /// The account as a JSON object.
    pub fn json(&self) -> Value {
        let (kind, name) = self.anchor.parts();
        json!({
            "found_from": kind,
            "name": name,
            "steps": self.steps,
            "step_ns": self.nanos,
            "sampled": self.is_sampled,
            "untraced_step_ns": self.untraced_nanos,
            "overhead_ns": self.overhead.map(|it| it.nanos),
            "warm_up_steps": self.warm_up_steps,
            "warm_up_ns": self.warm_up_nanos,
            "start_up_ns": self.start_up_nanos,
            "account": self.sheet().json(),
        })
    }
}

impl fmt::Display for StepAccount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.headline().join("\n"))?;
        match self.parts.is_empty() {
            true => Ok(()),
            false => write!(f, "\n\n{}", self.sheet().table(usize::MAX)),
        }
    }
}

impl Analysis<'_> {
    /// `None` if the whole run was judged.
    pub(crate) fn account(&self) -> Option<StepAccount> {
        let processes = self.stepping_processes();
        let mean = |of: fn(&Process, &Steps) -> u64| {
            let values = processes.iter().map(|(process, steps)| of(process, steps));
            mean_of(values).unwrap_or(0)
        };
        let anchor = processes.first()?.1.anchor.clone();
        let parts = self.parts_of_a_step();
        let kernels = &self.tallies.kernels;
        let all_kernels = kernels
            .times
            .values()
            .map(|it| it.total())
            .fold(0, u64::saturating_add);
        let traced_steps = mean_of(
            self.samples()
                .filter_map(|it| it.steps.filter(|&it| it > 0)),
        );
        let overhead = self.judged_overhead().and_then(|it| {
            let nanos = self.per_gpu_step(it.nanos)?;
            Some(JudgedOverhead { nanos, ..it })
        });
        Some(StepAccount {
            anchor,
            steps: traced_steps.unwrap_or_else(|| mean(|_, it| it.count())),
            is_sampled: traced_steps.is_some(),
            untraced_nanos: mean_of(self.samples().filter_map(|it| Some(it.step_nanos?[1]))),
            overhead,
            // The host can run ahead by any number of steps, so prefer the GPU's pace.
            nanos: match parts.is_empty() {
                true => mean(|_, it| it.nanos() / it.count()),
                false => parts.iter().map(|it| it.nanos).fold(0, u64::saturating_add),
            },
            warm_up_steps: mean(|_, it| it.warm_up as u64),
            warm_up_nanos: mean(|_, it| it.warm_up_nanos()),
            start_up_nanos: mean(|process, it| it.start_up_nanos(process)),
            kernels_outside: Cell::share(all_kernels - kernels.judged_nanos, all_kernels)
                .when(!self.is_sampled()),
            parts,
        })
    }

    fn parts_of_a_step(&self) -> Vec<Part> {
        let sum = |time: fn(&Device) -> u64| {
            let times = self.devices().iter().map(time);
            times.fold(0, u64::saturating_add)
        };
        let part = |(key, title), nanos, region| {
            let nanos = self.per_gpu_step(nanos).filter(|&nanos| nanos > 0)?;
            Some(Part {
                key,
                title,
                nanos,
                region,
            })
        };
        let busy = [
            (("compute", "compute"), sum(|it| it.coverage[0].nanos)),
            (("copies", "exposed copies"), sum(Device::copies_alone)),
            (
                ("collectives", "exposed collectives"),
                sum(Device::collectives_alone),
            ),
        ];
        let busy = busy.map(|(names, nanos)| part(names, nanos, None));
        let idle = self.idle_by_kind().into_iter().map(|(names, by_path)| {
            let nanos = by_path.values().copied().fold(0, u64::saturating_add);
            let most = by_path.iter().max_by_key(|&(&path, &nanos)| (nanos, path));
            let path = most.and_then(|(&path, _)| path);
            part(names, nanos, path.map(|it| self.tallies.paths.title(it)))
        });
        let mut idle = Vec::from_iter(idle.flatten());
        idle.sort_by_key(|it| Reverse(it.nanos));
        let unknown = sum(|it| match it.is_reliable {
            true => 0,
            false => it.observed() - it.busy(),
        });
        let unknown = part(("unknown", "idle, or not recorded"), unknown, None);
        let busy = busy.into_iter().flatten();
        busy.chain(idle).chain(unknown).collect()
    }

    /// The idle time of each kind of cause, by the kind's key and title, and then by path.
    fn idle_by_kind(&self) -> BTreeMap<Names, HashMap<Option<PathId>, u64>> {
        let mut kinds = BTreeMap::<_, HashMap<_, u64>>::new();
        for (&cause, cost) in self.devices().iter().flat_map(|device| &device.idle) {
            let names = match cause {
                Cause::Host(_, None) => ("idle_host_code", "idle: host code"),
                Cause::Host(_, Some(_)) => ("idle_api_call", "idle: API calls"),
                Cause::Starting(_) => ("idle_launch_latency", "idle: launch latency"),
                Cause::Queued(_) => ("idle_queued", "idle: between queued work"),
                Cause::GraphSample => ("idle_graph_sample", "idle: tracing a graph's kernels"),
                Cause::Unexplained => ("idle_unexplained", "idle: unexplained"),
                Cause::Paused | Cause::Untraced => continue,
            };
            let by_path = kinds.entry(names).or_default();
            let nanos = by_path.entry(cause.path()).or_default();
            *nanos = nanos.saturating_add(cost.total());
        }
        kinds
    }
}

fn mean_of(values: impl Iterator<Item = u64>) -> Option<u64> {
    let mut all = Accumulator::default();
    values.for_each(|value| all.add(value));
    (all.count() > 0).then(|| all.mean())
}

/// A part's key and title.
type Names = (&'static str, &'static str);
