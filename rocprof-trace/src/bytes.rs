use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::path::PathBuf;
use std::sync::Arc;

/// One shader engine's part of a trace: either [in memory](From), or streamed in pieces.
#[derive(Clone)]
pub struct Bytes(Source);

type Open = dyn Fn() -> io::Result<Box<dyn Read>> + Send + Sync;

#[derive(Clone)]
enum Source {
    Memory(Arc<[u8]>),
    /// The name is for error messages.
    Stream(String, Arc<Open>),
}

impl Bytes {
    /// How many bytes past its end a piece includes, unless the trace ends first.
    pub(crate) const LOOKAHEAD: usize = 64 << 10;
    const PIECE: usize = 512 << 10;

    /// Streams a file.
    pub fn from_file(path: impl Into<PathBuf>) -> Self {
        let path = path.into();
        Self::from_reader(format!("{path:?}"), move || File::open(&path))
    }

    /// Streams from a reader, which `open` creates for each pass. Errors refer to it as `name`.
    pub fn from_reader<R: Read + 'static>(
        name: impl Into<String>,
        open: impl Fn() -> io::Result<R> + Send + Sync + 'static,
    ) -> Self {
        let open = move || Ok(Box::new(open()?) as Box<dyn Read>);
        Self(Source::Stream(name.into(), Arc::new(open)))
    }

    /// Reads all the bytes.
    pub fn to_vec(&self) -> io::Result<Vec<u8>> {
        let mut all = Vec::new();
        self.pieces(|bytes, end| {
            all.extend_from_slice(&bytes[..end]);
            Some(end)
        })?;
        Ok(all)
    }

    /// Calls `consume` with a buffer and the end of the current piece in it. `consume` returns the
    /// offset where the next piece starts, or `None` to stop.
    pub(crate) fn pieces(
        &self,
        mut consume: impl FnMut(&[u8], usize) -> Option<usize>,
    ) -> io::Result<()> {
        let (name, open) = match &self.0 {
            Source::Memory(bytes) => {
                consume(bytes, bytes.len());
                return Ok(());
            }
            Source::Stream(name, open) => (name, open),
        };
        let failed = |it: io::Error| io::Error::new(it.kind(), format!("cannot read {name}: {it}"));
        let (mut reader, mut window) = (open().map_err(failed)?, Vec::new());
        loop {
            window.reserve_exact(Self::PIECE);
            let mut piece = reader.by_ref().take(Self::PIECE as u64);
            if piece.read_to_end(&mut window).map_err(failed)? < Self::PIECE {
                consume(&window, window.len());
                return Ok(());
            }
            match consume(&window, window.len() - Self::LOOKAHEAD) {
                Some(consumed) => window.drain(..consumed),
                None => return Ok(()),
            };
        }
    }
}

impl From<Vec<u8>> for Bytes {
    fn from(bytes: Vec<u8>) -> Self {
        Self(Source::Memory(bytes.into()))
    }
}

impl fmt::Debug for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Source::Memory(bytes) => write!(f, "{} bytes", bytes.len()),
            Source::Stream(name, _) => f.write_str(name),
        }
    }
}
