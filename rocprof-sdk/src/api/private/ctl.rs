//! What the command needs to steer a running profile.

pub use crate::ctl::{Answer, EXPORT_VARIABLE, Field, Verb, socket_prefix};
