//! Checks each assumption about PyTorch's structs, on a call whose every field is known.
//!
//! Meanwhile the Python half runs `aten::norm(tensor, 2.5, [0, 1], True)` on a 3 by 7 tensor of
//! `float64`, then that operator's autograd node, and then a range named `rocprof`.

use std::cell::RefCell;
use std::io::{self, Read};
use std::num::NonZeroUsize;
use std::os::fd::AsRawFd;
use std::sync::OnceLock;
use std::{array, ptr};

use super::values::{
    FLOAT_TAG, INTEGER_TAG, TENSOR_TAG, TO_FORWARD_THREAD, TO_INPUTS, TO_ITEMS, tensor, word_at,
};
use super::{Callback, Layout, Libtorch, Observer, Record, Scope};

/// Where the sequence number is with libstdc++'s new `std::string`, and with its old one.
const SEQUENCE_WORDS: [usize; 2] = [25, 22];
/// A `TensorImpl`'s rank is among its first words.
const RANK_WORDS: std::ops::Range<usize> = 4..12;

static LAYOUT: OnceLock<Layout> = OnceLock::new();

thread_local!(static SEEN: RefCell<Option<Seen>> = const { RefCell::new(None) });

/// The layout of records and tensors, if the self-test has confirmed one.
#[inline]
pub(crate) fn layout() -> Option<&'static Layout> {
    LAYOUT.get()
}

/// Watches this thread until it is [finished](Self::finish).
#[derive(Debug)]
pub(crate) struct SelfTest {
    torch: &'static Libtorch,
    _callbacks: [Callback; 3],
}

#[derive(Debug, Default)]
struct Seen {
    /// The address of the known tensor's `TensorImpl`.
    tensor: usize,
    /// What the operator's record suggests, and the number of its node.
    guess: Option<(Layout, u64)>,
    is_confirmed: bool,
    has_node: bool,
    has_range_ended: bool,
}

impl SelfTest {
    pub(crate) fn begin(torch: &'static Libtorch, tensor: usize) -> Self {
        SEEN.set(Some(Seen {
            tensor,
            ..Seen::default()
        }));
        let _callbacks = [
            Callback::add::<KnownOperator>(torch),
            Callback::add::<KnownNode>(torch),
            Callback::add::<KnownRange>(torch),
        ];
        Self { torch, _callbacks }
    }

    /// Fails if callbacks or labels do not work. If only inputs cannot be read, there is no [`layout`].
    pub(crate) fn finish(self) -> Result<(), String> {
        let seen = SEEN.take().unwrap_or_default();
        if !(seen.has_node && seen.has_range_ended) {
            return Err("its callbacks were not called as expected".into());
        }
        let label = self.torch.set_label(NonZeroUsize::MAX);
        let is_kept = self.torch.label() == Some(NonZeroUsize::MAX);
        drop(label);
        if !is_kept || self.torch.label().is_some() {
            return Err("its thread-local state is not as expected".into());
        }
        if let Some((layout, _)) = seen.guess.filter(|_| seen.is_confirmed) {
            LAYOUT.get_or_init(|| layout);
        }
        Ok(())
    }
}

fn update(act: impl FnOnce(&mut Seen)) {
    SEEN.with_borrow_mut(|seen| seen.as_mut().map(act));
}

struct KnownOperator;

impl Observer for KnownOperator {
    const SCOPE: Scope = Scope::Operator;
    const NEEDS_INPUTS: bool = true;

    fn start(record: Record<'_>) -> Option<Self> {
        update(|seen| {
            if seen.guess.is_none() && record.name() == "aten::norm" {
                let node = record.torch.next_node();
                let guess = |word| guess_layout(record, word, node, seen.tensor);
                seen.guess = SEQUENCE_WORDS.into_iter().find_map(guess).zip(Some(node));
            }
        });
        None
    }

    fn end(self) {}
}

struct KnownNode;

