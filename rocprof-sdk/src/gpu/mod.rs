//! What a GPU back end is, and which there are.
//!
//! A back end only translates its vendor's records. On the launching thread it calls
//! [`recorder::launch`](crate::recorder::launch). When the work has run it pushes a
//! [`Report`](crate::common::feed::Report) with the same launch id into its [`Feed`]. The collector joins the two.

mod amd;
pub(crate) mod counting;
mod diagnosis;
mod hooks;
pub(crate) mod markers;
pub(crate) mod measure;
mod nvidia;
mod search;
mod started;

use std::ffi::OsString;
use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use rocprof_profile::counters::Definitions;

pub use self::amd::ROCTX_SUFFIX;
pub(crate) use self::amd::{forward_tables, roctx_function};
use self::counting::Counting;
use self::diagnosis::Diagnosis;
pub use self::diagnosis::Diagnostics;
pub(crate) use self::hooks::Hooks;
pub(crate) use self::nvidia::{is_deferring, on_nvtx, stop_deferring};
use crate::common::IdResolver;
use crate::common::feed::Feed;
use crate::options::{Domain, Gpu, Options};
use crate::{Error, ErrorKind};

/// In the order that `Gpu::Auto` tries them.
const VENDORS: &[Vendor] = &[amd::VENDOR, nvidia::VENDOR];

const SERIALISED: &str = "kernels were serialised while they were counted: they did not overlap, \
    and each launch took longer than it otherwise does";

struct Vendor {
    choice: Gpu,
    /// Does, at load, whatever has to precede the vendor's runtime.
    register: fn(&Options) -> Result<(), Error>,
    /// A back end for one profile, not yet tracing. An error means a GPU that cannot be traced.
    open: fn(&Options, &Arc<Feed>) -> Result<Opened, Error>,
    /// Why tracing does or does not work here. It starts no runtime.
    diagnose: fn() -> Diagnosis,
    /// The counters of each kind of GPU here.
    counters: fn() -> Result<Vec<Definitions>, Error>,
    /// The variables that have the vendor's runtime load the tool library at this path.
    inject: fn(&Path) -> Vec<(&'static str, OsString)>,
}

pub(crate) enum Opened {
    Backend(Arc<dyn Backend>),
    /// There is no such GPU, for this reason.
    Absent(String),
}

/// One vendor's tracing, for one profile. Only the switches are used off the collector's thread.
pub(crate) trait Backend: IdResolver {
    /// The vendor's library and its version.
    fn description(&self) -> String;

    /// A vendor's runtime is starting, and has loaded the tool library.
    fn runtime_starts(&self) {}

    /// Starts or stops tracing new launches. Work in flight is still reported.
    fn set_tracing(&self, is_on: bool) -> Result<(), Error>;

    /// What an overhead budget must know about stopping and starting.
    fn switching(&self) -> Switching {
        Switching::default()
    }

    /// Tracing has stopped for good, so that new work must not prolong the wait for what is in flight.
    fn before_finish(&self) {}

    /// Has the vendor hand over what has finished, without waiting for the GPU.
    fn poll(&self) {}

    /// Whether the vendor holds records that it has yet to hand over.
    fn holds_records(&self) -> bool {
        false
    }

    /// The packets that have been requested, and that the vendor has yet to enqueue.
    fn queued(&self) -> Vec<Queued> {
        Vec::new()
    }

    /// Waits for the launches so far to be enqueued. False if no kernel ends within the timeout.
    fn wait_until_enqueued(&self, _timeout: Duration) -> bool {
        true
    }

    /// What decides each dispatch's counters. An error says why nothing can be counted.
    fn counting(&self) -> Result<&Counting, Error>;

    /// Begins or ends one call of `measure`. Several threads may be in one.
    fn set_measuring(&self, is_on: bool) -> Result<(), Error>;

