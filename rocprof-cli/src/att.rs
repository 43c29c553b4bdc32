use std::error::Error;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, ValueEnum};
use rocprof_profile::{Profile, TraceReport};
use rocprof_trace::{self as trace, Decoder, Trace};
use serde_json::json;

use crate::Outcome;
use crate::output::{self, OutputFormat};

#[derive(Debug, Args)]
pub(crate) struct Arguments {
    /// A capture, a folder of `rocprofv3 --att`, or one of its .att files
    input: PathBuf,

    /// Only the trace of this dispatch
    #[arg(long, value_name = "N")]
    dispatch: Option<u64>,

    /// The output format
    #[arg(long, default_value = "table")]
    format: OutputFormat,

    /// How many instructions and source lines a table shows
    #[arg(long, value_name = "N", default_value_t = 20)]
    top: u16,

    /// Which decoder to use
    #[arg(long, default_value = "built-in")]
    decoder: DecoderChoice,

    /// Also write files for ROCprof Compute Viewer into this folder
    #[arg(long, value_name = "FOLDER")]
    viewer: Option<PathBuf>,

    /// Also write the waves and the occupancy as a Perfetto trace
    #[arg(long, value_name = "FILE.pftrace", value_parser = perfetto_path)]
    perfetto: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum DecoderChoice {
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
    let decoder = match arguments.decoder {
        DecoderChoice::BuiltIn => Decoder::new(),
        DecoderChoice::Amd => Decoder::new().amd_library()?,
    };
    let decode = |trace: &Trace| TraceReport::new(trace.clone(), &decoder);
    let each = || Vec::from_iter(traces.iter().map(decode));
    let adds_up = matches!(arguments.format, OutputFormat::Csv) && traces.len() > 1;
    let reports = match adds_up {
        true => TraceReport::sums(&traces, &decoder).collect(),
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
        OutputFormat::Table => {
            let tables = reports
                .iter()
                .map(|it| format!("{it:.*}\n", arguments.top.into()));
            out.write_all(Vec::from_iter(tables).join("\n").as_bytes())?;
        }
        OutputFormat::Csv => TraceReport::write_csv(&reports, &mut out)?,
        OutputFormat::Json => {
            let traces = Vec::from_iter(reports.iter().map(TraceReport::to_json));
            writeln!(out, "{}", output::json(&json!({ "traces": traces })))?;
        }
    }
    out.flush()?;
    if adds_up {
        let note = "traces are added up, by process: `--dispatch` chooses one";
        output::message("note", format!("{} {note}", traces.len()));
    }
    for report in &reports {
        let title = match reports.len() {
            1 => String::new(),
            _ => report.title() + ": ",
        };
        output::notes(report.notes().iter().map(|note| format!("{title}{note}")));
    }
    Ok(ExitCode::SUCCESS)
}

impl Arguments {
    fn traces(&self) -> Result<Vec<Trace>, Box<dyn Error>> {
        let mut traces = match trace::read_folder(&self.input) {
            Err(lack @ trace::Error::NoTrace(_)) => Profile::open([&self.input])
                .map_err(|cause| format!("{lack}. It is not a capture either: {cause}"))?
                .thread_traces(self.dispatch)?,
            traces => traces?,
        };
        let mut error = format!("{:?} has no thread trace", self.input);
        if let Some(wanted) = self.dispatch {
            error += &format!(" of dispatch {wanted}");
            let others = Vec::from_iter(traces.iter().take(20).map(|it| it.dispatch.to_string()));
            if !others.is_empty() {
                error += &format!(", but has {}", others.join(", "));
            }
            traces.retain(|trace| trace.dispatch == wanted);
        }
        match traces.is_empty() {
            true => Err(error.into()),
            false => Ok(traces),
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
                output::message("wrote", report.export_viewer(parent)?.display());
            }
        }
        if let Some(path) = &self.perfetto {
            TraceReport::export_perfetto(reports, path)?;
            output::message("wrote", path.display());
        }
        Ok(())
    }
}
