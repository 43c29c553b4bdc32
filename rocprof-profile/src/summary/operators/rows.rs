//! Turns the tallies of paths into the tables of operators, shapes and modules.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use hashbrown::HashMap;
use rocprof_core::model::{RegionPath, Site, SiteKind};

use super::{Cell, Operators, Pass, Work};
use crate::summary::tally::Rows;
use crate::summary::{By, Row, Summary};

const NO_OPERATOR: &str = "(no operator)";
const NO_MODULE: &str = "(no module)";

impl Operators {
    /// Fills the three tables of `summary`, which has its runs and kernels.
    pub(in crate::summary) fn fill(&self, summary: &mut Summary, traced_gpu: bool) {
        // An operator with only some of its kernels would seem faster than it is.
        let is_filtered = summary.runs.iter().any(|run| run.conclusion.is_filtered);
        let [mut operators, mut shapes, mut modules] = [(); 3].map(|()| Rows::default());
        let callers = self.callers();
        let mut unclaimed = Row::default();
        for row in &summary.kernels {
            unclaimed.kernels = unclaimed.kernels.saturating_add(row.calls());
            unclaimed.gpu_time = unclaimed.gpu_time.saturating_add(row.total());
        }
        for (&(_, shapes_id), cell) in self.cells.iter() {
            let work = match traced_gpu {
                false => cell.on_host,
                true if is_filtered || cell.kernels.records() > cell.kernels.count() => {
                    Work::default()
                }
                true => cell.on_gpu,
            };
            let part = cell.row(work);
            unclaimed.kernels = unclaimed.kernels.saturating_sub(part.kernels);
            unclaimed.gpu_time = unclaimed.gpu_time.saturating_sub(part.gpu_time);

            let operator = cell.path.operator().map_or(NO_OPERATOR, |site| &site.name);
            let group = shapes_id.map(|id| self.shapes.key(id).clone());
            for row in [operators.get(operator, None), shapes.get(operator, group)] {
                row.add(&part);
                cell.add_operator_calls(row);
            }
            let own = cell.path.module().map_or(NO_MODULE, |site| &site.name);
            let row = modules.get(own, None);
            row.own_gpu_time = row.own_gpu_time.saturating_add(part.gpu_time);
            cell.add_module_calls(row);
            let mut holders = modules_of(&cell.path);
            holders.extend(callers.get(own).into_iter().flatten().chain([&own]));
            for name in holders {
                let row = modules.get(name, None);
                row.add(&part);
                if cell.is_outermost_backward() {
                    let time = &mut row.backward.host_time;
                    *time = time.saturating_add(cell.regions.total());
                }
            }
        }
        operators.get(NO_OPERATOR, None).add(&unclaimed);
        shapes.get(NO_OPERATOR, None).add(&unclaimed);
        unclaimed.own_gpu_time = unclaimed.gpu_time;
        modules.get(NO_MODULE, None).add(&unclaimed);
        summary.operators = ranked(operators, summary);
        summary.shapes = ranked(shapes, summary);
        summary.modules = ranked(modules, summary);
    }

    /// The modules that are around every forward call of each module.
    ///
    /// A backward pass has only its own module, whose name does not include the whole model's.
    fn callers(&self) -> HashMap<&str, BTreeSet<&str>> {
        let mut callers = HashMap::<_, BTreeSet<_>>::new();
        let is_call = |cell: &&Cell| cell.is(SiteKind::Module) && cell.regions.count() > 0;
        for cell in self.cells.values().filter(is_call) {
            if !cell.is_backward {
                let around = modules_of(&cell.path);
                let known = callers.entry(cell.path.name());
                (known.or_insert_with(|| around.clone())).retain(|name| around.contains(name));
            }
        }
        callers
    }
}

/// The modules on `path`, and their parents in the model: `h.0.attn`, `h.0` and `h`.
fn modules_of(path: &RegionPath) -> BTreeSet<&str> {
    let is_module = |site: &&Arc<Site>| site.kind == SiteKind::Module;
    // A module that runs again after a checkpoint is no part of the one that needed its result.
    let sites = path.sites().skip_while(|site| !is_module(site));
    let modules = (sites.take_while(|site| site.kind != SiteKind::Backward)).filter(is_module);
    let names = modules.flat_map(|site| {
        let dots = site.name.match_indices('.').map(|(dot, _)| dot);
        dots.chain([site.name.len()]).map(|end| &site.name[..end])
    });
    names.collect()
}

impl Cell {
    fn is(&self, kind: SiteKind) -> bool {
        self.path.site.kind == kind
    }

    fn is_outermost_backward(&self) -> bool {
        let mut outer = self.path.sites().skip(1);
        self.is(SiteKind::Backward) && outer.all(|site| site.kind != SiteKind::Backward)
    }

    /// Its kernels and operations, without its regions.
    fn row(&self, work: Work) -> Row {
        let pass = Pass {
            host_time: Duration::ZERO,
            kernels: self.kernels.estimated_records(),
            gpu_time: self.kernels.estimated_total(),
            flops: work.flops,
            flop_time: Duration::from_nanos(work.nanos),
        };
        let mut row = Row {
            kernels: pass.kernels,
            gpu_time: pass.gpu_time,
            ..Row::default()
        };
        match self.is_backward {
            true => row.backward = pass,
            false => row.forward = pass,
        }
        row
    }

    fn add_operator_calls(&self, row: &mut Row) {
        if self.is(SiteKind::Backward) {
            row.backward.host_time = row.backward.host_time.saturating_add(self.regions.total());
        } else if self.is(SiteKind::Operator) && !self.is_backward {
            self.add_calls(row);
        }
    }

    fn add_module_calls(&self, row: &mut Row) {
        if self.is(SiteKind::Module) && !self.is_backward {
            self.add_calls(row);
        }
    }

    fn add_calls(&self, row: &mut Row) {
        row.durations += &self.regions;
        let mut outer = self.path.sites().skip(1);
        if outer.any(|site| site.name == self.path.site.name) {
            row.repeated_time = row.repeated_time.saturating_add(self.regions.total());
        }
    }
}

/// Completes the rows, and puts those with the most GPU time, or else host time, first.
pub(in crate::summary) fn ranked(rows: Rows, summary: &Summary) -> Vec<Row> {
    let all: f64 = (summary.kernels.iter().map(|it| it.total().as_secs_f64())).sum();
    let mut rows = rows.ranked(|row| row.forward.flop_time.saturating_add(row.backward.flop_time));
    rows.retain(|row| !is_remainder(row) || row.kernels > 0);
    let accuracy = summary.kernels.iter().map(Row::accuracy).max();
    for row in &mut rows {
        row.work_accuracy = accuracy.unwrap_or_default();
        row.forward.host_time = row.total();
        row.flops = Some(row.forward.flops.saturating_add(row.backward.flops)).filter(|&it| it > 0);
        row.percentage = 100.0 * row.gpu_time.as_secs_f64() / all.max(f64::MIN_POSITIVE);
    }
    rows.sort_by_key(|it| {
        Reverse((
            it.gpu_time,
            it.total().saturating_add(it.backward.host_time),
        ))
    });
    rows
}

fn is_remainder(row: &Row) -> bool {
    row.name == NO_OPERATOR || row.name == NO_MODULE
}

/// A table is empty if it has only the row for what is in none of its rows.
pub(in crate::summary) fn shown(rows: &[Row], by: By) -> &[Row] {
    let lacks_shapes = by == By::Shape && rows.iter().all(|row| row.group.is_none());
    match lacks_shapes || rows.iter().all(is_remainder) {
        true => &[],
        false => rows,
    }
}
