//! Each device's busy and idle time, and the causes of the idle time.

use std::cmp::Reverse;

use rocprof_core::text::{OneLine, plural};

use crate::analysis::Analysis;
use crate::sheet::{Cell, Sheet};
use crate::sweep::cost::Cost;
use crate::sweep::device::Device;
use crate::sweep::gap::Cause;

impl Analysis<'_> {
    /// `GPU 0`, with its process if there are several.
    pub(crate) fn device_title(&self, device: &Device) -> String {
        match self.summary.runs().len() {
            1 => device.agent.to_string(),
            _ => format!("{} of {}", device.agent, device.agent.process),
        }
    }

    /// A row for each device. Its busy, idle, paused and untraced time add up to its span.
    pub(crate) fn device_times(&self) -> Sheet {
        let idle = |it: &Device| it.observed() - it.busy();
        let if_any = |nanos| Cell::Nanos(nanos).when(nanos > 0);
        Sheet::of(self.devices())
            .column("Span", "span_ns", |it| Cell::Nanos(it.span_nanos()))
            .column("Busy", "busy_ns", |it| Cell::Nanos(it.busy()))
            .column("Idle", "idle_ns", |it| {
                Cell::Nanos(idle(it)).when(it.is_reliable)
            })
            .column("Idle share", "idle_percent", |it| {
                Cell::share(idle(it), it.observed()).when(it.is_reliable)
            })
            .column("Paused", "paused_ns", |it| {
                if_any(it.time_of(Cause::Paused))
            })
            .column_if(self.is_sampled(), "Not traced", "untraced_ns", |it| {
                if_any(it.time_of(Cause::Untraced))
            })
            .column("Kernels", "kernels_ns", |it| if_any(it.coverage[0].nanos))
            .column("Collectives alone", "collectives_alone_ns", |it| {
                if_any(it.collectives_alone())
            })
            .column("Copies alone", "copies_alone_ns", |it| {
                if_any(it.copies_alone())
            })
            .column("Streams", "streams", |it| {
                Cell::Count(it.streams).when(it.streams > 0)
            })
            .column("Device", "device", |it| Cell::Text(self.device_title(it)))
            .sheet
    }

    /// A row for each cause on each device, the most time first.
    pub(crate) fn idle_causes(&self) -> Sheet {
        let mut rows: Vec<(&Device, Cause, &Cost)> = Vec::new();
        for device in self.devices() {
            let causes = device.idle.iter().filter(|(it, _)| it.is_idle());
            rows.extend(causes.map(|(&cause, cost)| (device, cause, cost)));
        }
        rows.sort_by_key(|&(_, cause, cost)| (Reverse(cost.total()), cause));
        let (paths, functions) = (&self.tallies.paths, &self.tallies.functions);
        Sheet::of(&rows)
            .column("Idle", "idle_ns", |(.., cost)| Cell::Nanos(cost.total()))
            .column("Of the span", "percent", |(device, _, cost)| {
                Cell::share(cost.total(), device.observed())
            })
            .column("Per step", "per_step_ns", |(device, _, cost)| {
                let nanos = device.steps.and_then(|it| cost.total().checked_div(it));
                nanos.map_or(Cell::Empty, Cell::Nanos)
            })
            .column("Gaps", "gaps", |(.., cost)| Cell::Count(cost.count()))
            .column("Longest", "longest_ns", |(.., cost)| {
                Cell::Nanos(cost.nanos().max())
            })
            .column("Device", "device", |(device, ..)| {
                Cell::Text(self.device_title(device))
            })
            .column("Cause", "cause", |(_, cause, _)| Cell::text(label(*cause)))
            .column("Call", "call", |(_, cause, _)| match *cause {
                Cause::Host(_, Some(function)) => Cell::text(functions.key(function)),
                _ => Cell::Empty,
            })
            .column("Region", "region", |(_, cause, _)| {
                (cause.path()).map_or(Cell::Empty, |path| Cell::Text(paths.title(path)))
            })
            .sheet
    }

    /// A line for each reason why idle time is unknown, or unexplained.
    pub(crate) fn notes_on_idle_time(&self) -> Vec<String> {
        let is_alone = self.summary.runs().len() == 1;
        let unreliable = self.tallies.unreliable.iter().map(|(process, reason)| {
            let whose = match is_alone {
                true => String::new(),
                false => format!(" for {}", OneLine::new(&process.to_string())),
            };
            format!("no idle time is given{whose}: {reason}, so the gaps may not be real")
        });
        let mut notes: Vec<_> = unreliable.collect();
        let totals = self.summary.totals();
        if totals.dispatches > 0 && totals.untimed_dispatches == totals.dispatches {
            notes.push("no idle time is given: no kernel has a time".into());
        }

        if self.samples().any(|sample| sample.steps == Some(0)) {
            let note = "no whole step of the steady state was traced: record a longer run, raise \
                        the overhead budget, or pass --whole-run";
            notes.push(note.into());
        }
        let stepless = self
            .devices()
            .iter()
            .filter(|it| it.steps.is_none())
            .count();
        if stepless > 0 && !self.stepping_processes().is_empty() {
            let stepless = plural(stepless as u64, "GPU");
            notes.push(format!(
                "no step was found for {stepless}, whose start-up is therefore judged too"
            ));
        }
        let unexplained = self.over_devices(|device| device.time_of(Cause::Unexplained));
        if unexplained > self.over_devices(Device::observed) / 100 {
            let totals = self.summary.totals();
            let reason = match totals.regions + totals.calls {
                0 => "the input has no host events",
                _ => "the input does not say when the work after it was launched",
            };
            notes.push(format!(
                "{} of idle time is unexplained: {reason}. Record with rocprof, or add \
                 rocprofv3's --hip-trace",
                Cell::Nanos(unexplained)
            ));
        }
        notes
    }
}

fn label(cause: Cause) -> &'static str {
    match cause {
        Cause::Host(_, None) => "host code",
        Cause::Host(_, Some(_)) => "API call",
        Cause::Starting(_) => "launch latency",
        Cause::Queued(_) => "queued",
        Cause::GraphSample => "graph sample",
        Cause::Paused => "paused",
        Cause::Untraced => "not traced",
        Cause::Unexplained => "unexplained",
    }
}
