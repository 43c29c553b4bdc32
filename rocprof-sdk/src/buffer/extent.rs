use std::fs::File;
use std::os::unix::fs::FileExt;

use crate::common::codec::{self, Word, codec};

/// Where some words are in a journal's file.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Extent {
    /// In bytes.
    pub(crate) offset: usize,
    /// In words.
    pub(crate) len: usize,
}

codec!(struct Extent { offset, len });

impl Extent {
    pub(crate) fn read(self, file: &File) -> Option<Vec<Word>> {
        let mut bytes = Vec::new();
        let len = self.len.checked_mul(size_of::<Word>())?;
        bytes.try_reserve_exact(len).ok()?;
        bytes.resize(len, 0);
        file.read_exact_at(&mut bytes, self.offset as u64).ok()?;
        Some(codec::words_of(&bytes).collect())
    }
}
