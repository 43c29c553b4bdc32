//! Makes regions of Kokkos's kernels, regions, copies and fences, and allocations of its views.

use std::collections::BTreeMap;
use std::env;
use std::sync::Mutex;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use rocprof_core::model::MemoryAction;
use rocprof_sdk_sys::kokkos::{self, Callbacks, Event, Linked, View};

use super::{Switch, is_under_run, notice};
use crate::Domain;
use crate::common::lock;
use crate::common::record::ViewMemory;
use crate::marker::{Argument, Name, Site, SiteKind, SiteName, Task};
use crate::options::Options;
use crate::os::warn;
use crate::recorder::{self, RangeDomain};

/// Under `rocprof-rs run`, the tool that the user has set. `tool/preload.c` puts it there.
const OTHER_TOOL: &str = "ROCPROF_RS__KOKKOS_TOOL";
/// The memory spaces that lie on a GPU.
const GPU_SPACES: [&str; 6] = [
    "Cuda",
    "CudaUVM",
    "HIP",
    "HIPManaged",
    "SYCLDeviceUSM",
    "SYCLSharedUSM",
];

pub(super) static WANTED: Switch = Switch::new();

static FENCE: Site = Site::new(SiteName::Given("Kokkos::fence"), SiteKind::Plain, "", 0);
static DEEP_COPY: Site = Site::new(SiteName::Given("Kokkos::deep_copy"), SiteKind::Plain, "", 0);
/// A process has one, which only kernels and fences name. Kokkos fences as it starts.
static DEVICE: AtomicU32 = AtomicU32::new(0);
/// Each section's name, and its task while it runs.
static SECTIONS: Mutex<BTreeMap<u32, (String, Option<Task>)>> = Mutex::new(BTreeMap::new());

pub(crate) fn is_wanted_by(options: &Options) -> bool {
    options.domains.contains(&Domain::Kokkos)
}

/// What the tool library's exports call.
pub(crate) fn callbacks() -> &'static Callbacks {
    kokkos::callbacks(observe, || {
        let other = Callbacks::load(&env::var(OTHER_TOOL).unwrap_or_default());
        let fail = |error| {
            warn(format_args!(
                "the program's own Kokkos tool does not run: {error}"
            ))
        };
        other.map_err(fail).unwrap_or(Callbacks::NONE)
    })
}

pub(super) fn attach() {
    let Some(linked) = Linked::get().filter(|_| !kokkos::is_attached() && !is_under_run()) else {
        return;
    };
    if linked.is_initialized() {
        notice(
            "Kokkos was not recorded, as it was initialised before the profile began: start the \
             profile first, or use `rocprof-rs run`",
        );
    } else if let Err(error) = linked.attach(observe) {
        notice(format!(
            "Kokkos was not recorded, as the program's own tool cannot be loaded: {error}"
        ));
    }
}

fn observe(event: Event<'_>) {
    let is_recording = WANTED.is_recording();
    let begin = |name, arguments: &[Argument<'_>]| {
        recorder::push_range(
            RangeDomain::KokkosCalls,
            is_recording.then_some(name),
            arguments,
        );
    };
    if let Event::BeginKernel(_, Some(device)) | Event::BeginFence(_, Some(device)) = event {
        DEVICE.store(device, Relaxed);
    }
    match event {
        Event::BeginKernel(label, _) if is_recording => {
            begin(recorder::name_of_kind(SiteKind::Kernel, label), &[])
        }
        Event::BeginKernel(label, _) => begin(Name::Text(label), &[]),
        Event::BeginFence(label, _) => begin(Name::Site(&FENCE), &[Argument::new("label", label)]),
        Event::BeginDeepCopy { to, from, bytes } => {
            let arguments = [
                Argument::new("to", to.label),
                Argument::new("to_space", to.space),
                Argument::new("from", from.label),
                Argument::new("from_space", from.space),
                Argument::new("bytes", &bytes),
            ];
            begin(Name::Site(&DEEP_COPY), &arguments);
        }
        Event::End => recorder::pop_range(RangeDomain::KokkosCalls),
        Event::PushRegion(label) => {
            let name = is_recording.then_some(Name::Text(label));
            recorder::push_range(RangeDomain::KokkosRegions, name, &[]);
        }
        Event::PopRegion => recorder::pop_range(RangeDomain::KokkosRegions),
        Event::Allocate {
            view: View { label, space },
            address,
            bytes,
            is_free,
        } if is_recording => {
            let memory = ViewMemory {
                action: if is_free {
                    MemoryAction::Free
                } else {
                    MemoryAction::Allocate
                },
                device: GPU_SPACES.contains(&space).then(|| DEVICE.load(Relaxed)),
                address,
                bytes,
            };
            recorder::view_memory(memory, [label, space]);
        }
        Event::Mark(label) if is_recording => recorder::mark(Name::Text(label), &[]),
        Event::CreateSection(id, label) => _ = lock(&SECTIONS).insert(id, (label.into(), None)),
        Event::StartSection(id) if is_recording => {
            if let Some((name, task)) = lock(&SECTIONS).get_mut(&id) {
                *task = Some(Task::named(name.clone().into(), &[]));
            }
        }
        Event::StopSection(id) => _ = lock(&SECTIONS).get_mut(&id).map(|(_, task)| task.take()),
        Event::DestroySection(id) => _ = lock(&SECTIONS).remove(&id),
        Event::Allocate { .. } | Event::Mark(_) | Event::StartSection(_) => {}
    }
}
