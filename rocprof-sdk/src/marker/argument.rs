//! The typed values that regions and marks carry.

use std::borrow::Cow;
use std::rc::Rc;
use std::sync::Arc;

/// A named value.
#[derive(Clone, Copy, Debug)]
pub struct Argument<'a> {
    pub(crate) name: &'static str,
    pub(crate) value: Value<'a>,
}

impl<'a> Argument<'a> {
    /// Names a value.
    #[inline(always)]
    pub fn new(name: &'static str, value: &'a (impl ToValue + ?Sized)) -> Self {
        Self {
            name,
            value: value.to_value(),
        }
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
