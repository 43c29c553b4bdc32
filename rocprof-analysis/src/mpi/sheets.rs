//! The tables about MPI.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::MpiJob;
use super::log::{Place, Tally};
use crate::sheet::{Cell, Rows, Sheet};

const NO_REGION: &str = "(no region)";

impl MpiJob {
    /// The calls by function, as CSV.
    pub fn csv(&self) -> Vec<u8> {
        self.calls_sheet().csv()
    }

    /// Everything. `docs/hpc.md` describes the members.
    pub fn json(&self) -> Value {
        let (nanos, all) = self.totals();
        let efficiency = self.efficiency().map(|it| {
            json!({ "parallel": it.parallel(), "load_balance": it.load_balance, "communication": it.communication })
        });
        let stop = self.stop.as_ref().map(|stop| {
            let first = stop
                .first
                .iter()
                .map(|(rank, notice)| json!({ "rank": rank, "notice": notice }));
            let others = stop.others.iter().map(|(place, ranks)| {
                let (call, region) = place.as_ref().map(|it| (&*it.call, &it.region)).unzip();
                json!({ "call": call, "region": region, "ranks": ranks })
            });
            json!({ "first": Value::from_iter(first), "others": Value::from_iter(others) })
        });
        json!({
            "size": self.size,
            "time_ns": nanos,
            "mpi_ns": all.nanos,
            "waiting_ns": all.waiting,
            "efficiency": efficiency,
            "matched_messages": self.counts.messages,
            "matched_collectives": self.counts.collectives,
            "unmatched": self.counts.unmatched + self.counts.reversed,
            "calls": self.calls_sheet().json(),
            "regions": self.regions_sheet().json(),
            "ranks": self.ranks_sheet(&Vec::from_iter(0..self.ranks.len())).json(),
            "pairs": self.pairs_sheet().json(),
            "stop": stop,
        })
    }

    /// The places' tallies by some key, the longest first. `MPI_Init` and `MPI_Finalize` come last.
    pub(super) fn by<'a>(
        &'a self,
        key: impl Fn(&'a Place) -> Option<&'a str>,
    ) -> Vec<(&'a str, Tally, bool)> {
        let mut groups = BTreeMap::<_, Tally>::new();
        for (place, &tally) in &self.places {
            if let Some(key) = key(place) {
                *groups.entry((place.is_edge(), key)).or_default() += tally;
            }
        }
        let mut rows = Vec::from_iter(
            groups
                .into_iter()
                .map(|((is_edge, key), tally)| (key, tally, is_edge)),
        );
        rows.sort_by_key(|&(_, tally, is_edge)| (is_edge, Reverse(tally.nanos)));
        rows
    }

    pub(crate) fn calls_sheet(&self) -> Sheet {
        let calls = self.by(|place| Some(&place.call));
        self.tallies(Sheet::of(&calls).column("MPI call", "name", |it| Cell::text(it.0)))
    }

    /// Empty if no call is in a region.
    pub(crate) fn regions_sheet(&self) -> Sheet {
        let mut regions =
            self.by(|it| (!it.is_edge()).then(|| it.region.as_deref().unwrap_or(NO_REGION)));
        if self
            .places
            .keys()
            .all(|it| it.is_edge() || it.region.is_none())
        {
            regions.clear();
        }
        self.tallies(Sheet::of(&regions).column("MPI calls in", "region", |it| Cell::text(it.0)))
    }

    fn tallies(&self, rows: Rows<'_, (&str, Tally, bool)>) -> Sheet {
        let (whole, _) = self.totals();
        let bytes = |bytes: u64| Cell::Bytes(bytes).when(bytes > 0);
        rows.column("Calls", "calls", |it| Cell::Count(it.1.calls))
            .column("Time", "time_ns", |it| Cell::Nanos(it.1.nanos))
            .column("Share", "percent", |it| {
                Cell::share(it.1.nanos, whole).when(!it.2 && self.has_all_calls)
            })
            .column("Waiting", "waiting_ns", |it| {
                Cell::Nanos(it.1.waiting).when(!it.2)
            })
            .column("Sent", "sent_bytes", |it| bytes(it.1.sent))
            .column("Received", "received_bytes", |it| bytes(it.1.received))
            .sheet
    }

    /// Of the ranks at these indices.
    pub(crate) fn ranks_sheet(&self, indices: &[usize]) -> Sheet {
        let ranks = Vec::from_iter(indices.iter().map(|&it| &self.ranks[it]));
        let (_, all) = self.totals();
        let outside = |nanos: u64| Cell::Nanos(nanos).when(self.has_all_calls);
        Sheet::of(&ranks)
            .column("Rank", "rank", |it| Cell::Count(it.number.into()))
            .column("Waiting caused", "caused_ns", |it| {
                Cell::Nanos(it.caused.nanos)
            })
            .column("Share", "caused_percent", |it| {
                Cell::share(it.caused.nanos, all.waiting)
            })
            .column("Through others", "indirect_ns", |it| {
                Cell::Nanos(it.caused.indirect)
            })
            .column("Outside MPI", "useful_ns", |it| outside(it.useful_nanos()))
            .column("", "mpi_ns", |it| Cell::Nanos(it.in_mpi))
            .column("Own waiting", "waiting_ns", |it| Cell::Nanos(it.waiting))
            .column("Slower in", "cause", |it| {
                it.cause.as_ref().map_or(Cell::Empty, Cell::text)
            })
            .sheet
    }

    pub(crate) fn pairs_sheet(&self) -> Sheet {
        Sheet::of(&self.traffic.pairs)
            .column("From rank", "from", |it| Cell::Count(it.from.into()))
            .column("To rank", "to", |it| Cell::Count(it.to.into()))
            .column("Messages", "messages", |it| Cell::Count(it.messages))
            .column("Bytes", "bytes", |it| Cell::Bytes(it.bytes))
            .sheet
    }
}
