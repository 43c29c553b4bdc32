use std::fs::File;
use std::io::{self, Read, Seek, Write};

use rocprof_core::{About, Error};

use crate::append::Append;
use crate::output::Output;

const BUFFER_LEN: usize = 128 << 10;

/// Buffers the elements of a JSON array in a temporary file, until the array can be written.
#[derive(Debug, Default)]
pub(super) struct Spool {
    buffer: Vec<u8>,
    file: Option<File>,
}

impl Spool {
    /// Where to append the next element.
    pub(super) fn element(&mut self) -> Result<&mut Vec<u8>, Error> {
        let is_first = self.buffer.is_empty();
        if self.buffer.len() >= BUFFER_LEN {
            self.spill().about(&std::env::temp_dir())?;
        }
        Ok(self.buffer.raw(if is_first { "\n" } else { ",\n" }))
    }

    pub(super) fn write_array(self, out: &mut Output) -> Result<(), Error> {
        out.buffer.raw("[");
        if let Some(mut file) = self.file {
            file.rewind()?;
            while (&file)
                .take(BUFFER_LEN as u64)
                .read_to_end(&mut out.buffer)?
                > 0
            {
                out.drain()?;
            }
        }
        out.buffer.extend(self.buffer);
        out.buffer.raw("]");
        out.drain()
    }

    fn spill(&mut self) -> io::Result<()> {
        let file = self.file.take().map_or_else(tempfile::tempfile, Ok)?;
        self.file.insert(file).write_all(&self.buffer)?;
        self.buffer.clear();
        Ok(())
    }
}
