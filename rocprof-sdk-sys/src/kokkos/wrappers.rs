//! Our callbacks. Kokkos calls each with the arguments that its interface describes.

use std::borrow::Cow;
use std::ffi::CStr;
use std::mem;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};

use super::{Event, Pointer, Space, TOOL, Text, View, Words};
use crate::guard;

static OTHER_WANTS_FENCES: AtomicBool = AtomicBool::new(true);
static FENCE: OnceLock<One<u32>> = OnceLock::new();

type Begin = unsafe extern "C-unwind" fn(Text, u32, *mut u64);
type Plain = unsafe extern "C-unwind" fn();
type One<T> = unsafe extern "C-unwind" fn(T);
type Two<T> = unsafe extern "C-unwind" fn(u32, T);
type Allocate = unsafe extern "C-unwind" fn(Space, Text, Pointer, u64);
type Copy = unsafe extern "C-unwind" fn(Space, Text, Pointer, Space, Text, Pointer, u64);

/// The callbacks before which Kokkos fences, for a tool that wants that.
const FENCED: std::ops::RangeInclusive<usize> = 4..=11;

pub(super) fn all() -> [(usize, *const ()); 21] {
    [
        (4, begin::<4> as _),
        (5, end::<5> as _),
        (6, begin::<6> as _),
        (7, end::<7> as _),
        (8, begin::<8> as _),
        (9, end::<9> as _),
        (10, push_region as _),
        (11, pop_region as _),
        (12, allocate::<12> as _),
        (13, allocate::<13> as _),
        (14, create_section as _),
        (15, section::<15> as _),
        (16, section::<16> as _),
        (17, section::<17> as _),
        (18, mark as _),
        (19, begin_deep_copy as _),
        (20, end_deep_copy as _),
        (21, begin::<21> as _),
        (22, end::<22> as _),
        (26, provide_interface as _),
        (27, request_settings as _),
    ]
}

/// Calls the other tool's callback, if it has one.
macro_rules! forward {
    ($index:expr, $type:ty, $($argument:expr),*) => {
        if let Some(address) = prepare($index) {
            // SAFETY: the other tool's callback has the type of ours, and gets our arguments.
            unsafe { mem::transmute::<usize, $type>(address)($($argument),*) }
        }
    };
}

#[inline]
fn prepare(index: usize) -> Option<usize> {
    let address = Some(TOOL.get()?.other.0[index]).filter(|&address| address != 0)?;
    if FENCED.contains(&index) && OTHER_WANTS_FENCES.load(Relaxed) {
        // SAFETY: Kokkos gave it for tools to call.
        FENCE.get().inspect(|fence| unsafe { fence(0) });
    }
    Some(address)
}

#[inline]
fn observe(event: Event<'_>) {
    guard::run(|| _ = TOOL.get().map(|tool| (tool.observer)(event)));
}

/// # Safety
/// `text` is a C string.
#[inline]
unsafe fn read<'a>(text: Text) -> Cow<'a, str> {
    // SAFETY: the caller's promise.
    let text = unsafe { CStr::from_ptr(text) };
    // Checking is quicker than converting.
    text.to_str()
        .map_or_else(|_| text.to_string_lossy(), Cow::from)
}

fn view<'a>(label: &'a str, space: &'a Space) -> View<'a> {
    let space = CStr::from_bytes_until_nul(&space.0).unwrap_or_default();
    let space = space.to_str().unwrap_or_default();
    View { label, space }
}

/// An id has a type of device in its top 8 bits, and the device's number in the next 7.
fn gpu(id: u32) -> Option<u32> {
    const CUDA_HIP_AND_SYCL: [u32; 3] = [2, 3, 7];
    (CUDA_HIP_AND_SYCL.contains(&(id >> 24))).then_some(id >> 17 & 0x7f)
}

unsafe extern "C-unwind" fn begin<const INDEX: usize>(label: Text, device: u32, id: *mut u64) {
    forward!(INDEX, Begin, label, device, id);
    // SAFETY: it is a label.
    let label = unsafe { read(label) };
    observe(match FENCED.contains(&INDEX) {
        true => Event::BeginKernel(&label, gpu(device)),
        false => Event::BeginFence(&label, gpu(device)),
    });
}

unsafe extern "C-unwind" fn end<const INDEX: usize>(id: u64) {
    observe(Event::End);
    forward!(INDEX, One<u64>, id);
}

unsafe extern "C-unwind" fn push_region(label: Text) {
    forward!(10, One<Text>, label);
    // SAFETY: it is a label.
    observe(Event::PushRegion(&unsafe { read(label) }));
}

unsafe extern "C-unwind" fn pop_region() {
    observe(Event::PopRegion);
    forward!(11, Plain,);
}

unsafe extern "C-unwind" fn allocate<const INDEX: usize>(
    space: Space,
    label: Text,
    address: Pointer,
    bytes: u64,
) {
    forward!(INDEX, Allocate, space, label, address, bytes);
    observe(Event::Allocate {
        // SAFETY: it is a label.
        view: view(&unsafe { read(label) }, &space),
        address: address.addr() as u64,
        bytes,
        is_free: INDEX == 13,
    });
}

unsafe extern "C-unwind" fn create_section(label: Text, id: *mut u32) {
    static LAST_ID: AtomicU32 = AtomicU32::new(0);
    // SAFETY: the id is the tool's to set. The other tool may set its own.
    unsafe { id.write(LAST_ID.fetch_add(1, Relaxed)) };
    forward!(14, unsafe extern "C-unwind" fn(Text, *mut u32), label, id);
    // SAFETY: the id has been set, and the text is a label.
    let (id, label) = unsafe { (id.read(), read(label)) };
    observe(Event::CreateSection(id, &label));
}

unsafe extern "C-unwind" fn section<const INDEX: usize>(id: u32) {
    forward!(INDEX, One<u32>, id);
    observe([
        Event::StartSection,
        Event::StopSection,
        Event::DestroySection,
    ][INDEX - 15](id));
}

unsafe extern "C-unwind" fn mark(label: Text) {
    forward!(18, One<Text>, label);
    // SAFETY: it is a label.
    observe(Event::Mark(&unsafe { read(label) }));
}

unsafe extern "C-unwind" fn begin_deep_copy(
    to_space: Space,
    to: Text,
    destination: Pointer,
    from_space: Space,
    from: Text,
    source: Pointer,
    bytes: u64,
) {
    forward!(
        19,
        Copy,
        to_space,
        to,
        destination,
        from_space,
        from,
        source,
        bytes
    );
    // SAFETY: both are labels.
    let (to, from) = unsafe { (read(to), read(from)) };
    let (to, from) = (view(&to, &to_space), view(&from, &from_space));
    observe(Event::BeginDeepCopy { to, from, bytes });
}

unsafe extern "C-unwind" fn end_deep_copy() {
    observe(Event::End);
    forward!(20, Plain,);
}

unsafe extern "C-unwind" fn provide_interface(len: u32, actions: Words<32>) {
    // SAFETY: the first action is the function that fences.
    if let Some(fence) = unsafe { mem::transmute::<usize, Option<One<u32>>>(actions.0[0]) } {
        FENCE.get_or_init(|| fence);
    }
    forward!(26, Two<Words<32>>, len, actions);
}

unsafe extern "C-unwind" fn request_settings(len: u32, wants_fences: *mut bool) {
    forward!(27, Two<*mut bool>, len, wants_fences);
    // SAFETY: it is the first of the settings, which are the tool's to change.
    OTHER_WANTS_FENCES.store(unsafe { wants_fences.replace(false) }, Relaxed);
}
