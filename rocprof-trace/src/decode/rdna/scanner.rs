//! Cuts bytes into packets, gives each its time, and puts them in order of time.

use super::packets::{self, Layout, Packet};
use crate::bits;
use crate::code::Generation;
use crate::decode::{END_OF_TIME, word_at, zeros};

/// How many tokens are scanned at a time.
const BATCH: usize = 256;

/// A packet that concerns a wave or a register.
#[derive(Clone, Copy, Debug)]
pub(super) struct Token {
    pub(super) packet: Packet,
    /// Its first 64 bits.
    pub(super) word: u64,
    pub(super) time: u64,
}

/// Positions are in nibbles.
#[derive(Debug)]
pub(super) struct Scanner {
    generation: Generation,
    layouts: [Layout; 256],
    now: u64,
    tokens: [Token; BATCH],
    count: usize,
}

impl Scanner {
    pub(super) fn new(generation: Generation) -> Self {
        let blank = Token {
            packet: Packet::Other,
            word: 0,
            time: 0,
        };
        Self {
            generation,
            layouts: packets::layouts(generation),
            now: 0,
            tokens: [blank; _],
            count: 0,
        }
    }

    /// Scans from `at` until `end` or until the batch is full, and says where it stopped.
    pub(super) fn scan(&mut self, bytes: &[u8], mut at: usize, end: usize) -> usize {
        let (mut now, mut count) = (self.now, self.count);
        while at < end && count < BATCH {
            let word = nibbles_at(bytes, at);
            let layout = self.layouts[word as usize & 0xff];
            at += usize::from(layout.nibbles);
            if at > 2 * bytes.len() {
                at = 2 * bytes.len();
                break;
            }
            if word == 0 {
                at = at.max(2 * (at / 2 + zeros(&bytes[at / 2..])));
                continue;
            }
            now += layout.delay(word);
            let mut token = Token {
                packet: layout.packet,
                word,
                time: now,
            };
            let mut place = count;
            match layout.packet {
                Packet::Timestamp => token.packet = self.timestamp(word, &mut now),
                Packet::ExtensibleWaveStart => at = skip_extension(bytes, at),
                Packet::WasReady => {
                    token.time = now.saturating_sub(1);
                    while place > 0 && self.tokens[place - 1].time > token.time {
                        self.tokens[place] = self.tokens[place - 1];
                        place -= 1;
                    }
                }
                _ => {}
            }
            // Overwriting an unwanted token costs less than a branch that cannot be predicted.
            self.tokens[place] = token;
            count += usize::from(token.packet != Packet::Other);
        }
        (self.now, self.count) = (now, count);
        at
    }

    /// Hands over the tokens that no later packet can precede.
    pub(super) fn drain(&mut self, consume: impl FnOnce(&[Token])) {
        let tokens = &self.tokens[..self.count];
        let settled = match tokens.partition_point(|token| token.time < self.now) {
            // No real cycle has a whole batch of packets.
            0 if self.count == BATCH => BATCH,
            settled => settled,
        };
        consume(&tokens[..settled]);
        self.tokens.copy_within(settled..self.count, 0);
        self.count -= settled;
    }

    /// The tokens that are left when the trace ends.
    pub(super) fn rest(&self) -> &[Token] {
        &self.tokens[..self.count]
    }

    /// Moves the clock, unless the timestamp is of real time. Returns what else the packet says.
    fn timestamp(&self, word: u64, now: &mut u64) -> Packet {
        let (is_delay, delay, lost) = match self.generation {
            Generation::Gfx10 => (bits(word, 14, 2) == 1, word >> 16, 0),
            Generation::Gfx11 => (bits(word, 9, 1) == 0, bits(word, 12, 36), bits(word, 8, 1)),
            _ => (bits(word, 7, 1) == 0, word >> 12, bits(word, 8, 1)),
        };
        if is_delay {
            *now = (*now + delay).min(END_OF_TIME);
        }
        if is_delay && lost == 1 {
            Packet::Lost
        } else {
            Packet::Other
        }
    }
}

/// The 64 bits from the `at`th nibble on.
#[inline]
fn nibbles_at(bytes: &[u8], at: usize) -> u64 {
    let (first, shift) = (at / 2, at % 2 * 4);
    match bytes.get(first..).and_then(<[u8]>::first_chunk) {
        Some(&chunk) => (u128::from_le_bytes(chunk) >> shift) as u64,
        // The two words overlap in all but their first and last bytes.
        None => word_at(bytes, first) >> shift | word_at(bytes, first + 1) << (8 - shift),
    }
}

/// Skips the bytes that extend a wave's start. Each has its lowest bit set.
fn skip_extension(bytes: &[u8], at: usize) -> usize {
    const LONGEST: usize = 4;
    let starts = (at..(2 * bytes.len()).saturating_sub(1)).step_by(2);
    let extension = starts.take_while(|&at| nibbles_at(bytes, at) & 1 == 1);
    at + 2 * extension.take(LONGEST).count()
}
