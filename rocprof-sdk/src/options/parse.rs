//! Reads an option's value from text.

use std::ffi::OsStr;
use std::ops::RangeInclusive;
use std::time::Duration;

use rocprof_profile::Format;

use super::{Clock, Domain, Forward, Gpu, Options, PcSampling, Schedule, ThreadTrace, WhenFull};
use crate::{Error, ErrorKind};

/// The error is what was expected instead.
pub(super) type Parsed<T> = Result<T, String>;

/// False if there is no such option. An empty value leaves the option as it is.
///
/// `name` is in capitals, and `spelling` is what the user wrote for it.
pub(super) fn set(
    options: &mut Options,
    name: &str,
    value: &OsStr,
    spelling: &str,
) -> Result<bool, Error> {
    let text = value.to_string_lossy();
    let text = text.trim();
    let parsed = match name {
        _ if text.is_empty() => Ok(()),
        "OUTPUT" => {
            options.output = value.into();
            Ok(())
        }
        "EXPORT" => formats(text).map(|formats| options.exports = formats),
        "RANKS" => list(text, rank_range).map(|ranks| options.ranks = Some(ranks)),
        "WRITE_INTERVAL" => duration(text).map(|time| options.write_interval = time),
        "FINISH_TIMEOUT" => duration(text).map(|time| options.finish_timeout = time),
        "BUFFER_SIZE" => size(text).map(|size| options.buffer_size = size),
        "WHEN_FULL" => choice(text, WHEN_FULL).map(|choice| options.when_full = choice),
        "CLOCK" => choice(text, CLOCKS).map(|clock| options.clock = clock),
        "GPU" => choice(text, GPUS).map(|gpu| options.gpu = gpu),
        "REQUIRE_GPU" => choice(text, FLAGS).map(|flag| options.require_gpu = flag),
        "DOMAINS" => domains(text).map(|domains| options.domains = domains),
        "CALL_ARGUMENTS" => choice(text, FLAGS).map(|flag| options.call_arguments = flag),
        "FORWARD" => choice(text, FORWARDS).map(|forward| options.forward = forward),
        "INCLUDE_KERNELS" => pattern(text).map(|text| options.filter.include = Some(text)),
        "EXCLUDE_KERNELS" => pattern(text).map(|text| options.filter.exclude = Some(text)),
        "KERNEL_ITERATIONS" => list(text, iterations).map(|all| options.filter.iterations = all),
        "DEVICES" => list(text, number).map(|devices| options.filter.devices = Some(devices)),
        "THREAD_TRACE" => thread_trace(text).map(|trace| options.instructions.trace = trace),
        "DECLARE_TRACES" => thread_traces(text).map(|all| options.instructions.declared = all),
        "TRACE_KERNELS" => pattern(text).map(|text| options.instructions.kernels = Some(text)),
        "TRACE_REGIONS" => {
            list(text, |name| Ok(name.into())).map(|all| options.instructions.regions = all)
        }
        "TRACE_ITERATIONS" => {
            list(text, iterations).map(|all| options.instructions.iterations = all)
        }
        "PC_SAMPLING" => choice(text, PC_SAMPLINGS).map(|how| options.instructions.sampling = how),
        "PC_INTERVAL" => number(text).map(|it| options.instructions.sampling_interval = Some(it)),
        "COUNTERS" => counters(text).map(|all| options.counting.counters = all),
        "INPUT" => {
            options.counting.input = Some(value.into());
            Ok(())
        }
        "COUNTER_REGIONS" => {
            list(text, |it| Ok(it.into())).map(|all| options.counting.regions = all)
        }
        "MEASURABLE" => choice(text, FLAGS).map(|flag| options.counting.is_measurable = flag),
        "DEVICE_COUNTERS" => counters(text).map(|all| options.counting.device_counters = all),
        "SAMPLE_INTERVAL" => duration(text).map(|time| options.counting.sample_interval = time),
        "PAUSED" => choice(text, FLAGS).map(|flag| options.paused = flag),
        "SCHEDULE" => schedule(text).map(|schedule| options.schedule = Some(schedule)),
        "DELAY" => duration(text).map(|time| options.delay = time),
        "DURATION" => duration(text).map(|time| options.duration = Some(time)),
        "KEEP_TIME" => duration(text).map(|time| options.keep_time = Some(time)),
        "KEEP_SIZE" => size(text).map(|size| options.keep_size = Some(size)),
        "SAVE_WHEN_SLOWER" => list(text, threshold).map(|all| options.save_when_slower = all),
        "SAVE_TRIGGER" => {
            options.save_trigger = Some(value.into());
            Ok(())
        }
        "SAVE_INTERVAL" => duration(text).map(|time| options.save_interval = time),
        "ROTATE_SIZE" => size(text).map(|size| options.rotate_size = Some(size)),
        "ROTATE_KEEP" => number(text).map(|count| options.rotate_keep = Some(count)),
        _ => return Ok(false),
    };
    parsed.map(|()| true).map_err(|expected| {
        let message = format!("{spelling}={text:?} is malformed: expected {expected}");
        Error::new(ErrorKind::InvalidOption, message)
    })
}

