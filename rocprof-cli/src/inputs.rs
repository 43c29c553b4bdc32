//! The options of every command that reads profiles.

use std::error::Error;
use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use rocprof_profile::{Grouping, NameStyle, Profile, View};

use crate::output;
use crate::select::Select;

#[derive(Debug, Args)]
pub(crate) struct Inputs {
    /// A capture, a file of AMD's or PyTorch's profilers, or a folder of them
    #[arg(required = true, value_name = "INPUT")]
    paths: Vec<PathBuf>,

    /// Show each kernel under the name of the innermost region that launched it
    #[arg(long, help_heading = "View")]
    rename: bool,

    /// How to display kernel names
    #[arg(
        long,
        value_name = "STYLE",
        default_value = "demangled",
        help_heading = "View"
    )]
    names: Names,

    /// Group a summary's rows, or a trace's tracks, by where the GPU work ran
    #[arg(long, value_name = "PLACE", help_heading = "View")]
    group_by: Option<GroupBy>,

    #[command(flatten)]
    select: Select,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Names {
    Demangled,
    Mangled,
    Truncated,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum GroupBy {
    Stream,
    Queue,
    Device,
}

/// Opens a profile, and reports the files that it skips.
pub(crate) fn open(paths: &[impl AsRef<Path>], select: &Select) -> Result<Profile, Box<dyn Error>> {
    let selection = select.selection()?;
    let profile = Profile::open(paths)?;
    output::notes(profile.skipped());
    Ok(profile.with_selection(selection))
}

impl Inputs {
    pub(crate) fn open(&self) -> Result<Profile, Box<dyn Error>> {
        Ok(open(&self.paths, &self.select)?.with_view(self.view()))
    }

    fn view(&self) -> View {
        let view = View::default().rename(self.rename).names(match self.names {
            Names::Demangled => NameStyle::Demangled,
            Names::Mangled => NameStyle::Mangled,
            Names::Truncated => NameStyle::Truncated,
        });
        match self.group_by {
            None => view,
            Some(GroupBy::Stream) => view.group_by(Grouping::Stream),
            Some(GroupBy::Queue) => view.group_by(Grouping::Queue),
            Some(GroupBy::Device) => view.group_by(Grouping::Device),
        }
    }
}
