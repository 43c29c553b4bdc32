//! Under `rocprof-rs run`, a process that dies loses nothing.

#![allow(unsafe_code, reason = "these programs fork, and send signals")]

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};
use std::{env, fs, io, mem, thread};

use example_gpu::Gpu;
use rocprof::model::{Conclusion, Event, Loss, Outcome as Ended, Region};
use rocprof::{Context, Profile, Scope, mark, scope};
use test_support::{Generation, Level, Outcome, Program, outline};

const CAPTURE: &str = "run.rocprof";

fn run(program: Program, words: &[&str]) -> Program {
    let command = [env!("CARGO_BIN_EXE_rocprof-rs"), "run", "-o", CAPTURE];
    let cache = concat!(env!("CARGO_TARGET_TMPDIR"), "/cache");
    let program = program.env("XDG_CACHE_HOME", cache);
    program.under(command.iter().chain(words).chain(&["--"]))
}

fn kill(pid: u32) {
    // SAFETY: it has no preconditions.
    assert_eq!(unsafe { libc::kill(pid.cast_signed(), libc::SIGKILL) }, 0);
}

fn die() {
    kill(std::process::id());
}

fn tick(count: u64) {
    (0..count).for_each(|number| drop(scope!("tick", number = number)));
}

fn wait_until(is_so: impl Fn() -> bool) {
    let start = Instant::now();
    while !is_so() {
        assert!(start.elapsed().as_secs() < 60, "it never became so");
        thread::sleep(Duration::from_millis(2));
    }
}

/// Every region of a folder's captures, and each profile's conclusion.
fn read(folder: &Path) -> (Vec<Region>, Vec<Conclusion>) {
    let (mut regions, mut conclusions) = (Vec::new(), Vec::new());
    let mut keep = |event: Event<'_>| match event {
        Event::End(region) => regions.push(region.clone()),
        Event::Conclusion(conclusion) => conclusions.push(conclusion.clone()),
        _ => {}
    };
    Profile::open([folder]).unwrap().read(&mut keep).unwrap();
    assert!(conclusions.iter().all(|it| it.damage.is_empty()));
    (regions, conclusions)
}

/// The numbers of the ticks that finished, in order.
fn ticks(regions: &[Region]) -> Vec<u64> {
    let finished = |it: &&Region| it.name() == "tick" && it.outcome == Ended::Finished;
    let number = |tick: &Region| tick.arguments[0].value.as_u64().unwrap();
    regions.iter().filter(finished).map(number).collect()
}

fn killed(program: Program, words: &[&str]) -> Outcome {
    run(program, words).run().killed_by(libc::SIGKILL)
}

#[test]
fn every_kind_of_marker_is_recovered_as_it_would_have_been_written() {
    struct Model;
    impl Model {
        #[rocprof::region]
        fn forward() {
            let context = Context::current();
            let work = move || {
                let _entered = context.enter();
                let _named = Scope::named("worker é");
                mark!("moment", text = "some text", share = 0.5);
            };
            thread::spawn(work).join().unwrap();
            rocprof::plot!("loss", 0.25);
        }
    }
    #[rocprof::region]
    async fn task() {}

    let program = Program::new(|| {
        let _open = scope!("open", signed = -1);
        Model::forward();
        let mut context = std::task::Context::from_waker(std::task::Waker::noop());
        assert!(std::pin::pin!(task()).poll(&mut context).is_ready());
        if env::var_os("DIE").is_some() {
            die();
        }
        std::process::exit(0);
    });
    let lived = run(program.clone(), &[]).run().success();
    let died = killed(program.env("DIE", "1"), &[]);
    let lines = outline(died.path(CAPTURE));
    assert_eq!(lines, outline(lived.path(CAPTURE)));
    assert!(lines.iter().any(|it| it == "open/Model::forward/worker é"));
    assert!(died.stderr.contains("still open: open"), "{}", died.stderr);
}

