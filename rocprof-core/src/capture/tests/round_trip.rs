use std::sync::Arc;

use super::sample::sample;
use super::{at, read};
use crate::Catalog;
use crate::capture::{Reader, SiteHandle, Writer, trailer};
use crate::model::*;

fn site(name: &str) -> SiteHandle {
    SiteHandle::new(Arc::new(Site::new(name, SiteKind::Plain)), 0)
}

fn writer_with_a_thread() -> (Writer, Arc<Thread>) {
    let process = Arc::new(Process::default());
    let thread = Arc::new(Thread::new(process.clone(), 0, 1, "main"));
    let mut writer = Writer::new(process);
    writer.add_thread(thread.clone());
    (writer, thread)
}

fn bytes(writer: &mut Writer) -> Vec<u8> {
    writer.flush(|block| block.bytes.to_vec()).unwrap()
}

#[test]
fn plain_regions_are_written_as_any_others_are() {
    let mut random = fastrand::Rng::with_seed(3);
    let [mut quick, mut general] = [(); 2].map(|()| writer_with_a_thread().0);
    let sites = || Vec::from_iter((0..40).map(|number| site(&number.to_string())));
    let (quick_sites, general_sites, mut now) = (sites(), sites(), 1_u64 << 40);
    for _ in 0..5000 {
        // Steps of every length up to three bytes, and some that go backwards.
        let [start, end] = [(); 2].map(|()| {
            now = now.wrapping_add_signed(random.i64(-4000..1 << 16) >> random.u32(..16));
            Timestamp::from_nanos(now)
        });
        let (mut quick, mut general) = (quick.thread(0).unwrap(), general.thread(0).unwrap());
        let index = random.usize(..40);
        general.begin(&general_sites[index], general.last_serial() + 1, start, &[]);
        let (id, began) = general.end(end).unwrap();
        if random.bool() {
            let nanos = quick.whole_region(&quick_sites[index], start, end);
            assert_eq!((quick.last_region(), nanos), (id, end.nanos_since(began)));
        } else {
            quick.begin_plain(&quick_sites[index], start);
            assert_eq!(quick.end(end), Some((id, began)));
        }
    }
    let block = |it: &mut Writer| it.flush(|block| (block.bytes.to_vec(), block.events));
    assert!(block(&mut quick) == block(&mut general));
}

#[test]
fn what_was_written_is_read() {
    for seed in 0..20 {
        let sample = sample(seed, 2000, 150);
        let reading = read(&[&sample.bytes]).unwrap();
        assert_eq!(reading.lines, sample.lines_in(..), "seed {seed}");
        let [conclusion] = &reading.conclusions[..] else {
            panic!("one profile")
        };
        assert_eq!(
            (conclusion.ending, conclusion.starts_late),
            (Ending::Finished, false)
        );
        assert_eq!(conclusion.damage, []);
    }
}

#[test]
fn each_segment_reads_alone() {
    let sample = sample(1, 3000, 200);
    for pair in sample.segment_starts.windows(2) {
        let reading = read(&[&sample.bytes[pair[0]..pair[1]]]).unwrap();
        let expected = sample.lines_in(pair[0]..pair[1]);
        // The launches still waiting when it begins are restated first.
        let (restated, own) = reading.lines.split_at(reading.lines.len() - expected.len());
        assert_eq!(own, expected);
        assert!(restated.iter().all(|line| line.starts_with("launch")));
        assert_eq!(reading.conclusions[0].starts_late, pair[0] > 0);
    }
}

#[test]
fn rotated_files_read_as_one_profile() {
    let sample = sample(2, 1000, 200);
    let (first, second) = sample.bytes.split_at(sample.segment_starts[2]);
    let first = [first, &trailer(Ending::Rotated, at(0))].concat();
    let reading = read(&[&first, second]).unwrap();
    assert_eq!(reading.lines, sample.lines_in(..));
    assert_eq!(
        reading.unfinished,
        read(&[&sample.bytes]).unwrap().unfinished
    );
    assert_eq!(reading.conclusions.len(), 1);
}

#[test]
fn a_barrier_starts_paths_afresh() {
    let (mut writer, _) = writer_with_a_thread();
    let mut thread = writer.thread(0).unwrap();
    thread.begin(&site("worker"), 1, at(1), &[]);
    thread.barrier();
    assert!(thread.region().is_none());
    thread.enter(
        &site("step"),
        RegionId {
            thread: 5,
            serial: 9,
        },
        at(2),
    );
    thread.begin(&site("inner"), 2, at(3), &[]);
    assert_eq!(thread.region().unwrap().path.to_string(), "step/inner");
    let first = bytes(&mut writer);
    writer.start_segment(at(4), []);
    let second = bytes(&mut writer);

    for files in [&[&*first, &*second][..], &[&*second]] {
        assert_eq!(
            read(files).unwrap().unfinished,
            ["Open step/inner", "Open worker"]
        );
    }
}

#[test]
fn runtime_events_keep_every_field() {
    let (mut writer, thread) = writer_with_a_thread();
    let agent = Arc::new(Agent {
        runtime_index: Some(0),
        properties: vec![Argument::new("cu_count", Value::Unsigned(304))],
        ..Agent::default()
    });
    let mut call = Call::new(
        Arc::new(Operation::new("HIP", "hipMalloc")),
        thread,
        at(5),
        at(9),
    );
    call.correlation = 4;
    call.arguments = vec![Argument::new("async", Value::Bool(true))];
    let allocation = Allocation {
        agent: Some(agent.clone()),
        queue: Some(2),
        address: 64,
        bytes: 8,
        call: call.clone(),
    };
    let transfer = Transfer {
        source: Some(agent.clone()),
        source_address: 1,
        destination_address: 2,
        bytes: 3,
        correlation: 4,
        ..Transfer::new(
            Arc::new(Operation::new("COPY", "TO_HOST")),
            agent.clone(),
            at(7),
            at(8),
        )
    };
    let code_object = Arc::new(CodeObject {
        id: 3,
        uri: "memory://1".into(),
        agent: Some(agent.clone()),
        properties: vec![],
    });
    let change = CodeObjectChange {
        code_object,
        time: at(2),
        unloaded: true,
    };
    writer.agent(&agent);
    writer.call(&call);
    writer.allocation(&allocation);
    writer.transfer(&transfer);
    writer.code_object(&change);

    let mut found = Vec::new();
    let mut sink = |event: Event<'_>| found.push(format!("{event:?}"));
    Reader::new(&mut Catalog::default(), &mut sink)
        .read(&*bytes(&mut writer))
        .unwrap();
    let events = [
        Event::Call(&call),
        Event::Allocation(&allocation),
        Event::Transfer(&transfer),
        Event::CodeObject(&change),
    ];
    assert_eq!(found[2..], events.map(|event| format!("{event:?}")));
}

#[test]
fn losses_and_notices_reach_every_segment() {
    let (mut writer, _) = writer_with_a_thread();
    let mut losses = Losses::default();
    losses[Loss::Visits] = 12;
    writer.losses(&losses);
    writer.notice("no GPU");
    writer.filtered();
    let first = bytes(&mut writer);
    writer.start_segment(at(1), []);
    let second = bytes(&mut writer);
    for files in [&[&*first, &*second][..], &[&*second]] {
        let conclusion = &read(files).unwrap().conclusions[0];
        assert!(conclusion.is_filtered);
        assert_eq!(
            (&conclusion.losses, &conclusion.notices[..]),
            (&losses, &["no GPU".to_owned()][..])
        );
    }
}