pub(super) const WHEN_FULL: &[(&str, WhenFull)] =
    &[("drop", WhenFull::Drop), ("wait", WhenFull::Wait)];
pub(super) const CLOCKS: &[(&str, Clock)] = &[("auto", Clock::Auto), ("boot", Clock::Boot)];
pub(super) const GPUS: &[(&str, Gpu)] = &[
    ("auto", Gpu::Auto),
    ("none", Gpu::None),
    ("amd", Gpu::Amd),
    ("nvidia", Gpu::Nvidia),
];
pub(super) const FORWARDS: &[(&str, Option<Forward>)] = &[
    ("none", None),
    ("roctx", Some(Forward::Roctx)),
    ("nvtx", Some(Forward::Nvtx)),
];
pub(super) const PC_SAMPLINGS: &[(&str, Option<PcSampling>)] = &[
    ("none", None),
    ("auto", Some(PcSampling::Auto)),
    ("host_trap", Some(PcSampling::HostTrap)),
    ("stochastic", Some(PcSampling::Stochastic)),
    ("on", Some(PcSampling::Auto)),
    ("1", Some(PcSampling::Auto)),
    ("off", None),
    ("0", None),
];
pub(super) const FLAGS: &[(&str, bool)] = &[
    ("1", true),
    ("0", false),
    ("true", true),
    ("false", false),
    ("yes", true),
    ("no", false),
    ("on", true),
    ("off", false),
];

fn choice<T: Copy>(text: &str, choices: &[(&str, T)]) -> Parsed<T> {
    let chosen = choices
        .iter()
        .find(|(name, _)| name.eq_ignore_ascii_case(text));
    chosen
        .map(|&(_, value)| value)
        .ok_or_else(|| one_of(choices.iter().map(|&(name, _)| name)))
}

fn one_of<'a>(names: impl Iterator<Item = &'a str>) -> String {
    format!("one of {}", names.collect::<Vec<_>>().join(", "))
}

fn list<T>(text: &str, item: impl Fn(&str) -> Parsed<T>) -> Parsed<Vec<T>> {
    text.split(',')
        .map(str::trim)
        .filter(|part| !part.is_empty())
        .map(item)
        .collect()
}

/// Spaces separate them too, as they do for rocprofv3.
fn formats(text: &str) -> Parsed<Vec<Format>> {
    if text.eq_ignore_ascii_case("none") {
        return Ok(Vec::new());
    }
    let names = || Format::ALL.iter().map(|format| format.name());
    list(&text.replace(' ', ","), |name| {
        name.parse().map_err(|_| one_of(names().chain(["none"])))
    })
}

/// They are checked with the other options, which gives the better message.
fn counters(text: &str) -> Parsed<Vec<String>> {
    Ok(rocprof_profile::counters::Item::split(text))
}

fn number<T: std::str::FromStr>(text: &str) -> Parsed<T> {
    text.trim().parse().map_err(|_| "a whole number".into())
}

fn duration(text: &str) -> Parsed<Duration> {
    humantime::parse_duration(&text.to_lowercase())
        .map_err(|_| "a time with its unit, such as 250ms, 1.5s or 10min".into())
}

/// A small bare number is refused: it was meant as megabytes or the like.
pub(super) fn size(text: &str) -> Parsed<u64> {
    let has_unit = text.ends_with(char::is_alphabetic);
    match parse_size::parse_size(text) {
        Ok(bytes) if has_unit || bytes == 0 || bytes >= 4096 => Ok(bytes),
        _ => Err("a size with its unit, such as 512KiB or 20MB".into()),
    }
}

fn rank_range(text: &str) -> Parsed<RangeInclusive<u32>> {
    if text.eq_ignore_ascii_case("all") {
        return Ok(0..=u32::MAX);
    }
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    match (number(first), number(last)) {
        (Ok(first), Ok(last)) if first <= last => Ok(first..=last),
        _ => Err("ranks and ranges, such as 0,4-7, or all".into()),
    }
}

fn domains(text: &str) -> Parsed<Vec<Domain>> {
    if text.eq_ignore_ascii_case("none") {
        return Ok(Vec::new());
    }
    list(text, |name| {
        Domain::from_name(name).ok_or_else(|| {
            let known = one_of(Domain::NAMES.iter().map(|&(name, _)| name));
            format!("none, or for each item {known}, or a vendor's name such as ROCDECODE_API")
        })
    })
}

fn pattern(text: &str) -> Parsed<String> {
    let checked = regex_lite::Regex::new(text).map(|_| text.to_owned());
    checked.map_err(|error| format!("a regular expression ({error})"))
}

/// rocprofv3's brackets are allowed.
fn iterations(text: &str) -> Parsed<RangeInclusive<u64>> {
    let text = text.trim_matches(['[', ']']);
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    let last = if last.is_empty() {
        Ok(u64::MAX)
    } else {
        number(last)
    };
    match (number(first), last) {
        (Ok(first @ 1..), Ok(last)) if first <= last => Ok(first..=last),
        _ => Err("numbers from 1 and ranges, such as 1,5-8,100-".into()),
    }
}

