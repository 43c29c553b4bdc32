//! The typed values that regions and marks carry.

use std::borrow::Cow;
use std::rc::Rc;
use std::sync::Arc;

use crate::limits::MAX_TEXT_LEN;

/// A named value.
#[derive(Clone, Copy, Debug)]
pub struct Argument<'a> {
    /// What the marker calls it.
    pub name: &'a str,
    /// What is recorded.
    pub value: Value<'a>,
}

impl<'a> Argument<'a> {
    /// Names a value.
    #[inline(always)]
    pub fn new(name: &'a str, value: &'a (impl ToValue + ?Sized)) -> Self {
        Self {
            name,
            value: value.to_value(),
        }
    }

    /// Names a value whose type is known only at run time.
    #[inline]
    pub fn of(name: &'a str, value: Value<'a>) -> Self {
        Self { name, value }
    }

    /// Empty for a number.
    #[inline(always)]
    pub(crate) fn text(&self) -> &'a str {
        match self.value {
            Value::Text(text) => text,
            _ => "",
        }
    }

    /// Whether it can be recorded without being cut.
    #[inline(always)]
    pub fn is_within_limits(&self) -> bool {
        self.name.len() <= MAX_TEXT_LEN && self.text().len() <= MAX_TEXT_LEN
    }
}

/// `type`, from `r#type`.
pub const fn unraw(identifier: &str) -> &str {
    match identifier.as_bytes() {
        [b'r', b'#', ..] => identifier.split_at(2).1,
        _ => identifier,
    }
}

/// A value that can be recorded without formatting or allocating.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub enum Value<'a> {
    Bool(bool),
    Signed(i64),
    Unsigned(u64),
    Float(f64),
    Text(&'a str),
}

impl<'a> Value<'a> {
    /// Its type's number, and a number's bits. Other instances of the library rely on both.
    #[inline(always)]
    pub(crate) fn to_bits(self) -> (u8, u64) {
        match self {
            Self::Text(_) => (0, 0),
            Self::Bool(value) => (1, value.into()),
            Self::Signed(value) => (2, value.cast_unsigned()),
            Self::Unsigned(value) => (3, value),
            Self::Float(value) => (4, value.to_bits()),
        }
    }

    /// The inverse of `to_bits`. An unknown type is taken for text.
    #[inline]
    pub fn from_bits(kind: u8, bits: u64, text: &'a str) -> Self {
        match kind {
            1 => Self::Bool(bits != 0),
            2 => Self::Signed(bits.cast_signed()),
            3 => Self::Unsigned(bits),
            4 => Self::Float(f64::from_bits(bits)),
            _ => Self::Text(text),
        }
    }
}

/// What can be an argument.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be an argument of a marker",
    label = "expected an integer, a float, a `bool` or text"
)]
pub trait ToValue {
    /// The value to record.
    fn to_value(&self) -> Value<'_>;
}

/// What can be plotted.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be plotted",
    label = "expected an integer or a float"
)]
pub trait Number {
    /// The value to record.
    fn to_f64(&self) -> f64;
}

macro_rules! numbers {
    ($variant:ident: $($number:ty),*) => {$(
        impl ToValue for $number {
            #[inline(always)]
            fn to_value(&self) -> Value<'_> {
                Value::$variant(*self as _)
            }
        }

        impl Number for $number {
            #[inline(always)]
            fn to_f64(&self) -> f64 {
                *self as _
            }
        }
    )*};
}

numbers!(Signed: i8, i16, i32, i64, isize);
numbers!(Unsigned: u8, u16, u32, u64, usize);
numbers!(Float: f32, f64);

macro_rules! texts {
    ($($text:ty),*) => {$(
        impl ToValue for $text {
            #[inline(always)]
            fn to_value(&self) -> Value<'_> {
                Value::Text(self)
            }
        }
    )*};
}

texts!(str, String, Cow<'_, str>, Box<str>, Rc<str>, Arc<str>);

impl ToValue for bool {
    #[inline(always)]
    fn to_value(&self) -> Value<'_> {
        Value::Bool(*self)
    }
}

impl<T: ToValue + ?Sized> ToValue for &T {
    #[inline(always)]
    fn to_value(&self) -> Value<'_> {
        T::to_value(self)
    }
}

impl<T: ToValue + ?Sized> ToValue for &mut T {
    #[inline(always)]
    fn to_value(&self) -> Value<'_> {
        T::to_value(self)
    }
}

impl<T: Number + ?Sized> Number for &T {
    #[inline(always)]
    fn to_f64(&self) -> f64 {
        T::to_f64(self)
    }
}
