use rocprof_profile::model::RegionId;

use super::{Enqueued, WorkRecord};
use crate::clock::Ticks;
use crate::codec::codec;
use crate::gpu::{Called, Launched};
use crate::marker::Site;

/// What a thread tells the collector, besides ends and the begins of plain regions.
///
/// It goes through the buffer with a text. Where `site` is `None`, that text is the name.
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

codec!(enum Record {
    0 => Begin { site, serial, ticks },
    1 => Enter { site, id, ticks },
    2 => Barrier,
    3 => Mark { site, ticks },
    4 => Plot { site, value, ticks },
    5 => TaskBegin { site, serial, ticks },
    6 => TaskEnd { id, ticks, busy_ticks },
    7 => Work(record),
});
codec!(enum WorkRecord {
    0 => Launch(launch, ticks),
    1 => Ignore { launch, kind },
    2 => Withdraw { launch },
    3 => Request(request, ticks),
    4 => Enqueue(enqueued),
    5 => Call(called),
    6 => Allocation(called),
    7 => CaptureNode(node),
});
codec!(struct Launched { id, kind, stream, kernel });
codec!(struct Enqueued { request, packet, launch, kernel, node });
codec!(struct Called { operation, correlation, start, end });
