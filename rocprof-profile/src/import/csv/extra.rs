//! The columns of a table that describe no field of a record: counters, and unknown ones.

use hashbrown::HashSet;
use rocprof_core::text::{OneLine, count};

use super::header::Column;

/// Columns of AMD's tools that follow from others, or that matter only to the tool.
const UNUSED: &str = "wave_size queue-index queue_index sig obj fbar completens durationns node \
    xcc_index alloc_flags exec_mask instruction_type wave_count";
/// How the names of AMD's counters and derived metrics begin.
const COUNTER_PREFIXES: &str = "SQ_ SQC_ SPI_ TA_ TD_ TCP_ TCC_ TCA_ CPC_ CPF_ GL1C_ GL2C_ GRBM_ \
    FETCH_ WRITE_ VALU SALU ALU LDS GDS Flat Mfma MemUnit MemWrites WriteUnit VFetch SFetch VWrite \
    FetchSize WriteSize L2Cache GPUBusy Occupancy Wavefronts";
/// How many unknown columns a notice names.
const LISTED: usize = 20;

#[derive(Clone, Debug, Default)]
pub(crate) struct ExtraColumns {
    /// The position of each column of values, and its counter. `TCC_HIT[3]` belongs to `TCC_HIT`.
    pub(crate) counters: Vec<(usize, String)>,
    unknown: Vec<String>,
}

impl ExtraColumns {
    /// Only a table with a row for each dispatch `may_be_wide`, with a column for each counter.
    pub(crate) fn of(headings: &[String], may_be_wide: bool) -> Self {
        // Tables of several passes are joined side by side, and repeat some columns.
        let mut seen = HashSet::new();
        let extra = headings.iter().enumerate();
        let extra = Vec::from_iter(extra.filter(|(_, it)| !is_known(it) && seen.insert(*it)));
        // Users define metrics of any name, so one familiar counter vouches for the rest.
        let is_wide = may_be_wide && extra.iter().any(|(_, heading)| is_amd_counter(heading));
        let mut columns = Self::default();
        for (position, heading) in extra {
            match counter_name(heading).filter(|_| is_wide) {
                Some(name) => columns.counters.push((position, name.to_owned())),
                None => columns.unknown.push(heading.clone()),
            }
        }
        columns
    }

    /// Names the unknown columns of `table`, if it has any.
    pub(crate) fn notice(&self, table: &str) -> Option<String> {
        let names = self.unknown.iter().take(LISTED);
        let mut names = Vec::from_iter(names.map(|name| OneLine::cut(name, 60).to_string()));
        if let more @ 1.. = self.unknown.len() - names.len() {
            names.push(format!("and {} more", count(more as u64)));
        }
        (!names.is_empty())
            .then(|| format!("not imported: columns of {table}: {}", names.join(", ")))
    }
}

/// rocprof-compute numbers the copies of a column, as in `Wave_Size_2`.
fn is_known(heading: &str) -> bool {
    let original = match heading.rsplit_once('_') {
        Some((original, number)) if number.parse::<u32>().is_ok() => original,
        _ => heading,
    };
    let mut unused = UNUSED.split_whitespace();
    heading.is_empty()
        || Column::of_heading(original).is_some()
        || unused.any(|name| name.eq_ignore_ascii_case(original))
}

fn is_amd_counter(heading: &str) -> bool {
    (COUNTER_PREFIXES.split_whitespace()).any(|prefix| heading.starts_with(prefix))
}

/// `None` for a heading such as `Duration` or `my notes`, which someone added in a spreadsheet.
fn counter_name(heading: &str) -> Option<&str> {
    let name = heading.split('[').next()?;
    let is_identifier = name.starts_with(|it: char| it.is_ascii_alphabetic())
        && name
            .bytes()
            .all(|it| it.is_ascii_alphanumeric() || it == b'_');
    (is_identifier && !name.to_ascii_lowercase().contains("duration")).then_some(name)
}
