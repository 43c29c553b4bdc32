//! Simulated parallel jobs, whose true times are known.
//!
//! In each `step`, a rank spends 200 µs in `load`, launches a 600 µs kernel in `forward`, and waits
//! in `sync` for an all-reduce that ends 50 µs after the last rank has reached it.

use std::sync::Arc;

use rocprof_core::capture::{SiteHandle, Writer, trailer};
use rocprof_core::model::*;

use crate::budget::Budget;
use crate::support::Folder;

const SECOND: u64 = 1_000_000_000;
/// How much later each host booted than the next.
pub(crate) const BOOT_GAP: u64 = 1000 * SECOND;
/// How far each host's wall clock is ahead of the one before.
pub(crate) const WALL_ERROR: u64 = 3_000_000;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Link {
    Nccl,
    Mpi,
    /// The ranks wait in `sync`, where nothing is known to be a collective.
    Unnamed,
    /// The ranks never meet.
    None,
}

#[derive(Clone)]
pub(crate) struct Job {
    pub(crate) ranks: u32,
    pub(crate) ranks_a_host: u32,
    pub(crate) steps: usize,
    pub(crate) link: Link,
    /// Seeds the noise, and puts the job a minute after the one before.
    pub(crate) number: u32,
    /// Whether the processes know their ranks and the date, as rocprofv3's files do not.
    pub(crate) is_numbered: bool,
    /// What multiplies the time of a rank's `load`, `forward`, or `gap` before each step.
    pub(crate) pace: fn(u32, &str) -> f64,
    /// How many more nanoseconds a rank spends in `delayed_part` of a step.
    pub(crate) delay: fn(u32, usize) -> u64,
    /// `load`, or else `save`, which then ends each step.
    pub(crate) delayed_part: &'static str,
    /// How long the last rank's first step is put off.
    pub(crate) late_start: u64,
    pub(crate) load: &'static str,
    pub(crate) symbol: &'static str,
    /// Each kernel's reading of `SQ_WAVES`.
    pub(crate) waves: Option<f64>,
    /// Each rank's overhead budget. Tracing adds 300 µs to `load`, and a switch 5 ms.
    pub(crate) budgets: Vec<Budget>,
}

impl Default for Job {
    fn default() -> Self {
        Self {
            ranks: 8,
            ranks_a_host: 4,
            steps: 100,
            link: Link::Nccl,
            number: 0,
            is_numbered: true,
            pace: |_, _| 1.0,
            delay: |_, _| 0,
            delayed_part: "load",
            late_start: 0,
            load: "load",
            symbol: "_Z4gemmPf.kd",
            waves: None,
            budgets: Vec::new(),
        }
    }
}

impl Job {
    /// Writes `rank0.rocprof` and the others into `path`.
    pub(crate) fn write(&self, folder: &Folder, path: &str) {
        let mut random = fastrand::Rng::with_seed(self.number.into());
        let mut ranks: Vec<_> = (0..self.ranks).map(|it| Rank::new(self, it)).collect();
        ranks.last_mut().unwrap().now += self.late_start;
        for step in 0..self.steps {
            let arrivals: Vec<_> = ranks
                .iter_mut()
                .map(|it| it.work(step, &mut random))
                .collect();
            let last = *arrivals.iter().max().unwrap();
            for (rank, arrival) in ranks.iter_mut().zip(arrivals) {
                rank.meet(step, arrival, last + 50_000 + random.u64(..4000));
            }
        }
        for mut rank in ranks {
            let mut bytes = Vec::new();
            rank.writer.flush(|block| bytes.extend(block.bytes));
            bytes.extend(trailer(Ending::Finished, rank.at(rank.now)));
            folder.write(&format!("{path}/rank{}.rocprof", rank.number), bytes);
        }
    }
}

struct Rank<'a> {
    job: &'a Job,
    number: u32,
    writer: Writer,
    agent: Arc<Agent>,
    /// What its host's clock reads at the job's start.
    origin: u64,
    /// Nanoseconds since the job's start.
    now: u64,
    launches: u64,
    is_traced: bool,
}

