//! Finds the memory accesses that each wait instruction waited for. The viewer draws arrows.
//!
//! An access increments a counter, which decrements when it completes. A wait blocks until a
//! counter has fallen to a given level.

use std::collections::VecDeque;

/// The hardware's wait counters, under one name for all generations.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Counter {
    /// The local data share and messages, and before gfx12 scalar memory too.
    Local,
    Scalar,
    /// Loads, and on gfx9 stores too.
    Load,
    Store,
}

/// What an instruction does to the counters.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Effect {
    raises: Option<Counter>,
    /// Whether it can complete before earlier accesses.
    overtakes: bool,
    /// Whether it goes to either the local data share or memory, and so raises both counters.
    is_flat: bool,
    /// The levels that it waits for.
    awaits: Vec<(Counter, usize)>,
}

impl Effect {
    pub(super) fn of(text: &str, generation: u32) -> Self {
        let (mnemonic, operands) = text.split_once(' ').unwrap_or((text, ""));
        let starts = |prefixes: &[&str]| prefixes.iter().any(|it| mnemonic.starts_with(it));
        let is_flat = starts(&["flat_"]);
        let is_scalar = starts(&["s_load", "s_store", "s_buffer_"]);
        let raises = if is_scalar && generation >= 12 {
            Some(Counter::Scalar)
        } else if is_scalar || starts(&["ds_"]) || (starts(&["s_sendmsg"]) && generation < 12) {
            Some(Counter::Local)
        } else if is_flat || starts(&["global_", "buffer_", "tbuffer_", "scratch_", "image_"]) {
            match generation > 9 && mnemonic.contains("_store") {
                true => Some(Counter::Store),
                false => Some(Counter::Load),
            }
        } else {
            None
        };
        Self {
            raises,
            overtakes: is_scalar || is_flat,
            is_flat,
            awaits: levels(mnemonic, operands).unwrap_or_default(),
        }
    }
}

fn levels(mnemonic: &str, operands: &str) -> Option<Vec<(Counter, usize)>> {
    let counter = |name: &str| match name {
        "lgkmcnt" | "dscnt" => Some(Counter::Local),
        "kmcnt" => Some(Counter::Scalar),
        "vmcnt" | "loadcnt" => Some(Counter::Load),
        "vscnt" | "storecnt" => Some(Counter::Store),
        _ => None,
    };
    if mnemonic == "s_waitcnt" {
        // `vmcnt(1) lgkmcnt(0)`
        let each = operands.rsplit(' ').filter_map(|operand| {
            let (name, level) = operand.strip_suffix(')')?.split_once('(')?;
            counter(name).zip(level.parse().ok())
        });
        return Some(each.collect());
    }
    // `s_waitcnt_vscnt null, 0x1`, or `s_wait_loadcnt_dscnt 0x100` with a byte for each.
    let names = mnemonic
        .strip_prefix("s_wait")?
        .rsplit('_')
        .filter_map(counter);
    let levels = usize::from_str_radix(operands.rsplit_once("0x")?.1, 16).ok()?;
    Some(names.zip(levels.to_le_bytes().map(usize::from)).collect())
}

/// One wave's accesses that no wait has covered yet, by their rows in the listing.
#[derive(Debug, Default)]
pub(super) struct Pending {
    queues: [Queue; 4],
    flat: Vec<usize>,
}

#[derive(Debug, Default)]
struct Queue {
    rows: VecDeque<usize>,
    /// If set, only a wait for zero shows which accesses completed.
    is_unordered: bool,
}

impl Pending {
    /// Adds the wave's next instruction. Returns the accesses that each of its waits covers.
    pub(super) fn step(&mut self, row: usize, effect: &Effect) -> Vec<Vec<usize>> {
        if let Some(counter) = effect.raises {
            self.queues[counter as usize].is_unordered |= effect.overtakes;
            if effect.is_flat {
                self.queues[Counter::Local as usize].is_unordered = true;
                self.flat.push(row);
            } else {
                self.queues[counter as usize].rows.push_back(row);
            }
        }
        let ended = effect.awaits.iter().filter_map(|&(counter, level)| {
            let queue = &mut self.queues[counter as usize];
            queue.is_unordered &= level > 0;
            if queue.is_unordered {
                return None;
            }
            let mut rows = std::mem::take(&mut self.flat);
            rows.extend(queue.rows.drain(..queue.rows.len().saturating_sub(level)));
            (!rows.is_empty()).then_some(rows)
        });
        ended.collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each wait's line, with the lines that it waited for.
    fn arrows(generation: u32, code: &str) -> Vec<(usize, Vec<usize>)> {
        let mut pending = Pending::default();
        let each = code.split("; ").enumerate().flat_map(|(row, text)| {
            let ended = pending.step(row, &Effect::of(text, generation));
            ended.into_iter().map(move |rows| (row, rows))
        });
        each.collect()
    }

    #[test]
    fn a_scalar_load_is_known_to_be_done_only_once_all_are() {
        let code = "ds_read_b32 v0, v1; s_load_dword s0, s[0:1], 0x0; s_waitcnt lgkmcnt(1); \
            s_waitcnt lgkmcnt(0)";
        assert_eq!(arrows(9, code), [(3, vec![0, 1])]);
    }

    #[test]
    fn stores_have_their_own_counter_after_gfx9() {
        let code = "global_store_b32 v0; global_load_b32 v0; global_load_b32 v1; \
            s_waitcnt vmcnt(1); s_waitcnt_vscnt null, 0x0";
        assert_eq!(arrows(9, code), [(3, vec![0, 1])]);
        assert_eq!(arrows(11, code), [(3, vec![1]), (4, vec![0])]);
    }

    #[test]
    fn gfx12_waits_for_two_counters_at_once() {
        let code = "global_load_b32 v0; global_load_b32 v1; ds_load_b32 v2; s_load_b32 s0; \
            s_wait_loadcnt_dscnt 0x100; s_wait_alu 0xfffe; s_wait_kmcnt 0x0";
        let expected = [(4, vec![2]), (4, vec![0]), (6, vec![3])];
        assert_eq!(arrows(12, code), expected);
    }
}
