//! Turns what a program does through MPI, Kokkos and OpenMP into ordinary regions.
//!
//! Each is attached once, by the first profile that finds it in the process, and stays attached.
//! A process that has none of them is left as it is.

pub(crate) mod kokkos;
mod mpi;
pub(crate) mod openmp;
mod source;

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use crate::Domain;
use crate::options::Options;
use crate::recorder::{self, Message};

/// What to do when the program calls `MPI_Abort` with this code.
pub(crate) type OnAbort = fn(i32);

/// Whether the running profile wants one of them.
struct Switch(AtomicBool);

impl Switch {
    const fn new() -> Self {
        Self(AtomicBool::new(false))
    }

    #[inline]
    fn is_on(&self) -> bool {
        self.0.load(Relaxed)
    }

    #[inline]
    fn is_recording(&self) -> bool {
        self.is_on() && recorder::is_recording()
    }
}

/// Call it as a profile starts.
pub(crate) fn open(options: &Options, on_abort: OnAbort) {
    mpi::WANTED
        .0
        .store(options.domains.contains(&Domain::Mpi), Relaxed);
    kokkos::WANTED
        .0
        .store(kokkos::is_wanted_by(options), Relaxed);
    openmp::WANTED
        .0
        .store(openmp::is_wanted_by(options), Relaxed);
    attach(on_abort);
}

/// Call it during a profile, when the process may have loaded one of them.
pub(crate) fn attach(on_abort: OnAbort) {
    if mpi::WANTED.is_on() {
        mpi::attach(on_abort);
    }
    if kokkos::WANTED.is_on() {
        kokkos::attach();
    }
    if openmp::WANTED.is_on() {
        openmp::attach();
    }
}

/// Attaches those that take a tool only as they start, for a profile that is yet to come.
pub(crate) fn register(options: &Options) {
    if kokkos::is_wanted_by(options) {
        kokkos::attach();
    }
    if openmp::is_wanted_by(options) {
        openmp::attach();
    }
}

/// Call it as a profile ends.
pub(crate) fn close() {
    if mpi::WANTED.is_on() {
        mpi::close();
    }
    if openmp::WANTED.is_on() {
        openmp::close();
    }
}

fn notice(text: impl Into<String>) {
    recorder::post(Message::Notice(text.into()));
}

/// Whether the process is under `rocprof-rs run`, whose tool library Kokkos and OpenMP will load.
fn is_under_run() -> bool {
    let name = crate::marker::instances::TOOL_VARIABLE.to_str();
    name.is_ok_and(|name| std::env::var_os(name).is_some())
}