#[test]
fn no_region_is_lost_or_repeated_wherever_the_collector_has_got_to() {
    let program = Program::new(|| {
        let _outer = scope!("outer");
        tick(env::var("TICKS").unwrap().parse().unwrap());
        let _inner = scope!("inner");
        die();
    });
    let mut random = fastrand::Rng::with_seed(15);
    for words in [
        &[][..],
        &["--write-interval", "1ms"],
        &["--write-interval", "1h"],
        &["--buffer-size", "256KiB", "--clock", "boot"],
        &["--rotate-size", "1KiB"],
        &["--keep-time", "1h"],
    ] {
        for count in [1000, random.u64(50_000..150_000)] {
            let program = program.clone().env("TICKS", count.to_string());
            let outcome = killed(program, &[words, &["--when-full", "wait"]].concat());
            let (regions, conclusions) = read(outcome.dir());
            assert!(ticks(&regions).into_iter().eq(0..count), "{words:?}");
            let open = regions.iter().filter(|it| it.outcome == Ended::Open);
            let open: Vec<_> = open.map(|it| it.path.to_string()).collect();
            assert_eq!(open, ["outer/inner", "outer"], "{words:?}");
            assert!(conclusions[0].losses.is_empty(), "{words:?}");
            // The summary has every part of a rotated capture.
            let thousands = format!("{},{:03}", count / 1000, count % 1000);
            assert!(outcome.stderr.contains(&thousands), "{}", outcome.stderr);
        }
    }
}

#[test]
fn threads_that_are_killed_in_full_flow_are_kept_or_counted() {
    static ENDED: AtomicU64 = AtomicU64::new(0);
    let program = Program::new(|| {
        let tick_on = || {
            tick(1);
            ENDED.fetch_add(1, Relaxed);
        };
        thread::spawn(move || (0..u64::MAX).for_each(|_| tick_on()));
        thread::spawn(move || (0..u64::MAX).for_each(|_| thread::spawn(tick_on).join().unwrap()));
        wait_until(|| ENDED.load(Relaxed) > 30_000);
        println!("{}", ENDED.load(Relaxed));
        die();
    });
    for _ in 0..5 {
        let outcome = killed(program.clone(), &["--buffer-size", "256KiB"]);
        let (regions, conclusions) = read(outcome.dir());
        let losses = &conclusions[0].losses;
        let kept = regions.iter().filter(|it| it.outcome == Ended::Finished);
        let ended: u64 = outcome.stdout.trim().parse().unwrap();
        assert!(kept.count() as u64 + losses[Loss::Regions] >= ended);
        assert_eq!(losses[Loss::Unrecovered], 0);
        let mut ids: Vec<_> = regions.iter().map(|region| region.id).collect();
        ids.sort_unstable();
        assert!(ids.windows(2).all(|pair| pair[0] != pair[1]));
    }
}

#[test]
fn every_launch_is_finished_or_unfinished() {
    let program = Program::new(|| {
        let stream = Gpu::open().unwrap().stream().unwrap();
        let _step = scope!("step");
        (0..500).for_each(|_| stream.empty().unwrap());
        stream.synchronize().unwrap();
        stream.spin(u64::MAX / 2).unwrap();
        (0..20).for_each(|_| stream.empty().unwrap());
        die();
    });
    for generation in [Generation::Rocm7_1, Generation::Rocm10] {
        let outcome = killed(program.clone().on(Level::StandIn(generation)), &[]);
        let mut launches = Vec::new();
        let mut keep = |event: Event<'_>| match event {
            Event::Dispatch(dispatch) => launches.push(dispatch.launch.clone().unwrap()),
            Event::Unfinished(launch) => launches.push(launch.clone()),
            _ => {}
        };
        Profile::open([outcome.dir()])
            .unwrap()
            .read(&mut keep)
            .unwrap();
        let named = |name| {
            let symbols = launches.iter().filter_map(|it| it.kernel.as_ref());
            symbols
                .filter(|kernel| kernel.symbol.contains(name))
                .count()
        };
        assert_eq!(
            (launches.len(), named("empty"), named("spin")),
            (521, 520, 1)
        );
        let mut regions = launches.iter().map(|it| it.region.as_ref());
        assert!(regions.all(|it| it.is_some_and(|it| it.path.name() == "step")));
    }
}

