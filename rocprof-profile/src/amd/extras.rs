//! The extra fields that our exports add to AMD's records. AMD's readers ignore them.

use rocprof_core::model::{
    Attribution, Call, Dispatch, Launch, Outcome, Region, SiteKind, Transfer, Value,
};
#[cfg(any(feature = "json", feature = "rocpd"))]
use serde::{Deserialize, Serialize};

use super::range_id;
use crate::append::Append;

const FRAMEWORK_KINDS: [SiteKind; 3] = [SiteKind::Operator, SiteKind::Backward, SiteKind::Module];

/// The extra fields of a range or of GPU work. Zero and false are not written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "import", derive(Serialize, Deserialize), serde(default))]
pub(crate) struct Extras {
    /// The range is a `#[profile_kernel]` function's.
    pub(crate) names_kernels: bool,
    /// The range is a framework's: 1 and up for each of [`FRAMEWORK_KINDS`].
    pub(crate) framework: u8,
    /// The time that a task spent running.
    pub(crate) busy: u64,
    pub(crate) unended: Option<Unended>,

    pub(crate) launch_time: u64,
    /// The correlation id of the range that the work was launched in.
    pub(crate) region_id: u64,
    /// The graph and its node.
    pub(crate) graph: Option<[u64; 2]>,
    pub(crate) is_whole_graph: bool,
    /// The format requires these fields, so a placeholder was written.
    pub(crate) lacks_source: bool,
    pub(crate) lacks_stream: bool,
    pub(crate) lacks_queue: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(
    feature = "import",
    derive(Serialize, Deserialize),
    serde(rename_all = "lowercase")
)]
pub(crate) enum Unended {
    Open,
    Abandoned,
}

impl Extras {
    #[inline]
    pub(crate) fn of_region(region: &Region) -> Self {
        let busy = region.busy.unwrap_or_default().as_nanos();
        let kind = region.path.site.kind;
        let framework = FRAMEWORK_KINDS.iter().position(|&it| it == kind);
        Self {
            names_kernels: kind == SiteKind::Kernel,
            framework: framework.map_or(0, |position| position as u8 + 1),
            busy: busy.try_into().unwrap_or(u64::MAX),
            unended: match region.outcome {
                Outcome::Finished => None,
                Outcome::Open => Some(Unended::Open),
                _ => Some(Unended::Abandoned),
            },
            ..Self::default()
        }
    }

    pub(crate) fn site_kind(&self) -> SiteKind {
        let position = usize::from(self.framework).checked_sub(1);
        match position.and_then(|position| FRAMEWORK_KINDS.get(position)) {
            Some(&kind) => kind,
            None if self.names_kernels => SiteKind::Kernel,
            None => SiteKind::Plain,
        }
    }

    /// Whether the launch is known without the work's correlation id.
    pub(crate) fn has_launch_info(&self) -> bool {
        self.launch_time != 0 || self.region_id != 0
    }

