use std::ops::RangeInclusive;
use std::path::Path;

use rocprof_core::Error;

use super::{Item, Vocabulary};

/// Which counters to collect, for which kernels.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Plan {
    /// The dispatches that pass the filters rotate through the groups.
    pub groups: Vec<Group>,
    /// How many dispatches of a kernel each group gets before the next, if not one.
    pub interval: Option<u64>,
    /// The input file's other settings, such as thread trace.
    pub traces: Vec<Trace>,
}

/// Counters that were requested together. A GPU splits them further if they do not fit.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Group {
    /// Each is an [`Item`], as written.
    pub counters: Vec<String>,
    /// The dispatches that it is for.
    pub filter: Filter,
}

/// Limits counting to some dispatches. An empty field is no restriction.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Filter {
    /// A regular expression that the kernel's demangled name must match.
    pub include: String,
    /// One that it must not match.
    pub exclude: String,
    /// The name must contain one of these.
    pub substrings: Vec<String>,
    /// Which runs of each kernel, counted from 1.
    pub iterations: Vec<RangeInclusive<u64>>,
    /// Which of the process's dispatches, counted from 0.
    pub dispatches: Vec<RangeInclusive<u64>>,
    /// Which GPUs, by the numbers that the program uses.
    pub devices: Vec<u32>,
}

/// A job of an input file, or a part of one, that is not about counters.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Trace {
    /// The legacy file's name for it, or `job 2` for one of rocprofv3's.
    pub name: String,
    /// Its settings, as written.
    pub parameters: Vec<(String, String)>,
    /// The dispatches that it is for.
    pub filter: Filter,
}

impl Plan {
    /// Reads an input file of rocprofv3's or of the legacy rocprof's: text, YAML, JSON or XML.
    ///
    /// # Errors
    /// If it is malformed or asks for nothing, or this build lacks the feature `counter-files`.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, Error> {
        #[cfg(feature = "counter-files")]
        let plan = super::files::plan(path.as_ref());
        #[cfg(not(feature = "counter-files"))]
        let plan = Err(Error::invalid(
            "reading an input file needs rocprof's `counter-files` cargo feature",
        ));
        plan.map_err(|error| error.about(path.as_ref()))
    }

    /// The items of all groups.
    ///
    /// # Errors
    /// If one is malformed.
    pub fn items(&self) -> Result<Vec<Item>, Error> {
        let counters = self.groups.iter().flat_map(|group| &group.counters);
        counters.map(|text| text.parse()).collect()
    }

    /// Checks that `vocabulary` has all that the groups need.
    ///
    /// # Errors
    /// With each name that it lacks.
    pub fn check(&self, vocabulary: &dyn Vocabulary) -> Result<(), Error> {
        const SHOWN: usize = 10;
        let items = self.items()?;
        let faults = (items.iter()).filter_map(|item| item.compile(&items, vocabulary).err());
        let faults: Vec<_> = faults.take(SHOWN).map(|fault| fault.to_string()).collect();
        match faults.is_empty() {
            true => Ok(()),
            false => Err(Error::invalid(faults.join("; "))),
        }
    }
}

impl Group {
    /// A group for the dispatches that pass `filter`.
    pub fn new(counters: Vec<String>, filter: Filter) -> Self {
        Self { counters, filter }
    }
}
