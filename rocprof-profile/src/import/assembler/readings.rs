//! Attaches counter values to their dispatches, for files that list them separately.

use std::sync::Arc;

use rocprof_core::model::{Aggregation, Counter, Reading};
use rocprof_core::{Error, Interner, id};

use super::definitions::Resolver;
use super::work::cause_id;
use crate::import::records::{Name, Work, WorkKind};
use crate::sorter::Sorter;

id! { struct ReadingId; }

/// `values` are keyed by dispatch id. Returns `work` in its original order, and the number of
/// values that match no dispatch.
pub(super) fn attach(
    work: Sorter<Work>,
    values: Sorter<(Name, f64)>,
) -> Result<(Sorter<Work>, u64), Error> {
    let mut unclaimed = values.len() as u64;
    if unclaimed == 0 {
        return Ok((work, 0));
    }
    let (mut work, mut by_id) = (work.into_sorted()?, Sorter::default());
    while let Some(piece) = work.pop()? {
        let key = match piece.kind {
            WorkKind::Dispatch { id, .. } => [id, 0, 0, 0],
            _ => [0, 1, 0, 0],
        };
        by_id.push(key, &piece)?;
    }
    let (mut by_id, mut values) = (by_id.into_sorted()?, values.into_sorted()?);
    let mut attached = Sorter::default();
    while let (Some(key), Some(mut piece)) = (by_id.next_key(), by_id.pop()?) {
        while let Some(next) = values.next_key().filter(|next| *next <= key) {
            let value = values.pop()?.filter(|_| next == key);
            unclaimed -= u64::from(value.is_some());
            piece.counters.extend(value);
        }
        attached.push([cause_id(&piece), 0, 0, 0], &piece)?;
    }
    Ok((attached, unclaimed))
}

/// A file does not say which counters are ratios, so their aggregation is unknown.
pub(super) fn resolve(values: &[(Name, f64)], resolver: &mut Resolver<'_>) -> Vec<Reading> {
    // rocpd has a row for each instance of a counter, and a wide table has a column for each.
    let mut sums = Interner::<ReadingId, Name, f64>::default();
    for &(name, value) in values {
        let id = sums.intern(name, || 0.0);
        sums[id] += value;
    }
    let reading = |(name, sum)| {
        let counter = Counter::new(Arc::clone(resolver.text(name)), Aggregation::Unknown);
        Reading::new(resolver.catalog.counters.intern(counter), sum)
    };
    sums.into_entries().into_iter().map(reading).collect()
}
