//! How each kind of value is written as text.

use std::ffi::{OsStr, OsString};
use std::fmt::Display;
use std::marker::PhantomData;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use rocprof_profile::Format;
use rocprof_profile::counters::Item;

/// The error is what was expected instead.
pub(super) type Parsed<T> = Result<T, String>;

/// A way to spell values. What it writes, it reads back as the same value.
pub(super) trait Syntax {
    type Value;
    const LABEL: &str = "VALUE";
    const IS_PATH: bool = false;
    /// Whether a list of these is emptied by `none`, which is then no value's name.
    const CAN_BE_NONE: bool = false;

    /// The text has no spaces at its ends.
    fn read(text: &str) -> Parsed<Self::Value>;

    /// `None` if it is unset.
    fn write(value: &Self::Value) -> Option<OsString>;

    fn read_os(text: &OsStr) -> Parsed<Self::Value> {
        Self::read(text.to_string_lossy().trim())
    }

    /// What the command's help calls the value. A flag has none.
    fn label() -> Option<String> {
        Some(Self::LABEL.into())
    }
}

pub(super) fn displayed(value: impl Display) -> Option<OsString> {
    Some(value.to_string().into())
}

pub(super) fn one_of<'a>(names: impl Iterator<Item = &'a str>) -> String {
    format!("one of {}", Vec::from_iter(names).join(", "))
}

fn is_none(text: &str) -> bool {
    text.eq_ignore_ascii_case("none")
}

pub(super) struct Flag;

impl Syntax for Flag {
    type Value = bool;

    fn read(text: &str) -> Parsed<bool> {
        match &*text.to_ascii_lowercase() {
            "1" | "true" | "yes" | "on" => Ok(true),
            "0" | "false" | "no" | "off" => Ok(false),
            _ => Err("one of 1, 0, true, false, yes, no, on, off".into()),
        }
    }

    fn write(is_on: &bool) -> Option<OsString> {
        is_on.then(|| "on".into())
    }

    fn label() -> Option<String> {
        None
    }
}

/// An enum that [`Choice`] spells.
pub(super) trait Keyword: Copy + PartialEq + 'static {
    const NAMES: &[(&str, Self)];
    /// What a flag's `on` stands for.
    const ON: Option<Self> = None;
}

pub(super) struct Choice<T>(PhantomData<T>);

impl<T: Keyword> Syntax for Choice<T> {
    type Value = T;

    fn read(text: &str) -> Parsed<T> {
        let name = text.replace('-', "_");
        let named = T::NAMES.iter().find(|it| it.0.eq_ignore_ascii_case(&name));
        let on = T::ON.filter(|_| Flag::read(text) == Ok(true));
        (named.map(|it| it.1).or(on)).ok_or_else(|| one_of(T::NAMES.iter().map(|it| it.0)))
    }

    fn write(chosen: &T) -> Option<OsString> {
        displayed(T::NAMES.iter().find(|it| it.1 == *chosen)?.0)
    }

    fn label() -> Option<String> {
        Some(Vec::from_iter(T::NAMES.iter().map(|it| it.0)).join("|"))
    }
}

/// A value that may be unset.
pub(super) struct Optional<S, const CAN_BE_OFF: bool = false>(PhantomData<S>);

/// The same, which `off` or `none` unsets.
pub(super) type Switch<S> = Optional<S, true>;

impl<S: Syntax, const CAN_BE_OFF: bool> Syntax for Optional<S, CAN_BE_OFF> {
    type Value = Option<S::Value>;
    const IS_PATH: bool = S::IS_PATH;

    fn read(text: &str) -> Parsed<Self::Value> {
        Self::read_os(text.as_ref())
    }

    fn read_os(value: &OsStr) -> Parsed<Self::Value> {
        let text = value.to_string_lossy();
        let is_off = is_none(text.trim()) || Flag::read(text.trim()) == Ok(false);
        (!(CAN_BE_OFF && is_off))
            .then(|| S::read_os(value))
            .transpose()
    }

    fn write(value: &Self::Value) -> Option<OsString> {
        S::write(value.as_ref()?)
    }

