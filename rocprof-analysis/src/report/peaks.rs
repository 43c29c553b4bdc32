//! A GPU's nominal peak rates, from its properties and its vendor's data sheet.

use rocprof_core::model::{Agent, Argument};

use crate::sweep::device::compute_units;

/// FP32 vector operations per cycle and compute unit, by architecture prefix. The first match wins.
const FLOPS_PER_CYCLE: [(&str, f64); 11] = [
    ("gfx94", 256.0),
    ("gfx95", 256.0),
    ("gfx9", 128.0),
    ("gfx10", 128.0),
    ("gfx11", 256.0),
    ("gfx120", 256.0),
    ("sm_7", 128.0),
    ("sm_80", 128.0),
    ("sm_8", 256.0),
    ("sm_9", 256.0),
    ("sm_1", 256.0),
];

/// Bytes per second and compute units of each model, as AMD's agents report no bandwidth. A
/// partition gets a share in proportion to its compute units.
const INSTINCT_MEMORY: [(&str, f64, f64); 9] = [
    ("MI100", 1.2288e12, 120.0),
    ("MI210", 1.6384e12, 104.0),
    ("MI250X", 1.6384e12, 110.0),
    ("MI250", 1.6384e12, 104.0),
    ("MI300A", 5.3e12, 228.0),
    ("MI300X", 5.3e12, 304.0),
    ("MI325X", 6.0e12, 304.0),
    ("MI350X", 8.0e12, 256.0),
    ("MI355X", 8.0e12, 256.0),
];

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Peaks {
    /// In single precision, without matrix instructions.
    pub(super) flops_per_second: Option<f64>,
    pub(super) bytes_per_second: Option<f64>,
}

impl Peaks {
    pub(super) fn of(gpu: &Agent) -> Self {
        let property = |name| {
            let value = Argument::find(&gpu.properties, name)?.as_u64()?;
            (value > 0).then_some(value as f64)
        };
        let units = compute_units(gpu).map(|units| units as f64);
        let hertz = (property("max_engine_clk_fcompute").map(|megahertz| 1e6 * megahertz))
            .or_else(|| Some(1e3 * property("clock_rate_khz")?));
        let flops = || {
            let mut known = FLOPS_PER_CYCLE.iter();
            let (_, per_cycle) = known.find(|(start, _)| gpu.architecture.starts_with(start))?;
            Some(per_cycle * units? * hertz?)
        };
        let described = || {
            let transfers = 2e3 * property("memory_clock_rate_khz")?;
            Some(transfers * property("global_memory_bus_width")? / 8.0)
        };
        let listed = || {
            let mut known = INSTINCT_MEMORY.iter();
            let (_, bytes, all_units) = known.find(|(model, ..)| gpu.name.contains(model))?;
            Some(bytes * (units? / all_units).min(1.0))
        };
        Self {
            flops_per_second: flops(),
            bytes_per_second: described().or_else(listed),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rocprof_core::model::Value;

    /// In TFLOP/s and TB/s.
    fn peaks(name: &str, architecture: &str, properties: &[(&str, u64)]) -> String {
        let property = |&(name, value)| Argument::new(name, Value::Unsigned(value));
        let mut gpu = Agent::default();
        (gpu.name, gpu.architecture) = (name.into(), architecture.into());
        gpu.properties = properties.iter().map(property).collect();
        let peaks = Peaks::of(&gpu);
        let peaks = [peaks.flops_per_second, peaks.bytes_per_second];
        format!("{:.2?}", peaks.map(|peak| Some(peak? / 1e12)))
    }

    #[test]
    fn the_peaks_are_those_of_the_data_sheets() {
        let h100 = [
            ("multiprocessor_count", 132),
            ("clock_rate_khz", 1_980_000),
            ("memory_clock_rate_khz", 2_619_000),
            ("global_memory_bus_width", 5120),
        ];
        assert_eq!(peaks("H100", "sm_90", &h100), "[Some(66.91), Some(3.35)]");
        let mi300x = |units| {
            let properties = [("cu_count", units), ("max_engine_clk_fcompute", 2100)];
            peaks("AMD Instinct MI300X", "gfx942", &properties)
        };
        assert_eq!(mi300x(304), "[Some(163.43), Some(5.30)]");
        assert_eq!(mi300x(38), "[Some(20.43), Some(0.66)]");
        assert_eq!(peaks("Next", "gfx2000", &[]), "[None, None]");
    }
}
