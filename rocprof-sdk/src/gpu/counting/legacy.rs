//! The legacy tool's interface: `ROCP_INPUT` names the counters, and their values go out as text.

use std::fmt::Write as _;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use rocprof_core::model::{Argument, Dispatch, Value};

use crate::options::{Options, path_variable};
use crate::os::descriptor::Descriptor;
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
pub(crate) struct LegacyOutput {
    descriptor: Descriptor,
    /// Absolute. Standard output has none.
    path: Option<PathBuf>,
}

impl LegacyOutput {
    /// Opens `ROCP_OUTPUT`, or else standard output.
    pub(crate) fn open() -> Result<Self, Error> {
        let path = variable("ROCP_OUTPUT").map(|path| std::path::absolute(&path).unwrap_or(path));
        match open(path.as_deref()) {
            Ok(descriptor) => Ok(Self { descriptor, path }),
            Err(error) => {
                let path = path.unwrap_or("standard output".into());
                let message = format!("{}: {error}", path.display());
                Err(Error::new(ErrorKind::Output, message))
            }
        }
    }

    pub(crate) fn print(&mut self, dispatch: &Dispatch) -> io::Result<()> {
        let object = Argument::find(&dispatch.kernel.properties, "kernel_object");
        let object = object.and_then(Value::as_u64).unwrap_or(0);
        let index = dispatch.id.saturating_sub(1);
        let mut text = format!("Dispatch[{index}], kernel_object({object:#x}):\n");
        for reading in &dispatch.counters {
            let _ = writeln!(text, "  {} ({})", reading.counter.name, reading.value);
        }
        self.file()?.write_all(text.as_bytes())
    }

    /// Opens it again if the program has closed our descriptor, and it is still the same file.
    fn file(&mut self) -> io::Result<&File> {
        if self.descriptor.get().is_none() {
            let reopened = open(self.path.as_deref())?;
            if self.path.is_some() || reopened.id() == self.descriptor.id() {
                self.descriptor = reopened;
            }
        }
        let file = self.descriptor.get();
        file.ok_or_else(|| io::Error::other("the program has closed its descriptor"))
    }
}

fn open(path: Option<&Path>) -> io::Result<Descriptor> {
    let Some(path) = path else {
        let copy = io::stdout().as_fd().try_clone_to_owned()?;
        return Descriptor::open(|| Ok(copy.into()));
    };
    // Appending, as the program's children inherit the variable.
    Descriptor::open(|| File::options().create(true).append(true).open(path))
}
