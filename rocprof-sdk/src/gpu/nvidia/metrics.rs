//! A device's metrics. Each has a base name and a suffix, as in `dram__bytes_read` and `.sum`.

use std::any::Any;
use std::collections::BTreeMap;
use std::fs;
use std::sync::Arc;

use rocprof_profile::counters::{Definition, Definitions, Input, Meaning, Shape, Vocabulary};
use rocprof_sdk_sys::cuda::{Chip, Cupti, MetricKind, MetricSet};

use super::calls::untraced;
use super::locate::{self, Found};
use crate::gpu::counting::Unit;
use crate::{Error, ErrorKind};

const PERMISSION: &str = "the driver lets only administrators read counters: run as root, or load \
    it with NVreg_RestrictProfilingToAdminUsers=0";

#[derive(Debug)]
struct Device {
    ordinal: u32,
    chip: Chip,
    metrics: BTreeMap<String, MetricKind>,
}

/// Each device's counters. This starts the driver.
pub(super) fn units(cupti: &'static Cupti) -> Result<Vec<Arc<dyn Unit>>, Error> {
    let read = |path| fs::read_to_string(path).unwrap_or_default();
    if lacks_privilege(
        &read("/proc/driver/nvidia/params"),
        &read("/proc/self/status"),
    ) {
        return Err(Error::new(ErrorKind::Gpu, PERMISSION));
    }
    let units = devices(cupti)?.into_iter();
    Ok(units.map(|device| Arc::new(device) as _).collect())
}

/// The metrics of each kind of chip here.
pub(super) fn list() -> Result<Vec<Definitions>, Error> {
    let Found::Tracer(_, cupti) = locate::find()? else {
        return Ok(Vec::new());
    };
    let mut listed: Vec<Definitions> = Vec::new();
    for device in devices(cupti)? {
        if listed
            .iter()
            .all(|it| it.architecture() != device.source_name())
        {
            listed.push(device.definitions()?);
        }
    }
    Ok(listed)
}

fn devices(cupti: &'static Cupti) -> Result<Vec<Device>, Error> {
    let describe = |(ordinal, chip): (u32, Chip)| {
        let metrics = chip.metrics()?.into_iter().collect();
        Ok(Device {
            ordinal,
            chip,
            metrics,
        })
    };
    let devices = untraced(|| (0..).zip(cupti.chips()?).map(describe).collect());
    Result::map_err(devices, failure)
}

/// Whether the driver restricts counters to administrators, and the process lacks that capability.
fn lacks_privilege(parameters: &str, status: &str) -> bool {
    const SYS_ADMIN_OR_PERFMON: u64 = 1 << 21 | 1 << 38;
    let mut capabilities = status.lines().filter_map(|it| it.strip_prefix("CapEff:"));
    let capabilities = capabilities.find_map(|it| u64::from_str_radix(it.trim(), 16).ok());
    parameters.lines().any(|it| it == "RmProfilingAdminOnly: 1")
        && capabilities.is_some_and(|it| it & SYS_ADMIN_OR_PERFMON == 0)
}

impl Device {
    /// The names that a base name makes with each of its suffixes.
    fn variants(&self, base: &str) -> Vec<String> {
        let suffixes = self
            .metrics
            .get(base)
            .map(|&kind| self.chip.suffixes(base, kind));
        let suffixes = suffixes.into_iter().flatten().flatten();
        suffixes.map(|suffix| format!("{base}{suffix}")).collect()
    }

    fn definitions(&self) -> Result<Definitions, Error> {
        let mut definitions = Definitions::new(&self.source_name());
        for base in self.metrics.keys() {
            let variants = self.variants(base);
            let is_usual = |name: &&String| name.ends_with(".sum") || name.ends_with(".pct");
            let mut definition = Definition::default();
            let name = variants.iter().find(is_usual).or(variants.first());
            definition.name = name.unwrap_or(base).clone();
            [definition.description, definition.block] =
                self.chip.describe(base).map_err(failure)?;
            definitions.insert(definition);
        }
        Ok(definitions)
    }

    fn schedule(&self, inputs: &[Input]) -> Result<MetricSet, Error> {
        (self.chip.schedule(inputs.iter().map(|it| &*it.name))).map_err(failure)
    }
}

impl Vocabulary for Device {
    fn meaning(&self, name: &str) -> Option<Meaning<'_>> {
        let mut splits = name.match_indices('.').map(|(at, _)| name.split_at(at));
        let (_, suffix) =
            splits.find(|(base, _)| self.variants(base).iter().any(|it| it == name))?;
        let (roll_up, rest) = suffix[1..].split_once('.').unwrap_or((&suffix[1..], ""));
        let adds_up = ["sum", "avg", "min", "max"].contains(&roll_up)
            && ["", "peak_sustained_active", "peak_sustained_elapsed"].contains(&rest);
        let one = Shape::Instances(Vec::new());
        Some(if adds_up {
            Meaning::Count(one)
        } else {
            Meaning::Opaque(one)
        })
    }

    fn candidates(&self, name: &str) -> Vec<String> {
        let (base, suffix) = name
            .find('.')
            .map_or((name, ".sum"), |at| name.split_at(at));
        match self.variants(&base.to_ascii_lowercase()) {
            none if none.is_empty() => self
                .metrics
                .keys()
                .map(|it| format!("{it}{suffix}"))
                .collect(),
            variants => variants,
        }
    }

    fn source_name(&self) -> String {
        self.chip.name().to_string_lossy().into_owned()
    }
}

impl Unit for Device {
    fn device(&self) -> u32 {
        self.ordinal
    }

    fn fits(&self, inputs: &[Input]) -> Result<bool, Error> {
        Ok(self.schedule(inputs)?.passes() <= 1)
    }

    /// CUPTI replays the kernel for a metric that needs several passes by itself.
    fn configure(&self, inputs: &[Input]) -> Result<Box<dyn Any + Send + Sync>, Error> {
        Ok(Box::new(Arc::new(self.schedule(inputs)?)))
    }
}

pub(super) fn failure(error: rocprof_sdk_sys::Error) -> Error {
    let message = match &error {
        rocprof_sdk_sys::Error::MissingFunction(_) => {
            "counters need the CUPTI of CUDA 12.6 or later".into()
        }
        _ if error.is("INSUFFICIENT_PRIVILEGES") => PERMISSION.into(),
        _ => format!("CUPTI cannot count ({error}): is another tool, such as DCGM, counting?"),
    };
    Error::new(ErrorKind::Gpu, message)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_user_without_the_capability_is_refused_by_a_strict_driver() {
        let (strict, open) = (
            "A: 1\nRmProfilingAdminOnly: 1\n",
            "RmProfilingAdminOnly: 0\n",
        );
        let (user, root) = ("CapEff:\t0000000000000000\n", "CapEff:\t000001ffffffffff\n");
        assert!(lacks_privilege(strict, user));
        assert!(
            !lacks_privilege(strict, root)
                && !lacks_privilege(open, user)
                && !lacks_privilege("", user)
        );
    }
}
