//! Splits a table into rows, and reads their cells.

use std::io::{self, Read};

use csv::{ReaderBuilder, StringRecord};
use rocprof_core::Error;
use rocprof_core::text::OneLine;

use super::header::{Column, Header};
use super::number;
use crate::csv_line::looks_like_formula;
use crate::import::{MAX_RECORD_LEN, too_long};

pub(super) struct Rows<'h, R> {
    reader: csv::Reader<RowBuffer<R>>,
    header: &'h Header,
    record: StringRecord,
    /// The line that `record` starts on.
    line: u64,
    was_cut: bool,
}

impl<'h, R: Read> Rows<'h, R> {
    pub(super) fn new(mut text: R, header: &'h Header) -> Result<Self, Error> {
        let mut above = (&mut text).take(header.rows_offset as u64);
        io::copy(&mut above, &mut io::sink())?;
        let row_buffer = RowBuffer {
            input: text,
            kept: Vec::new(),
            offset: 0,
            wanted_from: 0,
            ended_early: false,
        };
        let reader = ReaderBuilder::new()
            .has_headers(false)
            .flexible(true)
            .delimiter(header.delimiter)
            .from_reader(row_buffer);
        Ok(Self {
            reader,
            header,
            record: StringRecord::new(),
            line: 0,
            was_cut: header.is_cut,
        })
    }

    /// Whether the file ended inside a row, which was left out.
    pub(super) fn was_cut(&self) -> bool {
        self.was_cut || self.reader.get_ref().ended_early
    }

    pub(super) fn next_row(&mut self) -> Result<Option<Row<'_>>, Error> {
        while self.read_record()? {
            if self.is_not_data() {
                continue;
            }
            let source = self.reader.get_ref();
            let raw = source.text_until(self.reader.position().byte());
            let is_last = !raw.ends_with(b"\n") && !raw.ends_with(b"\r");
            if let Some(repaired) = repair_quotes(&self.record, raw, self.header) {
                self.record = repaired;
            }
            let row = Row {
                header: self.header,
                record: &self.record,
                line: self.line,
            };
            let columns = self
                .header
                .headings
                .iter()
                .rposition(|text| !text.is_empty());
            let columns = columns.map_or(0, |last| last + 1);
            let is_short = self.record.len() < columns;
            if is_last && (is_short || source.ended_early || row.ends_before_it_starts()) {
                self.was_cut = true;
                break;
            }
            let mut surplus = self.record.iter().skip(self.header.headings.len());
            if is_short || surplus.any(|cell| !cell.trim().is_empty()) {
                let (line, cells) = (self.line, self.record.len());
                let reason = format!("line {line} has {cells} cells, and the header {columns}");
                return Err(Error::invalid(reason));
            }
            return Ok(Some(row));
        }
        Ok(None)
    }

    fn read_record(&mut self) -> Result<bool, Error> {
        let position = self.reader.position().clone();
        self.reader.get_mut().wanted_from = position.byte();
        let found = self.reader.read_record(&mut self.record);
        let raw = self
            .reader
            .get_ref()
            .text_until(self.reader.position().byte());
        let blank = raw.iter().take_while(|byte| b"\r\n".contains(byte));
        let blank_lines = blank.filter(|&&byte| byte == b'\n').count() as u64;
        self.line = self.header.line + position.line() + blank_lines;
        found.map_err(|error| match error.into_kind() {
            csv::ErrorKind::Io(error) if error.kind() == io::ErrorKind::FileTooLarge => {
                too_long(&format!("line {}", self.line))
            }
            csv::ErrorKind::Io(error) => error.into(),
            _ => Error::invalid(format!("line {} is not text", self.line)),
        })
    }

    /// A blank row, a comment, a row of totals, or the header again.
    fn is_not_data(&self) -> bool {
        let cells = || self.record.iter().map(str::trim);
        let mut filled = cells().filter(|cell| !cell.is_empty());
        match (filled.next(), filled.next()) {
            (None, _) => true,
            (Some(only), None) => only.starts_with(['#', '`', '\x1a']),
            (Some(first), _) if is_total(first) && self.header.name_position() != Some(0) => true,
            _ => cells().eq(self.header.headings.iter().map(String::as_str)),
        }
    }
}

fn is_total(label: &str) -> bool {
    let labels = ["total", "totals", "grand total", "sum"];
    labels
        .iter()
        .any(|known| label.trim_end_matches(':').eq_ignore_ascii_case(known))
}

/// rocprofv3 does not escape quotes in a name. If there are any, take the name to be everything
/// between the cells before it and those after it.
fn repair_quotes(record: &StringRecord, raw: &[u8], header: &Header) -> Option<StringRecord> {
    let (position, columns) = (header.name_position()?, header.headings.len());
    let name = record.get(position)?;
    if record.len() == columns && !name.contains('"') {
        return None;
    }
    let raw = str::from_utf8(raw).ok()?.trim_matches(['\r', '\n']);
    if record.len() == columns && raw.contains(&format!("\"{}\"", name.replace('"', "\"\""))) {
        return None;
    }
    let delimiter = char::from(header.delimiter);
    let mut before: Vec<_> = raw.splitn(position + 1, delimiter).collect();
    let mut after: Vec<_> = before
        .pop()?
        .rsplitn(columns - position, delimiter)
        .collect();
    let name = after.pop()?.trim().strip_prefix('"')?.strip_suffix('"')?;
    let unquoted = |cell: &'_ str| cell.trim().trim_matches('"').to_owned();
    let before = before.into_iter().map(unquoted);
    let after = after.into_iter().rev().map(unquoted);
    let repaired: StringRecord = before.chain([name.to_owned()]).chain(after).collect();
    (repaired.len() == columns).then_some(repaired)
}

