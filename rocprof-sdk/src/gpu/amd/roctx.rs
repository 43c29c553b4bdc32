//! What other libraries say to ROCTx.

use rocprof_sdk_sys::rocprofiler::hip::Stream;
use rocprof_sdk_sys::rocprofiler::roctx::RoctxHooks;

use super::streams;
use crate::gpu::markers;
use crate::gpu::started::RangeId;
use crate::recorder::RangeDomain;

pub(super) struct Listener;

impl RoctxHooks for Listener {
    fn mark(text: &str) {
        markers::mark(text);
    }

    fn push(text: &str) {
        markers::push(RangeDomain::Roctx, text);
    }

    fn pop() {
        markers::pop(RangeDomain::Roctx);
    }

    fn start(text: &str, range: u64) {
        markers::start(RangeId::Roctx(range), text);
    }

    fn stop(range: u64) {
        markers::stop(RangeId::Roctx(range));
    }

    /// As under rocprofv3, a pause for one thread holds for all.
    fn set_paused(paused: bool, _thread: u64) {
        markers::set_paused(paused);
    }

    fn name_thread(name: &str) {
        markers::name_thread(name);
    }

    fn name_stream(name: &str, stream: Stream) {
        streams::name(stream, name);
    }
}
