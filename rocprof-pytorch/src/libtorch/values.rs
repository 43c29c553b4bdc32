//! Reads a record's fields and inputs in place.
//!
//! PyTorch's own accessors are inlined into their callers, or throw for nested and symbolic tensors.

use std::slice;

use super::Record;

/// `IValue::Tag`s that come before any that a release has inserted.
pub(super) const TENSOR_TAG: u32 = 1;
pub(super) const FLOAT_TAG: u32 = 3;
pub(super) const INTEGER_TAG: u32 = 5;

// Each of these is a distance in words.
/// From a record's sequence number.
pub(super) const TO_INPUTS: usize = 1;
pub(super) const TO_FORWARD_THREAD: usize = 13;
/// From a tensor's rank.
const TO_DTYPE: usize = 13;
/// From the start of a `ListImpl`.
pub(super) const TO_ITEMS: usize = 2;

/// A tensor of a higher rank keeps its sizes on the heap.
const MAX_INLINE_RANK: usize = 5;

/// Where things are in this build of PyTorch. Only a self-test that has passed gives one out.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Layout {
    /// The word of a `RecordFunction` that is its sequence number.
    pub(super) sequence_word: usize,
    /// The word of a `TensorImpl` that is its rank.
    pub(super) rank_word: usize,
    pub(super) bool_tag: u32,
    pub(super) list_tag: u32,
}

/// `c10::IValue`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
struct RawValue {
    payload: usize,
    tag: u32,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Value<'a> {
    Tensor(Tensor<'a>),
    Float(f64),
    Integer(i64),
    Bool(bool),
    List(List<'a>),
    /// `None`, an undefined tensor, or a type that is not read.
    Other,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Tensor<'a> {
    pub(crate) sizes: &'a [i64],
    /// Its name in Python, without `torch.`.
    pub(crate) dtype: &'static str,
    pub(crate) element_bytes: u64,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct List<'a> {
    layout: &'a Layout,
    items: &'a [RawValue],
}

impl<'a> List<'a> {
    pub(crate) fn iter(self) -> impl ExactSizeIterator<Item = Value<'a>> {
        // SAFETY: the items are live, and the layout has been checked.
        (self.items.iter()).map(|item| unsafe { self.layout.value(item) })
    }
}

impl Layout {
    /// The number of the autograd node that an operator would make, or that a node has.
    pub(crate) fn node(&self, record: Record<'_>) -> Option<u64> {
        // SAFETY: the record is live, and the layout has been checked.
        let number: i64 = unsafe { read(record.address.expose_provenance(), self.sequence_word) };
        number.try_into().ok()
    }

    /// The thread that made an autograd node.
    pub(crate) fn forward_thread(&self, record: Record<'_>) -> u64 {
        // SAFETY: as in `node`.
        unsafe {
            read(
                record.address.expose_provenance(),
                self.sequence_word + TO_FORWARD_THREAD,
            )
        }
    }

    pub(crate) fn inputs<'a>(&'a self, record: Record<'a>) -> List<'a> {
        // SAFETY: as in `node`. The inputs last until the start callback returns.
        unsafe {
            let [start, len] = read(
                record.address.expose_provenance(),
                self.sequence_word + TO_INPUTS,
            );
            self.list(start, len)
        }
    }

    /// # Safety
    /// There are `len` values at `start`, which last as long as the list.
    unsafe fn list(&self, start: usize, len: usize) -> List<'_> {
        // SAFETY: the caller's promise.
        let items = unsafe { slice_at(start, len) };
        List {
            layout: self,
            items,
        }
    }

    /// # Safety
    /// The value is live.
    unsafe fn value(&self, &RawValue { payload, tag }: &RawValue) -> Value<'_> {
        match tag {
            TENSOR_TAG => {
                // SAFETY: the tag says what the payload points to.
                unsafe { tensor(payload, self.rank_word) }.map_or(Value::Other, Value::Tensor)
            }
            FLOAT_TAG => Value::Float(f64::from_bits(payload as u64)),
            INTEGER_TAG => Value::Integer(payload as i64),
            _ if tag == self.bool_tag => Value::Bool(payload as u8 != 0),
            // SAFETY: as above. A list holds a `std::vector`.
            _ if tag == self.list_tag => unsafe {
                let [start, end]: [usize; 2] = read(payload, TO_ITEMS);
                Value::List(self.list(start, (end - start) / size_of::<RawValue>()))
            },
            _ => Value::Other,
        }
    }
}

/// `None` for an undefined tensor.
///
/// # Safety
/// A `TensorImpl` is at `address` for `'a`, with its rank at `rank_word`.
pub(super) unsafe fn tensor<'a>(address: usize, rank_word: usize) -> Option<Tensor<'a>> {
    // SAFETY: the caller's promise.
    unsafe {
        let (dtype, element_bytes) = dtype(read(address, rank_word + TO_DTYPE))?;
        let sizes = match read(address, rank_word) {
            rank @ ..=MAX_INLINE_RANK => slice_at(word_at(address, rank_word + 1), rank),
            rank => slice_at(read(address, rank_word + 1), rank),
        };
        Some(Tensor {
            sizes,
            dtype,
            element_bytes,
        })
    }
}

/// The name and the size of a `c10::ScalarType`. Saved models depend on these numbers.
fn dtype(number: u16) -> Option<(&'static str, u64)> {
    Some(match number {
        0 => ("uint8", 1),
        1 => ("int8", 1),
        2 => ("int16", 2),
        3 => ("int32", 4),
        4 => ("int64", 8),
        5 => ("float16", 2),
        6 => ("float32", 4),
        7 => ("float64", 8),
        8 => ("complex32", 4),
        9 => ("complex64", 8),
        10 => ("complex128", 16),
        11 => ("bool", 1),
        12 => ("qint8", 1),
        13 => ("quint8", 1),
        14 => ("qint32", 4),
        15 => ("bfloat16", 2),
        23 => ("float8_e5m2", 1),
        24 => ("float8_e4m3fn", 1),
        25 => ("float8_e5m2fnuz", 1),
        26 => ("float8_e4m3fnuz", 1),
        27 => ("uint16", 2),
        28 => ("uint32", 4),
        29 => ("uint64", 8),
        44 => ("float8_e8m0fnu", 1),
        45 => ("float4_e2m1fn_x2", 1),
        _ => return None,
    })
}

pub(super) fn word_at(address: usize, word: usize) -> usize {
    address.wrapping_add(word * size_of::<usize>())
}

/// # Safety
/// A `T` is `word` words after `address`.
unsafe fn read<T: Copy>(address: usize, word: usize) -> T {
    // SAFETY: the caller's promise.
    unsafe { std::ptr::with_exposed_provenance::<T>(word_at(address, word)).read() }
}

/// # Safety
/// `len` values of `T` are at `address` for `'a`.
unsafe fn slice_at<'a, T>(address: usize, len: usize) -> &'a [T] {
    match len {
        0 => &[],
        // SAFETY: the caller's promise.
        _ => unsafe { slice::from_raw_parts(std::ptr::with_exposed_provenance(address), len) },
    }
}
