//! A random profile, beside a plain account of what was put into it.

use std::collections::VecDeque;
use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use crate::capture::{SiteHandle, Writer, trailer};
use crate::model::*;

pub(super) fn region_line(
    id: RegionId,
    path: &dyn Display,
    start: Timestamp,
    end: Timestamp,
    arguments: &[Argument],
) -> String {
    format!("region {id:?} {path} {start:?} {end:?} {arguments:?}")
}

pub(super) fn mark_line(name: &str, time: Timestamp) -> String {
    format!("mark {name} {time:?}")
}

pub(super) fn launch_line(launch: &Launch) -> String {
    let region = launch
        .region
        .as_ref()
        .map(|region| (region.id, region.path.to_string()));
    format!(
        "launch {} {} {:?} {region:?}",
        launch.id, launch.thread.tid, launch.time
    )
}

pub(super) fn dispatch_line(dispatch: &Dispatch) -> String {
    let Dispatch {
        id,
        kernel,
        start,
        end,
        grid,
        queue,
        ..
    } = dispatch;
    let launch = dispatch.launch.as_deref().map(launch_line);
    let stream = dispatch.stream.as_ref().map(|stream| stream.id);
    format!(
        "dispatch {id} {} {start:?} {end:?} {grid:?} {queue:?} {stream:?} {launch:?}",
        kernel.symbol
    )
}

#[derive(Default)]
pub(super) struct Sample {
    pub(super) bytes: Vec<u8>,
    pub(super) segment_starts: Vec<usize>,
    /// Each event's line, and the length of the capture once it was written.
    pub(super) lines: Vec<(String, usize)>,
}

struct Open {
    id: RegionId,
    name: String,
    start: Timestamp,
    arguments: Vec<Argument>,
}

fn path_of(stack: &[Open], innermost: &str) -> String {
    let names = stack.iter().map(|open| &*open.name).chain([innermost]);
    names.collect::<Vec<_>>().join("/")
}

/// `steps` random events on three threads, in segments of about `segment_steps`.
pub(super) fn sample(seed: u64, steps: usize, segment_steps: usize) -> Sample {
    let mut random = fastrand::Rng::with_seed(seed);
    let process = Arc::new(Process {
        pid: 7,
        command: vec!["train".into()],
        ..Process::default()
    });
    let agent = Arc::new(Agent {
        process: process.clone(),
        ..Agent::default()
    });
    let kernels = ["_Z4gemmv.kd", "relu"].map(|symbol| {
        Arc::new(Kernel {
            symbol: symbol.into(),
            ..Kernel::default()
        })
    });
    let sites = ["step", "load", "naïve \"x\"", "y"]
        .map(|name| SiteHandle::new(Arc::new(Site::new(name, SiteKind::Plain)), 0));
    let mut writer = Writer::new(process.clone());
    for number in 0..3 {
        writer.add_thread(Arc::new(Thread::new(
            process.clone(),
            number,
            100 + number,
            "worker",
        )));
    }

    let mut sample = Sample::default();
    let mut stacks: [Vec<Open>; 3] = Default::default();
    let mut tasks: Vec<(Open, String)> = Vec::new();
    let mut waiting: VecDeque<Arc<Launch>> = VecDeque::new();
    let (mut nanos, mut serial) = (1 << 40, 0);
    for step in 1..=steps {
        nanos += random.u64(1..20_000);
        serial += random.u64(1..3);
        let now = Timestamp::from_nanos(nanos);
        let number = random.u32(0..3);
        let (site, stack) = (
            &sites[random.usize(..sites.len())],
            &mut stacks[number as usize],
        );
        let name = site.site().name.to_string();
        let values = [
            Value::Signed(-random.i64(0..)),
            Value::Float(random.f64()),
            Value::Text("é".into()),
        ];
        let arguments = values
            .into_iter()
            .filter(|_| random.u8(..8) == 0)
            .map(|value| Argument::new("a", value));
        let open = Open {
            id: RegionId {
                thread: number,
                serial,
            },
            name,
            start: now,
            arguments: arguments.collect(),
        };
        let mut thread = writer.thread(number).unwrap();

        let line = match random.u8(..16) {
            0..=4 if stack.len() < 6 => {
                thread.begin(site, serial, now, &open.arguments);
                stack.push(open);
                None
            }
            0..=9 if !stack.is_empty() => {
                let inside = if random.u8(..8) == 0 {
                    random.usize(..stack.len())
                } else {
                    0
                };
                let index = stack.len() - 1 - inside;
                let ended = stack.remove(index);
                thread.remove(inside, Outcome::Finished, now);
                let path = path_of(&stack[..index], &ended.name);
                Some(region_line(
                    ended.id,
                    &path,
                    ended.start,
                    now,
                    &ended.arguments,
                ))
            }
            10 if tasks.len() < 4 => {
                thread.begin_task(site, serial, now, &open.arguments);
                let path = path_of(stack, &open.name);
                tasks.push((open, path));
                None
            }
            10 => {
                let (task, path) = tasks.swap_remove(random.usize(..tasks.len()));
                writer
                    .end_task(task.id, now, Duration::ZERO, Outcome::Finished)
                    .unwrap();
                Some(region_line(
                    task.id,
                    &path,
                    task.start,
                    now,
                    &task.arguments,
                ))
            }
            11 | 12 => {
                let mut launch = Launch::new(
                    step as u64,
                    LaunchKind::Kernel,
                    thread.thread().clone(),
                    now,
                );
                launch.region = thread.region();
                let expected = stack
                    .split_last()
                    .map(|(inner, outer)| path_of(outer, &inner.name));
                assert_eq!(
                    launch.region.as_ref().map(|region| region.path.to_string()),
                    expected
                );
                let launch = Arc::new(launch);
                thread.launch(&launch);
                waiting.push_back(launch.clone());
                Some(launch_line(&launch))
            }
            13 | 14 => {
                let end = Timestamp::from_nanos(nanos + random.u64(..1000));
                let dispatch = Dispatch {
                    id: step as u64,
                    launch: waiting.pop_front(),
                    grid: [1 << random.u8(..40), 1, 1],
                    queue: random.bool().then_some(3),
                    stream: Some(Arc::new(Stream::new(process.clone(), random.u64(..3), ""))),
                    ..Dispatch::new(kernels[step % 2].clone(), agent.clone(), now, end)
                };
                writer.dispatch(&dispatch);
                Some(dispatch_line(&dispatch))
            }
            _ => {
                thread.mark(site, now, &open.arguments);
                Some(mark_line(&open.name, now))
            }
        };

        let ends_segment = step % segment_steps == 0 || step == steps;
        let written = sample.bytes.len() + writer.unflushed_len();
        sample.lines.extend(line.map(|line| (line, written)));
        if ends_segment || random.u8(..40) == 0 {
            writer.flush(|block| {
                sample
                    .segment_starts
                    .extend(block.starts_segment.then_some(sample.bytes.len()));
                sample.bytes.extend_from_slice(block.bytes);
            });
        }
        if ends_segment && step != steps {
            writer.start_segment(now, &waiting);
        }
    }
    sample
        .bytes
        .extend(trailer(Ending::Finished, Timestamp::from_nanos(nanos)));
    sample
}

impl Sample {
    /// The lines of the events whose records end within `range`.
    pub(super) fn lines_in(&self, range: impl std::ops::RangeBounds<usize>) -> Vec<String> {
        let lines = self
            .lines
            .iter()
            .filter(|(_, end)| range.contains(&(end - 1)));
        lines.map(|(line, _)| line.clone()).collect()
    }
}
