//! Parquet tables, partitioned by host, with a file in each for every process.

mod partition;
mod rows;
mod schema;
mod table;
mod texts;

use std::path::Path;

use hashbrown::HashSet;
use rocprof_core::Error;
use rocprof_core::model::Event;

use self::partition::Partition;
use self::rows::Rows;
use super::{Export, Exporter, Omissions, feed};
use crate::output::Staged;
use crate::{Profile, Run, View};

pub(super) fn export(profile: &Profile, path: &Path) -> Result<Export, Error> {
    let tables = Tables {
        folder: path,
        view: profile.view,
        keys: HashSet::new(),
        current: None,
        complete: Vec::new(),
        omissions: Omissions::default(),
    };
    feed(profile, tables, path)
}

struct Tables<'a> {
    folder: &'a Path,
    view: View,
    keys: HashSet<String>,
    current: Option<Rows>,
    /// They stay hidden until all are complete.
    complete: Vec<Staged>,
    omissions: Omissions,
}

impl Exporter for Tables<'_> {
    fn event(&mut self, event: Event<'_>) -> Result<(), Error> {
        match (event, &mut self.current) {
            (Event::Process(process), current) => {
                let partition = Partition::create(self.folder, process, &mut self.keys)?;
                *current = Some(Rows::new(partition, self.view));
            }
            (Event::End(region), Some(rows)) => rows.region(region)?,
            (Event::Dispatch(dispatch), Some(rows)) => rows.dispatch(dispatch)?,
            (Event::DeviceCounters(sample), Some(rows)) => rows.device_counters(sample)?,
            (Event::Transfer(transfer), Some(rows)) => rows.transfer(transfer)?,
            (Event::Call(call), Some(rows)) => rows.call(call)?,
            (Event::Mark(mark), Some(rows)) => rows.mark(mark)?,
            (Event::Plot(plot), Some(rows)) => rows.plot(plot)?,
            _ => self.omissions.add_event(event),
        }
        Ok(())
    }

    fn conclude(&mut self, run: &Run) -> Result<(), Error> {
        if let Some(rows) = self.current.take() {
            self.complete.extend(rows.conclude(run)?);
        }
        Ok(())
    }

    fn finish(self) -> Result<Omissions, Error> {
        self.complete.into_iter().try_for_each(Staged::commit)?;
        Ok(self.omissions)
    }
}
