use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::Ordering::Relaxed;
use std::{env, fs};

use test_support::stdout_of;

use super::buffers::Buffer;
use super::{Activity, ApiCall, BufferLimits, Cupti, Listener, Resource, abi, nvtx, stream_names};

const LENGTHS: [(u32, usize); 2] = [(abi::KERNEL, 5), (abi::FILL, 4)];
const RUNNING: u64 = abi::KERNEL as u64 | 1 << 31;

fn write(buffer: &Buffer, at: usize, kind: impl Into<u64>, start: u64, end: u64) {
    for (word, value) in buffer.words[at..].iter().zip([kind.into(), 0, start, end]) {
        word.store(value, Relaxed);
    }
}

/// The start times of the records that are read early.
fn read_early(buffer: &Buffer, earlier: &[u64]) -> Vec<u64> {
    let mut starts = Vec::new();
    buffer.read_early(earlier, &(100..1000), &LENGTHS, |records| {
        starts.extend(records.iter().map(|record| record[2]));
    });
    starts
}

#[test]
fn work_around_a_hung_kernel_is_reported_once() {
    let buffer = Buffer::new(32);
    write(&buffer, 0, abi::KERNEL, 110, 120);
    write(&buffer, 5, RUNNING, 0, 0);
    write(&buffer, 10, abi::FILL, 130, 140);
    assert_eq!(read_early(&buffer, &buffer.snapshot(32)), [110, 130]);
    assert_eq!(read_early(&buffer, &buffer.snapshot(32)), [0; 0]);

    write(&buffer, 5, abi::KERNEL, 121, 900);
    let mut last = Vec::new();
    assert!(buffer.read_completed(&[0, 5, 10], 14, false, |records| last = records.concat()));
    assert_eq!(last, [abi::KERNEL.into(), 0, 121, 900, 0]);
    assert_eq!(read_early(&buffer, &buffer.snapshot(32)), [0; 0]);
}

#[test]
fn a_changing_or_implausible_record_is_not_read_early() {
    let buffer = Buffer::new(12);
    write(&buffer, 0, abi::KERNEL, 110, 0);
    write(&buffer, 5, abi::KERNEL, 5000, 6000);
    let earlier = buffer.snapshot(12);
    write(&buffer, 0, abi::KERNEL, 110, 120);
    assert_eq!(read_early(&buffer, &earlier), [0; 0]);
    assert_eq!(read_early(&buffer, &buffer.snapshot(12)), [110]);
}

#[test]
fn unfinished_work_is_not_reported_after_a_forced_flush() {
    let buffer = Buffer::new(10);
    write(&buffer, 0, abi::KERNEL, 0, 0);
    write(&buffer, 5, abi::KERNEL, 110, 120);
    let mut count = 0;
    assert!(!buffer.read_completed(&[0, 5], 10, true, |records| count = records.len()));
    assert_eq!(count, 1);
}

#[test]
fn work_that_could_not_be_timed_is_reported() {
    let buffer = Buffer::new(5);
    write(&buffer, 0, abi::KERNEL, 0, 0);
    let mut count = 0;
    assert!(buffer.read_completed(&[0], 5, false, |records| count = records.len()));
    assert_eq!(count, 1);
}

/// Folders that each hold one version's headers in `include`, and its CUPTI in `lib`.
fn toolkits() -> Vec<PathBuf> {
    let list = env::var_os("CUDA_TOOLKITS").expect("CUDA_TOOLKITS lists no folder");
    env::split_paths(&list).collect()
}

#[test]
#[ignore = "needs CUDA's, CUPTI's and NVTX's headers in CUDA_TOOLKITS"]
fn outside_headers_agree_with_every_declaration() {
    let mut source = "#include <stddef.h>\n#include <cupti.h>\n#include <cupti_target.h>\n\
        #include <cupti_pcsampling.h>\n#include <cupti_profiler_host.h>\n#include <cupti_range_profiler.h>\n\
        #include <nvtx3/nvToolsExt.h>\n"
        .to_owned();
    let mut check = |fact: String| writeln!(source, "static_assert({fact}, \"{fact}\");").unwrap();
    let fields = abi::FIELDS.iter().chain(abi::PARAMETER_FIELDS);
    for (record, field, offset, size) in fields.filter(|field| !field.1.is_empty()) {
        check(format!("offsetof({record}, {field}) == {offset}"));
        check(format!("sizeof((({record} *)0)->{field}) == {size}"));
    }
    for (name, value) in abi::CONSTANTS {
        check(format!("{name} == {value}"));
    }
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("facts.cpp");
    fs::write(&file, source).unwrap();
    for toolkit in toolkits() {
        let mut compiler = Command::new("cc");
        compiler.args(["-fsyntax-only", "-isystem"]);
        stdout_of(compiler.arg(toolkit.join("include")).arg(&file));
    }
}

#[derive(Debug)]
struct NoListener;

impl Listener for NoListener {
    fn on_call(&self, _: &ApiCall<'_>) {}
    fn on_resource(&self, _: Resource<'_>) {}
    fn on_nvtx(&self, _: nvtx::Event<'_>) {}
    fn on_activities(&self, _: &mut dyn Iterator<Item = Activity<'_>>) {}
    fn on_dropped(&self, _: usize) {}
}

fn real_cupti() -> &'static Cupti {
    let in_toolkit = |major| toolkits()[0].join(Path::new("lib").join(Cupti::file_name(major)));
    let path = Cupti::MAJOR_VERSIONS
        .map(in_toolkit)
        .into_iter()
        .find(|path| path.exists());
    Cupti::open(&path.unwrap(), &NoListener, BufferLimits::default()).unwrap()
}

#[test]
#[ignore = "needs CUPTI in CUDA_TOOLKITS"]
fn outside_cupti_provides_the_functions_that_name_streams() {
    real_cupti().is_subscribed.store(true, Relaxed);
    for (module, slot, _) in stream_names::SLOTS {
        let function = stream_names::cupti_function(module, slot);
        assert!(function.is_some(), "module {module}, slot {slot}");
    }
}

#[test]
#[ignore = "needs CUPTI in CUDA_TOOLKITS"]
fn outside_cupti_tells_the_length_of_each_record() {
    let lengths = real_cupti().record_lengths();
    let read = [
        size_of::<abi::KernelRecord>(),
        size_of::<abi::KernelRecord>(),
        size_of::<abi::CopyRecord>(),
        size_of::<abi::FillRecord>(),
        size_of::<abi::PeerCopyRecord>(),
        size_of::<abi::GraphRecord>(),
        size_of::<abi::NameRecord>(),
    ];
    assert_eq!(lengths.len(), read.len());
    for ((kind, words), bytes) in lengths.into_iter().zip(read) {
        assert!(
            (bytes..256).contains(&(words * 8)),
            "kind {kind} has {words} words"
        );
    }
}
