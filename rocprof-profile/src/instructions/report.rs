use std::cmp::Reverse;
use std::fmt;
use std::sync::Arc;

use rocprof_core::Error;
use rocprof_core::kernel_name::demangle;
use rocprof_core::text::{OneLine, count, counted, plural};
use rocprof_trace::{Address, Cost, Decoded, Decoder, Engine, Instruction, Listing, Trace};
use serde_json::{Value, json};

use super::Waves;
use super::columns::{self, share, short_source};

/// A thread trace, decoded and listed. It displays as its hottest instructions and source lines.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TraceReport {
    /// The trace itself. For a [sum](Self::sums), the first of them.
    pub trace: Trace,
    /// Its waves and costs.
    pub decoded: Decoded,
    /// The code that ran.
    pub listing: Listing,
    /// Exports decode the trace again, so that no report has to keep every instruction.
    decoder: Decoder,
}

impl TraceReport {
    /// Decodes `trace`.
    pub fn new(trace: Trace, decoder: &Decoder) -> Self {
        let decoded = decoder.decode(&trace);
        Self::of(trace, decoded, decoder)
    }

    /// One summed report for each group of `traces` that share code objects, as a process's do.
    pub fn sums<'a>(traces: &'a [Trace], decoder: &'a Decoder) -> impl Iterator<Item = Self> {
        let code = |trace: &Trace| trace.code.first().map(Arc::as_ptr);
        traces
            .chunk_by(move |a, b| code(a) == code(b))
            .map(|traces| {
                let mut sum = Decoded::default();
                traces.iter().for_each(|trace| sum += decoder.decode(trace));
                Self::of(traces[0].clone(), sum, decoder)
            })
    }

    fn of(trace: Trace, decoded: Decoded, decoder: &Decoder) -> Self {
        let listing = Listing::new(&trace, &decoded);
        Self {
            trace,
            decoded,
            listing,
            decoder: decoder.clone(),
        }
    }

    /// Each shader engine with its waves, decoded only when it is asked for.
    pub(crate) fn timelines(&self) -> impl Iterator<Item = Result<(Engine, Waves), Error>> {
        let indices = self.trace.engines.keys();
        indices.filter_map(|&index| Waves::decode(&self.decoder, &self.trace, index).transpose())
    }

    /// `Dispatch 6 on agent 2`.
    pub fn title(&self) -> String {
        match (self.trace.stretch, self.trace.dispatch) {
            (0, dispatch) => format!("Dispatch {dispatch} on agent {}", self.trace.agent),
            (stretch, _) => format!("Stretch {stretch} on agent {}", self.trace.agent),
        }
    }

    /// The cost of every traced instruction, whether or not it has an address.
    pub fn total(&self) -> Cost {
        self.decoded
            .costs
            .values()
            .copied()
            .chain([self.decoded.unplaced])
            .sum()
    }

    /// Notes on missing data, safe to print on a terminal.
    pub fn notes(&self) -> Vec<String> {
        let mut notes: Vec<_> = self
            .decoded
            .problems
            .iter()
            .map(ToString::to_string)
            .collect();
        if let hits @ 1.. = self.decoded.unplaced.hits {
            notes.push(counted(hits, "hit has", "hits have") + " no address");
        }
        if self.total().hits == 0 && self.waves(|engine| engine.waves_started) > 0 {
            notes.push(
                "no wave ran on the traced compute unit: trace another, or more shader engines"
                    .into(),
            );
        }
        notes.extend(self.listing.advice.clone());
        notes
            .iter()
            .map(|note| OneLine::new(note).to_string())
            .collect()
    }

    /// Its totals, its notes, and every instruction and source line that it lists.
    #[doc(hidden)]
    pub fn to_json(&self) -> Value {
        let with_cost = |mut object: Value, cost: Cost| {
            (object["hits"], object["latency"]) = (cost.hits.into(), cost.latency.into());
            (object["stall"], object["idle"]) = (cost.stall.into(), cost.idle.into());
            object
        };
        let instruction = |it: &Instruction| {
            let Address { code_object, vaddr } = it.address;
            let source = it.source.as_ref().map(ToString::to_string);
            let object = json!({"code_object": code_object, "vaddr": vaddr, "text": it.text, "source": source});
            with_cost(object, it.cost)
        };
        let functions = self.listing.functions.iter().map(|function| {
            json!({
                "symbol": function.symbol,
                "instructions": Value::from_iter(function.instructions.iter().map(instruction)),
            })
        });
        let lines = self.listing.by_source_line().into_iter();
        let lines =
            lines.map(|(at, cost)| with_cost(json!({"file": at.file, "line": at.line}), cost));
        json!({
            "agent": self.trace.agent,
            "dispatch": self.trace.dispatch,
            "stretch": self.trace.stretch,
            "architecture": self.trace.architecture,
            "waves_started": self.waves(|engine| engine.waves_started),
            "waves_traced": self.waves(|engine| engine.waves_traced),
            "total": with_cost(json!({}), self.total()),
            "notes": self.notes(),
            "functions": Value::from_iter(functions),
            "lines": Value::from_iter(lines),
        })
    }

    /// The name of the function that holds `address`, or else the address.
    pub(crate) fn name_at(&self, address: Option<Address>) -> String {
        let Some(address) = address else {
            return "unknown code".into();
        };
        let symbol = self
            .listing
            .function_at(address)
            .and_then(|it| it.symbol.as_deref());
        symbol.map_or_else(
            || address_text(address),
            |symbol| demangle(symbol).into_owned(),
        )
    }

    /// The name of each counter that `engine` read. A folder's raw files have only their numbers.
    pub(crate) fn counter_names(&self, engine: &Engine) -> Vec<String> {
        let samples = engine.counters.iter();
        let read = samples
            .map(|it| it.values.len() * (usize::from(it.bank) + 1))
            .max();
        match self.trace.counters.is_empty() {
            true => (0..read.unwrap_or(0))
                .map(|it| format!("COUNTER_{it}"))
                .collect(),
            false => self.trace.counters.clone(),
        }
    }

    fn waves(&self, of: impl Fn(&Engine) -> u64) -> u64 {
        self.decoded.engines.iter().map(of).sum()
    }
}