#[test]
fn a_forked_worker_that_only_launches_keeps_its_kernels() {
    let program = Program::new(|| {
        tick(1);
        // SAFETY: the GPU's runtime has not started, so the child can start it.
        let child = unsafe { libc::fork() };
        if child == 0 {
            let stream = Gpu::open().unwrap().stream().unwrap();
            (0..100).for_each(|_| stream.empty().unwrap());
            stream.synchronize().unwrap();
            die();
        }
        // SAFETY: the status may be null.
        unsafe { libc::waitpid(child, std::ptr::null_mut(), 0) };
    });
    let program = program.on(Level::StandIn(Generation::Rocm7_1));
    let outcome = run(program, &[]).run().success();
    let mut launches = 0;
    let mut count = |event: Event<'_>| {
        launches += u32::from(matches!(event, Event::Dispatch(_) | Event::Unfinished(_)));
    };
    Profile::open([outcome.dir()])
        .unwrap()
        .read(&mut count)
        .unwrap();
    assert_eq!(launches, 100, "{}", outcome.stderr);
}

/// The addresses of a process's journal.
fn shared_memory(pid: u32) -> Vec<Range<u64>> {
    let maps = fs::read_to_string(format!("/proc/{pid}/maps")).unwrap();
    let lines = maps.lines().filter(|line| line.contains("memfd:rocprof"));
    let addresses = |line: &str| {
        let mut bounds = line.split(['-', ' ']);
        let mut next = || u64::from_str_radix(bounds.next().unwrap(), 16).unwrap();
        next()..next()
    };
    lines.map(addresses).collect()
}

/// Overwrites some of the words in use of a stopped process's journal.
fn scribble(pid: u32, random: &mut fastrand::Rng) {
    wait_until(|| {
        let mut threads = fs::read_dir(format!("/proc/{pid}/task")).unwrap().flatten();
        threads.all(|it| {
            fs::read_to_string(it.path().join("stat"))
                .unwrap()
                .contains(") T ")
        })
    });
    let mut options = File::options();
    let memory = options
        .read(true)
        .write(true)
        .open(format!("/proc/{pid}/mem"))
        .unwrap();
    let (one_in, is_zero) = (1 << random.u32(..12), random.bool());
    for Range { start, end } in shared_memory(pid) {
        let mut page = [0; 4096];
        for address in (start..end).step_by(page.len()) {
            memory.read_exact_at(&mut page, address).unwrap();
            if page == [0; 4096] {
                continue;
            }
            for word in page.as_chunks_mut().0 {
                if *word != [0; 8] && random.u32(..one_in) == 0 {
                    *word = if is_zero { 0 } else { random.u64(..) }.to_ne_bytes();
                }
            }
            memory.write_all_at(&page, address).unwrap();
        }
    }
}

#[test]
fn stray_writes_are_a_stated_loss() {
    const TICKS: usize = 5000;
    let program = Program::new(|| {
        fs::write("pid", std::process::id().to_string()).unwrap();
        (0..TICKS).for_each(|_| drop(scope!("tick")));
        // SAFETY: it has no preconditions.
        unsafe { libc::raise(libc::SIGSTOP) };
    });
    let mut stated = 0;
    for seed in 0..24 {
        let running = run(program.clone(), &[]).spawn();
        let pid = || {
            fs::read_to_string(running.dir().join("pid"))
                .ok()?
                .parse()
                .ok()
        };
        wait_until(|| pid().is_some());
        let pid: u32 = pid().unwrap();
        scribble(pid, &mut fastrand::Rng::with_seed(seed));
        kill(pid);
        let outcome = running.wait().killed_by(libc::SIGKILL);
        assert!(outcome.stderr.contains("cut short"), "{}", outcome.stderr);

        let (regions, conclusions) = read(outcome.dir());
        let is_stated = conclusions[0].losses[Loss::Unrecovered] > 0;
        let is_plausible = |it: &Region| it.name() == "tick" && it.duration().as_secs() < 600;
        assert!(regions.iter().all(is_plausible), "seed {seed}");
        assert!(regions.len() == TICKS || is_stated, "seed {seed}");
        stated += u32::from(is_stated);
    }
    assert!(stated > 0);
}