    /// The thread traces of the kernels that the closure launches on this thread.
    #[cfg(feature = "instructions")]
    fn measure_traces(
        &self,
        _trace: &crate::ThreadTrace,
        _timeout: Duration,
        _launch: &mut dyn FnMut(),
    ) -> Result<Vec<rocprof_profile::trace::Trace>, Error> {
        Err(Error::new(
            ErrorKind::Gpu,
            "only AMD's GPUs have thread trace",
        ))
    }

    /// Ends the profile. Nothing that was launched in it may reach a later one's feed.
    fn close(&self);
}

/// As a supertrait, `Debug` would link the formatting of all that a back end holds.
impl fmt::Debug for dyn Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.description())
    }
}

/// See [`Backend::switching`].
#[derive(Debug, Default)]
pub(crate) struct Switching {
    /// Whether the vendor still traces, after a request to stop.
    pub(crate) is_stopping: bool,
    /// How long to wait before tracing again, so that stopping will be free of lasting cost.
    pub(crate) least_rest: Duration,
    /// Why launches cost something even while they are not traced.
    pub(crate) residual_cost: Option<String>,
}

/// A packet that waits for room in the GPU's queue.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Queued {
    /// Its id, which no launch has.
    pub(crate) packet: u64,
    pub(crate) request: u64,
    /// `None` while it cannot be read, and so may be no kernel at all.
    pub(crate) kernel: Option<u64>,
}

/// Finds the back end for a profile.
pub(crate) fn open(options: &Options, feed: &Arc<Feed>) -> Result<Opened, Error> {
    markers::listen(options.domains.contains(&Domain::Markers));
    let mut reasons = Vec::new();
    for vendor in chosen(options) {
        match (vendor.open)(options, feed) {
            Ok(Opened::Absent(reason)) => reasons.push(reason),
            Ok(backend) => return Ok(backend),
            Err(error) if error.kind() == ErrorKind::InvalidOption => return Err(error),
            Err(error) => {
                let message = format!("{error}. To record the host alone, set ROCPROF_RS_GPU=none");
                return Err(Error::new(error.kind(), message));
            }
        }
    }
    let reason = match options.gpu {
        Gpu::None => "GPU tracing is turned off".to_owned(),
        _ => format!("no GPU was found ({})", reasons.join("; ")),
    };
    if options.require_gpu {
        return Err(Error::new(
            ErrorKind::Gpu,
            format!("a GPU is required, but {reason}"),
        ));
    }
    Ok(Opened::Absent(reason))
}

/// Makes ready for a profile that may start at any later time.
pub(crate) fn register(options: &Options) -> Result<(), Error> {
    chosen(options).try_for_each(|vendor| (vendor.register)(options))
}

/// The variables that have each vendor's runtime here load the tool library at `tool`.
pub(crate) fn injection(tool: &Path) -> Vec<(&'static str, OsString)> {
    VENDORS
        .iter()
        .flat_map(|vendor| (vendor.inject)(tool))
        .collect()
}

/// Examines the machine, for each vendor.
pub fn diagnose() -> Diagnostics {
    Diagnostics::new(VENDORS.iter().map(|vendor| (vendor.diagnose)()).collect())
}

/// The counters of each kind of GPU in the machine.
///
/// # Errors
/// If there is no GPU, or its vendor's library cannot tell.
pub fn list_counters() -> Result<Vec<Definitions>, Error> {
    let options = Options::default().resolve()?;
    let lists: Vec<_> = chosen(&options)
        .map(|it| (it.counters)())
        .collect::<Result<_, _>>()?;
    let message = "no GPU was found (see `rocprof-rs doctor`): give --definitions FILE --arch ARCH";
    let listed = Some(lists.concat()).filter(|all| !all.is_empty());
    listed.ok_or_else(|| Error::new(ErrorKind::Gpu, message))
}

fn chosen(options: &Options) -> impl Iterator<Item = &'static Vendor> {
    VENDORS
        .iter()
        .filter(|vendor| [Gpu::Auto, vendor.choice].contains(&options.gpu))
}
