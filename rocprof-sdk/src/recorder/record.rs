use rocprof_profile::model::RegionId;

use super::WorkRecord;
use crate::clock::Ticks;
use crate::marker::Site;

/// What a thread tells the collector, besides ends and the begins of plain regions.
///
/// It goes through the buffer as it is, with a text after it. Where `site` is `None`, that text is
/// the name.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Record {
    Begin {
        site: Option<&'static Site>,
        serial: u64,
        ticks: Ticks,
    },
    Enter {
        site: Option<&'static Site>,
        id: RegionId,
        ticks: Ticks,
    },
    Barrier,
    Mark {
        site: Option<&'static Site>,
        ticks: Ticks,
    },
    Plot {
        site: Option<&'static Site>,
        value: f64,
        ticks: Ticks,
    },
    TaskBegin {
        site: Option<&'static Site>,
        serial: u64,
        ticks: Ticks,
    },
    TaskEnd {
        id: RegionId,
        ticks: Ticks,
        busy_ticks: i64,
    },
    Work(WorkRecord),
}