impl<'a> Rank<'a> {
    fn new(job: &'a Job, number: u32) -> Self {
        let (host, began) = (
            u64::from(number / job.ranks_a_host),
            u64::from(job.number) * 60 * SECOND,
        );
        let origin = (host + 1) * BOOT_GAP + began;
        let mut process = Process::default();
        process.pid = 1000 * (job.number + 1) + number;
        process.host = format!("node{host}");
        process.start = Timestamp::from_nanos(origin);
        if job.is_numbered {
            process.rank = Some(number).filter(|_| job.ranks > 1);
            process.variables = vec![("WORLD_SIZE".into(), job.ranks.to_string())];
            process.start_unix_nanos = 1_700_000_000 * SECOND + began + host * WALL_ERROR;
        }
        let process = Arc::new(process);
        let mut agent = Agent::default();
        agent.process = process.clone();
        let mut writer = Writer::new(process.clone());
        writer.add_thread(Thread::new(process.clone(), 0, process.pid, "main").into());
        Self {
            job,
            number,
            writer,
            agent: Arc::new(agent),
            origin,
            now: 0,
            launches: 0,
            is_traced: true,
        }
    }

    fn at(&self, nanos: u64) -> Timestamp {
        Timestamp::from_nanos(self.origin + nanos)
    }

    /// Returns when its kernel ends.
    fn work(&mut self, step: usize, random: &mut fastrand::Rng) -> u64 {
        let (pace, number) = (self.job.pace, self.number);
        let mut take =
            |what, nanos: f64| (nanos * pace(number, what) * (0.97 + 0.06 * random.f64())) as u64;
        self.now += take("gap", 10e3);
        let overhead = self.follow_budget(step as u64);
        self.begin("step");
        self.begin(self.job.load);
        self.now += overhead;
        self.end(self.now + take("load", 200e3) + self.delay(step, "load"));
        self.begin("forward");
        let done = self.now + take("forward", 600e3);
        self.kernel(self.job.symbol, self.now, done);
        self.end(self.now + 5000);
        done
    }

    /// Switches tracing as the budget says, and returns what tracing costs this step.
    fn follow_budget(&mut self, step: u64) -> u64 {
        let Some(budget) = self.job.budgets.get(self.number as usize) else {
            return 0;
        };
        let was_traced = std::mem::replace(&mut self.is_traced, budget.traces(step));
        if was_traced != self.is_traced {
            let switch = TracingSwitch::new(self.at(self.now), self.is_traced);
            self.writer.tracing(switch);
        }
        match self.is_traced {
            true => 300_000,
            false => 5_000_000 * u64::from(was_traced || budget.traces(step + 1)),
        }
    }

    fn meet(&mut self, step: usize, arrival: u64, end: u64) {
        self.begin("sync");
        if self.job.link == Link::Nccl {
            self.kernel("ncclDevKernel_AllReduce_Sum_f32_RING_LL", arrival, end);
            self.end(end);
        } else if self.job.link == Link::Unnamed {
            self.end(end);
        } else {
            self.end(arrival);
        }
        if self.job.link == Link::Mpi {
            self.begin("MPI_Allreduce");
            self.end(end);
        }
        if self.job.delayed_part == "save" {
            self.begin("save");
            self.end(self.now + self.delay(step, "save"));
        }
        self.end(self.now);
    }

    fn delay(&self, step: usize, part: &str) -> u64 {
        (self.job.delay)(self.number, step) * u64::from(part == self.job.delayed_part)
    }

    fn begin(&mut self, name: &str) {
        let site = SiteHandle::new(Site::new(name, SiteKind::Plain).into(), 0);
        let time = self.at(self.now);
        let mut thread = self.writer.thread(0).unwrap();
        thread.begin(&site, thread.last_serial() + 1, time, &[]);
    }

    fn end(&mut self, nanos: u64) {
        self.now = nanos;
        let time = self.at(nanos);
        self.writer.thread(0).unwrap().end(time);
    }

    fn kernel(&mut self, symbol: &str, start: u64, end: u64) {
        if !self.is_traced {
            return;
        }
        self.launches += 1;
        let [now, start, end] = [self.now, start, end].map(|nanos| self.at(nanos));
        let mut thread = self.writer.thread(0).unwrap();
        let launcher = thread.thread().clone();
        let mut launch = Launch::new(self.launches, LaunchKind::Kernel, launcher, now);
        launch.region = thread.region();
        let launch = Arc::new(launch);
        thread.launch(&launch);

        let mut kernel = Kernel::default();
        (kernel.id, kernel.symbol) = (symbol.len() as u64, symbol.into());
        let mut dispatch = Dispatch::new(kernel.into(), self.agent.clone(), start, end);
        (dispatch.id, dispatch.correlation) = (launch.id, launch.id);
        dispatch.launch = Some(launch);
        let counter = Arc::new(Counter::new("SQ_WAVES", Aggregation::Sum));
        dispatch.counters = Vec::from_iter(self.job.waves.map(|it| Reading::new(counter, it)));
        self.writer.dispatch(&dispatch);
    }
}
