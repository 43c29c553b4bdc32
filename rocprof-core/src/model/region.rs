use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::{Argument, Message, Thread, Timestamp};

/// A source location that opens regions, or makes marks or plots.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Site {
    /// The name of its regions, marks or plot.
    pub name: Arc<str>,
    /// What the name applies to.
    pub kind: SiteKind,
    /// The source file, or an empty string if unknown.
    pub file: Arc<str>,
    /// The line in `file`, or 0 if unknown.
    pub line: u32,
}

impl Site {
    /// A site whose source location is unknown.
    #[doc(hidden)]
    pub fn new(name: impl Into<Arc<str>>, kind: SiteKind) -> Self {
        Self {
            name: name.into(),
            kind,
            file: Arc::default(),
            line: 0,
        }
    }
}

/// What a site's name applies to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum SiteKind {
    /// The region, mark or plot alone.
    Plain,
    /// Also the kernels launched in the region (`#[profile_kernel]`).
    Kernel,
    /// A mark that ends a step (`Profiler::step`).
    Step,
    /// A framework's operator, such as `aten::mm`.
    Operator,
    /// The backward pass of an operator, under the forward operator's name.
    Backward,
    /// A module of a model, named by its whole path in the model.
    Module,
    /// An MPI call, under its C name.
    Mpi,
}

impl SiteKind {
    /// Whether it is an operator, its backward pass or a module, which a framework marks.
    pub fn is_framework(self) -> bool {
        matches!(self, Self::Operator | Self::Backward | Self::Module)
    }
}

/// A region's site and those of the regions around it. It displays as `outer/inner`.
#[derive(Debug)]
#[non_exhaustive]
pub struct RegionPath {
    /// The path of the enclosing region.
    pub parent: Option<Arc<RegionPath>>,
    /// The innermost site.
    pub site: Arc<Site>,
    /// How many sites the path has.
    pub depth: usize,
    /// Its index in the catalog that made it, or `usize::MAX`.
    pub(crate) index: usize,
    /// If it has a framework's sites, the path without them. That is `None` if nothing remains.
    pub(crate) stripped: Option<Option<Arc<RegionPath>>>,
}

impl RegionPath {
    /// The deepest path that an input may hold.
    #[doc(hidden)]
    pub const MAX_DEPTH: usize = 2048;

    pub(crate) fn new(parent: Option<Arc<Self>>, site: Arc<Site>) -> Self {
        let depth = parent.as_ref().map_or(0, |parent| parent.depth) + 1;
        let outer = parent.as_ref().and_then(Self::without_operators);
        let stripped = match site.kind.is_framework() {
            true => Some(outer.cloned()),
            false => (parent.as_ref().filter(|parent| parent.has_operators()))
                .map(|_| Some(Arc::new(Self::new(outer.cloned(), Arc::clone(&site))))),
        };
        Self {
            parent,
            site,
            depth,
            index: usize::MAX,
            stripped,
        }
    }

    /// Its index in the catalog that made it, or `usize::MAX`.
    #[doc(hidden)]
    #[inline]
    pub fn index(&self) -> usize {
        self.index
    }

    /// The innermost name.
    #[inline]
    pub fn name(&self) -> &str {
        &self.site.name
    }

    /// The sites, innermost first.
    pub fn sites(&self) -> impl Iterator<Item = &Arc<Site>> {
        std::iter::successors(Some(self), |path| path.parent.as_deref()).map(|path| &path.site)
    }

    /// Whether any of its sites is [a framework's](SiteKind::is_framework).
    #[inline]
    pub fn has_operators(&self) -> bool {
        self.stripped.is_some()
    }

    /// The path of the program's own regions: this one without operators and modules.
    #[inline]
    pub fn without_operators(self: &Arc<Self>) -> Option<&Arc<Self>> {
        self.stripped.as_ref().map_or(Some(self), Option::as_ref)
    }

    /// The innermost backward pass, or else the innermost operator.
    ///
    /// A module that runs again inside a backward pass, after a checkpoint, keeps its operators.
    pub fn operator(&self) -> Option<&Arc<Site>> {
        let mut operator = None;
        for site in self.sites() {
            match site.kind {
                SiteKind::Backward => return Some(site),
                SiteKind::Operator => _ = operator.get_or_insert(site),
                SiteKind::Module if operator.is_some() => break,
                _ => {}
            }
        }
        operator
    }

    /// The innermost module.
    pub fn module(&self) -> Option<&Arc<Site>> {
        self.sites().find(|site| site.kind == SiteKind::Module)
    }

    /// The innermost name that `#[profile_kernel]` gave.
    #[inline]
    pub fn given_name(&self) -> Option<&str> {
        self.sites()
            .find(|site| site.kind == SiteKind::Kernel)
            .map(|site| &*site.name)
    }
}

