//! What `rocprof-rs doctor` prints.

use std::fmt;

/// Why tracing does or does not work here, for each vendor that matters.
#[derive(Debug)]
pub struct Diagnostics(Vec<Diagnosis>);

impl Diagnostics {
    pub(super) fn new(mut diagnoses: Vec<Diagnosis>) -> Self {
        // Another vendor's missing libraries are no fault on a machine that has a GPU.
        if diagnoses.iter().any(|diagnosis| diagnosis.has_gpu) {
            diagnoses.retain(|diagnosis| diagnosis.has_gpu);
        }
        Self(diagnoses)
    }

    /// Whether the machine seems to have a GPU.
    pub fn has_gpu(&self) -> bool {
        self.0.iter().any(|diagnosis| diagnosis.has_gpu)
    }

    /// Whether some vendor's GPUs can be traced.
    pub fn is_ready(&self) -> bool {
        self.0.iter().any(Diagnosis::is_ready)
    }
}

impl fmt::Display for Diagnostics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for diagnosis in &self.0 {
            writeln!(f, "{}: {}", diagnosis.vendor, diagnosis.verdict())?;
            for Finding { subject, text, fix } in &diagnosis.findings {
                let state = if fix.is_some() { "FAULT" } else { "ok" };
                writeln!(f, "  {state:<6} {subject:<12} {text}")?;
                if let Some(fix) = fix {
                    writeln!(f, "  {:<6} {:<12} {fix}", "", "fix")?;
                }
            }
        }
        Ok(())
    }
}

/// What was found out about one vendor's GPUs.
#[derive(Debug, Default)]
pub(super) struct Diagnosis {
    /// The vendor's name.
    pub(super) vendor: &'static str,
    /// Whether the machine seems to have one of its GPUs.
    pub(super) has_gpu: bool,
    /// In the order that they were checked.
    pub(super) findings: Vec<Finding>,
}

/// The result of one check.
#[derive(Debug)]
pub(super) struct Finding {
    /// What was checked.
    pub(super) subject: &'static str,
    /// What was found.
    pub(super) text: String,
    /// What to do about it, if it is a fault.
    pub(super) fix: Option<String>,
}

impl Diagnosis {
    fn is_ready(&self) -> bool {
        self.has_gpu && self.findings.iter().all(|it| it.fix.is_none())
    }

    fn verdict(&self) -> &'static str {
        match (self.has_gpu, self.is_ready()) {
            (_, true) => "ready to trace",
            (true, false) => "there is a GPU, but tracing it needs the fixes below",
            (false, false) => "no GPU was found, so profiles record only the host",
        }
    }

    pub(super) fn note(&mut self, subject: &'static str, text: impl Into<String>) {
        let (text, fix) = (text.into(), None);
        self.findings.push(Finding { subject, text, fix });
    }

    pub(super) fn fault(
        &mut self,
        subject: &'static str,
        text: impl Into<String>,
        fix: impl Into<String>,
    ) {
        let (text, fix) = (text.into(), Some(fix.into()));
        self.findings.push(Finding { subject, text, fix });
    }
}
