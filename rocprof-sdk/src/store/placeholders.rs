//! Expands rocprofv3's placeholders in a path.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::process::parent_id;
use std::path::{Path, PathBuf};
use std::{env, fs};

use rocprof_core::secrets::{self, REDACTED};

use super::file::cannot_write;
use crate::os::{self, process};
use crate::{Error, ErrorKind};

const SHORT_FORMS: &[(&str, &str)] = &[
    ("%h", "hostname"),
    ("%p", "pid"),
    ("%j", "job"),
    ("%r", "rank"),
    ("%s", "size"),
];
/// The keys that are meant to differ from one run to the next. In a container they may not.
const PER_RUN_KEYS: &[&str] = &[
    "pid",
    "ppid",
    "pgid",
    "psid",
    "nid",
    "job",
    "launch_date",
    "launch_time",
];
/// What opens and closes a variable's name.
const VARIABLE_FORMS: &[(&str, &str)] = &[
    ("%env{", "}%"),
    ("%ENV{", "}%"),
    ("$env{", "}"),
    ("$ENV{", "}"),
    ("%q{", "}"),
];

/// Expands an output path. If it has a placeholder, it is one of many, and gets its folder made.
pub(super) fn prepare_output(template: &Path) -> Result<PathBuf, Error> {
    let path = expand(template)?;
    let is_folder = path.as_os_str().as_bytes().ends_with(b"/");
    let folder = path.ancestors().nth(usize::from(!is_folder));
    // The missing folder of a path that the user spelt out is more likely a mistake than a wish.
    if let Some(folder) = folder.filter(|_| path != template) {
        fs::create_dir_all(folder).map_err(|error| cannot_write(&path, error))?;
    }
    Ok(path)
}

/// Whether `template` is meant to give each run a name of its own. One that had a secret taken out
/// may be, as two runs can differ in that alone.
pub(super) fn is_per_run(template: &Path) -> bool {
    let with_run = |run: &str| {
        expand_with(template, &|key| match PER_RUN_KEYS.contains(&key) {
            true => Some(run.into()),
            false => value(key).map(|_| OsString::new()),
        })
    };
    let is_redacted = expand(template).is_ok_and(|path| path.to_string_lossy().contains(REDACTED));
    is_redacted || with_run("1").ok() != with_run("2").ok()
}

pub(super) fn expand(template: &Path) -> Result<PathBuf, Error> {
    expand_with(template, &value)
}

/// Gives the value of a key, if there is such a key.
type Values<'a> = &'a dyn Fn(&str) -> Option<OsString>;

/// What a placeholder expands to is never expanded again.
fn expand_with(template: &Path, values: Values<'_>) -> Result<PathBuf, Error> {
    // The quotes that protect placeholders from a shell keep it from expanding this too.
    let in_home = template.as_os_str().as_bytes().strip_prefix(b"~/");
    let (mut expanded, rest) = match in_home.zip(env::var_os("HOME")) {
        Some((rest, home)) => ([home.as_bytes(), b"/"].concat(), rest),
        None => (Vec::new(), template.as_os_str().as_bytes()),
    };
    for chunk in rest.utf8_chunks() {
        let mut rest = chunk.valid();
        while let Some(first) = rest.chars().next() {
            let found = placeholder(rest, values).map_err(|key| {
                let message = format!("`%{key}%` in {} is not a placeholder", template.display());
                Error::new(ErrorKind::InvalidOption, message)
            })?;
            let (literal, after) = rest.split_at(first.len_utf8());
            let (value, after) = found.unwrap_or((literal.into(), after));
            expanded.extend_from_slice(value.as_bytes());
            rest = after;
        }
        expanded.extend_from_slice(chunk.invalid());
    }
    Ok(OsString::from_vec(expanded).into())
}

