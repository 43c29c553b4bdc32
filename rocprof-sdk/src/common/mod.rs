//! The types that the layers above share.

pub(crate) mod codec;
mod error;
pub(crate) mod feed;
mod histogram;
mod id_map;
mod ids;
pub(crate) mod limits;
mod measurement;
mod prometheus;
pub(crate) mod record;
mod statistics;
mod sync;

pub(crate) use self::error::invalid;
pub use self::error::{Error, ErrorKind};
pub use self::histogram::Histogram;
pub(crate) use self::id_map::{IdMap, id_map};
pub(crate) use self::ids::IdResolver;
pub use self::measurement::{MeasuredKernel, Measurement};
pub use self::statistics::{LivePath, LiveStatistics, LiveTotal};
pub(crate) use self::sync::lock;
