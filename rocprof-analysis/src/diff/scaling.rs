//! Says which regions stop scaling, between runs with different numbers of ranks.

use std::fmt;

use hashbrown::HashMap;
use rocprof_profile::{By, Summary};
use serde_json::{Value, json};

use crate::sheet::{Cell, Sheet};

/// A row stops scaling if its efficiency is below this, and it loses `LEAST_LOSS` of the larger run.
const POOR: f64 = 0.8;
const LEAST_LOSS: f64 = 0.02;
pub(super) const SHOWN_ROWS: usize = 15;
const WHOLE: &str = "(the whole run)";
const OUTSIDE: &str = "(all time outside MPI)";

/// What stays the same as a job grows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scaling {
    /// The problem does, so a rank's time should shrink.
    Strong,
    /// Each rank's part does, so its time should stay the same.
    Weak,
}

/// The time of each region and kernel on the mean rank, in two jobs of different sizes.
#[derive(Clone, Debug)]
pub(super) struct Growth {
    /// Of the smaller job, and of the larger. So are all the other pairs here.
    sizes: [usize; 2],
    /// The run first, and then its time outside MPI.
    rows: Vec<Row>,
    pub(super) given: Option<Scaling>,
}

#[derive(Clone, Debug)]
struct Row {
    scope: &'static str,
    name: String,
    nanos: [f64; 2],
}

impl Growth {
    /// Each side is a job's size, and the summary of some runs of it. `None` if the sizes are equal.
    pub(super) fn of(mut sides: [(usize, &Summary); 2]) -> Option<Self> {
        sides.sort_by_key(|side| side.0);
        let mut times = HashMap::<_, [f64; 2]>::new();
        let (mut whole, mut outside) = ([0.0; 2], [0.0; 2]);
        for (side, (_, summary)) in sides.iter().enumerate() {
            let runs = summary
                .runs()
                .iter()
                .filter(|it| it.totals.regions + it.totals.dispatches > 0);
            let processes = runs.clone().count().max(1) as f64;
            whole[side] = runs.map(|it| it.nanos() as f64).sum::<f64>() / processes;
            outside[side] = whole[side];
            for by in [By::Region, By::Kernel] {
                for row in summary.rows(by) {
                    let (name, nanos) = (&row.name, row.total().as_nanos() as f64 / processes);
                    let is_mpi = by == By::Region && name.starts_with("MPI_");
                    outside[side] -= if is_mpi { nanos } else { 0.0 };
                    match is_mpi && (name.starts_with("MPI_Init") || name == "MPI_Finalize") {
                        true => whole[side] -= nanos,
                        false => {
                            times.entry((by.key(), name.to_owned())).or_default()[side] += nanos
                        }
                    }
                }
            }
        }
        let mut rows = Vec::from_iter(times.into_iter().map(|((scope, name), nanos)| Row {
            scope,
            name,
            nanos,
        }));
        rows.sort_by(|a, b| (a.scope, &a.name).cmp(&(b.scope, &b.name)));
        let total = |name: &str, nanos| Row {
            scope: "run",
            name: name.into(),
            nanos,
        };
        rows.splice(
            ..0,
            [
                total(WHOLE, whole),
                total(OUTSIDE, outside.map(|it| it.max(0.0))),
            ],
        );
        let sizes = sides.map(|side| side.0);
        (sizes[0] < sizes[1]).then_some(Self {
            sizes,
            rows,
            given: None,
        })
    }

    fn factor(&self) -> f64 {
        self.sizes[1] as f64 / self.sizes[0] as f64
    }

    /// Unless it is given, whichever the time outside MPI is nearer to.
    fn scaling(&self) -> Scaling {
        let [small, large] = self.rows[1].nanos;
        let nearer = if small > large * self.factor().sqrt() {
            Scaling::Strong
        } else {
            Scaling::Weak
        };
        self.given.unwrap_or(nearer)
    }

    /// What it would take in the larger job, if it scaled perfectly.
    fn ideal(&self, row: &Row) -> f64 {
        match self.scaling() {
            Scaling::Strong => row.nanos[0] / self.factor(),
            Scaling::Weak => row.nanos[0],
        }
    }

    fn loss(&self, row: &Row) -> f64 {
        (row.nanos[1] - self.ideal(row)).max(0.0)
    }

    fn stops(&self, row: &Row) -> bool {
        self.ideal(row) < POOR * row.nanos[1] && self.loss(row) > LEAST_LOSS * self.rows[0].nanos[1]
    }

    pub(super) fn headline(&self) -> String {
        let ([small, large], guess) = (
            self.sizes,
            if self.given.is_none() {
                "taken to be "
            } else {
                ""
            },
        );
        let kind = match self.scaling() {
            Scaling::Strong => "strong (one problem for both)",
            Scaling::Weak => "weak (the problem grows with the job)",
        };
        format!(
            "Scaling from {small} to {large} ranks, {guess}{kind}. Times are those of the mean rank."
        )
    }

    /// The totals, and then the rest by the time that they lose.
    pub(super) fn sheet(&self) -> Sheet {
        let mut rows = Vec::from_iter(&self.rows);
        rows[2..].sort_by(|a, b| self.loss(b).total_cmp(&self.loss(a)));
        let efficiency =
            |it: &Row| Cell::Share(self.ideal(it) / it.nanos[1]).when(it.nanos[1] > 0.0);
        Sheet::of(&rows)
            .column("Smaller job", "smaller_ns", |it| {
                Cell::Nanos(it.nanos[0] as u64)
            })
            .column("Larger job", "larger_ns", |it| {
                Cell::Nanos(it.nanos[1] as u64)
            })
            .column("Efficiency", "efficiency_percent", |it| efficiency(it))
            .column("Lost", "lost_ns", |it| Cell::Nanos(self.loss(it) as u64))
            .column("Verdict", "verdict", |it| {
                Cell::text("stops scaling").when(self.stops(it))
            })
            .column("", "scope", |it| Cell::text(it.scope))
            .column("Region or kernel", "name", |it| Cell::text(&it.name))
            .sheet
    }

    pub(super) fn json(&self) -> Value {
        let kind = match self.scaling() {
            Scaling::Strong => "strong",
            Scaling::Weak => "weak",
        };
        json!({ "sizes": self.sizes, "kind": kind, "is_given": self.given.is_some(), "rows": self.sheet().json() })
    }
}

impl fmt::Display for Growth {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\n{}", self.headline(), self.sheet().table(SHOWN_ROWS))
    }
}
