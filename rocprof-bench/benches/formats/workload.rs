//! The capture that is read.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use rocprof_bench::Result;
use rocprof_core::capture::{SiteHandle, Writer, trailer};
use rocprof_core::model::*;

const SITES: usize = 500;

/// Four threads run regions of random sites, two deep. With `launches`, each inner one has a kernel.
pub(crate) fn write_capture(path: &Path, events: usize, launches: bool) -> Result {
    let mut random = fastrand::Rng::with_seed(1);
    let mut process = Process::default();
    process.pid = 123_456;
    let process = Arc::new(process);
    let (agent, stream) = (
        Arc::new(Agent::default()),
        Arc::new(Stream::new(process.clone(), 1, "")),
    );
    let site = |number| Site::new(format!("model::layer_{number}::forward"), SiteKind::Plain);
    let sites: Vec<_> = (0..SITES)
        .map(|number| SiteHandle::new(site(number).into(), 0))
        .collect();
    let kernel = |id| {
        let mut kernel = Kernel::default();
        (kernel.id, kernel.symbol) = (id, format!("_Z10kernel_{id:03}IfEvPT_PKS0_i.kd").into());
        Arc::new(kernel)
    };
    let kernels: Vec<_> = (1..=100).map(kernel).collect();
    let mut writer = Writer::new(process.clone());
    for number in 0..4 {
        writer.add_thread(Thread::new(process.clone(), number, 123_456 + number, "").into());
    }

    let mut file = File::create(path)?;
    // A machine that has been up for a week.
    let mut nanos = 600_000_000_000_000;
    let mut now = |random: &mut fastrand::Rng| {
        nanos += random.u64(50..3000);
        Timestamp::from_nanos(nanos)
    };
    let (mut written, mut regions) = (0, 0);
    for number in (0..4).cycle() {
        let mut dispatches = Vec::new();
        let mut thread = writer.thread(number).ok_or("no such thread")?;
        thread.begin(
            &sites[number as usize],
            thread.last_serial() + 1,
            now(&mut random),
            &[],
        );
        written += 1;
        let end_of_turn = events.min(written + 999);
        while written < end_of_turn {
            let site = random.usize(4..SITES);
            thread.begin(
                &sites[site],
                thread.last_serial() + 1,
                now(&mut random),
                &[],
            );
            (written, regions) = (written + 1, regions + 1);
            if launches {
                let (id, time) = (regions as u64, now(&mut random));
                let mut launch = Launch::new(id, LaunchKind::Kernel, thread.thread().clone(), time);
                (launch.region, launch.stream) = (thread.region(), Some(stream.clone()));
                let launch = Arc::new(launch);
                thread.launch(&launch);
                let (kernel, start) = (kernels[site % kernels.len()].clone(), now(&mut random));
                let mut dispatch = Dispatch::new(kernel, agent.clone(), start, now(&mut random));
                (dispatch.id, dispatch.correlation, dispatch.queue) = (id, id, Some(1));
                (dispatch.grid, dispatch.workgroup) = ([1 << 20, 1, 1], [256, 1, 1]);
                (dispatch.stream, dispatch.launch) = (Some(stream.clone()), Some(launch));
                dispatches.push(dispatch);
                written += 2;
            }
            thread.end(now(&mut random));
        }
        thread.end(now(&mut random));
        dispatches
            .iter()
            .for_each(|dispatch| writer.dispatch(dispatch));
        writer
            .flush(|block| file.write_all(block.bytes))
            .transpose()?;
        if written >= events {
            break;
        }
        if writer.is_full() {
            writer.start_segment(now(&mut random), []);
        }
    }
    Ok(file.write_all(&trailer(Ending::Finished, now(&mut random)))?)
}
