//! Tallies a framework's operators and modules, and the kernels that they launched.

mod flops;
mod rows;
mod table;

use std::num::NonZeroU64;
use std::sync::Arc;
use std::time::Duration;

use rocprof_core::by_address::address;
use rocprof_core::model::{Dispatch, Region, RegionId, RegionPath, SiteKind};
use rocprof_core::{Interner, id};

use self::flops::Formula;
pub(super) use self::rows::{ranked, shown};
pub(super) use self::table::{COLUMNS, HOW_TO_RECORD};
use super::Statistics;
use crate::coverage::Untraced;
use crate::operator_inputs::OperatorInputs;
use crate::recent::Recent;

/// How many later regions may begin before a region's kernels are read. Kernels that come later
/// still count for their operator and module, but have no shapes and no rate.
const REMEMBERED_REGIONS: usize = 200_000;
/// Shapes can differ in every step, so further ones are not told apart.
const MAX_SHAPES: usize = 10_000;
/// The same, for the pairs of a path and shapes.
const MAX_CELLS: usize = 200_000;
const OTHER_SHAPES: &str = "(other shapes)";

/// The forward or the backward part of an operator's or a module's row.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Pass {
    /// The time of its regions on the host.
    pub host_time: Duration,
    /// The kernels that it launched.
    pub kernels: u64,
    /// The time that those kernels ran.
    pub gpu_time: Duration,
    /// The operations of its matrix products, convolutions and attention, where they are known.
    pub flops: u64,
    /// The time that those operations took: that of their kernels, or without a GPU the host's.
    pub flop_time: Duration,
}

impl Pass {
    /// The known operations over their own time.
    pub fn flops_per_second(&self) -> Option<f64> {
        let is_known = self.flops > 0 && !self.flop_time.is_zero();
        is_known.then(|| self.flops as f64 * 1e9 / self.flop_time.as_nanos() as f64)
    }

    pub(super) fn add(&mut self, other: &Self) {
        self.host_time = self.host_time.saturating_add(other.host_time);
        self.kernels = self.kernels.saturating_add(other.kernels);
        self.gpu_time = self.gpu_time.saturating_add(other.gpu_time);
        self.flops = self.flops.saturating_add(other.flops);
        self.flop_time = self.flop_time.saturating_add(other.flop_time);
    }
}

id! { pub(super) struct CellId; }
id! { struct ShapesId; }

/// Memory grows with the paths and the shapes, not with the steps.
#[derive(Debug, Default)]
pub(super) struct Operators {
    /// By the address of a path, and the shapes of the operator that its kernels count for.
    cells: Interner<CellId, (usize, Option<ShapesId>), Cell>,
    shapes: Interner<ShapesId, String>,
    regions: Recent<RegionId, Instance, REMEMBERED_REGIONS>,
    scratch: String,
}

/// What happened directly in the regions of one path.
#[derive(Debug)]
struct Cell {
    path: Arc<RegionPath>,
    formula: Option<Formula>,
    /// Whether a backward pass is on the path.
    is_backward: bool,
    regions: Statistics,
    kernels: Statistics,
    on_gpu: Work,
    on_host: Work,
}

/// Operations, and the time that they took.
#[derive(Clone, Copy, Debug, Default)]
struct Work {
    flops: u64,
    nanos: u64,
}

impl Work {
    fn add(&mut self, flops: u64, nanos: u64) {
        self.flops = self.flops.saturating_add(flops);
        self.nanos = self.nanos.saturating_add(nanos);
    }
}

/// One region.
#[derive(Clone, Copy, Debug)]
struct Instance {
    cell: CellId,
    /// 0 if they are unknown, or if an operator inside this one does the work.
    flops: u64,
    /// The serial of the innermost region with a formula: this one, or one around it.
    worker: Option<NonZeroU64>,
    has_kernel: bool,
    /// It is a module's region that only says whose backward pass is inside.
    labels_backward: bool,
}

