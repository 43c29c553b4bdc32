//! What a program marks itself with. All of it ends in calls to the thread's recorder.

mod argument;
mod async_fn;
mod context;
mod future;
#[cfg(feature = "tracing")]
mod layer;
mod macros;
mod scope;
mod site;
mod task;

pub use self::argument::{Argument, Number, ToValue, Value, unraw};
pub use self::async_fn::AsyncRegion;
pub use self::context::{Context, Entered};
pub use self::future::{FutureExt, InContext, InRegion};
#[cfg(feature = "tracing")]
pub use self::layer::TracingLayer;
pub use self::scope::Scope;
pub(crate) use self::site::function_name;
pub use self::site::{Name, Site, SiteKind, SiteName};
pub use self::task::Task;
