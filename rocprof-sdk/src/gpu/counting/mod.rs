//! Decides what each dispatch counts, whoever's the GPU is.
//!
//! A back end describes its GPUs as [`Unit`]s. For each dispatch it asks [`Counting::choose`],
//! has the hardware count the [`Pass`] that it is given, and hands the values to that [`Job`].

mod legacy;
mod pass;
mod rotation;

use std::cell::RefCell;
use std::sync::{Arc, Mutex};

use hashbrown::HashMap;
use rocprof_core::NameStyle;
use rocprof_core::model::{Kernel, Reading};
use rocprof_profile::counters::{Item, Plan};

pub(crate) use self::legacy::{LegacyOutput, add_legacy_request, is_legacy_requested};
pub(crate) use self::pass::{Pass, Passes, Unit};
use self::rotation::Rotation;
use super::measure::Run;
use crate::common::{invalid, lock};
use crate::options::Options;
use crate::{Error, ErrorKind, recorder};

/// The requests of `measure` whose groups are remembered.
const MAX_REMEMBERED: usize = 256;

thread_local! {
    /// The run of a `measure`'s closure that this thread is in.
    static RUN: RefCell<Option<Arc<Run>>> = const { RefCell::new(None) };
}

/// What one profile counts.
#[derive(Debug)]
pub(crate) struct Counting {
    units: Vec<Arc<dyn Unit>>,
    rotation: Mutex<Rotation>,
    regions: Vec<String>,
    remembered: Mutex<HashMap<Vec<String>, Arc<Passes>>>,
}

/// What is known of a launch only on the thread that makes it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Origin {
    run: Option<Arc<Run>>,
    /// Whether the profile's own counters apply.
    is_counted: bool,
}

/// One dispatch's counting.
#[derive(Debug)]
pub(crate) struct Job {
    pub(crate) pass: Arc<Pass>,
    /// The run of a `measure` that it belongs to, and its index there.
    measured: Option<(Arc<Run>, usize)>,
}

impl Counting {
    /// Splits `plan` for each GPU. Also returns what the profile's readers should know.
    pub(crate) fn new(
        units: Vec<Arc<dyn Unit>>,
        plan: &Plan,
        options: &Options,
    ) -> Result<(Self, Vec<String>), Error> {
        let (rotation, notices) = Rotation::new(&units, plan, &options.filter)?;
        let counting = Self {
            units,
            rotation: Mutex::new(rotation),
            regions: options.counting.regions.clone(),
            remembered: Mutex::default(),
        };
        Ok((counting, notices))
    }

    /// Describes a launch that this thread is making.
    pub(crate) fn origin(&self) -> Origin {
        let is_wanted = |name: &str| self.regions.iter().any(|region| region == name);
        Origin {
            run: RUN.try_with(|run| run.borrow().clone()).ok().flatten(),
            is_counted: recorder::is_recording()
                && (self.regions.is_empty() || recorder::context().has_name(is_wanted)),
        }
    }

    /// Call it once for each dispatch, in their order. `describe` is for the kernel `kernel_id`.
    pub(crate) fn choose(
        &self,
        origin: &Origin,
        device: u32,
        kernel_id: u64,
        describe: impl Fn() -> Option<Kernel>,
    ) -> Option<Job> {
        let name = || {
            describe()
                .unwrap_or_default()
                .name(NameStyle::Demangled)
                .into_owned()
        };
        let mut rotation = lock(&self.rotation);
        let Some(run) = &origin.run else {
            let pass = rotation.next(device, kernel_id, origin.is_counted, name)?;
            return Some(Job {
                pass,
                measured: None,
            });
        };
        let (pass, index) = run.begin(device, rotation.name(kernel_id, name))?;
        let measured = Some((Arc::clone(run), index));
        Some(Job { pass, measured })
    }

    /// The groups that `counters` split into.
    pub(crate) fn passes(&self, counters: &[String]) -> Result<Arc<Passes>, Error> {
        let mut remembered = lock(&self.remembered);
        if let Some(passes) = remembered.get(counters) {
            return Ok(Arc::clone(passes));
        }
        let items: Result<Vec<Item>, _> = counters.iter().map(|it| it.parse()).collect();
        let items = items.map_err(invalid)?;
        let passes = Arc::new(Passes::split(&self.units, &items, &items)?);
        if remembered.len() == MAX_REMEMBERED {
            remembered.clear();
        }
        remembered.insert(counters.to_vec(), Arc::clone(&passes));
        Ok(passes)
    }
}

impl Job {
    /// Takes what the hardware counted: each input's instances, in the pass's order.
    pub(crate) fn complete(mut self, values: &[f64]) -> Vec<Reading> {
        let readings = self.pass.read(values);
        if let Some((run, index)) = self.measured.take() {
            run.end(index, Ok(readings.clone()));
        }
        readings
    }

    /// Says why it has no values.
    pub(crate) fn fail(mut self, error: Error) {
        if let Some((run, index)) = self.measured.take() {
            run.end(index, Err(error));
        }
    }
}

/// So that `measure` never waits for a job that is gone.
impl Drop for Job {
    fn drop(&mut self) {
        if let Some((run, index)) = self.measured.take() {
            run.end(
                index,
                Err(Error::new(ErrorKind::Gpu, "a kernel was not counted")),
            );
        }
    }
}

/// Has the launches that `launch` makes on this thread counted for `run`.
pub(crate) fn within(run: &Arc<Run>, launch: &mut dyn FnMut()) {
    struct Leave;
    impl Drop for Leave {
        fn drop(&mut self) {
            RUN.take();
        }
    }
    RUN.set(Some(Arc::clone(run)));
    let _leave = Leave;
    launch();
}

pub(crate) fn is_within_measure() -> bool {
    RUN.try_with(|run| run.borrow().is_some()).unwrap_or(false)
}
