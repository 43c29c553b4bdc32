//! Input files, and the decompression of gzipped ones.

#[cfg(feature = "import")]
mod gzip;
mod system;

use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::path::PathBuf;
use std::sync::Arc;

pub(crate) use self::system::read_at;
use crate::progress::Progress;

/// A file that can be read any number of times, by any number of threads.
#[derive(Clone, Debug)]
pub(crate) struct Input {
    pub(crate) path: PathBuf,
    pub(crate) is_gzipped: bool,
    /// It was found by searching a folder, and not named by the user.
    pub(crate) was_found: bool,
    /// If `None`, the file is reopened for each pass, as a folder may hold thousands.
    handle: Option<Arc<File>>,
}

impl Input {
    pub(crate) const GZIP_MAGIC: &[u8] = b"\x1f\x8b";

    pub(crate) fn new(path: PathBuf, handle: Option<File>) -> Self {
        let handle = handle.map(Arc::new);
        Self {
            path,
            is_gzipped: false,
            was_found: false,
            handle,
        }
    }

    /// The file's contents, decompressed. Each byte of the file advances `progress` by `weight`.
    pub(crate) fn contents<'a>(
        &self,
        progress: &'a Progress<'a>,
        weight: f64,
    ) -> io::Result<Box<dyn Read + 'a>> {
        let bytes = progress.watch(self.bytes()?, weight);
        #[cfg(feature = "import")]
        if self.is_gzipped {
            return Ok(Box::new(gzip::Gunzip::new(bytes)));
        }
        Ok(Box::new(bytes))
    }

    pub(crate) fn detect_gzip(&mut self) -> io::Result<()> {
        self.is_gzipped = self.head(Self::GZIP_MAGIC.len())? == Self::GZIP_MAGIC;
        Ok(())
    }

    /// Up to `len` bytes of the contents. Truncation is left for the reader to report.
    pub(crate) fn head(&self, len: usize) -> io::Result<Vec<u8>> {
        let (progress, mut head) = (Progress::unobserved(), Vec::new());
        let contents = self.contents(&progress, 0.0)?;
        match contents.take(len as u64).read_to_end(&mut head) {
            Err(error) if error.kind() != io::ErrorKind::UnexpectedEof => Err(error),
            _ => Ok(head),
        }
    }

    /// The file's own bytes, from its beginning.
    pub(crate) fn bytes(&self) -> io::Result<impl Read + use<>> {
        let file = match &self.handle {
            Some(file) => Arc::clone(file),
            None => Arc::new(File::open(&self.path)?),
        };
        Ok(Positioned::new(file, 0))
    }

    pub(crate) fn handle(&self) -> Option<&File> {
        self.handle.as_deref()
    }

    pub(crate) fn size(&self) -> u64 {
        self.metadata().map_or(0, |metadata| metadata.len())
    }

    /// The device and inode, which identify the file under any name.
    pub(crate) fn identity(&self) -> Option<system::Identity> {
        system::identity(&self.path, &self.metadata().ok()?)
    }

    fn metadata(&self) -> io::Result<Metadata> {
        match &self.handle {
            Some(file) => file.metadata(),
            None => fs::metadata(&self.path),
        }
    }
}

/// Reads a shared file with its own offset.
pub(crate) struct Positioned {
    file: Arc<File>,
    offset: u64,
}

impl Positioned {
    pub(crate) fn new(file: Arc<File>, offset: u64) -> Self {
        Self { file, offset }
    }
}

impl Read for Positioned {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = read_at(&self.file, buffer, self.offset)?;
        self.offset += read as u64;
        Ok(read)
    }
}