impl Observer for KnownNode {
    const SCOPE: Scope = Scope::Node;
    const NEEDS_INPUTS: bool = false;

    fn start(record: Record<'_>) -> Option<Self> {
        update(|seen| {
            seen.has_node = record.name().starts_with("NormBackward");
            seen.is_confirmed = seen.guess.is_some_and(|(layout, node)| {
                let field = |word| {
                    try_read(
                        record.address.expose_provenance(),
                        layout.sequence_word + word,
                    )
                };
                field(0) == Some([node as usize])
                    && field(TO_FORWARD_THREAD) == Some([record.torch.thread() as usize])
            });
        });
        None
    }

    fn end(self) {}
}

struct KnownRange;

impl Observer for KnownRange {
    const SCOPE: Scope = Scope::Range;
    const NEEDS_INPUTS: bool = false;

    fn start(record: Record<'_>) -> Option<Self> {
        (record.name() == "rocprof" && !record.is_async()).then_some(Self)
    }

    fn end(self) {
        update(|seen| seen.has_range_ended = true);
    }
}

fn guess_layout(
    record: Record<'_>,
    sequence_word: usize,
    node: u64,
    known: usize,
) -> Option<Layout> {
    let address = record.address.expose_provenance();
    let [inputs, 4] = try_read(address, sequence_word + TO_INPUTS)? else {
        return None;
    };
    let [first, exponent, dimensions, keeps] = try_read_values(inputs)?;
    let [items, end] = try_read(dimensions.0, TO_ITEMS)?;
    let is_as_given = try_read(address, sequence_word)? == [node as usize]
        && first == (known, TENSOR_TAG)
        && exponent == (2.5_f64.to_bits() as usize, FLOAT_TAG)
        && end == word_at(items, 4)
        && try_read_values(items)? == [(0, INTEGER_TAG), (1, INTEGER_TAG)]
        && keeps.0 as u8 == 1;
    let has_rank = |&word: &usize| {
        // SAFETY: the rank and the sizes are there, and the words up to the type can be read.
        let read = || unsafe { tensor(known, word) };
        try_read::<14>(known, word).is_some_and(|words| words.starts_with(&[2, 3, 7]))
            && read().is_some_and(|tensor| tensor.dtype == "float64")
    };
    is_as_given.then_some(Layout {
        sequence_word,
        rank_word: RANK_WORDS.into_iter().find(has_rank)?,
        bool_tag: keeps.1,
        list_tag: dimensions.1,
    })
}

/// The payloads and the tags of `N` values.
fn try_read_values<const N: usize>(address: usize) -> Option<[(usize, u32); N]> {
    let values = array::from_fn::<_, N, _>(|index| try_read(address, 2 * index));
    let is_readable = values.iter().all(Option::is_some);
    let split = |[payload, tag]: [usize; 2]| (payload, tag as u32);
    is_readable.then(|| values.map(|value| split(value.unwrap_or_default())))
}

/// Reads through a pipe, so that a wrong address is an error and not a crash.
fn try_read<const N: usize>(address: usize, word: usize) -> Option<[usize; N]> {
    let (mut reader, writer) = io::pipe().ok()?;
    let (start, len) = (word_at(address, word), size_of::<[usize; N]>());
    // SAFETY: the kernel checks the address, and an empty pipe has room.
    let written =
        unsafe { libc::write(writer.as_raw_fd(), ptr::with_exposed_provenance(start), len) };
    (usize::try_from(written) == Ok(len)).then_some(())?;
    let mut words = [[0; size_of::<usize>()]; N];
    reader.read_exact(words.as_flattened_mut()).ok()?;
    Some(words.map(usize::from_ne_bytes))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wrong_address_is_no_crash() {
        let words = [7_usize, 8, 9];
        assert_eq!(
            try_read(words.as_ptr().expose_provenance(), 1),
            Some([8, 9])
        );
        assert_eq!(try_read::<1>(16, 0), None);
    }
}
