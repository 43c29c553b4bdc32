use std::io;
use std::time::Duration;

use crate::csv_line::{Line, quoted};
use crate::{Accuracy, By, Pass, Row, Statistics, Summary};

pub(super) const COLUMNS: &str =
    "Name Calls TotalDurationNs AverageNs Percentage MinNs MaxNs StdDev";

const COUNTER_COLUMNS: &str =
    "Name Scope Counter_Name Dispatches Counted Total Mean Min Max CountedDurationNs";

const PASS_COLUMNS: &str = "HostDurationNs Kernels GpuDurationNs Flops FlopsPerSecond";

/// An extra column after rocprofv3's, written if any row has a value for it.
type Extra = (&'static str, fn(&Row) -> Option<String>);

const EXTRAS: [Extra; 9] = [
    ("BusyNs", |row| Some(row.busy?.as_nanos().to_string())),
    ("Flops", |row| Some(row.flops?.to_string())),
    ("FlopsPerSecond", |row| {
        Some(format!("{:.0}", row.flops_per_second()?))
    }),
    ("Bytes", |row| Some(row.bytes?.to_string())),
    ("BytesPerSecond", |row| {
        Some(format!("{:.0}", row.bytes_per_second()?))
    }),
    ("Group", |row| row.group.as_deref().map(quoted)),
    ("Accuracy", |row| {
        (row.accuracy() != Accuracy::Exact).then(|| row.accuracy().key().into())
    }),
    ("TracedCalls", |row| {
        (row.accuracy() != Accuracy::Exact).then(|| row.traced_calls().to_string())
    }),
    ("Graph", |row| Some(row.graph?.key().into())),
];

impl Summary {
    /// Writes one table as CSV, with the columns of rocprofv3's statistics first.
    pub fn write_csv(&self, by: By, mut out: impl io::Write) -> io::Result<()> {
        let rows = self.rows(by);
        if by.has_passes() {
            return out.write_all(&passes(rows, by));
        }
        let is_used = |(_, cell): &Extra| rows.iter().any(|row| cell(row).is_some());
        let extras: Vec<Extra> = EXTRAS.into_iter().filter(is_used).collect();

        let mut text = Vec::new();
        let mut line = Line(&mut text).headings(COLUMNS.split(' '));
        if by == By::Region {
            line = line.headings(["Kernels", "GpuDurationNs"]);
        }
        line.headings(extras.iter().map(|(heading, _)| *heading))
            .end();
        for row in rows {
            let (line, total) = (Line(&mut text), row.total());
            let mut line = statistics(line, &row.name, &row.durations, total, row.percentage);
            if by == By::Region {
                line = line.integer(row.kernels).integer(row.gpu_time.as_nanos());
            }
            let cells = extras.iter().map(|(_, cell)| cell(row).unwrap_or_default());
            cells.fold(line, |line, cell| line.cell(&cell)).end();
        }
        out.write_all(&text)
    }

    /// Writes the counters as CSV. A row's values cover `Counted` of its `Dispatches`.
    pub fn write_counter_csv(&self, mut out: impl io::Write) -> io::Result<()> {
        let is_grouped = self.counters().iter().any(|row| row.group.is_some());
        let mut text = Vec::new();
        let line = Line(&mut text).headings(COUNTER_COLUMNS.split(' '));
        line.headings(is_grouped.then_some("Group")).end();
        for row in self.counters() {
            let values = &row.values;

            let line = Line(&mut text)
                .text(&row.name)
                .text(row.by.key())
                .text(row.counter());
            let line = (line.integer(row.dispatches).integer(values.readings()))
                .cell(&values.total().map_or(String::new(), |it| it.to_string()));
            let line = [values.mean(), values.min(), values.max()]
                .into_iter()
                .fold(line, |line, value| line.cell(&value.to_string()))
                .integer(row.gpu_time.as_nanos());
            match is_grouped {
                true => line.text(row.group.as_deref().unwrap_or_default()).end(),
                false => line.end(),
            }
        }
        out.write_all(&text)
    }
}

/// A table of operators, shapes or modules.
fn passes(rows: &[Row], by: By) -> Vec<u8> {
    let mut text = Vec::new();
    let is_sampled = rows.iter().any(|row| row.accuracy() != Accuracy::Exact);
    let of_pass = |pass| PASS_COLUMNS.split(' ').map(move |it| format!("{pass}{it}"));
    let of_passes = Vec::from_iter(of_pass("Forward").chain(of_pass("Backward")));
    Line(&mut text)
        .headings(["Name", "Calls", "Kernels", "GpuDurationNs", "Percentage"])
        .headings(of_passes.iter().map(String::as_str))
        .headings((by == By::Shape).then_some("Shapes"))
        .headings((by == By::Module).then_some("OwnGpuDurationNs"))
        .headings(is_sampled.then_some("Accuracy"))
        .end();
    for row in rows {
        let line = Line(&mut text).text(&row.name).integer(row.calls());
        let line =
            (line.integer(row.kernels).integer(row.gpu_time.as_nanos())).percentage(row.percentage);
        let line = [&row.forward, &row.backward].into_iter().fold(line, pass);
        let line = match by {
            By::Shape => line.text(row.group.as_deref().unwrap_or_default()),
            By::Module => line.integer(row.own_gpu_time.as_nanos()),
            _ => line,
        };
        match is_sampled {
            true => line.cell(row.accuracy().key()).end(),
            false => line.end(),
        }
    }
    text
}

fn pass<'a>(line: Line<'a>, pass: &Pass) -> Line<'a> {
    let line = (line
        .integer(pass.host_time.as_nanos())
        .integer(pass.kernels))
    .integer(pass.gpu_time.as_nanos());
    match pass.flops_per_second() {
        Some(rate) => line.integer(pass.flops).cell(&format!("{rate:.0}")),
        None => line.cell("").cell(""),
    }
}

pub(super) fn statistics<'a>(
    line: Line<'a>,
    name: &str,
    durations: &Statistics,
    total: Duration,
    percentage: f64,
) -> Line<'a> {
    line.text(name)
        .integer(durations.estimated_records())
        .integer(total.as_nanos())
        .float(durations.mean_nanos())
        .percentage(percentage)
        .integer(durations.min().as_nanos())
        .integer(durations.max().as_nanos())
        .float(durations.deviation_nanos())
}
