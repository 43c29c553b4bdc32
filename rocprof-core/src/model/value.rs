use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

/// A named value: an argument of a region or call, or a property of a device.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Argument {
    /// What the value is called.
    pub name: Arc<str>,
    /// The value.
    pub value: Value,
}

impl Argument {
    /// Names a value.
    #[doc(hidden)]
    pub fn new(name: impl Into<Arc<str>>, value: Value) -> Self {
        Self {
            name: name.into(),
            value,
        }
    }

    /// The value called `name` among `arguments`.
    pub fn find<'a>(arguments: &'a [Self], name: &str) -> Option<&'a Value> {
        arguments
            .iter()
            .find(|argument| &*argument.name == name)
            .map(|argument| &argument.value)
    }
}

/// A typed value. Floats are equal when their bits are.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Value {
    /// True or false.
    Bool(bool),
    /// A signed integer.
    Signed(i64),
    /// An unsigned integer.
    Unsigned(u64),
    /// A floating-point number.
    Float(f64),
    /// Text.
    Text(Arc<str>),
}

impl Value {
    /// The value, if it is an integer that is not negative.
    pub fn as_u64(&self) -> Option<u64> {
        match *self {
            Self::Signed(value) => value.try_into().ok(),
            Self::Unsigned(value) => Some(value),
            _ => None,
        }
    }

    fn key(&self) -> (u8, u64, &str) {
        match self {
            Self::Bool(value) => (0, u64::from(*value), ""),
            Self::Signed(value) => (1, value.cast_unsigned(), ""),
            Self::Unsigned(value) => (2, *value, ""),
            Self::Float(value) => (3, value.to_bits(), ""),
            Self::Text(text) => (4, 0, text),
        }
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl Eq for Value {}

impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.key().hash(state);
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(value) => value.fmt(f),
            Self::Signed(value) => value.fmt(f),
            Self::Unsigned(value) => value.fmt(f),
            Self::Float(value) => value.fmt(f),
            Self::Text(text) => text.fmt(f),
        }
    }
}
