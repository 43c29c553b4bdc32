//! A folder of traces as PyTorch's profiler writes them, one for each process.
//!
//! Holistic Trace Analysis and TraceLens read them.

mod events;

use std::path::Path;

use hashbrown::HashSet;
use rocprof_core::Error;
use rocprof_core::model::{AgentKind, Argument, Event, Process};
use serde_json::{Value, json};

use self::events::Events;
use super::folder::Folder;
use super::{Export, Exporter, Omissions, feed};
use crate::append::Append;
use crate::output::Output;
use crate::{Profile, Run};

pub(super) fn export(profile: &Profile, path: &Path) -> Result<Export, Error> {
    let traces = Traces {
        folder: Folder::create(path)?,
        names: HashSet::new(),
        current: None,
        omissions: Omissions::default(),
    };
    feed(profile, traces, path)
}

struct Traces {
    folder: Folder,
    names: HashSet<String>,
    current: Option<(Output, Events)>,
    omissions: Omissions,
}

impl Traces {
    fn begin(&mut self, process: &Process) -> Result<(), Error> {
        let stem = match process.rank {
            Some(rank) => format!("rank{rank}"),
            None => format!("pid{}", process.pid),
        };
        let (mut name, mut copies) = (stem.clone(), 1);
        while !self.names.insert(name.clone()) {
            copies += 1;
            name = format!("{stem}-{copies}");
        }
        let mut out = self.folder.open(&format!("{name}.pt.trace.json"))?;
        out.buffer.raw("{\"schemaVersion\": 1,\n");
        if let Some(rank) = process.rank {
            // Holistic Trace Analysis searches the text for the rank, and needs the space.
            (out.buffer
                .raw(r#""distributedInfo": {"rank": "#)
                .integer(rank))
            .raw("},\n");
        }
        let base = process
            .start_unix_nanos
            .saturating_sub(process.start.nanos());
        (out.buffer.raw(r#""baseTimeNanoseconds": "#).integer(base)).raw(",\n\"traceEvents\": [");
        let events = Events::new(process, &mut out.buffer);
        self.current = Some((out, events));
        Ok(())
    }
}

impl Exporter for Traces {
    fn event(&mut self, event: Event<'_>) -> Result<(), Error> {
        match (event, &mut self.current) {
            (Event::Process(process), _) => self.begin(process),
            (_, Some((out, events))) => {
                if !events.write(event, &mut out.buffer) {
                    self.omissions.add_event(event);
                }
                out.drain()
            }
            (_, None) => Ok(()),
        }
    }

    fn conclude(&mut self, run: &Run) -> Result<(), Error> {
        let Some((mut out, _)) = self.current.take() else {
            return Ok(());
        };
        let gpus = run.agents.iter().filter(|it| it.kind != AgentKind::Cpu);
        let devices = Value::from_iter(gpus.map(|gpu| {
            let property = |name| Argument::find(&gpu.properties, name)?.as_u64();
            let units = property("cu_count").or(property("multiprocessor_count"));
            json!({ "id": gpu.index, "name": gpu.name, "numSms": units.unwrap_or(0) })
        }));
        let rest = format!("\n],\n\"deviceProperties\": {devices}, \"host_name\": ");
        (out.buffer.raw(&rest).json_text(&run.process().host)).raw("}\n");
        self.folder.close(out)
    }

    fn finish(mut self) -> Result<Omissions, Error> {
        self.folder.commit(std::iter::empty())?;
        Ok(self.omissions)
    }
}
