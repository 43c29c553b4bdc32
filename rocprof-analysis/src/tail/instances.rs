//! Breaks down the time of chosen region instances.

use std::collections::BTreeMap;
use std::sync::Arc;

use hashbrown::HashMap;
use rocprof_core::Error;
use rocprof_core::by_address::AddressMap;
use rocprof_core::model::{Attribution, Event, Region, RegionId, RegionPath};
use rocprof_profile::View;
use rocprof_profile::coverage::Coverage;

use crate::histogram::InstanceId;
use crate::run_set::RunSet;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Part {
    /// The own time of the instance itself, or of the regions at this path inside it.
    Code(Vec<Arc<str>>),
    Kernel(String),
    Copy(Arc<str>),
    Call(Arc<str>),
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Spent {
    pub(crate) count: u64,
    pub(crate) nanos: i128,
}

#[derive(Clone, Debug)]
pub(crate) struct Instance {
    pub(crate) region: Region,
    /// Its place among the calls of its path in its process, from 1.
    pub(crate) number: u64,
    pub(crate) parts: BTreeMap<Part, Spent>,
    /// Whether all the work that it launched is known.
    pub(crate) is_traced: bool,
    pub(crate) has_whole_graphs: bool,
    pub(crate) has_graph_kernels: bool,
    /// The chosen instance that encloses it.
    outer: Option<InstanceId>,
}

impl Instance {
    pub(crate) fn nanos(&self) -> u64 {
        self.region.end.nanos_since(self.region.start)
    }

    pub(crate) fn kernel_time(&self) -> i128 {
        let kernels = (self.parts.iter()).filter(|(part, _)| matches!(part, Part::Kernel(_)));
        kernels.map(|(_, spent)| spent.nanos).sum()
    }

    fn add(&mut self, part: Part, count: u64, nanos: i128) {
        let spent = self.parts.entry(part).or_default();
        spent.count += count;
        spent.nanos += nanos;
    }

    fn code(&self, path: &RegionPath) -> Part {
        let inside = path.depth.saturating_sub(self.region.path.depth);
        let mut names: Vec<_> = path
            .sites()
            .take(inside)
            .filter(|it| !it.kind.is_framework())
            .map(|it| it.name.clone())
            .collect();
        names.reverse();
        Part::Code(names)
    }
}

/// Reads the events again, for the instances in `chosen`.
pub(crate) fn inspect(
    run_set: &RunSet<'_>,
    chosen: impl IntoIterator<Item = InstanceId>,
) -> Result<HashMap<InstanceId, Instance>, Error> {
    let mut inspector = Inspector {
        view: run_set.profile.view(),
        chosen: chosen.into_iter().map(|id| (id, None)).collect(),
        owners: HashMap::new(),
        calls: AddressMap::default(),
        coverage: Coverage::default(),
        run: 0,
    };
    if !inspector.chosen.is_empty() {
        run_set.read(&mut [&mut |event: Event<'_>| inspector.event(event)])?;
    }
    let seen = inspector.chosen.into_iter();
    Ok(seen.filter_map(|(id, seen)| Some((id, seen?))).collect())
}

struct Inspector {
    view: View,
    /// Each is `None` until it begins.
    chosen: HashMap<InstanceId, Option<Instance>>,
    /// For each thread, the serials at which the enclosing chosen instance changes.
    owners: HashMap<u32, Vec<(u64, Option<InstanceId>)>>,
    /// How many regions of each path have begun.
    calls: AddressMap<RegionPath, u64>,
    coverage: Coverage,
    run: u32,
}

impl Inspector {
    fn event(&mut self, event: Event<'_>) {
        let view = self.view;
        self.coverage.record(event);
        if let Event::Dispatch(dispatch) = event
            && let Some((node, region)) = dispatch.graph.as_ref().zip(dispatch.region())
        {
            self.each_around(region.id, |instance| match node.is_whole_graph {
                true => instance.has_whole_graphs = true,
                false => instance.has_graph_kernels = true,
            });
        }
        match event {
            Event::Begin(region) => self.begin(region),
            Event::End(region) => self.end(region),
            Event::Dispatch(it) => self.spend(it.region(), it.measured_nanos(), || {
                Part::Kernel(view.name_of(it).into_owned())
            }),
            Event::Transfer(it) => self.spend(it.region(), it.measured_nanos(), || {
                Part::Copy(it.operation.name.clone())
            }),
            Event::Call(it) => self.spend(it.region.as_ref(), it.measured_nanos(), || {
                Part::Call(it.operation.name.clone())
            }),
            Event::Conclusion(_) => {
                self.owners.clear();
                self.calls.clear();
                self.coverage = Coverage::default();
                self.run += 1;
            }
            _ => {}
        }
    }

    fn instance_id(&self, region: RegionId) -> InstanceId {
        let run = self.run;
        InstanceId { run, region }
    }

    /// The innermost chosen instance that is `region` or encloses it.
    fn owner(&self, region: RegionId) -> Option<InstanceId> {
        let own = self.instance_id(region);
        if self.chosen.contains_key(&own) {
            return Some(own);
        }
        let changes = self.owners.get(&region.thread)?;
        let passed = changes.partition_point(|&(serial, _)| serial <= region.serial);
        changes[..passed].last()?.1
    }

    fn begin(&mut self, region: &Region) {
        let (id, mut owner) = (self.instance_id(region.id), None);
        let outer = region.parent.and_then(|parent| self.owner(parent));
        // Only link to an instance that has begun, so that the links cannot form a cycle.
        let outer = outer.filter(|outer| self.chosen[outer].is_some());
        let calls = self.calls.get_or_insert_with(&region.path, || 0);
        *calls += 1;
        if let Some(unseen @ None) = self.chosen.get_mut(&id) {
            owner = Some(id);
            *unseen = Some(Instance {
                region: region.clone(),
                number: *calls,
                parts: BTreeMap::new(),
                is_traced: true,
                has_whole_graphs: false,
                has_graph_kernels: false,
                outer,
            });
        }
        let change = (region.id.serial, owner.or(outer));
        let changes = self.owners.entry(region.id.thread).or_default();
        if (changes.last()).is_none_or(|last| last.0 < change.0 && last.1 != change.1) {
            changes.push(change);
        }
    }

    fn end(&mut self, region: &Region) {
        let nanos = i128::from(region.end.nanos_since(region.start));
        let is_nested = region.busy.is_none()
            && (region.parent).is_some_and(|parent| parent.thread == region.id.thread);
        let is_traced = (self.coverage).is_traced(&(region.start.nanos()..region.end.nanos()));
        self.each_around(region.id, |instance| {
            if instance.region.id == region.id {
                instance.is_traced = is_traced;
                instance.region = region.clone();
            } else if region.path.site.kind.is_framework() {
                return;
            } else if let Some(parent) = region.path.parent.as_ref().filter(|_| is_nested) {
                instance.add(instance.code(parent), 0, -nanos);
            }
            instance.add(instance.code(&region.path), 1, nanos);
        });
    }

    fn spend(&mut self, region: Option<&Attribution>, nanos: Option<u64>, part: impl Fn() -> Part) {
        if let Some(region) = region {
            let nanos = nanos.unwrap_or(0).into();
            self.each_around(region.id, |instance| instance.add(part(), 1, nanos));
        }
    }

    fn each_around(&mut self, region: RegionId, mut visit: impl FnMut(&mut Instance)) {
        let mut next = self.owner(region);
        while let Some(instance) = next.and_then(|id| self.chosen.get_mut(&id)?.as_mut()) {
            visit(instance);
            next = instance.outer;
        }
    }
}