fn thread_trace(text: &str) -> Parsed<Option<ThreadTrace>> {
    let is_off = choice(text, FLAGS) == Ok(false) || text.eq_ignore_ascii_case("none");
    (!is_off).then(|| ThreadTrace::parse(text)).transpose()
}

fn thread_traces(text: &str) -> Parsed<Vec<ThreadTrace>> {
    let parts = text.split(';').filter(|part| !part.trim().is_empty());
    parts.map(ThreadTrace::parse).collect()
}

fn threshold(text: &str) -> Parsed<(String, Duration)> {
    match text.rsplit_once('=') {
        Some((region, limit)) => Ok((region.trim().to_owned(), duration(limit.trim())?)),
        None => Err("regions with their limits, such as step=2s,load=500ms".into()),
    }
}

fn schedule(text: &str) -> Parsed<Schedule> {
    let expected =
        || "counts of steps, such as skip=10,warm_up=2,record=3,repeat=forever".to_owned();
    let (mut skip, mut warm_up, mut record, mut repeat) = (0, 0, None, 1);
    for part in text
        .split(',')
        .map(str::trim)
        .filter(|part| !part.is_empty())
    {
        let (key, count) = part.split_once('=').ok_or_else(expected)?;
        let is_endless = count.trim().eq_ignore_ascii_case("forever");
        let count = if is_endless {
            u64::MAX
        } else {
            number(count).map_err(|_| expected())?
        };
        match key.trim().to_lowercase().replace(['_', '-'], "").as_str() {
            "skip" => skip = count,
            "warmup" => warm_up = count,
            "record" => record = Some(count),
            "repeat" => repeat = count,
            _ => return Err(expected()),
        }
    }
    Ok(Schedule::record(record.ok_or_else(expected)?)
        .skip(skip)
        .warm_up(warm_up)
        .repeat(repeat))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::options::environment::unwrapped;

    fn with(name: &str, value: &str) -> Result<Options, Error> {
        let mut options = Options::default();
        let (value, spelling) = (unwrapped(value.as_ref()), format!("ROCPROF_RS_{name}"));
        assert!(
            set(&mut options, name, value, &spelling)?,
            "{name} is known"
        );
        Ok(options)
    }

    #[test]
    fn values_are_read_as_people_type_them() {
        for size in ["2MiB", " 2 mib\r", "2097152", "2_097_152", "'2MiB'"] {
            assert_eq!(with("BUFFER_SIZE", size).unwrap().buffer_size, 2 << 20);
        }
        for time in ["1.5s", "1500 ms", "1s 500MS"] {
            assert_eq!(
                with("DELAY", time).unwrap().delay,
                Duration::from_millis(1500)
            );
        }
        assert_eq!(with("WHEN_FULL", "Wait").unwrap().when_full, WhenFull::Wait);
        assert_eq!(
            with("RANKS", "0, 4 - 7,").unwrap().ranks.unwrap(),
            [0..=0, 4..=7]
        );
        assert!(with("RANKS", "All").unwrap().selects_rank(9));
        for formats in ["perfetto,csv", "PFTRACE csv", "\"perfetto, csv\"\r"] {
            let exports = with("EXPORT", formats).unwrap().exports;
            assert_eq!(exports, [Format::Perfetto, Format::Csv]);
        }
        assert_eq!(with("DURATION", "").unwrap().duration, None);
        assert_eq!(
            with("SCHEDULE", "Skip=1, warmup=2, record=3, repeat=forever")
                .unwrap()
                .schedule,
            Some(Schedule::record(3).skip(1).warm_up(2).repeat(u64::MAX))
        );
        assert_eq!(
            with("SAVE_WHEN_SLOWER", "Model::step = 2s")
                .unwrap()
                .save_when_slower,
            [("Model::step".to_owned(), Duration::from_secs(2))]
        );
    }

    #[test]
    fn a_malformed_value_is_named_with_what_was_expected() {
        for (name, value, hint) in [
            ("DELAY", "5", "with its unit"),
            ("BUFFER_SIZE", "lots", "512KiB"),
            ("BUFFER_SIZE", "-1", "512KiB"),
            ("KEEP_SIZE", "100", "with its unit"),
            ("GPU", "intel", "auto, none, amd, nvidia"),
            ("EXPORT", "perfetto,otf2", "rocpd"),
            ("THREAD_TRACE", "cu=one", "engines=0x1"),
            ("PC_SAMPLING", "trap", "host_trap"),
            ("RANKS", "7-4", "0,4-7"),
            ("SCHEDULE", "skip=1", "record=3"),
            ("SAVE_WHEN_SLOWER", "step", "step=2s"),
        ] {
            let message = with(name, value).unwrap_err().to_string();
            assert!(
                message.starts_with(&format!("ROCPROF_RS_{name}={value:?}")),
                "{message}"
            );
            assert!(message.contains(hint), "{message}");
        }
    }
}
