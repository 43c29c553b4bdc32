//! rocprofv3's CSV tables: a set for each process, named after its pid.

mod counters;
mod files;
mod rows;
mod statistics;
mod untraced;

use std::path::Path;

use rocprof_core::Error;
use rocprof_core::model::{Event, Outcome};

use self::files::Files;
use self::rows::Tables;
use super::{Export, Exporter, Omissions, feed};
use crate::{Profile, Run, View, amd};

pub(super) fn export(profile: &Profile, path: &Path) -> Result<Export, Error> {
    let folder = Folder {
        view: profile.view,
        tables: Tables::default(),
        files: Files::create(path, &profile.inputs)?,
        omissions: Omissions::default(),
    };
    feed(profile, folder, path)
}

#[derive(Debug)]
struct Folder<'a> {
    view: View,
    // Must drop before `files`, which removes a folder that it created once that is empty.
    tables: Tables,
    files: Files<'a>,
    omissions: Omissions,
}

impl Exporter for Folder<'_> {
    #[inline]
    fn event(&mut self, event: Event<'_>) -> Result<(), Error> {
        let (tables, files, omissions) = (&mut self.tables, &mut self.files, &mut self.omissions);
        let mut omit_arguments = |arguments: &[_]| omissions.add("arguments", arguments.len());
        match event {
            Event::Process(process) => files.begin_process(process.pid),
            Event::End(region) if region.outcome == Outcome::Finished => {
                omit_arguments(&region.arguments);
                return tables.region(region, files);
            }
            Event::End(_) => omissions.add("regions that did not end", 1),
            Event::Mark(mark) => {
                omit_arguments(&mark.arguments);
                return tables.mark(mark, files);
            }
            Event::Call(call) => {
                omit_arguments(&call.arguments);
                return tables.call(call, files);
            }
            Event::Dispatch(dispatch) => return tables.dispatch(dispatch, self.view, files),
            Event::DeviceCounters(sample) => return tables.counters.sample(sample, files),
            Event::Transfer(transfer) => return tables.transfer(transfer, files),
            Event::Allocation(allocation) if amd::memory::has_record_for(allocation) => {
                return tables.allocation(allocation, files);
            }
            Event::Begin(_) | Event::Launch(_) | Event::Pause(_) | Event::Tracing(_) => {}
            _ => omissions.add_event(event),
        }
        Ok(())
    }

    fn conclude(&mut self, run: &Run) -> Result<(), Error> {
        self.omissions
            .add("notes on the recording", run.recording_notes().len());
        untraced::write(run, &mut self.files)?;
        std::mem::take(&mut self.tables).conclude(&run.agents, &mut self.files)
    }

    fn finish(self) -> Result<Omissions, Error> {
        self.files.commit()?;
        Ok(self.omissions)
    }
}
