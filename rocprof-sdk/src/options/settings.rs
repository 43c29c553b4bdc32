//! Options as names and texts, which is how C, the command and other copies of the library give them.

use std::ffi::{OsStr, OsString};
use std::fmt::Display;
use std::ops::RangeInclusive;
use std::time::Duration;

use super::{Options, parse};
use crate::{Error, ErrorKind};

/// An option, as the command's help shows it.
#[derive(Clone, Copy, Debug)]
pub struct OptionHelp {
    /// The builder's name for it.
    pub name: &'static str,
    /// What its value is. A flag has none.
    pub value: Option<&'static str>,
    /// What it does.
    pub help: &'static str,
    /// Its value as `parse` reads it, unless it is unset.
    text: fn(&Options) -> Option<OsString>,
}

macro_rules! options {
    ($($name:literal $($value:literal)?: $help:literal, $text:expr;)*) => {
        /// Every option.
        pub const OPTIONS: &[OptionHelp] = &[$(OptionHelp {
            name: $name,
            value: [$(Some($value),)? None][0],
            help: $help,
            text: $text,
        },)*];
    };
}

options! {
    "output" "PATH": "The capture, or a folder for it [default: %tag%-%pid%.rocprof]",
        |it| Some(it.output.clone().into());
    "export" "FORMATS": "Also write perfetto, rocpd, csv, json or chrome", |it| list(&it.exports);
    "ranks" "LIST": "Profile only these ranks, such as 0,4-7", |it| ranges(it.ranks.as_ref()?);
    "write_interval" "TIME": "How often the capture is written", |it| time(it.write_interval);
    "finish_timeout" "TIME": "How long to wait for running kernels", |it| time(it.finish_timeout);
    "buffer_size" "SIZE": "The size of each thread's buffer", |it| size(it.buffer_size);
    "when_full" "drop|wait": "What a marker does when its buffer is full",
        |it| choice(parse::WHEN_FULL, it.when_full);
    "clock" "auto|boot": "What markers read the time from", |it| choice(parse::CLOCKS, it.clock);
    "gpu" "auto|amd|nvidia|none": "Whose GPUs to trace", |it| choice(parse::GPUS, it.gpu);
    "require_gpu": "Fail if there is no GPU", |it| text(it.require_gpu);
    "domains" "LIST": "What to trace besides kernels [default: copies,markers]",
        |it| list(&it.domains);
    "call_arguments": "Keep the arguments of traced API calls", |it| text(it.call_arguments);
    "forward" "roctx|nvtx": "Also send regions to another profiler",
        |it| choice(parse::FORWARDS, it.forward);
    "include_kernels" "PATTERN": "Keep only the kernels that match",
        |it| pattern(it.filter.include.as_ref()?);
    "exclude_kernels" "PATTERN": "Leave out the kernels that match",
        |it| pattern(it.filter.exclude.as_ref()?);
    "kernel_iterations" "LIST": "Keep only these runs of each kernel, such as 1,5-8,100-",
        |it| ranges(&it.filter.iterations);
    "devices" "LIST": "Keep only these devices' work", |it| list(it.filter.devices.as_ref()?);
    "thread_trace" "SETTINGS": "Trace instructions: on, or such as cu=1,engines=0x3,buffer=64MiB",
        |it| text(it.instructions.trace.as_ref()?);
    "declare_traces" "SETTINGS;...": "Provide for later profiles' thread traces",
        |it| text(it.instructions.declared.iter().fold(";".to_owned(), |all, it| format!("{all}{it};")));
    "trace_kernels" "PATTERN": "Trace only the kernels that match",
        |it| pattern(it.instructions.kernels.as_ref()?);
    "trace_regions" "LIST": "Trace only the kernels of these regions",
        |it| list(&it.instructions.regions);
    "trace_iterations" "LIST": "Trace these runs of each kernel [default: 1]",
        |it| ranges(&it.instructions.iterations);
    "pc_sampling" "auto|host_trap|stochastic": "Sample which instructions waves are at",
        |it| choice(parse::PC_SAMPLINGS, it.instructions.sampling);
    "pc_interval" "COUNT": "Cycles between PC samples, or microseconds for host_trap",
        |it| text(it.instructions.sampling_interval?);
    "counters" "LIST": "Give each kernel these counters, such as memory,SQ_WAVES",
        |it| list(&it.counting.counters);
    "input" "FILE": "Count what an input file of rocprofv3's or the legacy rocprof's asks for",
        |it| Some(it.counting.input.clone()?.into());
    "counter_regions" "LIST": "Count only the kernels launched in these regions",
        |it| list(&it.counting.regions);
    "measurable": "Let the program call measure()", |it| text(it.counting.is_measurable);
    "device_counters" "LIST": "Sample these counters of each whole GPU (AMD)",
        |it| list(&it.counting.device_counters);
    "sample_interval" "TIME": "How often to sample them [default: 10ms]",
        |it| time(it.counting.sample_interval);
    "paused": "Record nothing until the program resumes the profile", |it| text(it.paused);
    "delay" "TIME": "Record nothing for this long", |it| time(it.delay);
    "duration" "TIME": "Record for this long, after the delay", |it| time(it.duration?);
    "schedule" "STEPS": "The steps to record, such as skip=10,record=3",
        |it| text(it.schedule?.text());
    "keep_time" "TIME": "Be a flight recorder, and keep this long", |it| time(it.keep_time?);
    "keep_size" "SIZE": "Be a flight recorder, and keep this much", |it| size(it.keep_size?);
    "save_when_slower" "LIMITS": "Save when a region is slow, such as step=2s",
        |it| list(it.save_when_slower.iter().map(limit));
    "save_trigger" "FILE": "Save when this is touched", |it| Some(it.save_trigger.clone()?.into());
    "save_interval" "TIME": "The least time between saves", |it| time(it.save_interval);
    "rotate_size" "SIZE": "Start another file at this size", |it| size(it.rotate_size?);
    "rotate_keep" "COUNT": "How many parts or saves to keep", |it| text(it.rotate_keep?);
}