    fn label() -> Option<String> {
        S::label()
    }
}

/// Values with commas between them. Within one, a comma is written `\,`.
pub(super) struct List<S>(PhantomData<S>);

impl<S: Syntax> Syntax for List<S> {
    type Value = Vec<S::Value>;
    const LABEL: &str = "LIST";

    fn read(text: &str) -> Parsed<Self::Value> {
        if S::CAN_BE_NONE && is_none(text) {
            return Ok(Vec::new());
        }
        // No variable, argument or C string can hold a NUL.
        let text = text.replace("\\,", "\0");
        let items = text.split(',').map(str::trim).filter(|it| !it.is_empty());
        items.map(|it| S::read(&it.replace('\0', ","))).collect()
    }

    fn write(values: &Self::Value) -> Option<OsString> {
        let escaped = |text: OsString| text.to_string_lossy().replace(',', "\\,");
        joined(values.iter().filter_map(S::write).map(escaped))
    }
}

/// An empty list is a lone comma, as an empty text stands for no value.
fn joined(items: impl Iterator<Item = String>) -> Option<OsString> {
    let list = items.reduce(|all, one| format!("{all},{one}"));
    displayed(list.as_deref().unwrap_or(","))
}

pub(super) struct Path;

impl Syntax for Path {
    type Value = PathBuf;
    const LABEL: &str = "PATH";
    const IS_PATH: bool = true;

    fn read(text: &str) -> Parsed<PathBuf> {
        Ok(text.into())
    }

    fn read_os(text: &OsStr) -> Parsed<PathBuf> {
        Ok(text.into())
    }

    fn write(path: &PathBuf) -> Option<OsString> {
        Some(path.into())
    }
}

/// A region's.
pub(super) struct Name;

impl Syntax for Name {
    type Value = String;

    fn read(text: &str) -> Parsed<String> {
        Ok(text.into())
    }

    fn write(name: &String) -> Option<OsString> {
        displayed(name)
    }
}

pub(super) struct Pattern;

impl Syntax for Pattern {
    type Value = String;
    const LABEL: &str = "REGEX";

    fn read(text: &str) -> Parsed<String> {
        let checked = regex_lite::Regex::new(text).map(|_| text.to_owned());
        checked.map_err(|error| format!("a regular expression ({error})"))
    }

    /// A group keeps an empty one, and spaces at its ends.
    fn write(pattern: &String) -> Option<OsString> {
        if pattern.is_empty() || pattern.trim() != pattern {
            displayed(format_args!("(?:{pattern})"))
        } else {
            displayed(pattern)
        }
    }
}

pub(super) struct Number<T>(PhantomData<T>);

impl<T: FromStr + Display> Syntax for Number<T> {
    type Value = T;
    const LABEL: &str = "N";

    fn read(text: &str) -> Parsed<T> {
        text.trim().parse().map_err(|_| "a whole number".into())
    }

    fn write(number: &T) -> Option<OsString> {
        displayed(number)
    }
}

/// The sign is required, as 0.02 and 2 could each mean 2%.
pub(super) struct Percent;

impl Syntax for Percent {
    type Value = f64;
    const LABEL: &str = "PERCENT";

    fn read(text: &str) -> Parsed<f64> {
        let number = text.strip_suffix('%').and_then(|it| it.trim().parse().ok());
        number.ok_or_else(|| "a percentage with its sign, such as 2% or 0.5%".into())
    }

    fn write(percent: &f64) -> Option<OsString> {
        displayed(format_args!("{percent}%"))
    }
}

pub(super) struct Time;

impl Syntax for Time {
    type Value = Duration;
    const LABEL: &str = "TIME";

    fn read(text: &str) -> Parsed<Duration> {
        humantime::parse_duration(&text.to_lowercase())
            .map_err(|_| "a time with its unit, such as 250ms, 1.5s or 10min".into())
    }

    fn write(time: &Duration) -> Option<OsString> {
        displayed(humantime::format_duration(*time))
    }
}

pub(super) struct Size;

impl Syntax for Size {
    type Value = u64;
    const LABEL: &str = "SIZE";

