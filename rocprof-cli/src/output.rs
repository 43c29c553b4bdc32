//! How results are printed, so that a user's text stays text in a terminal .

use std::time::Duration;

use clap::ValueEnum;
use rocprof_core::text::{OneLine, is_command};
use serde_json::Value;

/// The values of `--format`, for a command that has all three.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(crate) enum Layout {
    Table,
    Csv,
    Json,
}

/// Indented, and with an escape for each character that JSON may hold but a terminal obeys.
pub(crate) fn json(document: &Value) -> String {
    let text = format!("{document:#}");
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if character != '\n' && is_command(character) {
            escaped += &format!("\\u{:04x}", u32::from(character));
        } else {
            escaped.push(character);
        }
    }
    escaped
}

/// A duration as JSON has it.
pub(crate) fn nanos(duration: Duration) -> u64 {
    u64::try_from(duration.as_nanos()).unwrap_or(u64::MAX)
}

/// A file's text, with nothing that a terminal would obey.
pub(crate) fn printable(text: &str) -> String {
    OneLine::new(text).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_layout_passes_on_a_command_to_the_terminal() {
        let name = "a\x1b\u{9b}\u{202e}\né";
        let document = json(&Value::from([name]));
        assert_eq!(serde_json::from_str::<Value>(&document).unwrap()[0], name);
        for shown in [document.replace('\n', ""), printable(name)] {
            assert!(!shown.contains(is_command), "{shown:?}");
        }
    }
}
