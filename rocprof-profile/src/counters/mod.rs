//! Hardware counters, independent of any GPU: what to collect, and how to derive metrics.
//!
//! A [`Plan`] says which counters to collect for which kernels. Each name in it is an [`Item`],
//! which compiles against a GPU's [`Vocabulary`] to a [`Metric`]: the counters that it needs, and
//! the arithmetic that turns their values into a [`Reading`](rocprof_core::model::Reading).

mod compile;
mod definitions;
mod expression;
#[cfg(feature = "counter-files")]
mod files;
mod item;
#[cfg(feature = "import")]
pub(crate) mod layout;
mod metric;
mod names;
mod node;
mod plan;
mod presets;

#[cfg(test)]
mod tests;

#[cfg(feature = "import")]
pub(crate) use definitions::is_property;
pub use definitions::{Definition, Definitions};
pub use expression::Expression;
pub use item::Item;
pub use metric::{Input, Meaning, Metric, Shape, Vocabulary};
pub use plan::{Filter, Group, Plan, Trace};
pub use presets::PRESETS;
