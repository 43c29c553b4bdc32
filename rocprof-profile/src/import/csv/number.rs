//! Parses numbers as spreadsheets save them.

use self::NumberError::{Ambiguous, NotANumber, Rounded};

/// Why a cell is not a whole number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum NumberError {
    /// `1.23E+15`.
    Rounded,
    /// `1.000`, where either mark could be the decimal one.
    Ambiguous,
    NotANumber,
}

impl NumberError {
    pub(super) fn explanation(self) -> &'static str {
        match self {
            Self::Rounded => {
                "was rounded by a spreadsheet, and its digits are lost: use the original file"
            }
            Self::Ambiguous => "could be a thousand times less: save it without digit grouping",
            Self::NotANumber => "is not a whole number",
        }
    }
}

/// If the delimiter is a comma, the decimal mark must be the point.
pub(super) fn parse(cell: &str, delimiter: u8) -> Result<u64, NumberError> {
    if let Ok(plain) = cell.parse() {
        return Ok(plain);
    }
    let cell = cell.trim_start_matches(['\'', '=', '+']).trim_matches('"');
    if let Some((mantissa, exponent)) = cell.split_once(['e', 'E']) {
        return scientific(mantissa, exponent);
    }
    let whole = match cell.rsplit_once(['.', ',']) {
        Some((whole, fraction)) => {
            let mark = char::from(cell.as_bytes()[whole.len()]);
            let is_zero = fraction.bytes().all(|digit| digit == b'0');
            let could_group = fraction.len() == 3 && (whole.len() <= 3 || whole.contains(mark));
            match (could_group, is_zero) {
                (false, true) => whole,
                (false, false) => return Err(NotANumber),
                _ if whole.contains(mark) => cell,
                (true, true) if delimiter == b',' && mark == '.' => whole,
                (true, true) if whole == "0" => whole,
                (true, true) if delimiter != b',' => return Err(Ambiguous),
                (true, _) => cell,
            }
        }
        None => cell,
    };
    ungrouped(whole).ok_or(NotANumber)
}

/// A timestamp without its fraction of a nanosecond, which rocprof-compute leaves when it takes the
/// mean of its passes. A shorter number keeps its fraction, as it is unlikely to be in nanoseconds.
pub(super) fn whole_nanos(cell: &str) -> &str {
    const DIGITS_OF_A_SECOND: usize = 10;
    let is_number = |text: &str| text.bytes().all(|digit| digit.is_ascii_digit());
    // The last mark is the decimal one, unless it also groups the digits before it.
    let is_whole = |whole: &str| {
        whole.bytes().filter(u8::is_ascii_digit).count() >= DIGITS_OF_A_SECOND
            && !whole.as_bytes().contains(&cell.as_bytes()[whole.len()])
    };
    match cell.rsplit_once(['.', ',']) {
        Some((whole, fraction)) if is_whole(whole) && is_number(fraction) => whole,
        _ => cell,
    }
}

/// Parses a number that may have a fraction. A blank or `n/a` gives NaN.
pub(super) fn parse_real(cell: &str, delimiter: u8) -> Result<f64, NumberError> {
    let plain = |text: &str| text.parse().ok().filter(|it: &f64| it.is_finite());
    if let Some(number) = plain(cell).filter(|_| delimiter == b',' || !cell.contains('.')) {
        return Ok(number);
    }
    let cell = cell.trim_start_matches(['\'', '=']).trim_matches('"');
    let blanks = ["", "-", "nan", "na", "n/a", "#n/a", "null", "none"];
    if blanks.iter().any(|blank| blank.eq_ignore_ascii_case(cell)) {
        return Ok(f64::NAN);
    }
    let grouped = |text: &str| ungrouped(text).map(|it| it as f64).ok_or(NotANumber);
    let Some((whole, fraction)) = cell.rsplit_once(['.', ',']) else {
        return plain(cell).map_or_else(|| grouped(cell), Ok);
    };
    let mark = char::from(cell.as_bytes()[whole.len()]);
    let could_group = fraction.len() == 3 && (1..=3).contains(&whole.len()) && whole != "0";
    match (could_group, mark, delimiter) {
        _ if whole.contains(mark) => grouped(cell),
        (true, ',', b',') => grouped(cell),
        (true, ',', _) | (true, '.', b';') => Err(Ambiguous),
        _ => {
            let whole = ungrouped(whole).map_or(whole.to_owned(), |it| it.to_string());
            plain(&format!("{whole}.{fraction}")).ok_or(NotANumber)
        }
    }
}

/// Accepts only a mantissa that has every digit of the number.
fn scientific(mantissa: &str, exponent: &str) -> Result<u64, NumberError> {
    let exponent: usize = exponent.parse().or(Err(NotANumber))?;
    let (whole, fraction) = mantissa.split_once(['.', ',']).unwrap_or((mantissa, ""));
    let digits = || format!("{whole}{fraction}");
    if whole.is_empty() || !digits().bytes().all(|digit| digit.is_ascii_digit()) {
        return Err(NotANumber);
    }
    let (kept, rest) = fraction.split_at_checked(exponent).ok_or(Rounded)?;
    let number = format!("{whole}{kept}").parse().ok();
    let is_whole = rest.bytes().all(|digit| digit == b'0');
    number.filter(|_| is_whole).ok_or(NotANumber)
}

fn ungrouped(text: &str) -> Option<u64> {
    let groups: Vec<_> = text
        .split(['.', ',', ' ', '\'', '’', '\u{a0}', '\u{202f}'])
        .collect();
    // Indian numbers group in twos, except for the last group.
    let is_regular = match &groups[..] {
        [first, middle @ .., last] => {
            let is_group = |group: &&str| matches!(group.len(), 2 | 3);
            (1..=3).contains(&first.len()) && middle.iter().all(is_group) && last.len() == 3
        }
        _ => true,
    };
    groups.concat().parse().ok().filter(|_| is_regular)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_exact_spelling_is_read() {
        let spellings = [
            "1234567",
            "1234567.0",
            "1234567,000",
            "1,234,567",
            "1.234.567",
            "1.234.567,00",
            "1,234,567.00",
            "1 234 567",
            "1'234'567",
            "12,34,567",
            "1.234567E+06",
            "1,2345670e6",
            "'1234567",
            "=\"1234567\"",
        ];
        for spelling in spellings {
            assert_eq!(parse(spelling, b';'), Ok(1_234_567), "{spelling}");
        }
        assert_eq!(parse("1.024", b';'), Ok(1024));
        assert_eq!(parse("1,000", b','), Ok(1000));
        assert_eq!(parse("1.000", b','), Ok(1));
    }

    #[test]
    fn nothing_is_guessed() {
        assert_eq!(parse("1.23E+15", b','), Err(Rounded));
        assert_eq!(parse("1,23E+15", b';'), Err(Rounded));
        assert_eq!(parse("1.000", b';'), Err(Ambiguous));
        for cell in [
            "",
            "1.5",
            "-1",
            "1 2",
            "N/A",
            "1e-3",
            "é.é",
            "99999999999999999999",
        ] {
            assert_eq!(parse(cell, b','), Err(NotANumber), "{cell}");
        }
    }
}
