use rocprof_core::capture::Writer;
use rocprof_core::model::{Agent, Kernel, Launch, LaunchKind, Site, SiteKind, Thread};

use super::*;

const SECOND: u64 = 1_000_000_000;

fn at(nanos: u64) -> Timestamp {
    Timestamp::from_nanos(nanos)
}

/// One thread, whose steps each launch from a region inside them.
struct Program {
    statistics: Statistics,
    writer: Writer,
}

impl Program {
    fn new() -> Self {
        let mut writer = Writer::new(Arc::default());
        writer.add_thread(Arc::new(Thread::new(Arc::default(), 0, 0, "")));
        let statistics = Statistics::default();
        Self { statistics, writer }
    }

    /// A step of 50 ns. It makes one launch, if it has a `kind`.
    fn step(&mut self, start: u64, kind: Option<LaunchKind>) -> Option<Arc<Launch>> {
        let (mut out, mut stack) = (self.writer.thread(0).unwrap(), PathStack::default());
        for name in ["step", "launch"] {
            let row = self.statistics.row(name);
            let site = SiteHandle::new(Site::new(name, SiteKind::Plain).into(), row);
            out.begin(&site, out.last_serial() + 1, at(start), &[]);
            stack.push(self.statistics.path(stack.innermost(), row));
        }
        let launch = kind.map(|kind| {
            self.statistics.add_launch(out.regions().zip(stack.iter()));
            let mut launch = Launch::new(0, kind, Arc::clone(out.thread()), at(start));
            launch.region = out.region();
            Arc::new(launch)
        });
        for nanos in [10, 50] {
            let (id, began) = out.end(at(start + nanos)).unwrap();
            self.statistics.add_region(|| id, stack.pop(), began, nanos);
        }
        launch
    }

    fn run(&mut self, launch: &Option<Arc<Launch>>, start: u64, nanos: u64) {
        let (kernel, agent) = (Arc::<Kernel>::default(), Arc::<Agent>::default());
        let mut dispatch = Dispatch::new(kernel, agent, at(start), at(start + nanos));
        dispatch.launch.clone_from(launch);
        self.statistics.add_dispatch(&dispatch);
    }

    /// The count and total of a path's GPU histogram.
    fn gpu(&mut self, path: &str, waiting: &[Option<Arc<Launch>>], now: u64) -> (u64, u128) {
        let regions = waiting.iter().flatten().flat_map(|it| &it.region);
        let waiting = regions.map(|region| region.id);
        (self.statistics).settle([].into_iter(), waiting, Some(at(now)));
        let totals = self.statistics.snapshot(Losses::default());
        let gpu = &totals.path(path).unwrap().gpu;
        (gpu.count(), gpu.total().as_nanos())
    }
}

#[test]
fn a_call_counts_once_its_work_has_come_and_as_zero_if_it_has_none() {
    let mut program = Program::new();
    let [quick, slow] = [100, 200].map(|start| program.step(start, Some(LaunchKind::Kernel)));
    program.step(300, None);
    program.run(&quick, 400, 7);
    for _ in 0..2 {
        assert_eq!(
            program.gpu("step", std::slice::from_ref(&slow), 500),
            (2, 7)
        );
    }
    program.run(&slow, 500, 1000);
    assert_eq!(program.gpu("step", &[], 2000), (3, 1007));
    assert_eq!(program.gpu("step/launch", &[], 2000), (3, 1007));
}

#[test]
fn only_wholly_traced_calls_count() {
    let mut program = Program::new();
    for (time, is_on) in [(220, false), (420, true)] {
        (program.statistics).switch_tracing(TracingSwitch::new(at(time), is_on));
    }
    for (start, nanos) in [(100, 1), (200, 10), (300, 0), (400, 0), (500, 100)] {
        let launch = program.step(start, (nanos > 0).then_some(LaunchKind::Kernel));
        program.run(&launch, 1000, nanos);
    }
    assert_eq!(program.gpu("step", &[], 2000), (2, 101));
    // The second launch's own region had ended before tracing did.
    assert_eq!(program.gpu("step/launch", &[], 2000), (3, 111));
}

#[test]
fn a_replay_counts_once_its_kernels_have_stopped_coming() {
    let mut program = Program::new();
    let graph = program.step(100, Some(LaunchKind::Graph));
    program.run(&graph, SECOND, SECOND);
    assert_eq!(program.gpu("step", &[], 4 * SECOND), (0, 0));
    program.run(&graph, 4 * SECOND, 5);
    assert_eq!(program.gpu("step", &[], 8 * SECOND), (1, 1_000_000_005));
}

#[test]
fn calls_whose_work_never_comes_are_given_up_and_not_taken_for_zeros() {
    let mut program = Program::new();
    let first = program.step(0, Some(LaunchKind::Kernel));
    program.run(&first, 1, 9);
    let step = |number: u64| program.step(number * 100, Some(LaunchKind::Graph));
    let stuck: Vec<_> = (1..40_000).map(step).collect();
    assert!(program.statistics.has_gathered_calls());
    assert_eq!(program.gpu("step", &stuck, SECOND), (1, 9));
    assert_eq!(program.gpu("step", &[], SECOND), (1, 9));
}

#[test]
fn a_kernel_without_a_time_is_counted_and_left_out_of_every_time() {
    let mut program = Program::new();
    let [timed, untimed] = [100, 200].map(|start| program.step(start, Some(LaunchKind::Kernel)));
    program.run(&timed, 400, 7);
    program.run(&untimed, 0, 900);
    assert_eq!(program.gpu("step", &[], 2000), (1, 7));
    let kernels = program.statistics.snapshot(Losses::default()).kernels;
    assert_eq!((kernels[0].calls, kernels[0].time.as_nanos()), (2, 7));
}

#[test]
fn a_recursion_adds_its_time_once_however_deep() {
    for (cycle, depth) in [(1, 3), (1, 200), (2, 4), (2, 200)] {
        let mut program = Program::new();
        let mut out = program.writer.thread(0).unwrap();
        let (statistics, mut stack) = (&mut program.statistics, PathStack::default());
        let names = ["descend", "visit"][..cycle].iter().cycle().take(depth);
        for name in names.chain(&["leaf"]) {
            let row = statistics.row(name);
            let site = SiteHandle::new(Site::new(*name, SiteKind::Plain).into(), row);
            out.begin(&site, out.last_serial() + 1, at(100), &[]);
            stack.push(statistics.path(stack.innermost(), row));
        }
        while let Some((id, began)) = out.end(at(150)) {
            statistics.add_region(|| id, stack.pop(), began, 50);
        }
        let regions = statistics.snapshot(Losses::default()).regions;
        let times: Vec<_> = regions.iter().map(|it| it.time.as_nanos()).collect();
        assert_eq!(times, vec![50; cycle + 1], "{cycle} names, {depth} deep");
        assert_eq!(regions[0].calls as usize, depth / cycle);
    }
}
