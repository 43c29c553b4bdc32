//! Prints results and messages, with terminal control characters escaped.

use std::fmt::Display;
use std::io::{self, Write};

use clap::ValueEnum;
use rocprof_core::text::{OneLine, is_terminal_control};
use rocprof_profile::{Export, Format};
use serde_json::Value;

/// The values of `--format`, for a command that has all three.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(crate) enum OutputFormat {
    Table,
    Csv,
    Json,
}

/// Indented JSON. It also escapes the terminal control characters that JSON allows.
pub(crate) fn json(document: &Value) -> String {
    let text = format!("{document:#}");
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if character != '\n' && is_terminal_control(character) {
            escaped += &format!("\\u{:04x}", u32::from(character));
        } else {
            escaped.push(character);
        }
    }
    escaped
}

/// Escapes the terminal control characters in untrusted text.
pub(crate) fn printable(text: &str) -> String {
    OneLine::new(text).to_string()
}

/// Writes to standard error, which may be closed. It takes one write, as ranks share the stream.
pub(crate) fn to_stderr(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}

pub(crate) fn message(kind: &str, text: impl Display) {
    to_stderr(&format!("{kind}: {text}\n"));
}

pub(crate) fn notes(notes: impl IntoIterator<Item: Display>) {
    notes.into_iter().for_each(|note| message("note", note));
}

pub(crate) fn omissions(format: Format, export: &Export) {
    let omissions = export.omissions.iter();
    notes(omissions.map(|it| format!("left out of {format}: {it}")));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_format_prints_a_terminal_control() {
        let name = "a\x1b\u{9b}\u{202e}\né";
        let document = json(&Value::from([name]));
        assert_eq!(serde_json::from_str::<Value>(&document).unwrap()[0], name);
        for shown in [document.replace('\n', ""), printable(name)] {
            assert!(!shown.contains(is_terminal_control), "{shown:?}");
        }
    }
}