fn address_text(address: Address) -> String {
    format!("{}:{:#x}", address.code_object, address.vaddr)
}

/// The precision, as in `{:.5}`, is the most rows that a table has. The default is 20.
impl fmt::Display for TraceReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (total, limit) = (self.total(), f.precision().unwrap_or(20));
        write!(
            f,
            "{}: {} started, {} traced, {}, {} of latency",
            self.title(),
            plural(self.waves(|engine| engine.waves_started), "wave"),
            count(self.waves(|engine| engine.waves_traced)),
            plural(total.hits, "hit"),
            plural(total.latency, "cycle"),
        )?;
        for symbol in self
            .listing
            .functions
            .iter()
            .filter_map(|it| it.symbol.as_ref())
            .take(limit)
        {
            write!(f, "\n  {}", OneLine::cut(&demangle(symbol), 160))?;
        }
        let ran = self.listing.instructions().filter(|it| it.cost.hits > 0);
        let instructions = Vec::from_iter(ran.map(|it| {
            let source = it.source.as_ref().map(ToString::to_string);
            let source = short_source(&source.unwrap_or_default());
            (it.cost, [address_text(it.address), it.text.clone(), source])
        }));
        let lines = Vec::from_iter(self.listing.by_source_line().iter().map(|(line, &cost)| {
            let source = short_source(&line.to_string());
            (cost, [String::new(), String::new(), source])
        }));
        let lacks_lines = lines.is_empty();
        let tables = [instructions, lines].into_iter();
        for mut rows in tables.filter(|rows| !rows.is_empty()) {
            rows.sort_by_key(|(cost, _)| Reverse(cost.latency));
            let rows = rows.into_iter().map(|(cost, [address, text, source])| {
                let numbers = [cost.latency, cost.hits, cost.stall, cost.idle];
                let [latency, hits, stall, idle] = numbers.map(count);
                let share = share(cost.latency, total.latency);
                [latency, share, hits, stall, idle, address, text, source]
            });
            let headings = "Latency,Share,Hits,Stall,Idle,Address,Instruction,Source";
            writeln!(f)?;
            columns::print(f, headings, 5, rows, limit)?;
        }
        if lacks_lines && !self.listing.functions.is_empty() {
            f.write_str("\n\nThere are no source lines: compile the kernel with -g.")?;
        }
        Ok(())
    }
}
