//! Findings about what kernels do while they run.

use rocprof_core::text::{count, plural};
use rocprof_profile::By;

use super::{Finding, Kind};
use crate::analysis::Analysis;
use crate::sheet::Cell;
use crate::sweep::device::Device;
use crate::sweep::kernels::KernelStats;

const SMALL_GRID: Kind = Kind {
    key: "small_grid",
    title: "Small grid",
    advice: "Launch more workgroups, or run several such kernels at once on different streams.",
    threshold: 10,
};
const SPILLS: Kind = Kind {
    key: "register_spills",
    title: "Register spills",
    advice: "Keep fewer values live, index local arrays by constants, or relax the launch bounds.",
    threshold: 10,
};
const COLLECTIVES: Kind = Kind {
    key: "exposed_collectives",
    title: "Collectives that overlap nothing",
    advice: "Overlap communication with computing. Look at all ranks together, since this includes \
             waiting for the slowest.",
    threshold: 20,
};

impl Analysis<'_> {
    pub(crate) fn small_grids(&self) -> Vec<Finding> {
        let span = self.over_devices(Device::observed);
        let finding = |(name, kernel): (&String, &KernelStats)| {
            let (cost, (workgroups, units)) = (kernel.small_grids, kernel.small_grid);
            SMALL_GRID.is_significant(cost.total(), span).then(|| {
                let workgroups = plural(workgroups, "workgroup");
                let times = plural(cost.count(), "time");
                Finding {
                    kind: &SMALL_GRID,
                    subject: name.clone(),
                    cost: cost.total(),
                    per_step: self.per_gpu_step(cost.total()),
                    evidence: vec![
                        format!("It has {workgroups}, and the GPU has {units} compute units."),
                        format!("It ran alone {times}, for {}.", self.of_span(cost.work)),
                    ],
                }
            })
        };
        (self.tallies.kernels.stats.iter().filter_map(finding)).collect()
    }

    pub(crate) fn spills(&self) -> Vec<Finding> {
        let all_kernels = self.tallies.kernels.judged_nanos;
        let finding = |(name, kernel): (&String, &KernelStats)| {
            let (cost, (bytes, registers)) = (kernel.spills, kernel.spill);
            SPILLS.is_significant(cost.total(), all_kernels).then(|| {
                let (bytes, time) = (count(bytes.into()), self.time(cost.total()));
                let share = Cell::share(cost.total(), all_kernels);
                let registers = match registers {
                    0 => String::new(),
                    _ => format!(", and {registers} vector registers"),
                };
                Finding {
                    kind: &SPILLS,
                    subject: name.clone(),
                    cost: cost.total(),
                    per_step: self.per_gpu_step(cost.total()),
                    evidence: vec![
                        format!("Each work-item has {bytes} bytes of scratch memory{registers}."),
                        format!(
                            "It ran for {time}, {share} of kernel time. A trace cannot show how \
                             much of that the spills cost."
                        ),
                    ],
                }
            })
        };
        (self.tallies.kernels.stats.iter().filter_map(finding)).collect()
    }

    pub(crate) fn exposed_collectives(&self) -> Vec<Finding> {
        let cost = self.over_devices(Device::collectives_alone);
        let kernels = self.tallies.kernels.stats.iter();
        let times = kernels.map(|(name, kernel)| (name, kernel.collective_time));
        let collectives = Vec::from_iter(times.filter(|&(_, nanos)| nanos > 0));
        let longest = collectives.iter().max_by_key(|&&(_, nanos)| nanos);
        let span = self.over_devices(Device::observed);
        let Some(&(longest, _)) = longest.filter(|_| COLLECTIVES.is_significant(cost, span)) else {
            return Vec::new();
        };
        let times = collectives.iter().map(|&(_, nanos)| nanos);
        let share = Cell::share(
            times.fold(0, u64::saturating_add),
            self.tallies.kernels.judged_nanos,
        );
        let alone = self.of_span(cost);
        let calls_cuda = (self.summary.rows(By::Api).iter()).any(|it| it.name.starts_with("cuda"));
        let library = match calls_cuda || self.devices().iter().any(Device::is_nvidia) {
            true => "NCCL",
            false => "RCCL",
        };
        vec![Finding {
            kind: &COLLECTIVES,
            subject: longest.clone(),
            cost,
            per_step: self.per_gpu_step(cost),
            evidence: vec![
                format!("{library} takes {share} of kernel time."),
                format!("It overlapped no other kernel for {alone}."),
            ],
        }]
    }
}
