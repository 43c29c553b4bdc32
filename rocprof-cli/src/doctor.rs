//! `rocprof-rs doctor`: why GPU tracing does or does not work here.

use std::io::{self, Write};
use std::process::ExitCode;

use rocprof::__private::{Diagnosis, Finding, diagnose};

use crate::Outcome;

/// Exits with 1 unless some vendor's GPUs can be traced.
pub(crate) fn run() -> Outcome {
    let mut diagnoses = diagnose();
    // Another vendor's missing libraries are no fault on a machine that has a GPU.
    if diagnoses.iter().any(|diagnosis| diagnosis.has_gpu) {
        diagnoses.retain(|diagnosis| diagnosis.has_gpu);
    }
    let mut out = io::stdout().lock();
    for diagnosis in &diagnoses {
        writeln!(out, "{}: {}", diagnosis.vendor, verdict(diagnosis))?;
        for Finding { subject, text, fix } in &diagnosis.findings {
            let state = if fix.is_some() { "FAULT" } else { "ok" };
            writeln!(out, "  {state:<6} {subject:<12} {text}")?;
            if let Some(fix) = fix {
                writeln!(out, "  {:<6} {:<12} {fix}", "", "fix")?;
            }
        }
    }
    Ok(ExitCode::from(u8::from(!diagnoses.iter().any(is_ready))))
}

fn is_ready(diagnosis: &Diagnosis) -> bool {
    diagnosis.has_gpu && diagnosis.findings.iter().all(|it| it.fix.is_none())
}

fn verdict(diagnosis: &Diagnosis) -> &'static str {
    match (diagnosis.has_gpu, is_ready(diagnosis)) {
        (_, true) => "ready to trace",
        (true, false) => "there is a GPU, but tracing it needs the fixes below",
        (false, false) => "no GPU was found, so profiles record only the host",
    }
}
