//! Says how a job that did not end well stopped: which rank went first, and where the others were.

use std::collections::BTreeMap;

use rocprof_core::model::Ending;
use rocprof_core::{ABORT_NOTICE, FAILURE_NOTICE, LAST_WRITES};

use super::Participant;
use super::log::Place;

#[derive(Clone, Debug)]
pub(super) struct Stop {
    /// The ranks that clearly ended before the others, each with what it said as it ended.
    pub(super) first: Vec<(u32, Option<String>)>,
    /// The others that did not finish, by the call that they were in.
    pub(super) others: Vec<(Option<Place>, Vec<u32>)>,
}

impl Stop {
    /// `None` if every rank finished, or its recording did.
    pub(super) fn of(ranks: &[Participant<'_>]) -> Option<Self> {
        let said = |rank: &Participant<'_>, what: &str| {
            let mut notices = rank.run.conclusion.notices.iter();
            notices.find(|it| it.starts_with(what)).cloned()
        };
        let has_failed = |rank: &&Participant<'_>| {
            let has_finalised =
                rank.log.marks.finalising.is_some() && rank.log.marks.open.is_none();
            !has_finalised
                && (rank.run.conclusion.ending == Ending::CutShort
                    || said(rank, FAILURE_NOTICE).is_some())
        };
        let mut failed = Vec::from_iter(ranks.iter().filter(has_failed));
        failed.sort_by_key(|it| it.end());
        let is_gap = |pair: &[&Participant<'_>]| {
            u128::from(pair[1].end() - pair[0].end()) > LAST_WRITES.as_nanos() / 2
        };
        let before_gap = failed.windows(2).position(is_gap).map(|it| it + 1);
        let earliest = match failed.len() {
            0 => return None,
            1 => 1,
            len => before_gap.filter(|&count| 2 * count <= len).unwrap_or(0),
        };
        let (mut first, mut others) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
        for (nth, rank) in failed.iter().enumerate() {
            let notice = said(rank, ABORT_NOTICE).or_else(|| said(rank, FAILURE_NOTICE));
            match nth < earliest || (earliest == 0 && notice.is_some()) {
                true => first.push((rank.number, notice)),
                false => others
                    .entry(rank.log.marks.open.clone())
                    .or_default()
                    .push(rank.number),
            }
        }
        let mut others = Vec::from_iter(others);
        others
            .iter_mut()
            .for_each(|(_, ranks)| ranks.sort_unstable());
        others.sort_by_key(|(_, ranks)| std::cmp::Reverse(ranks.len()));
        Some(Self { first, others })
    }
}
