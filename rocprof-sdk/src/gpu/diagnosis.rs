//! What `rocprof-rs doctor` prints.

/// What was found out about one vendor's GPUs.
#[derive(Debug, Default)]
pub struct Diagnosis {
    /// The vendor's name.
    pub vendor: &'static str,
    /// Whether the machine seems to have one of its GPUs.
    pub has_gpu: bool,
    /// In the order that they were checked.
    pub findings: Vec<Finding>,
}

/// The result of one check.
#[derive(Debug)]
pub struct Finding {
    /// What was checked.
    pub subject: &'static str,
    /// What was found.
    pub text: String,
    /// What to do about it, if it is a fault.
    pub fix: Option<String>,
}

impl Diagnosis {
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
