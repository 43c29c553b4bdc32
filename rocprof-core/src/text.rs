//! Formats names and numbers for display.

use std::fmt::{self, Write};

/// Displays untrusted text on one line, with terminal control characters escaped.
#[derive(Clone, Copy, Debug)]
pub struct OneLine<'a> {
    text: &'a str,
    limit: usize,
}

impl<'a> OneLine<'a> {
    /// Shows all of it.
    pub fn new(text: &'a str) -> Self {
        Self::cut(text, usize::MAX)
    }

    /// Shows at most `limit` characters, and an ellipsis for the rest.
    pub fn cut(text: &'a str, limit: usize) -> Self {
        Self { text, limit }
    }
}

impl fmt::Display for OneLine<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut characters = self.text.chars();
        for character in characters.by_ref().take(self.limit) {
            if is_terminal_control(character) {
                write!(f, "{}", character.escape_default())?;
            } else {
                f.write_char(character)?;
            }
        }
        characters.next().map_or(Ok(()), |_| f.write_char('…'))
    }
}

/// Whether it is a control character, or changes the text's direction.
pub fn is_terminal_control(character: char) -> bool {
    character.is_control() || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// `1,234,567`.
pub fn count(value: u64) -> String {
    match value / 1000 {
        0 => value.to_string(),
        thousands => format!("{},{:03}", count(thousands), value % 1000),
    }
}

/// A counter's value: `1,234,567`, `99.68` or `4.153e-3`.
pub fn quantity(value: f64) -> String {
    match value.abs() {
        size if size >= 1e18 || (size > 0.0 && size < 0.1) => format!("{value:.3e}"),
        size if size >= 1e3 || size.fract() == 0.0 => {
            let sign = if value < 0.0 { "-" } else { "" };
            format!("{sign}{}", count(size.round() as u64))
        }
        _ => format!("{value:.2}"),
    }
}

/// `1 copy`, `2 copies`.
pub fn counted(value: u64, one: &str, many: &str) -> String {
    format!("{} {}", count(value), if value == 1 { one } else { many })
}

/// `1 kernel`, `2 kernels`.
pub fn plural(value: u64, noun: &str) -> String {
    counted(value, noun, &format!("{noun}s"))
}

/// `12.3 ms`.
pub fn nanos(value: f64) -> String {
    if value < 999.5 {
        format!("{value:.0} ns")
    } else {
        scaled(value / 1e3, &["µs", "ms", "s"])
    }
}

/// `1.23 GB`, where `unit` is `B`.
pub fn amount(value: f64, unit: &str) -> String {
    scaled(value, &["", "k", "M", "G", "T", "P", "E"]) + unit
}

/// Three significant digits, in the largest of `units` that keeps the number above 1.
fn scaled(mut value: f64, units: &[&str]) -> String {
    let mut unit = 0;
    while value >= 999.5 && unit + 1 < units.len() {
        value /= 1e3;
        unit += 1;
    }
    let decimals = usize::from(value < 99.95) + usize::from(value < 9.995);
    format!("{value:.decimals$} {}", units[unit])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn terminal_controls_are_escaped() {
        let shown = OneLine::new("a\x1b[2J\n\u{9b}\u{202e}é\"").to_string();
        assert_eq!(shown, r#"a\u{1b}[2J\n\u{9b}\u{202e}é""#);
    }

    #[test]
    fn only_what_passes_the_limit_is_cut() {
        assert_eq!(OneLine::cut("äöü", 3).to_string(), "äöü");
        assert_eq!(OneLine::cut("äöüß", 3).to_string(), "äöü…");
    }

    #[test]
    fn rounding_never_gives_a_fourth_digit() {
        let shown = [0.0, 999.4, 999.6, 9_996.0, 99_960.0, 999_600.0, 4.2e12].map(nanos);
        let expected = [
            "0 ns", "999 ns", "1.00 µs", "10.0 µs", "100 µs", "1.00 ms", "4200 s",
        ];
        assert_eq!(shown, expected);
        assert_eq!(amount(1.5e12, "FLOP/s"), "1.50 TFLOP/s");
        assert_eq!(count(1_002_030), "1,002,030");
    }
}