/// Keeps the text of the row that is being parsed, which also bounds its length.
struct RowBuffer<R> {
    input: R,
    kept: Vec<u8>,
    /// Where in the input `kept` starts.
    offset: u64,
    wanted_from: u64,
    ended_early: bool,
}

impl<R> RowBuffer<R> {
    fn text_until(&self, end: u64) -> &[u8] {
        &self.kept[(self.wanted_from - self.offset) as usize..(end - self.offset) as usize]
    }
}

impl<R: Read> Read for RowBuffer<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.kept.drain(..(self.wanted_from - self.offset) as usize);
        self.offset = self.wanted_from;
        if self.kept.len() > MAX_RECORD_LEN {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        let read = match self.input.read(buffer) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                self.ended_early = true;
                0
            }
            read => read?,
        };
        self.kept.extend_from_slice(&buffer[..read]);
        Ok(read)
    }
}

pub(super) struct Row<'a> {
    pub(super) header: &'a Header,
    record: &'a StringRecord,
    line: u64,
}

impl<'a> Row<'a> {
    /// Empty if the table has no such column.
    pub(super) fn text(&self, column: Column) -> &'a str {
        self.cell(column).trim().trim_matches('"')
    }

    /// A user-defined name, without the apostrophe that guards against spreadsheet formulas.
    pub(super) fn name(&self, column: Column) -> &'a str {
        let cell = self.cell(column);
        let unguarded = cell
            .strip_prefix('\'')
            .filter(|rest| looks_like_formula(rest));
        unguarded.unwrap_or(cell)
    }

    pub(super) fn cells(&self) -> impl Iterator<Item = (&'a str, &'a str)> {
        let headings = self.header.headings.iter().map(String::as_str);
        headings.zip(self.record.iter().map(str::trim))
    }

    /// `None` for an empty cell.
    pub(super) fn optional<T: TryFrom<u64>>(&self, column: Column) -> Result<Option<T>, Error> {
        let cell = self.text(column);
        (!cell.is_empty())
            .then(|| self.parse(column, cell))
            .transpose()
    }

    /// 0 for an empty cell.
    pub(super) fn number<T: TryFrom<u64> + Default>(&self, column: Column) -> Result<T, Error> {
        Ok(self.optional(column)?.unwrap_or_default())
    }

    /// 0 only if the table has no such column.
    pub(super) fn time(&self, column: Column) -> Result<u64, Error> {
        match self.header.has(column) {
            true => self.parse(column, number::whole_nanos(self.text(column))),
            false => Ok(0),
        }
    }

    /// Parses `text`, which is all or part of the cell in `column`.
    pub(super) fn parse<T: TryFrom<u64>>(&self, column: Column, text: &str) -> Result<T, Error> {
        let parsed =
            number::parse(text, self.header.delimiter).map_err(number::NumberError::explanation);
        let narrowed = parsed.and_then(|number| number.try_into().or(Err("is too large")));
        narrowed.map_err(|flaw| {
            let heading = self.header.position(column);
            let heading = heading.map_or("", |position| &self.header.headings[position]);
            let (line, cell) = (self.line, OneLine::cut(self.text(column), 40));
            Error::invalid(format!("line {line}: {heading} \"{cell}\" {flaw}"))
        })
    }

    /// The cell at `position` as a number of any kind, or NaN if it is empty.
    pub(super) fn real(&self, position: usize) -> Result<f64, Error> {
        let cell = self.record.get(position).unwrap_or_default().trim();
        number::parse_real(cell, self.header.delimiter).map_err(|flaw| {
            let (line, heading) = (self.line, &self.header.headings[position]);
            let flaw = match flaw {
                number::NumberError::NotANumber => "is not a number",
                other => other.explanation(),
            };
            let cell = OneLine::cut(cell, 40);
            Error::invalid(format!("line {line}: {heading} \"{cell}\" {flaw}"))
        })
    }

    /// As [`real`](Self::real), but `None` if the cell holds text.
    pub(super) fn real_or_text(&self, position: usize) -> Result<Option<f64>, Error> {
        let cell = self.record.get(position).unwrap_or_default().trim();
        match number::parse_real(cell, self.header.delimiter) {
            Ok(value) => Ok(Some(value)),
            Err(number::NumberError::NotANumber) => Ok(None),
            Err(_) => self.real(position).map(Some),
        }
    }

    fn cell(&self, column: Column) -> &'a str {
        let cell = self
            .header
            .position(column)
            .and_then(|at| self.record.get(at));
        cell.unwrap_or_default()
    }

    /// Detects a file that is truncated inside the row's last number.
    fn ends_before_it_starts(&self) -> bool {
        let [start, end] =
            [Column::Start, Column::End].map(|time| number::whole_nanos(self.text(time)).len());
        end < start && self.header.position(Column::End) == Some(self.record.len() - 1)
    }
}
