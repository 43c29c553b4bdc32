use super::counting;

/// What to measure. An array of names converts into one.
#[derive(Clone, Debug, Default)]
pub struct Request {
    pub(crate) counters: Vec<String>,
    #[cfg(feature = "instructions")]
    pub(crate) trace: Option<super::ThreadTrace>,
}

impl Request {
    /// Asks for nothing yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds counters, written as for [`Builder::counters`](crate::Builder::counters).
    #[must_use]
    pub fn counters(mut self, names: impl IntoIterator<Item: AsRef<str>>) -> Self {
        self.counters.extend(counting::items(names));
        self
    }

    /// Asks for each kernel's thread trace, which takes a run of the closure to itself.
    ///
    /// The settings must have been [declared](crate::Builder::declare_traces).
    #[cfg(feature = "instructions")]
    #[must_use]
    pub fn thread_trace(mut self, trace: super::ThreadTrace) -> Self {
        self.trace = Some(trace);
        self
    }
}

impl<const N: usize> From<[&str; N]> for Request {
    fn from(names: [&str; N]) -> Self {
        Self::new().counters(names)
    }
}

impl From<&Self> for Request {
    fn from(request: &Self) -> Self {
        request.clone()
    }
}
