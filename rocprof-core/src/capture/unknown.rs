//! Counts what a later release wrote and this one cannot read.

use super::wire::Coded;
use crate::text::plural;

#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Unknown {
    pub(super) blocks: u64,
    pub(super) records: u64,
    /// Records with more fields than this release knows.
    pub(super) longer_records: u64,
    pub(super) codes: u64,
}

impl Unknown {
    /// Decodes `code`, and counts it if it is unknown.
    #[inline]
    pub(super) fn decode<T: Coded>(&mut self, code: u64) -> Option<T> {
        let known = T::from_code(code);
        if known.is_none() {
            self.codes += 1;
        }
        known
    }

    pub(super) fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// The notice for a capture that `writer` wrote.
    pub(super) fn notice(&self, writer: &str) -> String {
        let mut notice = String::from("this release skipped what it does not know");
        let mut separator = ": ";
        for (count, prefix, noun) in [
            (self.blocks, "", "block"),
            (self.records, "", "record"),
            (self.longer_records, "the last fields of ", "record"),
            (self.codes, "", "value"),
        ] {
            if count > 0 {
                notice.extend([separator, prefix, &plural(count, noun)]);
                separator = ", ";
            }
        }
        if !writer.is_empty() {
            notice.extend(["; the capture is from ", writer]);
        }
        notice
    }
}