/// The value of the placeholder that `text` starts with, and what follows it. The error is a key
/// that does not exist.
fn placeholder<'a>(
    text: &'a str,
    value: Values<'_>,
) -> Result<Option<(OsString, &'a str)>, &'a str> {
    let between = |open: &str, close: &str| text.strip_prefix(open)?.split_once(close);
    if let Some((name, after)) = VARIABLE_FORMS
        .iter()
        .find_map(|(open, close)| between(open, close))
    {
        let value = env::var_os(name).unwrap_or_default();
        let value = value.to_string_lossy();
        let value = match secrets::is_secret(name, &value) {
            true => REDACTED.into(),
            false => secrets::without_credentials(&value),
        };
        return Ok(Some((as_file_name(&value).into(), after)));
    }
    let keyed = [between("%", "%"), between("{", "}")];
    if let Some(found) = keyed
        .into_iter()
        .flatten()
        .find_map(|(key, after)| Some((value(key)?, after)))
    {
        return Ok(Some(found));
    }
    let is_word = |key: &&str| key.len() > 1 && key.bytes().all(|byte| byte.is_ascii_alphabetic());
    if let Some(unknown) = between("%", "%").map(|(key, _)| key).filter(is_word) {
        return Err(unknown);
    }
    Ok(SHORT_FORMS.iter().find_map(|(form, key)| {
        let after = text.strip_prefix(form)?;
        Some((value(key)?, after))
    }))
}

fn value(key: &str) -> Option<OsString> {
    let words = || {
        process::command_line()
            .iter()
            .map(|word| as_file_name(word))
            .collect::<Vec<_>>()
    };
    let arguments = || words().get(1..).unwrap_or_default().join("_");
    let text = match key {
        "cwd" => return Some(env::current_dir().unwrap_or_default().into()),
        "hostname" => os::host_name(),
        "pid" => std::process::id().to_string(),
        "ppid" => parent_id().to_string(),
        "pgid" => os::process_group_id().to_string(),
        "psid" => os::session_id().to_string(),
        "psize" => sibling_count().to_string(),
        "job" => env::var("SLURM_JOB_ID").map_or("0".into(), |job| as_file_name(&job)),
        "rank" => process::rank().unwrap_or(0).to_string(),
        "size" => process::job_size().unwrap_or(1).to_string(),
        "nid" => process::rank().unwrap_or(std::process::id()).to_string(),
        "tag" => program_name(),
        "argv" => words().join("_"),
        "args" => arguments(),
        "argt" => program_name() + &arguments(),
        "launch_date" => os::format_local_time(process::start_time(), c"%F"),
        "launch_time" => os::format_local_time(process::start_time(), c"%F_%H.%M"),
        _ => {
            let index: usize = key.strip_prefix("arg")?.parse().ok()?;
            words().into_iter().nth(index).unwrap_or_default()
        }
    };
    Some(text.into())
}

fn program_name() -> String {
    let command = process::command_line();
    let name = command
        .first()
        .and_then(|program| Path::new(program).file_name());
    name.map_or("program".into(), |name| name.to_string_lossy().into_owned())
}

/// How many children this process's parent has.
fn sibling_count() -> usize {
    let children = fs::read_to_string(format!("/proc/{0}/task/{0}/children", parent_id()));
    children.map_or(0, |children| children.split_whitespace().count())
}

/// Keeps outside text from naming another folder.
fn as_file_name(text: &str) -> String {
    text.replace(['/', ' ', '\t'], "_")
        .trim_start_matches(['.', '_'])
        .to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn expanded(template: &str) -> String {
        expand(template.as_ref())
            .unwrap()
            .into_os_string()
            .into_string()
            .unwrap()
    }

    #[test]
    fn every_spelling_expands() {
        let (pid, host) = (std::process::id(), os::host_name());
        assert_eq!(
            expanded("%hostname%/{pid}-%p_%h.x"),
            format!("{host}/{pid}-{pid}_{host}.x")
        );
        let path = as_file_name(&env::var("PATH").unwrap());
        assert_eq!(
            expanded("%env{PATH}%,$ENV{PATH},%q{PATH}"),
            format!("{path},{path},{path}")
        );
        assert_eq!(
            expanded("%cwd%"),
            env::current_dir().unwrap().to_str().unwrap()
        );
        assert!(expanded("%tag%").starts_with("rocprof-"));
        assert_eq!(expanded("%launch_time%").len(), "2026-01-31_23.59".len());
        assert_eq!(expanded("a%arg999%b"), "ab");
    }

    #[test]
    fn other_text_stays_as_it_is() {
        for plain in ["50%.rocprof", "{model}", "größe $5 %", "%q{"] {
            assert_eq!(expanded(plain), plain);
        }
        let invalid = Path::new(std::ffi::OsStr::from_bytes(b"caf\xe9"));
        assert_eq!(expand(invalid).unwrap(), invalid);
    }

    #[test]
    fn only_ids_and_times_make_a_name_differ_from_run_to_run() {
        for template in [
            crate::options::DEFAULT_OUTPUT,
            "a.%p",
            "{job}/a",
            "%launch_time%",
        ] {
            assert!(is_per_run(template.as_ref()), "{template}");
        }
        for template in ["pid.rocprof", "%hostname%/%rank%", "%psize%", "%q{pid}"] {
            assert!(!is_per_run(template.as_ref()), "{template}");
        }
    }

    #[test]
    fn a_mistyped_placeholder_is_named() {
        let message = expand("%host%.rocprof".as_ref()).unwrap_err().to_string();
        assert!(message.contains("`%host%`"), "{message}");
    }

    #[test]
    fn a_value_cannot_leave_its_folder() {
        assert_eq!(as_file_name("../../etc/x"), "etc_x");
    }
}