impl Options {
    /// Takes a name in either case, with dashes or underscores.
    pub(crate) fn set(&mut self, name: &str, value: &OsStr) -> Result<(), Error> {
        let plain = name.trim().replace('-', "_");
        if OPTIONS
            .iter()
            .any(|option| option.name.eq_ignore_ascii_case(&plain))
        {
            return parse::set(self, &plain.to_ascii_uppercase(), value, name).map(drop);
        }
        let names: Vec<_> = OPTIONS.iter().map(|option| option.name).collect();
        let message = format!(
            "there is no option {name:?}: there are {}",
            names.join(", ")
        );
        Err(Error::new(ErrorKind::InvalidOption, message))
    }

    /// Only those that were changed, so that an earlier version understands what it can.
    pub(crate) fn settings(&self) -> Vec<(&'static str, OsString)> {
        let default = Self::default();
        let changed = |option: &OptionHelp| {
            let text =
                (option.text)(self).filter(|text| Some(text) != (option.text)(&default).as_ref());
            Some((option.name, text?))
        };
        OPTIONS.iter().filter_map(changed).collect()
    }
}

fn text(value: impl Display) -> Option<OsString> {
    Some(value.to_string().into())
}

fn time(time: Duration) -> Option<OsString> {
    text(humantime::format_duration(time))
}

fn size(bytes: u64) -> Option<OsString> {
    text(format_args!("{bytes}B"))
}

/// Spaces at its ends would otherwise be dropped.
fn pattern(pattern: &str) -> Option<OsString> {
    if pattern.trim() == pattern {
        text(pattern)
    } else {
        text(format_args!("(?:{pattern})"))
    }
}

fn choice<T: PartialEq>(choices: &[(&str, T)], chosen: T) -> Option<OsString> {
    text(choices.iter().find(|(_, value)| *value == chosen)?.0)
}

/// It begins with a comma, which tells an empty list from no value.
fn list(items: impl IntoIterator<Item: Display>) -> Option<OsString> {
    let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    text(format_args!(",{}", items.join(",")))
}

fn ranges(ranges: &[RangeInclusive<impl Display>]) -> Option<OsString> {
    list(
        ranges
            .iter()
            .map(|range| format!("{}-{}", range.start(), range.end())),
    )
}

fn limit((region, limit): &(String, Duration)) -> String {
    format!("{region}={}", humantime::format_duration(*limit))
}

#[cfg(test)]
mod tests {
    use rocprof_profile::Format;

    use super::*;
    use crate::options::{CounterOptions, KernelFilter};
    use crate::{Clock, Domain, Forward, Gpu, Schedule, WhenFull};

    fn through_text(options: &Options) -> Options {
        let mut read = Options::default();
        for (name, value) in options.settings() {
            read.set(name, &value).unwrap();
        }
        read
    }

    #[test]
    fn every_option_survives_being_written_and_read() {
        let options = Options {
            output: "a b/%pid%.rocprof".into(),
            exports: vec![Format::Perfetto, Format::Csv],
            ranks: Some(vec![0..=0, 4..=u32::MAX]),
            write_interval: Duration::new(90, 1),
            finish_timeout: Duration::MAX,
            buffer_size: 1,
            when_full: WhenFull::Wait,
            clock: Clock::Boot,
            gpu: Gpu::Nvidia,
            require_gpu: true,
            domains: vec![Domain::Scratch, Domain::Named("ROCDECODE_API".into())],
            call_arguments: true,
            forward: Some(Forward::Roctx),
            filter: KernelFilter {
                include: Some("gemm<(a|b), 2>".into()),
                exclude: Some("fill".into()),
                iterations: vec![2..=2, 9..=u64::MAX],
                devices: Some(Vec::new()),
            },
            instructions: crate::options::InstructionOptions {
                trace: Some(crate::ThreadTrace::new().counters(["SQ_A", "SQ_B"], 3)),
                declared: vec![
                    crate::ThreadTrace::new().simd(2).stretch(),
                    crate::ThreadTrace::new(),
                ],
                kernels: Some("a|b, c".into()),
                regions: vec!["step".into()],
                iterations: vec![2..=3],
                sampling: Some(crate::PcSampling::HostTrap),
                sampling_interval: Some(50),
                copies_bytes: false,
            },
            counting: CounterOptions {
                counters: vec!["SQ_WAVES".into(), "most = reduce(TCC_HIT, max)".into()],
                input: Some("pmc.txt".into()),
                regions: vec!["Model::step".into()],
                is_measurable: true,
                device_counters: vec!["GRBM_COUNT:device=1".into()],
                sample_interval: Duration::from_millis(3),
                ..CounterOptions::default()
            },
            paused: true,
            schedule: Some(Schedule::record(3).skip(1).warm_up(2).repeat(u64::MAX)),
            delay: Duration::from_micros(5),
            duration: Some(Duration::from_secs(40 * 24 * 3600)),
            keep_time: Some(Duration::ZERO),
            keep_size: Some(u64::MAX),
            save_when_slower: vec![("Model::step".into(), Duration::from_millis(1500))],
            save_trigger: Some("now".into()),
            save_interval: Duration::ZERO,
            rotate_size: Some(1 << 30),
            rotate_keep: Some(3),
        };
        assert_eq!(options.settings().len(), OPTIONS.len());
        assert_eq!(through_text(&options), options);

        let none = Options {
            domains: Vec::new(),
            ..Options::default()
        };
        assert_eq!(through_text(&none), none);
    }
}
