//! Makes a profile, and reads all of it back.

use std::path::Path;
use std::pin::Pin;
use std::task::{self, Waker};
use std::time::{Duration, Instant};
use std::{fs, thread};

use rocprof::model::{
    Argument, Conclusion, Event, Loss, Mark, Outcome, Plot, Region, Value, Visit,
};
use rocprof::{Builder, Gpu, Profile, Profiler, WhenFull};

/// Where [`builder`] sends the capture.
pub(crate) const CAPTURE: &str = "run.rocprof";
pub(crate) const HOUR: Duration = Duration::from_secs(3600);

/// Options under which nothing depends on the machine, or on its load.
pub(crate) fn builder() -> Builder {
    Profiler::builder()
        .output(CAPTURE)
        .gpu(Gpu::None)
        .when_full(WhenFull::Wait)
}

pub(crate) fn start() -> Profiler {
    builder().start().unwrap()
}

pub(crate) fn record(work: impl FnOnce()) -> Recording {
    let profiler = start();
    work();
    Recording::finish(profiler)
}

/// Records `count` empty regions.
pub(crate) fn tick(count: u64) {
    for _ in 0..count {
        let _tick = rocprof::scope!("tick");
    }
}

/// Records marks numbered from `first`, each of which adds about a kilobyte to a capture.
pub(crate) fn write_kilobytes(first: u64, count: u64) {
    for number in first..first + count {
        rocprof::mark!("kilobyte", number = number, text = format!("{number:1000}"));
    }
}

/// Polls once, and says whether that finished the future.
pub(crate) fn poll(future: Pin<&mut impl Future>) -> bool {
    let mut context = task::Context::from_waker(Waker::noop());
    future.poll(&mut context).is_ready()
}

#[track_caller]
pub(crate) fn wait_until(mut is_so: impl FnMut() -> bool) {
    let start = Instant::now();
    while !is_so() {
        assert!(start.elapsed().as_secs() < 60, "it never became so");
        thread::sleep(Duration::from_millis(5));
    }
}

/// The names in a folder, in order.
pub(crate) fn files_in(folder: impl AsRef<Path>) -> Vec<String> {
    let entries = fs::read_dir(folder).unwrap();
    let mut names: Vec<_> = entries
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect();
    names.sort();
    names
}

/// `key=value` for each argument.
pub(crate) fn listed(arguments: &[Argument]) -> String {
    let pairs = arguments.iter().map(|a| format!("{}={}", a.name, a.value));
    pairs.collect::<Vec<_>>().join(" ")
}

/// Every event of one profile.
#[derive(Debug, Default)]
pub(crate) struct Recording {
    /// In the order of their starts.
    pub(crate) regions: Vec<Region>,
    pub(crate) visits: Vec<Visit>,
    pub(crate) marks: Vec<Mark>,
    pub(crate) plots: Vec<Plot>,
    pub(crate) conclusion: Conclusion,
}

impl Recording {
    #[track_caller]
    pub(crate) fn finish(profiler: Profiler) -> Self {
        Self::of(&profiler.finish().unwrap())
    }

    #[track_caller]
    pub(crate) fn open(path: impl AsRef<Path>) -> Self {
        Self::of(&Profile::open([path]).unwrap())
    }

    /// Waits for a capture that is being written to hold what is wanted.
    #[track_caller]
    pub(crate) fn wait_for(path: impl AsRef<Path>, is_wanted: impl Fn(&Self) -> bool) {
        wait_until(|| {
            let so_far = Profile::open([&path]).and_then(|profile| Self::read(&profile));
            so_far.is_ok_and(|recording| is_wanted(&recording))
        });
    }

    #[track_caller]
    pub(crate) fn of(profile: &Profile) -> Self {
        let recording = Self::read(profile).unwrap();
        assert_eq!(recording.conclusion.damage, []);
        recording
    }

    fn read(profile: &Profile) -> Result<Self, rocprof::profile::Error> {
        let (mut recording, mut profiles) = (Self::default(), 0);
        profile.read(&mut |event: Event<'_>| match event {
            Event::Process(_) => profiles += 1,
            Event::End(region) => recording.regions.push(region.clone()),
            Event::Leave(visit) => recording.visits.push(visit.clone()),
            Event::Mark(mark) => recording.marks.push(mark.clone()),
            Event::Plot(plot) => recording.plots.push(plot.clone()),
            Event::Conclusion(conclusion) => recording.conclusion = conclusion.clone(),
            _ => {}
        })?;
        assert!(profiles <= 1, "{profiles} profiles are mixed");
        recording.regions.sort_by_key(|it| (it.start, it.id));
        Ok(recording)
    }

    /// Each region's path, with its outcome unless it finished.
    pub(crate) fn paths(&self) -> Vec<String> {
        let describe = |region: &Region| match region.outcome {
            Outcome::Finished => region.path.to_string(),
            outcome => format!("{} ({outcome:?})", region.path),
        };
        self.regions.iter().map(describe).collect()
    }

    /// Each mark's name after its region's path. A launch is attributed just as a mark is.
    pub(crate) fn mark_paths(&self) -> Vec<String> {
        let describe = |mark: &Mark| match &mark.region {
            Some(region) => format!("{}/{}", region.path, mark.site.name),
            None => mark.site.name.to_string(),
        };
        let mut marks: Vec<_> = self.marks.iter().collect();
        marks.sort_by_key(|mark| mark.time);
        marks.into_iter().map(describe).collect()
    }

    /// The `number` argument of each mark that has one.
    pub(crate) fn mark_numbers(&self) -> Vec<u64> {
        let number =
            |mark: &Mark| Argument::find(&mark.arguments, "number").and_then(Value::as_u64);
        self.marks.iter().filter_map(number).collect()
    }

    /// The only region of this name.
    #[track_caller]
    pub(crate) fn region(&self, name: &str) -> &Region {
        let mut named = self.regions.iter().filter(|region| region.name() == name);
        match (named.next(), named.next()) {
            (Some(region), None) => region,
            _ => panic!("not just one {name:?} in {:?}", self.paths()),
        }
    }

    /// How many regions of this name finished.
    pub(crate) fn finished(&self, name: &str) -> u64 {
        let counts = |it: &&Region| it.name() == name && it.outcome == Outcome::Finished;
        self.regions.iter().filter(counts).count() as u64
    }

    pub(crate) fn losses(&self) -> Vec<(Loss, u64)> {
        self.conclusion.losses.iter().collect()
    }
}
