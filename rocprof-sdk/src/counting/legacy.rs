//! The legacy tool's interface: `ROCP_INPUT` names the counters, and their values go out as text.

use std::fmt::Write as _;
use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::path::PathBuf;

use rocprof_profile::model::{Argument, Dispatch, Value};

use crate::options::{Options, path_variable};
use crate::{Error, ErrorKind};

pub(crate) fn is_legacy_requested() -> bool {
    variable("ROCP_INPUT").is_some()
}

pub(crate) fn add_legacy_request(options: &mut Options) {
    options.counting.input = variable("ROCP_INPUT");
    options.counting.prints_dispatches = is_legacy_requested();
}

fn variable(name: &str) -> Option<PathBuf> {
    path_variable(name).filter(|path| !path.as_os_str().is_empty())
}

#[derive(Debug)]
pub(crate) struct LegacyOutput(File);

impl LegacyOutput {
    /// Opens `ROCP_OUTPUT`, or else standard output.
    pub(crate) fn open() -> Result<Self, Error> {
        let path = variable("ROCP_OUTPUT");
        let file = match &path {
            // Appending, as the program's children inherit the variable.
            Some(path) => OpenOptions::new().create(true).append(true).open(path),
            None => io::stdout().as_fd().try_clone_to_owned().map(File::from),
        };
        file.map(Self).map_err(|error| {
            let path = path.unwrap_or("standard output".into());
            Error::new(ErrorKind::Output, format!("{}: {error}", path.display()))
        })
    }

    pub(crate) fn print(&mut self, dispatch: &Dispatch) -> io::Result<()> {
        let object = Argument::find(&dispatch.kernel.properties, "kernel_object");
        let object = object.and_then(Value::as_u64).unwrap_or(0);
        let index = dispatch.id.saturating_sub(1);
        let mut text = format!("Dispatch[{index}], kernel_object({object:#x}):\n");
        for reading in &dispatch.counters {
            let _ = writeln!(text, "  {} ({})", reading.counter.name, reading.value);
        }
        self.0.write_all(text.as_bytes())
    }
}
