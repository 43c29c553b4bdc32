//! MPI's profiling interface, for Open MPI and the MPICH family alike.
//!
//! Nothing here exports an MPI function. [`Mpi::intercept`] has each call that would reach the MPI
//! library reach a wrapper first. So the wrappers lie below the Fortran bindings and any other
//! tool, which call the library's C functions, and they see each call once.

#![allow(
    bindings_with_variant_name,
    reason = "the variants of `Parameter` are lower-case, and are always written with their type"
)]

mod abi;
mod call;
mod effect;
mod functions;
mod groups;
mod library;
mod parameters;
mod shared;
mod sizes;

pub use self::abi::{Handle, Object, ObjectKind, Status};
pub use self::call::Call;
pub use self::effect::{Access, Effect, Envelope, Mode};
pub use self::functions::{Function, functions};
pub use self::groups::Members;
pub use self::library::{Mpi, Search};
pub use self::shared::Shared;