    pub(crate) fn append_json(&self, out: &mut Vec<u8>) {
        out.push(b'{');
        let numbers = [
            ("framework", self.framework.into()),
            ("busy", self.busy),
            ("launch_time", self.launch_time),
            ("region_id", self.region_id),
        ];
        for (key, number) in numbers.into_iter().filter(|&(_, number)| number != 0) {
            out.raw("\"").raw(key).raw("\":").integer(number).raw(",");
        }
        let is = |unended| self.unended == Some(unended);
        let constants = [
            (self.names_kernels, r#""names_kernels":true,"#),
            (is(Unended::Open), r#""unended":"open","#),
            (is(Unended::Abandoned), r#""unended":"abandoned","#),
            (self.is_whole_graph, r#""is_whole_graph":true,"#),
            (self.lacks_source, r#""lacks_source":true,"#),
            (self.lacks_stream, r#""lacks_stream":true,"#),
            (self.lacks_queue, r#""lacks_queue":true,"#),
        ];
        for (_, member) in constants.into_iter().filter(|&(applies, _)| applies) {
            out.raw(member);
        }
        if let Some([graph, node]) = self.graph {
            out.raw(r#""graph":["#)
                .integer(graph)
                .raw(",")
                .integer(node)
                .raw("]");
        }
        out.pop_if(|last| *last == b',');
        out.push(b'}');
    }
}

/// The launch of some GPU work, in AMD's terms.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Origin<'a> {
    /// 0 for unattributed work.
    pub(crate) tid: u32,
    pub(crate) correlation: u64,
    pub(crate) region: Option<&'a Attribution>,
    pub(crate) extras: Extras,
}

/// Assigns correlation ids as rocprofv3 does: the API call's if traced, or else the range's.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Origins {
    pub(crate) calls_are_traced: bool,
}

impl Origins {
    #[inline]
    pub(crate) fn of_dispatch(self, dispatch: &Dispatch) -> Origin<'_> {
        let mut origin = self.of_launch(dispatch.launch.as_deref(), dispatch.correlation);
        origin.extras.graph = dispatch.graph.as_ref().map(|node| [node.graph, node.node]);
        origin.extras.is_whole_graph = dispatch.is_whole_graph();
        origin
    }

    pub(crate) fn of_transfer(self, transfer: &Transfer) -> Origin<'_> {
        self.of_launch(transfer.launch.as_deref(), transfer.correlation)
    }

    pub(crate) fn of_allocation(self, call: &Call) -> Origin<'_> {
        self.origin(call.thread.tid, 0, call.region.as_ref(), call.correlation)
    }

    #[inline]
    fn of_launch(self, launch: Option<&Launch>, correlation: u64) -> Origin<'_> {
        let (tid, time) = launch.map_or((0, 0), |launch| (launch.thread.tid, launch.time.nanos()));
        let region = launch.and_then(|launch| launch.region.as_ref());
        self.origin(tid, time, region, correlation)
    }

    #[inline]
    fn origin(
        self,
        tid: u32,
        launch_time: u64,
        region: Option<&Attribution>,
        own: u64,
    ) -> Origin<'_> {
        let range = region.map(|region| range_id(region.id));
        Origin {
            tid,
            correlation: range.filter(|_| !self.calls_are_traced).unwrap_or(own),
            region,
            extras: Extras {
                launch_time,
                region_id: range.unwrap_or(0),
                ..Extras::default()
            },
        }
    }
}

#[cfg(any(feature = "json", feature = "rocpd"))]
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct ProcessExtras {
    pub(crate) command: Vec<String>,
    pub(crate) rank: Option<u32>,
    pub(crate) gpu_backend: String,
    pub(crate) start_unix_nanos: u64,
    /// The notes on the recording.
    pub(crate) notes: Vec<String>,
    pub(crate) threads: Vec<(u32, String)>,
    pub(crate) streams: Vec<(u64, String)>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) tracing: Option<TracingExtras>,
}

/// When the GPU was not traced, in a profile with pauses or an overhead budget.
#[cfg(any(feature = "json", feature = "rocpd"))]
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct TracingExtras {
    pub(crate) traced_percent: f64,
    /// The start and the end of each stretch.
    pub(crate) untraced: Vec<[u64; 2]>,
    pub(crate) paused: Vec<[u64; 2]>,
    /// The budget, the cost, the span, and whether the cost was measured.
    pub(crate) overhead: Option<(f64, u64, u64, bool)>,
}

#[cfg(any(feature = "json", feature = "rocpd"))]
impl TracingExtras {
    fn new(run: &crate::Run) -> Option<Self> {
        use rocprof_core::model::saturating_nanos as nanos;

        let (coverage, overhead) = (&run.coverage, run.conclusion.overhead);
        (!coverage.is_complete() || overhead.is_some()).then(|| Self {
            traced_percent: 100.0 * run.traced_share(),
            untraced: coverage.untraced().map(|it| [it.start, it.end]).collect(),
            paused: coverage.pauses().map(|it| [it.start, it.end]).collect(),
            overhead: overhead
                .map(|it| (it.budget, nanos(it.cost), nanos(it.span), it.is_measured)),
        })
    }
}

#[cfg(any(feature = "json", feature = "rocpd"))]
impl ProcessExtras {
    pub(crate) fn new(run: &crate::Run) -> Self {
        let process = run.process();
        Self {
            command: process.command.clone(),
            rank: process.rank,
            gpu_backend: process.gpu_backend.clone(),
            start_unix_nanos: process.start_unix_nanos,
            notes: run.recording_notes(),
            tracing: TracingExtras::new(run),
            ..Self::default()
        }
    }
}

/// The C type that an argument is stored under, as text.
pub(crate) fn type_name(value: &Value) -> &'static str {
    match value {
        Value::Bool(_) => "bool",
        Value::Signed(_) => "int64_t",
        Value::Unsigned(_) => "uint64_t",
        Value::Float(_) => "double",
        _ => "char const*",
    }
}
