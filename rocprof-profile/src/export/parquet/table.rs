//! One Parquet file, written a row at a time.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parquet::basic::{Compression, Encoding};
use parquet::data_type::{ByteArray, ByteArrayType, DoubleType, Int64Type};
use parquet::errors::ParquetError;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;
use rocprof_core::{About, Error};

use crate::output::Staged;

/// How many rows are buffered for a row group.
const GROUP_ROWS: usize = 1 << 16;

/// One value of a row. Any may be null.
#[derive(Debug)]
pub(super) enum Cell {
    Integer(Option<i64>),
    Float(Option<f64>),
    Text(Option<ByteArray>),
}

/// What a column can hold.
pub(super) trait Storable {
    /// A cell has a type even if it is null.
    fn cell(value: Option<Self>) -> Cell
    where
        Self: Sized;
}

impl Storable for u64 {
    fn cell(value: Option<Self>) -> Cell {
        // Spark has no unsigned type.
        Cell::Integer(value.map(|it| it.try_into().unwrap_or(i64::MAX)))
    }
}

impl Storable for f64 {
    fn cell(value: Option<Self>) -> Cell {
        Cell::Float(value)
    }
}

impl Storable for ByteArray {
    fn cell(value: Option<Self>) -> Cell {
        Cell::Text(value)
    }
}

#[derive(Debug, Default)]
struct Column {
    /// For each row, 1 if it has a value.
    presence: Vec<i16>,
    // Only the list of the column's type is used.
    integers: Vec<i64>,
    floats: Vec<f64>,
    texts: Vec<ByteArray>,
}

impl Column {
    fn push(&mut self, cell: Cell) {
        let stored = match cell {
            Cell::Integer(value) => value.map(|it| self.integers.push(it)),
            Cell::Float(value) => value.map(|it| self.floats.push(it)),
            Cell::Text(value) => value.map(|it| self.texts.push(it)),
        };
        self.presence.push(stored.is_some().into());
    }
}

pub(super) struct Table {
    path: PathBuf,
    staged: Staged,
    writer: SerializedFileWriter<File>,
    /// Each column's type, as an empty cell.
    types: Vec<Cell>,
    columns: Vec<Column>,
}

impl Table {
    /// Each column is given as its name, and a cell of its type.
    pub(super) fn create(path: PathBuf, columns: Vec<(&str, Cell)>) -> Result<Self, Error> {
        let mut fields = String::new();
        let mut properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_statistics_enabled(EnabledStatistics::Chunk);
        for (name, cell) in &columns {
            fields += &match cell {
                Cell::Integer(_) => format!("optional int64 {name};"),
                Cell::Float(_) => format!("optional double {name};"),
                Cell::Text(_) => format!("optional binary {name} (STRING);"),
            };
            if let Cell::Integer(_) = cell {
                properties = properties
                    .set_column_dictionary_enabled((*name).into(), false)
                    .set_column_encoding((*name).into(), Encoding::DELTA_BINARY_PACKED);
            }
        }
        let (staged, file) = Staged::create(&path, |head| head.starts_with(b"PAR1"))?;
        let writer =
            parse_message_type(&format!("message rocprof {{ {fields} }}")).and_then(|it| {
                SerializedFileWriter::new(file, it.into(), Arc::new(properties.build()))
            });
        Ok(Self {
            writer: about(writer, &path)?,
            path,
            staged,
            columns: columns.iter().map(|_| Column::default()).collect(),
            types: columns.into_iter().map(|(_, cell)| cell).collect(),
        })
    }

    pub(super) fn push(&mut self, row: impl IntoIterator<Item = Cell>) -> Result<(), Error> {
        for (column, cell) in self.columns.iter_mut().zip(row) {
            column.push(cell);
        }
        if self.columns[0].presence.len() == GROUP_ROWS {
            about(self.write_group(), &self.path)?;
        }
        Ok(())
    }

    /// The file is complete, and still hidden.
    pub(super) fn close(mut self) -> Result<Staged, Error> {
        if !self.columns[0].presence.is_empty() {
            about(self.write_group(), &self.path)?;
        }
        about(self.writer.close(), &self.path)?;
        Ok(self.staged)
    }

    fn write_group(&mut self) -> Result<(), ParquetError> {
        let mut group = self.writer.next_row_group()?;
        for (column, kind) in self.columns.iter_mut().zip(&self.types) {
            let column = std::mem::take(column);
            let (Some(mut out), levels) = (group.next_column()?, Some(&*column.presence)) else {
                break;
            };
            match kind {
                Cell::Integer(_) => {
                    out.typed::<Int64Type>()
                        .write_batch(&column.integers, levels, None)
                }
                Cell::Float(_) => {
                    out.typed::<DoubleType>()
                        .write_batch(&column.floats, levels, None)
                }
                Cell::Text(_) => {
                    out.typed::<ByteArrayType>()
                        .write_batch(&column.texts, levels, None)
                }
            }?;
            out.close()?;
        }
        group.close().map(drop)
    }
}

fn about<T>(outcome: Result<T, ParquetError>, path: &Path) -> Result<T, Error> {
    let cause = |error| match error {
        ParquetError::External(cause) => io::Error::other(cause),
        other => io::Error::other(other),
    };
    outcome.map_err(cause).about(path)
}
