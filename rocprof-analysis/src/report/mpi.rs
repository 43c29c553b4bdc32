//! The MPI section: who sends how much to whom, time by rank and step, and the tables.

use maud::{Markup, html};
use rocprof_core::text::{self, count};

use super::heat_map::HeatMap;
use super::table::{Text, table};
use crate::MpiJob;
use crate::sheet::Cell;

const ROWS: usize = 100;

pub(super) fn section(job: &MpiJob) -> Markup {
    let sheets = [
        ("Calls", job.calls_sheet()),
        ("Calls by region", job.regions_sheet()),
        (
            "The ranks that cause the waiting",
            job.ranks_sheet(&job.culprits()),
        ),
        ("The busiest pairs", job.pairs_sheet()),
    ];
    html! {
        @for headline in job.headlines().iter().skip(job.stop_text().len()) { p { (Text(headline)) } }
        div.maps { (traffic(job)) (time_by_step(job)) }
        @if job.group_len() > 1 {
            p.aside {
                "Each row has " (count(job.group_len().into())) " ranks. Their bytes are added up, "
                "and the time is that of the slowest, so that a single slow rank stays visible."
            }
        }
        @for (title, sheet) in sheets.iter().filter(|it| it.1.len() > 0) {
            h3 { (title) }
            (table(title, sheet, ROWS))
        }
    }
}

fn groups(job: &MpiJob) -> usize {
    job.size.div_ceil(job.group_len()) as usize
}

fn group_name(job: &MpiJob, group: usize) -> [String; 2] {
    let first = group as u32 * job.group_len();
    let name = match job.group_len().min(job.size - first) {
        1 => format!("rank {first}"),
        len => format!("ranks {first}-{}", first + (len - 1)),
    };
    [first.to_string(), name]
}

fn traffic(job: &MpiJob) -> Markup {
    let bytes = |from: usize, to: usize| {
        job.traffic
            .groups
            .get(&[from as u32, to as u32])
            .map(|&it| it as f64)
    };
    let row = |from| (0..groups(job)).map(|to| bytes(from, to)).collect();
    let name = |prefix: &str, group| {
        let [label, name] = group_name(job, group);
        [label, format!("{prefix} {name}")]
    };
    HeatMap {
        cells: (0..groups(job)).map(row).collect(),
        title: "Bytes sent",
        axes: ["From rank", "To rank"],
        row: &|group| name("From", group),
        column: &|group| name("to", group),
        format: &|bytes| Cell::Bytes(bytes as u64).to_string(),
        is_square: true,
        is_logarithmic: true,
    }
    .render()
}

fn time_by_step(job: &MpiJob) -> Markup {
    let columns = &job.columns;
    let mut cells = vec![vec![None; columns.len()]; groups(job)];
    for rank in &job.ranks {
        let row = &mut cells[(rank.number / job.group_len()) as usize];
        for (column, (cell, &in_mpi)) in row.iter_mut().zip(&rank.in_mpi_by_column).enumerate() {
            let steps = columns.steps(column).map_or(1, |it| it.len());
            let outside = columns.nanos(column).saturating_sub(in_mpi) as f64 / steps as f64;
            *cell = Some(outside.max(cell.unwrap_or(0.0))).filter(|_| columns.is_recorded(column));
        }
    }
    let column = |column| match columns.steps(column) {
        Some(steps) if steps.len() > 1 => [
            steps.start.to_string(),
            format!("steps {}-{}", steps.start, steps.end - 1),
        ],
        Some(steps) => [steps.start.to_string(), format!("step {}", steps.start)],
        None => {
            let time = text::nanos(columns.offset(column) as f64);
            [time.clone(), format!("from {time}")]
        }
    };
    let (title, axis) = match columns.steps(0) {
        Some(_) => ("Time outside MPI in a step", "Step"),
        None => (
            "Time outside MPI in each slice of the run",
            "Time since MPI started",
        ),
    };
    HeatMap {
        cells,
        title,
        axes: ["Rank", axis],
        row: &|group| group_name(job, group),
        column: &column,
        format: &text::nanos,
        is_square: false,
        is_logarithmic: false,
    }
    .render()
}
