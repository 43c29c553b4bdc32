//! rocprofv3's JSON.
//!
//! Its members may come in any order, so records wait in a sorter until the names are known.

mod counted;
mod process;
mod schema;

use rocprof_core::Error;

use self::process::Importer;
use super::walker::{Stop, Walker};
use super::{Target, assembly_work, text_of};
use crate::amd;
use crate::file::Input;

/// Whether the text that starts with `head` is rocprofv3's JSON.
pub(crate) fn is_profile(head: &str) -> bool {
    head.contains(&format!("\"{}\"", amd::JSON_ROOT))
}

pub(crate) fn read(input: &Input, target: &mut Target<'_>) -> Result<(), Error> {
    let mut walker = Walker::new(text_of(input, target.progress)?, "rocprofv3's JSON");
    // Each process is held until the next begins, so that truncation is reported with the last.
    let mut latest: Option<Importer> = None;
    let walked = walker.object(|walker, key| match key {
        amd::JSON_ROOT => walker.array(|walker| {
            if let Some(previous) = latest.take() {
                previous.finish(false, target, 0.0)?;
            }
            latest.insert(Importer::default()).read(walker)
        }),
        _ => walker.skip(),
    });
    let is_cut = match walked.and_then(|()| walker.finish()) {
        Ok(()) => false,
        Err(Stop::Cut) => true,
        Err(Stop::Failed(error)) => return Err(error),
    };
    match latest {
        Some(importer) => importer.finish(is_cut, target, assembly_work(input)),
        None if is_cut => Err(Error::Empty),
        None => Err(Error::not_a_profile("the JSON lists no process")),
    }
}
