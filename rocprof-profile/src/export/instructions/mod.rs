//! Thread traces and PC samples, in other programs' formats.

mod perfetto;
mod states;
mod viewer;
mod waits;

use std::io::{self, Write};

use rocprof_core::kernel_name::demangle;

use crate::csv_line::Line;
use crate::{Samples, SamplesBy, TraceReport};

impl TraceReport {
    /// Writes `reports` as one table, with the columns of rocprofv3's `stats_*.csv`.
    ///
    /// As there, a row whose instruction starts with `;` names the function that follows.
    pub fn write_csv<'a>(
        reports: impl IntoIterator<Item = &'a Self>,
        mut out: impl Write,
    ) -> io::Result<()> {
        let mut table = Vec::new();
        let headings = "CodeObj Vaddr Instruction Hitcount Latency Stall Idle Source";
        Line(&mut table).headings(headings.split(' ')).end();
        for row in reports.into_iter().flat_map(Self::code_rows) {
            let line = Line(&mut table)
                .integer(row.address.code_object)
                .integer(row.address.vaddr);
            let line = row
                .costs()
                .into_iter()
                .fold(line.text(&row.text), Line::integer);
            line.text(&row.source).end();
        }
        out.write_all(&table)
    }

    /// The listing in the layout of AMD's tools.
    fn code_rows(&self) -> impl Iterator<Item = CodeRow> {
        self.listing.functions.iter().flat_map(|function| {
            let label = function.symbol.as_ref().map(|symbol| CodeRow {
                address: function.instructions[0].address,
                text: format!("; {symbol}"),
                source: Some(demangle(symbol))
                    .filter(|name| name != symbol)
                    .unwrap_or_default()
                    .into(),
                cost: Default::default(),
            });
            let rows = function.instructions.iter().map(|it| CodeRow {
                address: it.address,
                text: it.text.clone(),
                source: it
                    .source
                    .as_ref()
                    .map_or(String::new(), |it| it.to_string()),
                cost: it.cost,
            });
            label.into_iter().chain(rows)
        })
    }
}

struct CodeRow {
    address: rocprof_trace::Address,
    text: String,
    source: String,
    cost: rocprof_trace::Cost,
}

impl CodeRow {
    fn costs(&self) -> [u64; 4] {
        let cost = self.cost;
        [cost.hits, cost.latency, cost.stall, cost.idle]
    }
}

impl Samples {
    /// Writes one table as CSV.
    pub fn write_csv(&self, by: SamplesBy, mut out: impl Write) -> io::Result<()> {
        let mut table = Vec::new();
        let extra_columns = if by == SamplesBy::Instruction { 2 } else { 0 };
        let headings = ["Samples", "Percentage", "MainStall", "MainStallSamples"];
        let line = Line(&mut table).text(by.heading()).headings(headings);
        line.headings(["Address", "Source"].into_iter().take(extra_columns))
            .end();
        let total = self.total().max(1) as f64;
        for row in self.rows(by) {
            let (reason, stalled) = row.main_stall().unwrap_or_default();
            let line = Line(&mut table).text(&row.name).integer(row.samples);
            let line = line
                .percentage(100.0 * row.samples as f64 / total)
                .text(reason)
                .integer(stalled);
            line.headings([&*row.address, &row.source].into_iter().take(extra_columns))
                .end();
        }
        out.write_all(&table)
    }
}
