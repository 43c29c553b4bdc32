use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::PathBuf;
use std::sync::Arc;

use crate::{CodeObject, Error, Problem};

/// What the hardware wrote for one dispatch or one stretch of time, and the code that ran.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Trace {
    /// The GPU's architecture, such as `gfx942`, for code objects that do not state their own.
    pub architecture: Option<String>,
    /// The number of the GPU.
    pub agent: u64,
    /// The number of the dispatch, or 0 for a stretch of time.
    pub dispatch: u64,
    /// The number of the stretch of time, or 0 for a dispatch.
    pub stretch: u64,
    /// The bytes of each shader engine, by its number.
    pub engines: BTreeMap<u32, Bytes>,
    /// The code objects that may have run.
    pub code: Vec<Arc<CodeObject>>,
    /// The names of the counters that were read during the trace.
    pub counters: Vec<String>,
    /// What was found wanting before decoding.
    pub problems: Vec<Problem>,
}

/// One shader engine's part of a trace.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Bytes {
    /// Bytes in memory.
    Memory(Arc<[u8]>),
    /// A file, which is read a piece at a time.
    File(PathBuf),
}

impl Bytes {
    /// How many bytes beyond its end a piece shows, unless the trace ends first.
    pub(crate) const LOOKAHEAD: usize = 64 << 10;
    const PIECE: usize = 512 << 10;

    /// Gives `consume` some bytes, and the end of the piece that it is to consume. It answers how
    /// far it went, which is where the next piece starts, or `None` to stop.
    pub(crate) fn pieces(
        &self,
        mut consume: impl FnMut(&[u8], usize) -> Option<usize>,
    ) -> Result<(), Error> {
        let path = match self {
            Self::Memory(bytes) => {
                consume(bytes, bytes.len());
                return Ok(());
            }
            Self::File(path) => path,
        };
        let failed = |cause| Error::Read(path.clone(), cause);
        let file = File::open(path).map_err(failed)?;
        let mut window = Vec::new();
        loop {
            let mut piece = (&file).take(Self::PIECE as u64);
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
