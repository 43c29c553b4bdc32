//! A profile's life: what starts it, what controls it, and what ends it at exit or at a fork.

mod children;
mod control;
pub(crate) mod instances;
mod lifecycle;
mod local;
mod profile;
mod start;
pub(crate) mod startup;
mod steering;
pub(crate) mod tool;

pub(crate) use self::control::Control;
pub(crate) use self::local::{has_started, running, start};