#[test]
fn a_dead_worker_is_recovered_while_the_program_runs_on() {
    let program = Program::new(|| {
        tick(1);
        // SAFETY: the child only marks, and dies.
        if unsafe { libc::fork() } == 0 {
            tick(1000);
            die();
        }
        let has_all = || {
            let summary = Profile::open(["."]).and_then(|profile| profile.summary());
            summary.is_ok_and(|it| it.region("tick").is_some_and(|it| it.calls() == 1001))
        };
        wait_until(has_all);
    });
    run(program, &[]).run().success();
}

#[test]
fn a_process_that_outlives_the_program_is_in_the_summary_or_named() {
    let program = Program::new(|| {
        let parent = std::process::id();
        // SAFETY: the child only marks, waits and exits.
        if unsafe { libc::fork() } == 0 {
            wait_until(|| std::os::unix::process::parent_id() != parent);
            mem::forget(scope!("daemon"));
            wait_until(|| fs::exists(env::var("UNTIL").unwrap()).unwrap());
            // SAFETY: it has no preconditions.
            unsafe { libc::_exit(0) };
        }
    });
    let brief = run(program.clone().env("UNTIL", "."), &[]).run().success();
    assert!(
        brief.stderr.contains("still open: daemon"),
        "{}",
        brief.stderr
    );
    let lasting = run(program.env("UNTIL", "done"), &[]).run().success();
    fs::write(lasting.path("done"), "").unwrap();
    let note = "a process that is still running";
    assert!(lasting.stderr.contains(note), "{}", lasting.stderr);
}

fn is_recovery(thread: io::Result<fs::DirEntry>) -> bool {
    let name = thread.and_then(|thread| fs::read_to_string(thread.path().join("comm")));
    name.is_ok_and(|name| name == "recovery\n")
}

#[test]
fn the_program_outlives_the_command_and_nothing_is_left_behind() {
    let program = Program::new(|| {
        tick(1);
        assert_ne!(shared_memory(std::process::id()), []);
        let command = std::os::unix::process::parent_id();
        // The command starts this thread last of all.
        wait_until(|| {
            fs::read_dir(format!("/proc/{command}/task"))
                .unwrap()
                .any(is_recovery)
        });
        kill(command);
        wait_until(|| std::os::unix::process::parent_id() != command);
        thread::spawn(|| tick(5000)).join().unwrap();
    });
    let cache = tempfile::tempdir().unwrap();
    let program = run(program, &[]).env("XDG_CACHE_HOME", cache.path());
    let outcome = program.run().killed_by(libc::SIGKILL);
    wait_until(|| {
        let summary = Profile::open([outcome.dir()]).and_then(|profile| profile.summary());
        summary.is_ok_and(|it| it.region("tick").is_some_and(|it| it.calls() == 5001))
    });
    wait_until(|| {
        let files = fs::read_dir(cache.path().join("rocprof-rs")).unwrap();
        let mut names = files.map(|file| file.unwrap().file_name().into_string().unwrap());
        names.all(|name| name.starts_with("librocprof-tool-") || name.starts_with("python-"))
    });
}

#[test]
fn a_rotated_capture_is_exported_whole_under_its_own_name() {
    let words = [
        "--rotate-size",
        "1KiB",
        "--when-full",
        "wait",
        "--export",
        "perfetto",
    ];
    let outcome = run(Program::new(|| tick(60_000)), &words).run().success();
    assert!(outcome.path("run.0001.rocprof").exists());
    assert!(outcome.path("run.pftrace").exists(), "{}", outcome.stderr);
    assert!(outcome.stderr.contains("60,000"), "{}", outcome.stderr);
}

#[test]
fn an_export_past_the_file_size_limit_leaves_the_programs_status() {
    let limited = ["sh", "-c", r#"ulimit -f 1000; exec "$@""#, "sh"];
    let command = [
        env!("CARGO_BIN_EXE_rocprof-rs"),
        "run",
        "--export",
        "chrome",
        "--",
    ];
    let cache = concat!(env!("CARGO_TARGET_TMPDIR"), "/cache");
    let program = Program::new(|| tick(20_000));
    // This unpacks the tool library, which is larger than the limit.
    run(program.clone(), &[]).run().success();
    let program = program.env("XDG_CACHE_HOME", cache);
    let outcome = program
        .under(limited.iter().chain(&command))
        .run()
        .success();
    assert!(
        outcome.stderr.contains("File too large"),
        "{}",
        outcome.stderr
    );
}
