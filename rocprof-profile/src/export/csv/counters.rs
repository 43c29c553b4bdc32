//! One process's counters: a row for each dispatch and counter, summed over its instances.

use rocprof_core::Error;
use rocprof_core::model::{DeviceCounters, Dispatch};

use super::files::Files;
use crate::View;
use crate::amd::extras::Origin;
use crate::csv_line::{Line, quoted};
use crate::output::Output;

pub(super) const TABLES: [&str; 2] = ["counter_collection", "device_counters"];

const DISPATCH_COLUMNS: &str = "Correlation_Id Dispatch_Id Agent_Id Queue_Id Process_Id Thread_Id \
    Grid_Size Kernel_Id Kernel_Name Workgroup_Size LDS_Block_Size Scratch_Size VGPR_Count \
    Accum_VGPR_Count SGPR_Count Counter_Name Counter_Value Start_Timestamp End_Timestamp Region";
const DEVICE_COLUMNS: &str = "Agent_Id Counter_Name Counter_Value Start_Timestamp End_Timestamp";

#[derive(Debug, Default)]
pub(super) struct Counters {
    dispatches: Option<Output>,
    samples: Option<Output>,
}

impl Counters {
    pub(super) fn dispatch(
        &mut self,
        dispatch: &Dispatch,
        origin: Origin<'_>,
        view: View,
        files: &mut Files<'_>,
    ) -> Result<(), Error> {
        let out = open(&mut self.dispatches, TABLES[0], DISPATCH_COLUMNS, files)?;
        let (kernel, name) = (&dispatch.kernel, quoted(&view.name_of(dispatch)));
        for reading in &dispatch.counters {
            Line(&mut out.buffer)
                .integer(origin.correlation)
                .integer(dispatch.id)
                .agent(Some(&dispatch.agent))
                .optional(dispatch.queue)
                .integer(dispatch.agent.process.pid)
                .integer(origin.tid)
                .integer(dispatch.grid.into_iter().fold(1, u64::saturating_mul))
                .integer(kernel.id)
                .cell(&name)
                .integer(dispatch.workgroup.into_iter().fold(1, u32::saturating_mul))
                .integer(dispatch.shared_bytes.max(kernel.shared_bytes))
                .integer(dispatch.scratch_bytes)
                .integer(kernel.vector_registers)
                .integer(kernel.accumulation_registers)
                .integer(kernel.scalar_registers)
                .text(&reading.counter.name)
                .float(reading.value)
                .times([dispatch.start, dispatch.end])
                .text(dispatch.region_name().unwrap_or_default())
                .end();
        }
        out.drain()
    }

    pub(super) fn sample(
        &mut self,
        sample: &DeviceCounters,
        files: &mut Files<'_>,
    ) -> Result<(), Error> {
        let out = open(&mut self.samples, TABLES[1], DEVICE_COLUMNS, files)?;
        for reading in &sample.readings {
            Line(&mut out.buffer)
                .agent(Some(&sample.agent))
                .text(&reading.counter.name)
                .float(reading.value)
                .times([sample.start, sample.end])
                .end();
        }
        out.drain()
    }

    pub(super) fn conclude(self, files: &mut Files<'_>) -> Result<(), Error> {
        let mut tables = [self.dispatches, self.samples].into_iter().flatten();
        tables.try_for_each(|out| files.close(out))
    }
}

fn open<'a>(
    table: &'a mut Option<Output>,
    name: &str,
    columns: &str,
    files: &mut Files<'_>,
) -> Result<&'a mut Output, Error> {
    match table {
        Some(out) => Ok(out),
        None => Ok(table.insert(files.open(name, columns.split_whitespace())?)),
    }
}
