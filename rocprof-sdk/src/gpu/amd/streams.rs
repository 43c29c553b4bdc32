//! Streams' ids and names. As in rocprofv3, the null stream is 0 and the others count from 1.

use std::cell::Cell;
use std::sync::Mutex;

use rocprof_sdk_sys::rocprofiler::hip::{self, Stream};

use super::current;
use super::handles::Handles;
use crate::common::feed::{Feed, Report};
use crate::common::{IdMap, id_map, lock};

static STREAMS: Handles = Handles::new();
/// The names of live streams, which may have been given before the profile began.
static NAMES: Mutex<IdMap<String>> = Mutex::new(id_map());

thread_local!(static OWN_STREAM: Cell<Option<u64>> = const { Cell::new(None) });

#[inline]
pub(super) fn id(stream: Stream) -> Option<u64> {
    match stream {
        hip::NULL | hip::LEGACY => Some(0),
        hip::PER_THREAD => {
            OWN_STREAM.set(OWN_STREAM.get().or_else(|| Some(STREAMS.new_number())));
            OWN_STREAM.get()
        }
        Stream(address) => STREAMS.number(address),
    }
}

pub(super) fn on_create(stream: Stream) {
    // A device reset destroys streams without a call for each.
    on_destroy(stream);
    id(stream);
}

pub(super) fn on_destroy(Stream(address): Stream) {
    if let Some(id) = STREAMS.remove(address) {
        lock(&NAMES).remove(&id);
    }
}

pub(super) fn name(stream: Stream, name: &str) {
    if let Some(stream) = id(stream) {
        let name = name.to_owned();
        lock(&NAMES).insert(stream, name.clone());
        current::report(Report::StreamName { stream, name });
    }
}

/// Reports the names that were given before a new profile began.
pub(super) fn report_existing(feed: &Feed) {
    for (stream, name) in lock(&NAMES).clone() {
        feed.push(Report::StreamName { stream, name });
    }
}
