//! The types that the layers above share.

pub(crate) mod codec;
mod error;
pub(crate) mod feed;
mod id_map;
mod ids;
pub(crate) mod limits;
mod measurement;
pub(crate) mod record;
mod statistics;
mod sync;

pub(crate) use self::error::invalid;
pub use self::error::{Error, ErrorKind};
pub(crate) use self::id_map::{IdMap, id_map};
pub(crate) use self::ids::IdResolver;
pub use self::measurement::{MeasuredKernel, Measurement};
pub use self::statistics::{LiveStatistics, LiveTotal};
pub(crate) use self::sync::lock;
