use std::io::Write;
use std::path::Path;

use rocprof_core::Error;
use rocprof_profile::{Format, Profile};

use crate::analysis::Analysis;
use crate::{Answer, Flame, Question, Ranks, answer, ranks, report};

/// The analyses of one [`Profile`]. Each reads it again.
pub trait Analyze {
    /// Reads the profile, once or twice, to answer `question`.
    fn answer(&self, question: Question<'_>) -> Result<Answer, Error>;

    /// Writes the region tree as folded stacks, for a flame graph. Returns the notes.
    fn write_folded(&self, flame: Flame, out: impl Write) -> Result<Vec<String>, Error>;

    /// The summary, and how the ranks differ. It reads the processes' files on several threads.
    ///
    /// Where the inputs hold several jobs, the ranks are those of the largest.
    fn ranks(&self) -> Result<Ranks, Error>;

    /// The profile to export as `format`. For a timeline, its processes are put on one clock.
    fn aligned_for(&self, format: Format) -> Result<Profile, Error>;

    /// Writes the report to `path`, whole or not at all. Returns what the profile lacks.
    fn report(&self, path: impl AsRef<Path>) -> Result<Vec<String>, Error>;
}

impl Analyze for Profile {
    fn answer(&self, question: Question<'_>) -> Result<Answer, Error> {
        answer::answer(self, question)
    }

    fn write_folded(&self, flame: Flame, out: impl Write) -> Result<Vec<String>, Error> {
        let analysis = Analysis::of(self)?;
        analysis.write_folded(flame, out)?;
        Ok(analysis.notes_on_input())
    }

    fn ranks(&self) -> Result<Ranks, Error> {
        Ranks::of(self)
    }

    fn aligned_for(&self, format: Format) -> Result<Profile, Error> {
        Ok(match format.is_timeline() {
            true => self.clone().with_clocks(ranks::timeline_clocks(self)?),
            false => self.clone(),
        })
    }

    fn report(&self, path: impl AsRef<Path>) -> Result<Vec<String>, Error> {
        report::write(self, path.as_ref())
    }
}
