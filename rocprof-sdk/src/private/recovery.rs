//! What the command needs to complete the captures of processes that die.

pub use crate::journal::{VARIABLE, socket_name};
pub use crate::recovery::{Journal, SiteCache};
