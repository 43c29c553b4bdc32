//! The builder's options as flags, which reach the program as `ROCPROF_RS_*` variables.

use std::error::Error;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::{env, io, path};

use clap::{Arg, ArgMatches, Args, Command, FromArgMatches, value_parser};
use rocprof::__private::settings::{self, Setting, unwrapped};
use rocprof::Profiler;
use rocprof_profile::Format;

type Variables = Vec<(String, OsString)>;

/// Each option, and its flag's value if that was given.
#[derive(Debug)]
pub(super) struct Options(Vec<(&'static Setting, Option<OsString>)>);

impl Options {
    /// Checks the options, and returns the program's variables and the formats to export.
    ///
    /// A flag overrides its variable. The command itself exports, with all processes in one output.
    pub(super) fn resolve(&self) -> Result<(Variables, Vec<Format>), Box<dyn Error>> {
        let mut builder = Profiler::builder();
        let mut variables = Variables::new();
        for (setting, flag) in &self.0 {
            let variable = setting.variable();
            let (value, spelling) = match flag {
                Some(value) => (value.clone(), format!("--{}", long(setting))),
                None => (env::var_os(&variable).unwrap_or_default(), variable.clone()),
            };
            settings::set(&mut builder, setting, &value, &spelling)?;
            let path = Path::new(unwrapped(&value));
            let passed = match setting.name {
                "export" => OsString::new(),
                "output" => output(path)?.into(),
                "input" if path.exists() && !path.is_file() => {
                    let why = "which each process can read";
                    return Err(format!("{spelling} must be a regular file, {why}").into());
                }
                _ if setting.is_path && path != Path::new("") => to_absolute(path)?.into(),
                _ if flag.is_some() => value,
                _ => continue,
            };
            variables.push((variable, passed));
        }
        Ok((variables, settings::check(builder)?))
    }
}

fn output(given: &Path) -> Result<PathBuf, Box<dyn Error>> {
    let is_default = given == Path::new("");
    let output = to_absolute(if is_default { "./".as_ref() } else { given })?;
    let is_folder = output.as_os_str().as_encoded_bytes().ends_with(b"/");
    let folder = output.ancestors().nth(usize::from(!is_folder));
    let is_literal = output.is_absolute() && !has_placeholders(&output);
    match folder.filter(|folder| is_literal && !folder.is_dir()) {
        Some(folder) => {
            Err(format!("cannot write {output:?}: there is no folder {folder:?}").into())
        }
        None => Ok(output),
    }
}

/// Makes `path` absolute, so that it stays valid if a process changes its working folder.
fn to_absolute(path: &Path) -> io::Result<PathBuf> {
    // A placeholder may expand to an absolute path, and the working folder may look like one.
    let begins_with = |text: &str| path.to_string_lossy().starts_with(text);
    if ["%cwd%", "{cwd}", "~/"].into_iter().any(begins_with)
        || has_placeholders(&env::current_dir()?)
    {
        return Ok(path.into());
    }
    path::absolute(path)
}

fn has_placeholders(path: &Path) -> bool {
    path.to_string_lossy().contains(['%', '{'])
}

fn long(setting: &Setting) -> String {
    setting.name.replace('_', "-")
}

fn flag(setting: &Setting) -> Arg {
    let short = match setting.name {
        "output" => Some('o'),
        "input" => Some('i'),
        _ => None,
    };
    // Not clap's own default, which would override the variable.
    let help = match setting.default().filter(|text| text != OsStr::new(",")) {
        Some(default) => format!("{} [default: {}]", setting.help, default.display()),
        None => setting.help.into(),
    };
    let flag = Arg::new(setting.name)
        .long(long(setting))
        .short(short)
        .help(help)
        .help_heading("Profile options")
        .value_parser(value_parser!(OsString));
    match (setting.label)() {
        Some(label) => flag.value_name(label),
        None => flag.num_args(0).default_missing_value("on"),
    }
}

impl Args for Options {
    fn augment_args(command: Command) -> Command {
        command.args(Setting::all().map(flag))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for Options {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let given = |setting: &'static Setting| (setting, matches.get_one(setting.name).cloned());
        Ok(Self(Setting::all().map(given).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|options| *self = options)
    }
}
