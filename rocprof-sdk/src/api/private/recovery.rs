//! What the command needs to complete the captures of processes that die.

pub use crate::collector::recovery::{Journal, SiteCache};
pub use crate::journal::{VARIABLE, socket_name, variable_prefix};
