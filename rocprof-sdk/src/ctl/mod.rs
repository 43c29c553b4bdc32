//! The profile's end of `rocprof-rs ctl`, and what the two ends say to each other.

mod protocol;
mod server;

pub use self::protocol::{Answer, EXPORT_VARIABLE, Field, Verb, socket_prefix};
pub(crate) use self::server::Server;
