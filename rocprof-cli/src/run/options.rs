//! The builder's options as flags, which reach the program as `ROCPROF_RS_*` variables.

use std::error::Error;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::{env, path};

use clap::{Arg, ArgMatches, Args, Command, FromArgMatches, value_parser};
use rocprof::__private::{OPTIONS, OptionHelp};
use rocprof::Profiler;
use rocprof_profile::Format;

type Variables = Vec<(String, OsString)>;

/// Each flag that was given, by its option's name.
#[derive(Debug)]
pub(super) struct Options(Vec<(&'static str, OsString)>);

impl Options {
    /// Checks the options, and returns the program's variables and the formats to export.
    ///
    /// A flag overrides its variable. The command does the exporting, of all the processes as one.
    pub(super) fn resolve(&self) -> Result<(Variables, Vec<Format>), Box<dyn Error>> {
        let mut builder = Profiler::builder();
        let mut variables = Variables::new();
        for &OptionHelp { name, .. } in OPTIONS {
            let variable = format!("ROCPROF_RS_{}", name.to_uppercase());
            let flag = self.0.iter().find(|(given, _)| *given == name);
            let value = flag
                .map(|(_, value)| value.clone())
                .or_else(|| env::var_os(&variable));
            let value = value.unwrap_or_default();
            let spelling = if flag.is_some() {
                &format!("--{}", long(name))
            } else {
                &variable
            };
            builder = builder.__set_as(name, &value, spelling)?;
            match name {
                "export" => variables.push((variable, OsString::new())),
                "output" => variables.push((variable, output(&value)?.into())),
                "input" if !value.is_empty() => {
                    variables.push((variable, path::absolute(value)?.into()))
                }
                _ if flag.is_some() => variables.push((variable, value)),
                _ => {}
            }
        }
        Ok((variables, builder.__check()?))
    }
}

/// Absolute, so that a process that changes its folder still writes here.
fn output(given: &OsStr) -> Result<PathBuf, Box<dyn Error>> {
    let output = Path::new(if given.is_empty() {
        "./".as_ref()
    } else {
        given
    });
    let has_placeholders = |path: &Path| path.to_string_lossy().contains(['%', '{']);
    // A placeholder may stand for an absolute path, and the working folder may seem to hold one.
    if given.as_encoded_bytes().starts_with(b"%cwd%") || has_placeholders(&env::current_dir()?) {
        return Ok(output.into());
    }
    let output = path::absolute(output)?;
    let folder = output.parent().filter(|folder| !has_placeholders(folder));
    match folder.filter(|folder| !folder.is_dir()) {
        Some(folder) => {
            Err(format!("cannot write {output:?}: there is no folder {folder:?}").into())
        }
        None => Ok(output),
    }
}

fn long(name: &str) -> String {
    name.replace('_', "-")
}

impl Args for Options {
    fn augment_args(command: Command) -> Command {
        command.args(OPTIONS.iter().map(|option| {
            let flag = Arg::new(option.name)
                .long(long(option.name))
                .short(match option.name {
                    "output" => Some('o'),
                    "input" => Some('i'),
                    _ => None,
                })
                .help(option.help)
                .value_parser(value_parser!(OsString));
            match option.value {
                Some(value) => flag.value_name(value),
                None => flag.num_args(0).default_missing_value("1"),
            }
        }))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for Options {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let given = |option: &OptionHelp| {
            Some((
                option.name,
                matches.get_one::<OsString>(option.name)?.clone(),
            ))
        };
        Ok(Self(OPTIONS.iter().filter_map(given).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|options| *self = options)
    }
}
