//! The values that keep a region open.

mod async_fn;
mod context;
mod future;
mod scope;
mod task;

pub use self::async_fn::AsyncRegion;
pub use self::context::{Context, Entered};
pub use self::future::{FutureExt, InContext, InRegion};
pub use self::scope::Scope;
pub use self::task::{Task, TaskGuard};