impl fmt::Display for RegionPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut names: Vec<&str> = self.sites().map(|site| &*site.name).collect();
        names.reverse();
        f.pad(&names.join("/"))
    }
}

/// Identifies a region within its process.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RegionId {
    /// The [`Thread::number`] of the thread that opened it.
    pub thread: u32,
    /// Increases with each region that the thread opens.
    pub serial: u64,
}

/// The region that something happened in.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Attribution {
    /// Which region.
    pub id: RegionId,
    /// Its path.
    pub path: Arc<RegionPath>,
}

impl Attribution {
    #[doc(hidden)]
    pub fn new(id: RegionId, path: Arc<RegionPath>) -> Self {
        Self { id, path }
    }
}

/// One execution of a marked block of code.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Region {
    /// Which region it is.
    pub id: RegionId,
    /// The region that it is nested in.
    pub parent: Option<RegionId>,
    /// Its name, and those of the regions around it.
    pub path: Arc<RegionPath>,
    /// The thread that opened it.
    pub thread: Arc<Thread>,
    /// When it began.
    pub start: Timestamp,
    /// When it ended, or else the last moment that it is known to have been open.
    pub end: Timestamp,
    /// Whether it ended.
    pub outcome: Outcome,
    /// For a task, the total time of its [`Visit`]s. A task is a region, such as an async
    /// function's, that is not on any thread's stack. `None` for other regions.
    pub busy: Option<Duration>,
    /// The arguments that it was opened with.
    pub arguments: Vec<Argument>,
    /// What an MPI call sent, received or took part in. It is known at the call's end.
    pub messages: Vec<Message>,
}

impl Region {
    /// A finished region with no parent and no arguments.
    #[doc(hidden)]
    pub fn new(
        id: RegionId,
        path: Arc<RegionPath>,
        thread: Arc<Thread>,
        start: Timestamp,
        end: Timestamp,
    ) -> Self {
        Self {
            id,
            parent: None,
            path,
            thread,
            start,
            end,
            outcome: Outcome::Finished,
            busy: None,
            arguments: Vec::new(),
            messages: Vec::new(),
        }
    }

    /// Its own name.
    #[inline]
    pub fn name(&self) -> &str {
        self.path.name()
    }

    /// The time from its start to its end.
    pub fn duration(&self) -> Duration {
        self.end.since(self.start)
    }

    /// The floating-point operations that `#[profile_kernel]` declared.
    pub fn flops(&self) -> Option<u64> {
        self.declared("flops")
    }

    /// The bytes that `#[profile_kernel]` declared.
    pub fn bytes(&self) -> Option<u64> {
        self.declared("bytes")
    }

    fn declared(&self, name: &str) -> Option<u64> {
        let is_kernel = self.path.site.kind == SiteKind::Kernel;
        Argument::find(&self.arguments, name)
            .filter(|_| is_kernel)?
            .as_u64()
    }
}

/// How a region ended. Only finished regions count in statistics.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Outcome {
    /// The program closed it.
    Finished,
    /// It was open when the capture ended.
    Open,
    /// Its end is unknown: its guard leaked, or the record of its end was lost.
    Abandoned,
}

/// A thread's time in a region that it does not own: one poll of a task, or an entered context.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Visit {
    /// The region visited.
    pub region: Attribution,
    /// The visiting thread.
    pub thread: Arc<Thread>,
    /// When it entered.
    pub start: Timestamp,
    /// When it left, or else the last moment that it is known to have been there.
    pub end: Timestamp,
    /// Whether it left.
    pub outcome: Outcome,
}

impl Visit {
    /// A visit that has not ended.
    #[doc(hidden)]
    pub fn new(region: Attribution, thread: Arc<Thread>, start: Timestamp, end: Timestamp) -> Self {
        Self {
            region,
            thread,
            start,
            end,
            outcome: Outcome::Open,
        }
    }
}

/// A named moment.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Mark {
    /// Where it was made, and its name.
    pub site: Arc<Site>,
    /// The thread that made it.
    pub thread: Arc<Thread>,
    /// When.
    pub time: Timestamp,
    /// The region that it was made in.
    pub region: Option<Attribution>,
    /// Its arguments.
    pub arguments: Vec<Argument>,
}

impl Mark {
    /// A mark outside any region, with no arguments.
    #[doc(hidden)]
    pub fn new(site: Arc<Site>, thread: Arc<Thread>, time: Timestamp) -> Self {
        Self {
            site,
            thread,
            time,
            region: None,
            arguments: Vec::new(),
        }
    }
}

/// One point of a named series.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Plot {
    /// Where it was made, and the series' name.
    pub site: Arc<Site>,
    /// The thread that made it.
    pub thread: Arc<Thread>,
    /// When.
    pub time: Timestamp,
    /// The value.
    pub value: f64,
}
