//! Records other libraries' ROCTx calls.

use rocprof_sdk_sys::rocprofiler::hip::Stream;
use rocprof_sdk_sys::rocprofiler::roctx::RoctxHooks;

use super::streams;
use crate::gpu::markers;
use crate::gpu::started::RangeId;
use crate::recorder::RangeDomain;

pub(super) struct Listener;

impl RoctxHooks for Listener {
    fn on_mark(text: &str) {
        markers::mark(text);
    }

    fn on_push(text: &str) {
        markers::push(RangeDomain::Roctx, text);
    }

    fn on_pop() {
        markers::pop(RangeDomain::Roctx);
    }

    fn on_start(text: &str, range: u64) {
        markers::start(RangeId::Roctx(range), text);
    }

    fn on_stop(range: u64) {
        markers::stop(RangeId::Roctx(range));
    }

    /// As under rocprofv3, a pause for one thread holds for all.
    fn on_pause(paused: bool, _thread: u64) {
        markers::set_paused(paused);
    }

    fn on_thread_name(name: &str) {
        markers::name_thread(name);
    }

    fn on_stream_name(name: &str, stream: Stream) {
        streams::name(stream, name);
    }
}
