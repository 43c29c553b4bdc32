//! Groups sources by process, so that each profile's files are read in turn, and on one thread.

use hashbrown::HashMap;
use rocprof_core::capture::Origin;
use rocprof_core::model::Process;

use super::{Inputs, Source};
use crate::progress::Progress;

/// What a source's first bytes say of its process.
enum Owner {
    /// It is not a capture.
    Foreign,
    /// It is a damaged capture, which may belong with its neighbours.
    Unknown,
    Known(Origin),
}

impl Inputs {
    /// Puts each process's captures together and in time order, whatever their names: a number in
    /// a name may be a rank, and a child's files sort among its parent's.
    pub(super) fn in_batches(sources: Vec<Source>, skipped: Vec<String>) -> Self {
        if sources.len() == 1 {
            return Self::in_one_batch(sources, skipped);
        }
        let (mut first_seen, mut key) = (HashMap::new(), (0, 0, 0));
        let keyed = sources.into_iter().enumerate().map(|(position, source)| {
            let owner = Owner::of(&source);
            key = match &owner {
                Owner::Known(origin) if !origin.is_converted => {
                    let group = first_seen.entry(origin.process.clone()).or_insert(position);
                    // Of two saves that begin together, the shorter is the earlier.
                    (*group, origin.segment, source.files()[0].size())
                }
                Owner::Unknown => key,
                _ => (position, 0, 0),
            };
            (key, owner, source)
        });
        let mut keyed: Vec<_> = keyed.collect();
        keyed.sort_by_key(|&(key, ..)| key);
        let batches = keyed.chunk_by(|(_, earlier, _), (_, later, _)| earlier.may_be(later));
        Self {
            batch_lens: batches.map(<[_]>::len).collect(),
            sources: keyed.into_iter().map(|(.., source)| source).collect(),
            skipped,
        }
    }

    pub(super) fn in_one_batch(sources: Vec<Source>, skipped: Vec<String>) -> Self {
        Self {
            batch_lens: vec![sources.len()],
            sources,
            skipped,
        }
    }

    /// Whether the files are those of more than one process.
    pub fn has_many_files(&self) -> bool {
        self.batch_lens.len() > 1
    }

    pub(crate) fn batches(&self) -> Vec<&[Source]> {
        let mut rest = &*self.sources;
        let lens = self.batch_lens.iter();
        lens.filter_map(|&len| rest.split_off(..len)).collect()
    }
}

impl Owner {
    fn of(source: &Source) -> Self {
        #[allow(irrefutable_let_patterns, reason = "without the feature `import`")]
        let Source::Capture(input) = source else {
            return Self::Foreign;
        };
        // A real error is reported later, when the file is read.
        let progress = Progress::unobserved();
        let origin = input.contents(&progress, 0.0).ok().and_then(Origin::of);
        let origin = origin.filter(|origin| *origin.process != Process::default());
        origin.map_or(Self::Unknown, Self::Known)
    }

    fn may_be(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Foreign, _) | (_, Self::Foreign) => false,
            (Self::Known(a), Self::Known(b)) => a.process == b.process,
            _ => true,
        }
    }
}
