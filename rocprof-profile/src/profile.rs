use std::fs::File;
use std::path::{Path, PathBuf};

use rocprof_core::model::{Dispatch, Event, Region};
use rocprof_core::{Error, Sink};

use crate::file::Input;
use crate::input::{self, Inputs};
use crate::progress::Observer;
use crate::selection::Selector;
use crate::{Clocks, Selection, Summarizer, Summary, View};

/// One or more profiles on disk, to be queried or exported.
///
/// It holds no events: each query reads the files again, as a stream.
///
/// ```no_run
/// use rocprof_profile::{Format, Profile};
///
/// let profile = Profile::open(["train.rocprof"])?;
/// println!("{}", profile.summary()?);
/// profile.export(Format::Perfetto, "train.pftrace")?;
/// # Ok::<(), rocprof_profile::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Profile {
    path: PathBuf,
    pub(crate) inputs: Inputs,
    pub(crate) view: View,
    pub(crate) selection: Option<Selection>,
    pub(crate) observer: Observer,
    pub(crate) clocks: Clocks,
}

impl Profile {
    /// Opens files, or folders of them, and reads just enough of each to know its format.
    ///
    /// The parts of a rotated capture make one profile, and so do a flight recorder's saves where
    /// they overlap. The files of AMD's profilers need the cargo feature `import`.
    ///
    /// It takes a list, also for one path:
    ///
    /// ```compile_fail,E0277
    /// rocprof_profile::Profile::open(std::path::Path::new("/runs/train.rocprof"));
    /// ```
    // Not `IntoIterator`: a `&Path` would be accepted, and iterate over its components.
    pub fn open<P: AsRef<Path>>(paths: impl AsRef<[P]>) -> Result<Self, Error> {
        let paths = paths.as_ref().iter();
        let paths: Vec<PathBuf> = paths.map(|path| path.as_ref().into()).collect();
        let first = paths
            .first()
            .ok_or(Error::not_a_profile("no path was given"))?;
        Ok(Self::new(first.clone(), input::discover(&paths)?))
    }

    /// The capture that is open for reading as `file`, after the `earlier` parts of its rotation.
    ///
    /// Nothing is read yet. Queries go through `file` and leave its position alone, so they work
    /// after `path` has been replaced or removed.
    #[doc(hidden)]
    pub fn from_capture(
        file: File,
        path: impl Into<PathBuf>,
        earlier: impl IntoIterator<Item = PathBuf>,
    ) -> Self {
        let path = path.into();
        let parts = earlier.into_iter().map(|part| Input::new(part, None));
        let last = Input::new(path.clone(), Some(file));
        Self::new(path, Inputs::capture(parts.chain([last]).collect()))
    }

    /// The files given to [`from_capture`](Self::from_capture), for another library instance.
    #[doc(hidden)]
    pub fn capture_files(&self) -> impl Iterator<Item = (&Path, Option<&File>)> {
        self.inputs
            .files()
            .map(|input| (&*input.path, input.handle()))
    }

    fn new(path: PathBuf, inputs: Inputs) -> Self {
        Self {
            path,
            inputs,
            view: View::default(),
            selection: None,
            observer: Observer::default(),
            clocks: Clocks::default(),
        }
    }

    /// Names and groups GPU work in this way, in summaries and exports.
    #[must_use]
    pub fn with_view(self, view: View) -> Self {
        Self { view, ..self }
    }

    /// Restricts every query to the events that `selection` keeps.
    #[must_use]
    pub fn with_selection(self, selection: Selection) -> Self {
        let selection = (!selection.keeps_all()).then_some(selection);
        Self { selection, ..self }
    }

    /// Shifts each process's times by its offset, in the exports that are timelines.
    #[doc(hidden)]
    #[must_use]
    pub fn with_clocks(self, clocks: Clocks) -> Self {
        Self { clocks, ..self }
    }

    #[doc(hidden)]
    pub fn view(&self) -> View {
        self.view
    }

    /// Whether the selection leaves out some GPUs.
    #[doc(hidden)]
    pub fn selects_devices(&self) -> bool {
        (self.selection.as_ref()).is_some_and(|selection| !selection.devices.is_empty())
    }

    /// Whether a selection leaves anything out.
    #[doc(hidden)]
    pub fn has_selection(&self) -> bool {
        self.selection.is_some()
    }

    /// False if the selection leaves out some processes, which must not be reported as missing.
    #[doc(hidden)]
    pub fn keeps_every_process(&self) -> bool {
        (self.selection.as_ref()).is_none_or(Selection::keeps_every_process)
    }

    /// The files that it is read from.
    #[doc(hidden)]
    pub fn inputs(&self) -> &Inputs {
        &self.inputs
    }

    /// Calls `observer` now and then during each query, with the share done, from 0 to 1.
    #[must_use]
    pub fn with_progress(self, observer: impl Fn(f64) + Send + Sync + 'static) -> Self {
        let observer = Observer::new(observer);
        Self { observer, ..self }
    }

    /// The capture's path, or the first path that was opened.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Sets the [`path`](Self::path), after which exports are named.
    #[doc(hidden)]
    pub fn with_path(self, path: PathBuf) -> Self {
        Self { path, ..self }
    }

    /// A line for each file in the folders that will not be read, with the reason.
    pub fn skipped(&self) -> &[String] {
        self.inputs.skipped()
    }

    /// Pushes every event into `sink`.
    pub fn read(&self, sink: &mut dyn Sink) -> Result<(), Error> {
        self.read_selected(self.selection.as_ref(), sink)
    }

    /// Its selection, which may keep everything.
    #[doc(hidden)]
    pub fn selection(&self) -> Selection {
        self.selection.clone().unwrap_or_default()
    }

    /// As [`read`](Self::read), with every event of the selected processes.
    #[doc(hidden)]
    pub fn read_whole_processes(&self, sink: &mut dyn Sink) -> Result<(), Error> {
        let selection = self.selection().of_processes();
        self.read_selected(Some(&selection).filter(|it| !it.keeps_all()), sink)
    }

    fn read_selected(
        &self,
        selection: Option<&Selection>,
        sink: &mut dyn Sink,
    ) -> Result<(), Error> {
        let Some(selection) = selection else {
            return self.inputs.read(&self.observer, sink);
        };
        let mut selector = Selector::new(selection, self.view, sink);
        self.inputs.read(&self.observer, &mut selector)?;
        selector.finish()
    }

    /// Every region, whatever its outcome, in the order of their starts.
    pub fn regions(&self) -> Result<Vec<Region>, Error> {
        let mut regions = Vec::new();
        self.read(&mut |event: Event<'_>| {
            if let Event::End(region) = event {
                regions.push(region.clone());
            }
        })?;
        regions.sort_by_key(|region| (region.start, region.id));
        Ok(regions)
    }

    /// Every run of a kernel, in the order of their starts.
    pub fn dispatches(&self) -> Result<Vec<Dispatch>, Error> {
        let mut dispatches = Vec::new();
        self.read(&mut |event: Event<'_>| {
            if let Event::Dispatch(dispatch) = event {
                dispatches.push(dispatch.clone());
            }
        })?;
        dispatches.sort_by_key(|dispatch| (dispatch.start, dispatch.id));
        Ok(dispatches)
    }

    /// The statistics, with notes on missing data.
    pub fn summary(&self) -> Result<Summary, Error> {
        let mut summarizer = Summarizer::new(self.view);
        self.read(&mut summarizer)?;
        Ok(summarizer.summary())
    }
}
