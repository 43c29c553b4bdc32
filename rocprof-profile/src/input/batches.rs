//! Groups sources by process, so that each group can be read on a thread of its own.

use std::sync::Arc;

use rocprof_core::model::{Event, Process};
use rocprof_core::{Catalog, Error, Sink, capture};

use super::{Inputs, Source};
use crate::progress::Progress;

impl Inputs {
    /// Whether the files are those of more than one process.
    pub fn has_many_files(&self) -> bool {
        self.batches().len() > 1
    }

    /// Keeps a rotation's parts together. File names are not enough: a number may be a rank.
    pub(crate) fn batches(&self) -> Vec<&[Source]> {
        let mut rest = &*self.sources;
        if rest.len() == 1 {
            return vec![rest];
        }
        let owners: Vec<_> = rest.iter().map(first_process).collect();
        let continues = |earlier: &Option<Arc<Process>>, later: &Option<_>| {
            let is_unknown = |owner: &Arc<Process>| **owner == Process::default();
            let both = earlier.as_ref().zip(later.as_ref());
            both.is_some_and(|(a, b)| a == b || is_unknown(a) || is_unknown(b))
        };
        let batches = owners.chunk_by(continues);
        (batches.filter_map(|batch| rest.split_off(..batch.len()))).collect()
    }
}

/// A capture's process, or the default if that is unreadable. `None` for any other source.
fn first_process(source: &Source) -> Option<Arc<Process>> {
    struct Stop(Arc<Process>);

    impl Sink for Stop {
        fn event(&mut self, event: Event<'_>) -> Result<(), Error> {
            if let Event::Process(process) = event {
                self.0 = Arc::clone(process);
            }
            Err(Error::Empty)
        }
    }

    #[allow(irrefutable_let_patterns, reason = "without the feature `import`")]
    let Source::Capture(input) = source else {
        return None;
    };
    let mut stop = Stop(Arc::default());
    // A real error is reported later, when the file is read.
    if let Ok(bytes) = input.contents(&Progress::unobserved(), 0.0) {
        let _ = capture::Reader::new(&mut Catalog::default(), &mut stop).read(bytes);
    }
    Some(stop.0)
}
