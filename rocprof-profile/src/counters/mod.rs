//! Hardware counters apart from any GPU: what to collect, and how metrics derive from it.
//!
//! A [`Plan`] says which counters to collect for which kernels. Each name in it is an [`Item`],
//! which compiles against a GPU's [`Vocabulary`] to a [`Metric`]: the counters that it needs, and
//! the arithmetic that turns their values into a [`Reading`](crate::model::Reading).

mod compile;
mod definitions;
#[cfg(feature = "import")]
mod derive;
mod expression;
#[cfg(feature = "counter-files")]
mod files;
mod item;
mod metric;
mod names;
mod node;
mod plan;
mod presets;
#[cfg(feature = "import")]
pub(crate) mod recorded;
#[cfg(test)]
mod tests;

pub use definitions::{Definition, Definitions};
#[cfg(feature = "import")]
pub use derive::{Derivation, Derived};
pub use expression::Expression;
pub use item::Item;
pub use metric::{Input, Meaning, Metric, Shape, Vocabulary};
pub use plan::{Filter, Group, Plan, Trace};
pub use presets::PRESETS;
