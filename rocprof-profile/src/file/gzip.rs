use std::io::{self, Read};

use flate2::read::MultiGzDecoder;

/// Profiles compress about 25-fold, and at most 150-fold. A bomb reaches 1,000-fold.
const MAX_RATIO: u64 = 400;
/// Output up to this size is allowed at any ratio.
const ALLOWANCE: u64 = 16 << 20;

/// Decompresses, and refuses a decompression bomb.
pub(super) struct Gunzip<R> {
    /// The limit of the `Take` counts down the bytes consumed.
    decoder: MultiGzDecoder<io::Take<R>>,
    produced: u64,
}

impl<R: Read> Gunzip<R> {
    pub(super) fn new(compressed: R) -> Self {
        Self {
            decoder: MultiGzDecoder::new(compressed.take(u64::MAX)),
            produced: 0,
        }
    }
}

impl<R: Read> Read for Gunzip<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.decoder.read(buffer)?;
        self.produced += read as u64;
        let consumed = u64::MAX - self.decoder.get_ref().limit();
        if self.produced > ALLOWANCE + consumed.saturating_mul(MAX_RATIO) {
            return Err(io::Error::other(format!(
                "it expands past the limit of {MAX_RATIO} times its size: if you trust it, gunzip \
                 it first"
            )));
        }
        Ok(read)
    }
}
