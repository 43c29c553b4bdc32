use std::error::Error;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, ValueEnum};
use rocprof_profile::{Profile, TraceReport};
use rocprof_trace::{self as trace, Decoder, Trace};
use serde_json::json;

use crate::output::{self, Layout};
use crate::{Outcome, tell};

#[derive(Debug, Args)]
pub(crate) struct Arguments {
    /// A capture, a folder of `rocprofv3 --att`, or one of its .att files
    input: PathBuf,

    /// Only the trace of this dispatch
    #[arg(long, value_name = "N")]
    dispatch: Option<u64>,

    /// How to print it
    #[arg(long, default_value = "table")]
    format: Layout,

    /// How many instructions and source lines a table shows
    #[arg(long, value_name = "N", default_value_t = 20)]
    top: u16,

    /// Whose decoder to use
    #[arg(long, default_value = "built-in")]
    decoder: Which,

    /// Also write, in this folder, what ROCprof Compute Viewer opens
    #[arg(long, value_name = "FOLDER")]
    viewer: Option<PathBuf>,

    /// Also write the waves and the occupancy as a Perfetto trace
    #[arg(long, value_name = "FILE.pftrace", value_parser = perfetto_path)]
    perfetto: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Which {
    BuiltIn,
    Amd,
}

fn perfetto_path(path: &str) -> Result<PathBuf, &'static str> {
    let is_trace = path.ends_with(".pftrace");
    is_trace
        .then(|| path.into())
        .ok_or("it must end in .pftrace")
}

pub(crate) fn run(arguments: &Arguments) -> Outcome {
    let traces = arguments.traces()?;
    let exports = arguments.viewer.is_some() || arguments.perfetto.is_some();
    let lean = match arguments.decoder {
        Which::BuiltIn => Decoder::new(),
        Which::Amd => Decoder::new().amd_library()?,
    };
    let decoder = lean.clone().timelines(exports);
    let each = || {
        Vec::from_iter(
            traces
                .iter()
                .map(|it| TraceReport::new(it.clone(), &decoder)),
        )
    };
    let adds_up = matches!(arguments.format, Layout::Csv) && traces.len() > 1;
    let reports = match adds_up {
        true => TraceReport::sums(&traces, &lean).collect(),
        false => each(),
    };
    let engines = reports.iter().flat_map(|report| &report.decoded.engines);
    if engines
        .into_iter()
        .all(|engine| engine.generation.is_none())
    {
        let notes = reports.iter().flat_map(TraceReport::notes).next();
        return Err(notes.unwrap_or("the trace is empty".into()).into());
    }
    match (exports, adds_up) {
        (false, _) => {}
        (true, false) => arguments.export(&reports)?,
        (true, true) => arguments.export(&each())?,
    }

    let mut out = BufWriter::new(io::stdout().lock());
    match arguments.format {
        Layout::Table => {
            let tables = reports
                .iter()
                .map(|it| format!("{it:.*}\n", arguments.top.into()));
            out.write_all(Vec::from_iter(tables).join("\n").as_bytes())?;
        }
        Layout::Csv => TraceReport::write_csv(&reports, &mut out)?,
        Layout::Json => {
            let traces = Vec::from_iter(reports.iter().map(TraceReport::to_json));
            writeln!(out, "{}", output::json(&json!({ "traces": traces })))?;
        }
    }
    out.flush()?;
    if adds_up {
        tell(
            "note",
            format!(
                "{} traces are added up, by process: `--dispatch` chooses one",
                traces.len()
            ),
        );
    }
    for report in &reports {
        let title = if reports.len() > 1 {
            report.title() + ": "
        } else {
            String::new()
        };
        report
            .notes()
            .iter()
            .for_each(|note| tell("note", format!("{title}{note}")));
    }
    Ok(ExitCode::SUCCESS)
}

impl Arguments {
    fn traces(&self) -> Result<Vec<Trace>, Box<dyn Error>> {
        let (mut traces, mut others) = match trace::read_folder(&self.input) {
            Err(lack @ trace::Error::NoTrace(_)) => {
                let profile = Profile::open([&self.input])
                    .map_err(|cause| format!("{lack}. Nor is it a capture: {cause}"))?;
                (profile.thread_traces(self.dispatch)?, Vec::new())
            }
            traces => (traces?, Vec::new()),
        };
        if let Some(wanted) = self.dispatch {
            others.extend(
                traces
                    .iter()
                    .map(|trace| trace.dispatch.to_string())
                    .take(20),
            );
            traces.retain(|trace| trace.dispatch == wanted);
        }
        let input = &self.input;
        match (traces.is_empty(), self.dispatch) {
            (false, _) => Ok(traces),
            (true, None) => Err(format!("{input:?} has no thread trace").into()),
            (true, Some(wanted)) if others.is_empty() => {
                Err(format!("{input:?} has no thread trace of dispatch {wanted}").into())
            }
            (true, Some(wanted)) => Err(format!(
                "{input:?} has no thread trace of dispatch {wanted}, but has {}",
                others.join(", ")
            )
            .into()),
        }
    }

    fn export(&self, reports: &[TraceReport]) -> Result<(), Box<dyn Error>> {
        if let Some(parent) = &self.viewer {
            let mut titles = Vec::from_iter(reports.iter().map(TraceReport::title));
            titles.sort();
            if let Some([title, _]) = titles.windows(2).find(|pair| pair[0] == pair[1]) {
                return Err(
                    format!("{title} is in several processes: give one process's files").into(),
                );
            }
            for report in reports {
                tell("wrote", report.export_viewer(parent)?.display());
            }
        }
        if let Some(path) = &self.perfetto {
            TraceReport::export_perfetto(reports, path)?;
            tell("wrote", path.display());
        }
        Ok(())
    }
}