impl Operators {
    #[inline(never)]
    pub(super) fn begin(&mut self, region: &Region) {
        let (kind, inputs) = (region.path.site.kind, OperatorInputs::of(&region.arguments));
        let parent = region.parent.and_then(|id| self.regions.get_mut(id));
        let mut worker = None;
        let outer = parent.map(|parent| {
            parent.labels_backward |= kind == SiteKind::Backward;
            worker = parent.worker;
            parent.cell
        });
        let shapes = match region.path.operator().is_some_and(|it| it.kind == kind) {
            true => self.shapes_id(inputs),
            false => outer.and_then(|outer| self.cells.key(outer).1),
        };
        let cell = self.cell(&region.path, shapes);
        let formula = self.cells[cell].formula;
        if formula.is_some() {
            // `aten::linear` holds `aten::addmm`: only the innermost counts its operations.
            let around = worker.map(|serial| RegionId {
                serial: serial.get(),
                ..region.id
            });
            if let Some(around) = around.and_then(|id| self.regions.get_mut(id)) {
                around.flops = 0;
            }
            worker = NonZeroU64::new(region.id.serial);
        }
        let instance = Instance {
            cell,
            flops: formula.and_then(|it| it.flops(inputs)).unwrap_or(0),
            worker,
            has_kernel: false,
            labels_backward: false,
        };
        self.regions.insert(region.id, instance);
    }

    /// Adds a finished region.
    #[inline(never)]
    pub(super) fn end(&mut self, region: &Region) {
        let nanos = region.end.nanos_since(region.start);
        let instance = self.regions.get_mut(region.id).copied();
        let is_module = region.path.site.kind == SiteKind::Module;
        if is_module && instance.is_some_and(|it| it.labels_backward) {
            return;
        }
        let id = instance.map_or_else(|| self.cell(&region.path, None), |it| it.cell);
        self.cells[id].regions.add(nanos);
        if let Some(instance) = instance.filter(|it| it.flops > 0) {
            self.cells[id].on_host.add(instance.flops, nanos);
        }
    }

    /// Returns its cell, if an operator or a module launched it.
    #[inline]
    pub(super) fn dispatch(&mut self, dispatch: &Dispatch) -> Option<CellId> {
        let captured_in = (dispatch.graph.as_ref()).and_then(|node| node.captured_in.as_ref());
        if let Some(path) = captured_in.filter(|path| path.has_operators()) {
            return Some(self.add_kernel(dispatch, path, None));
        }
        let region = dispatch.region().filter(|it| it.path.has_operators())?;
        Some(self.add_kernel(dispatch, &region.path, Some(region.id)))
    }

    pub(super) fn add_untraced(&mut self, cell: CellId, untraced: Untraced) {
        self.cells[cell].kernels.add_untraced(untraced);
    }

    #[inline(never)]
    fn add_kernel(
        &mut self,
        dispatch: &Dispatch,
        path: &Arc<RegionPath>,
        id: Option<RegionId>,
    ) -> CellId {
        let nanos = dispatch.measured_nanos();
        let Some(instance) = id.and_then(|id| self.regions.get_mut(id)) else {
            let cell = self.cell(path, None);
            self.cells[cell].kernels.add_record(nanos);
            return cell;
        };
        let cell = &mut self.cells[instance.cell];
        cell.kernels.add_record(nanos);
        // Operations count with their first kernel, so a call that was not traced adds none.
        if instance.flops > 0 {
            let flops = instance.flops * u64::from(!instance.has_kernel);
            cell.on_gpu.add(flops, nanos.unwrap_or(0));
            instance.has_kernel = true;
        }
        instance.cell
    }

    /// Region ids mean nothing in the next process.
    pub(super) fn conclude(&mut self) {
        self.regions = Recent::default();
    }

    fn shapes_id(&mut self, inputs: OperatorInputs<'_>) -> Option<ShapesId> {
        if inputs.shapes.is_empty() {
            return None;
        }
        self.scratch.clear();
        self.scratch.extend([inputs.shapes, " ", inputs.types]);
        let text = self.scratch.trim_end();
        Some(self.shapes.get(text).unwrap_or_else(|| {
            let has_room = self.shapes.len() < MAX_SHAPES;
            (self.shapes).intern_text(if has_room { text } else { OTHER_SHAPES }, || ())
        }))
    }

    fn cell(&mut self, path: &Arc<RegionPath>, mut shapes: Option<ShapesId>) -> CellId {
        if let Some(known) = self.cells.get(&(address(path), shapes)) {
            return known;
        }
        if self.cells.len() >= MAX_CELLS {
            shapes = shapes.map(|_| self.shapes.intern_text(OTHER_SHAPES, || ()));
        }
        self.cells.intern((address(path), shapes), || Cell {
            path: Arc::clone(path),
            formula: Formula::of(&path.site),
            is_backward: path.sites().any(|site| site.kind == SiteKind::Backward),
            regions: Statistics::default(),
            kernels: Statistics::default(),
            on_gpu: Work::default(),
            on_host: Work::default(),
        })
    }
}