    /// A small bare number is refused: it was meant as megabytes or the like.
    fn read(text: &str) -> Parsed<u64> {
        let has_unit = text.ends_with(char::is_alphabetic);
        match parse_size::parse_size(text) {
            Ok(bytes) if has_unit || bytes == 0 || bytes >= 4096 => Ok(bytes),
            _ => Err("a size with its unit, such as 512KiB or 20MB".into()),
        }
    }

    fn write(bytes: &u64) -> Option<OsString> {
        match bytes % (1 << 20) {
            0 => displayed(format_args!("{}MiB", bytes >> 20)),
            _ => displayed(format_args!("{bytes}B")),
        }
    }
}

/// A region's name and a time: `step=2s`.
pub(super) struct Limit;

impl Syntax for Limit {
    type Value = (String, Duration);

    fn read(text: &str) -> Parsed<Self::Value> {
        let expected = "regions with their limits, such as step=2s,load=500ms";
        let (region, limit) = text.rsplit_once('=').ok_or(expected)?;
        Ok((region.trim().to_owned(), Time::read(limit.trim())?))
    }

    fn write((region, limit): &Self::Value) -> Option<OsString> {
        displayed(format_args!("{region}={}", Time::write(limit)?.display()))
    }
}

/// `4`, `4-7` or `all`.
pub(super) struct Ranks;

impl Syntax for Ranks {
    type Value = RangeInclusive<u32>;

    fn read(text: &str) -> Parsed<Self::Value> {
        let (first, last) = text.split_once('-').unwrap_or((text, text));
        match (Number::read(first), Number::read(last)) {
            (Ok(first), Ok(last)) if first <= last => Ok(first..=last),
            _ if text.eq_ignore_ascii_case("all") => Ok(0..=u32::MAX),
            _ => Err("ranks and ranges, such as 0,4-7, or all".into()),
        }
    }

    fn write(ranks: &Self::Value) -> Option<OsString> {
        displayed(format_args!("{}-{}", ranks.start(), ranks.end()))
    }
}

/// A kernel's runs: `1`, `5-8` or `100-`. rocprofv3's brackets are allowed.
pub(super) struct Runs;

impl Syntax for Runs {
    type Value = RangeInclusive<u64>;

    fn read(text: &str) -> Parsed<Self::Value> {
        let text = text.trim_matches(['[', ']']);
        let (first, last) = match text.split_once('-') {
            Some((first, "")) => (first, Ok(u64::MAX)),
            Some((first, last)) => (first, Number::read(last)),
            None => (text, Number::read(text)),
        };
        match (Number::read(first), last) {
            (Ok(first @ 1..), Ok(last)) if first <= last => Ok(first..=last),
            _ => Err("numbers from 1 and ranges, such as 1,5-8,100-".into()),
        }
    }

    fn write(runs: &Self::Value) -> Option<OsString> {
        displayed(format_args!("{}-{}", runs.start(), runs.end()))
    }
}

/// Spaces separate them too, as they do for rocprofv3.
pub(super) struct Formats;

impl Syntax for Formats {
    type Value = Vec<Format>;
    const LABEL: &str = "FORMATS";

    fn read(text: &str) -> Parsed<Vec<Format>> {
        let names = text
            .split([',', ' '])
            .filter(|name| !name.is_empty() && !is_none(text));
        let known = || {
            Format::ALL
                .iter()
                .map(|format| format.name())
                .chain(["none"])
        };
        names
            .map(|name| name.parse().map_err(|_| one_of(known())))
            .collect()
    }

    fn write(formats: &Vec<Format>) -> Option<OsString> {
        joined(formats.iter().map(Format::to_string))
    }
}

/// Their expressions have commas of their own.
pub(super) struct Counters;

impl Syntax for Counters {
    type Value = Vec<String>;
    const LABEL: &str = "LIST";

    /// They are checked with the other options, which gives the better message.
    fn read(text: &str) -> Parsed<Vec<String>> {
        Ok(Item::split(text))
    }

    fn write(counters: &Vec<String>) -> Option<OsString> {
        joined(counters.iter().cloned())
    }
}
