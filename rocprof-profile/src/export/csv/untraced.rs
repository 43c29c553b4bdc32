//! The table of the stretches that were not traced. rocprofv3 has no such table.

use rocprof_core::Error;

use super::files::Files;
use crate::Run;
use crate::csv_line::Line;

pub(super) const TABLE: &str = "untraced_stretches";
const COLUMNS: [&str; 4] = [
    "Kind",
    "Untraced_From",
    "Untraced_Until",
    "Traced_Percent_Of_Run",
];

/// Writes nothing for a run that was traced throughout.
pub(super) fn write(run: &Run, files: &mut Files<'_>) -> Result<(), Error> {
    let coverage = &run.coverage;
    if coverage.is_complete() {
        return Ok(());
    }
    let mut out = files.open(TABLE, COLUMNS)?;
    let untraced = coverage.untraced().map(|it| ("BUDGET", it));
    for (kind, stretch) in untraced.chain(coverage.pauses().map(|it| ("PAUSE", it))) {
        let line = Line(&mut out.buffer).text(kind);
        let line = line.integer(stretch.start).integer(stretch.end);
        line.percentage(100.0 * run.traced_share()).end();
    }
    files.close(out)
}
