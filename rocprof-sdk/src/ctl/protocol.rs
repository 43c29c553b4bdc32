//! A client connects to a socket in the abstract namespace, and sends a verb and a newline. The
//! profile answers with fields, each a name, `=`, a value and a NUL, and then with one more NUL.
//!
//! The command and the library may be of different releases. So verbs and fields are only ever
//! added, and a field that is not known is skipped.

use std::fmt::Display;

/// Under `rocprof-rs run`, the formats that the command exports in the profile's place. It is not
/// part of the API.
pub const EXPORT_VARIABLE: &str = "ROCPROF_RS__EXPORT";

/// How the names of a process's sockets begin. `pid` is the one that the process itself sees.
///
/// Anybody can take any name, so a client must check who listens.
pub fn socket_prefix(pid: u32) -> String {
    format!("rocprof-rs/ctl/{pid}/")
}

/// What a profile is asked to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Verb {
    Status,
    Pause,
    Resume,
    Save,
    Finish,
    Metrics,
}

impl Verb {
    /// Each with its name.
    pub const ALL: [(Self, &str); 6] = [
        (Self::Status, "status"),
        (Self::Pause, "pause"),
        (Self::Resume, "resume"),
        (Self::Save, "save"),
        (Self::Finish, "finish"),
        (Self::Metrics, "metrics"),
    ];

    /// The verb with this name.
    pub fn named(name: &[u8]) -> Option<Self> {
        let found = Self::ALL.iter().find(|it| it.1.as_bytes() == name);
        found.map(|&(verb, _)| verb)
    }

    /// Its name.
    pub fn name(self) -> &'static str {
        Self::ALL[self as usize].1
    }
}

/// The name of a part of an [`Answer`].
#[derive(Clone, Copy, Debug)]
pub struct Field(&'static str);

impl Field {
    /// Why the request failed.
    pub const ERROR: Self = Self("error");
    /// Whether the profile records, or else why not.
    pub const STATE: Self = Self("state");
    /// Where its capture goes.
    pub const OUTPUT: Self = Self("output");
    /// Present for a flight recorder.
    pub const FLIGHT_RECORDER: Self = Self("flight_recorder");
    /// A count and what was lost, once for each kind of loss.
    pub const LOSS: Self = Self("loss");
    /// Prometheus text.
    pub const METRICS: Self = Self("metrics");
    /// Once for each capture that was written.
    pub const CAPTURE: Self = Self("capture");
    /// Once for each export that was written.
    pub const EXPORT: Self = Self("export");
    /// The value of [`EXPORT_VARIABLE`].
    pub const UNWRITTEN_EXPORTS: Self = Self("unwritten_exports");
}

/// A profile's answer, as it is sent but for the last NUL.
#[derive(Debug, Default)]
pub struct Answer(Vec<u8>);

impl Answer {
    pub(crate) fn error(error: impl Display) -> Self {
        let mut answer = Self::default();
        answer.add(Field::ERROR, error.to_string());
        answer
    }

    pub(crate) fn add(&mut self, Field(name): Field, value: impl AsRef<[u8]>) {
        self.0.extend(name.bytes().chain([b'=']));
        let value = value.as_ref().iter().filter(|&&byte| byte != 0);
        self.0.extend(value.chain(&[0]));
    }

    pub(super) fn into_bytes(mut self) -> Vec<u8> {
        self.0.push(0);
        self.0
    }

    /// `None` if the bytes are cut short.
    pub fn from_bytes(mut bytes: Vec<u8>) -> Option<Self> {
        (bytes.pop()? == 0 && bytes.last().is_none_or(|&last| last == 0)).then_some(Self(bytes))
    }

    /// Each value of a field.
    pub fn values(&self, Field(name): Field) -> impl Iterator<Item = &[u8]> {
        let fields = self.0.split(|&byte| byte == 0);
        fields.filter_map(move |field| field.strip_prefix(name.as_bytes())?.strip_prefix(b"="))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_answer_is_whole_or_refused() {
        let mut answer = Answer::default();
        answer.add(Field::CAPTURE, "a=\0b");
        answer.add(Field::CAPTURE, "");
        let bytes = answer.into_bytes();
        assert!((0..bytes.len()).all(|len| Answer::from_bytes(bytes[..len].into()).is_none()));
        let answer = Answer::from_bytes(bytes).unwrap();
        assert!(answer.values(Field::CAPTURE).eq([&b"a=b"[..], b""]));
    }
}
