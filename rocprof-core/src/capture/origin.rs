//! Identifies a capture from its first segment, without decoding its events.

use std::io::Read;
use std::sync::Arc;

use super::block;
use super::decoder::Decoder;
use super::scanner::Scanner;
use super::wire::Cursor;
use crate::Catalog;
use crate::model::{Event, Process};

/// Whose profile a capture holds, and where in that profile it begins.
#[derive(Clone, Debug)]
pub struct Origin {
    /// The process of its first profile.
    pub process: Arc<Process>,
    /// The number of its first segment.
    pub segment: u64,
    /// Whether it is an export, which numbers its segments afresh.
    pub is_converted: bool,
}

impl Origin {
    /// `None` if no segment can be read.
    pub fn of(capture: impl Read) -> Option<Self> {
        let (mut catalog, mut sink) = (Catalog::default(), |_: Event<'_>| {});
        let mut decoder = Decoder::new(&mut catalog, &mut sink);
        let mut scanner = Scanner::new(capture);
        loop {
            let block = scanner.next_block().ok()??;
            if block.kind == block::SEGMENT
                && let Ok(header) = decoder.segment_header(&mut Cursor::new(block.payload))
            {
                return Some(Self {
                    process: header.process,
                    segment: header.number,
                    is_converted: block.is_converted,
                });
            }
        }
    }
}
