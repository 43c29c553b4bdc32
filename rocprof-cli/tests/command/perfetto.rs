//! Reads our traces back with a decoder of the test's own. Perfetto's importer is in `outside`.

use std::collections::HashMap;

use crate::sample::{BOOT, Sample};
use crate::support::{Folder, assert_says};

/// A protobuf message: each field's number, and its value as a number or as bytes.
struct Message<'a>(Vec<(u64, u64, &'a [u8])>);

impl<'a> Message<'a> {
    fn parse(mut bytes: &'a [u8]) -> Self {
        fn varint(bytes: &mut &[u8]) -> u64 {
            let len = bytes.iter().position(|&byte| byte < 0x80).unwrap() + 1;
            let digits = bytes.split_off(..len).unwrap().iter().rev();
            digits.fold(0, |value, byte| value << 7 | u64::from(byte & 0x7f))
        }
        let mut fields = Vec::new();
        while !bytes.is_empty() {
            let tag = varint(&mut bytes);
            let (number, len) = match tag & 7 {
                0 => (varint(&mut bytes), 0),
                1 => (u64::from_le_bytes(*bytes.first_chunk().unwrap()), 8),
                _ => (0, varint(&mut bytes) as usize),
            };
            fields.push((tag >> 3, number, bytes.split_off(..len).unwrap()));
        }
        Self(fields)
    }

    fn all(&self, field: u64) -> impl Iterator<Item = &(u64, u64, &'a [u8])> {
        self.0.iter().filter(move |found| found.0 == field)
    }

    fn number(&self, field: u64) -> Option<u64> {
        Some(self.all(field).next()?.1)
    }

    fn message(&self, field: u64) -> Option<Self> {
        Some(Self::parse(self.all(field).next()?.2))
    }

    fn text(&self, field: u64) -> Option<&'a str> {
        Some(str::from_utf8(self.all(field).next()?.2).unwrap())
    }
}

/// `track: name at µs` for each begin, instant and point, and `from -> to` for each flow.
fn drawn(trace: &[u8]) -> Vec<String> {
    let (mut tracks, mut names, mut flows) = (HashMap::new(), HashMap::new(), HashMap::new());
    let (mut lines, mut open) = (Vec::new(), 0);
    for (.., packet) in Message::parse(trace).all(1) {
        let packet = Message::parse(packet);
        if let Some(track) = packet.message(60) {
            let name = track.text(2).or_else(|| track.message(4)?.text(5));
            tracks.insert(track.number(1), name.unwrap_or_default());
        }
        if let Some(name) = packet.message(12).and_then(|data| data.message(2)) {
            names.insert(name.number(1), name.text(2).unwrap());
        }
        let Some(event) = packet.message(11) else {
            continue;
        };
        match event.number(9) {
            Some(1) => open += 1,
            Some(2) => {
                open -= 1;
                continue;
            }
            _ => {}
        }
        let name = names.get(&event.number(10)).unwrap_or(&"point");
        let micros = (packet.number(8).unwrap() - BOOT) / 1000;
        let line = format!("{}: {name} at {micros}", tracks[&event.number(11)]);
        for &(_, id, _) in event.all(47) {
            let ends: &mut Vec<_> = flows.entry(id).or_default();
            ends.push((micros, line.clone()));
        }
        lines.push(line);
    }
    assert_eq!(open, 0, "every slice ends");
    for ends in flows.values_mut() {
        ends.sort();
        assert_eq!(ends.len(), 2, "{ends:?}");
        lines.push(format!("{} -> {}", ends[0].1, ends[1].1));
    }
    lines
}

fn draw(sample: &Sample, options: &str) -> String {
    let folder = Folder::with(sample);
    folder.succeed(&format!("convert in.rocprof -o out.pftrace {options}"));
    drawn(&folder.read("out.pftrace")).join("\n")
}

#[test]
fn threads_streams_tasks_and_plots_have_tracks() {
    let lines = [
        "main: step at 1000",
        "main: gemm at 100",
        "main: done at 700",
        "task fetch: fetch at 250",
        "worker: fetch at 400",
        "loss: point at 710",
        "HIP_RUNTIME_API: hipLaunchKernel at 110",
    ];
    assert_says(&draw(&Sample::default(), ""), &lines);
}

#[test]
fn each_launch_has_a_flow_to_its_work() {
    let drawing = draw(&Sample::default(), "");
    let flows = [
        "main: kernel launch at 110 -> GPU 0 stream 1 (compute): gemm at 300",
        "worker: kernel launch at 1410 -> GPU 1 stream 2: relu(float*) at 1420",
        "main: copy launch at 10 -> GPU 0 stream 1 (compute): MEMORY_COPY_HOST_TO_DEVICE at 20",
    ];
    assert_says(&drawing, &flows);
    assert_eq!(drawing.matches("->").count(), 8);
}

#[test]
fn the_view_names_and_places_kernels() {
    let drawing = draw(&Sample::default(), "--rename --group-by queue");
    assert_says(&drawing, &["GPU 0 queue 4: step at 600"]);
}

#[test]
fn a_hang_shows_in_the_trace() {
    let sample = Sample {
        hangs: true,
        ..Sample::default()
    };
    let lines = [
        "main: wait at 2010",
        "main: unfinished launch at 2100",
        "rocprof notes: the run was cut short",
    ];
    assert_says(&draw(&sample, ""), &lines);
}
