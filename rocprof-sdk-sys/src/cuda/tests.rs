use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::Ordering::Relaxed;
use std::{env, fs};

use test_support::stdout_of;

use super::loan::Loan;
use super::{Activity, ApiCall, Cupti, Listener, Resource, abi, nvtx, stream_names};

const LENGTHS: [(u32, usize); 2] = [(abi::KERNEL, 5), (abi::FILL, 4)];
const RUNNING: u64 = abi::KERNEL as u64 | 1 << 31;

fn write(loan: &Loan, at: usize, kind: impl Into<u64>, start: u64, end: u64) {
    for (word, value) in loan.words[at..].iter().zip([kind.into(), 0, start, end]) {
        word.store(value, Relaxed);
    }
}

/// The start times of the records that are read early.
fn read_early(loan: &Loan, earlier: &[u64]) -> Vec<u64> {
    let mut starts = Vec::new();
    loan.read_early(earlier, &(100..1000), &LENGTHS, |records| {
        starts.extend(records.iter().map(|record| record[2]));
    });
    starts
}

#[test]
fn work_around_a_hung_kernel_is_reported_once() {
    let loan = Loan::new(32);
    write(&loan, 0, abi::KERNEL, 110, 120);
    write(&loan, 5, RUNNING, 0, 0);
    write(&loan, 10, abi::FILL, 130, 140);
    assert_eq!(read_early(&loan, &loan.snapshot(32)), [110, 130]);
    assert_eq!(read_early(&loan, &loan.snapshot(32)), [0; 0]);

    write(&loan, 5, abi::KERNEL, 121, 900);
    let mut last = Vec::new();
    assert!(loan.read_last(&[0, 5, 10], 14, false, |records| last = records.concat()));
    assert_eq!(last, [abi::KERNEL.into(), 0, 121, 900, 0]);
    assert_eq!(read_early(&loan, &loan.snapshot(32)), [0; 0]);
}

#[test]
fn a_record_in_flux_or_on_another_clock_is_left_for_later() {
    let loan = Loan::new(12);
    write(&loan, 0, abi::KERNEL, 110, 0);
    write(&loan, 5, abi::KERNEL, 5000, 6000);
    let earlier = loan.snapshot(12);
    write(&loan, 0, abi::KERNEL, 110, 120);
    assert_eq!(read_early(&loan, &earlier), [0; 0]);
    assert_eq!(read_early(&loan, &loan.snapshot(12)), [110]);
}

#[test]
fn unfinished_work_in_a_buffer_forced_back_is_not_reported() {
    let loan = Loan::new(10);
    write(&loan, 0, abi::KERNEL, 0, 0);
    write(&loan, 5, abi::KERNEL, 110, 120);
    let mut count = 0;
    assert!(!loan.read_last(&[0, 5], 10, true, |records| count = records.len()));
    assert_eq!(count, 1);
}

#[test]
fn work_that_could_not_be_timed_is_reported() {
    let loan = Loan::new(5);
    write(&loan, 0, abi::KERNEL, 0, 0);
    let mut count = 0;
    assert!(loan.read_last(&[0], 5, false, |records| count = records.len()));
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
    let mut hold = |fact: String| writeln!(source, "static_assert({fact}, \"{fact}\");").unwrap();
    for (record, field, offset, size) in abi::FIELDS.iter().filter(|field| !field.1.is_empty()) {
        hold(format!("offsetof({record}, {field}) == {offset}"));
        hold(format!("sizeof((({record} *)0)->{field}) == {size}"));
    }
    for (name, value) in abi::CONSTANTS {
        hold(format!("{name} == {value}"));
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
struct Deaf;

impl Listener for Deaf {
    fn call(&self, _: &ApiCall<'_>) {}
    fn resource(&self, _: Resource<'_>) {}
    fn nvtx(&self, _: nvtx::Event<'_>) {}
    fn activities(&self, _: &mut dyn Iterator<Item = Activity<'_>>) {}
    fn dropped(&self, _: usize) {}
}

fn real_cupti() -> &'static Cupti {
    let in_toolkit = |major| toolkits()[0].join(Path::new("lib").join(Cupti::file_name(major)));
    let path = Cupti::MAJOR_VERSIONS
        .map(in_toolkit)
        .into_iter()
        .find(|path| path.exists());
    Cupti::open(&path.unwrap(), &Deaf).unwrap()
}

#[test]
#[ignore = "needs CUPTI in CUDA_TOOLKITS"]
fn outside_cupti_provides_the_functions_that_name_streams() {
    real_cupti();
    for (module, slot, _) in stream_names::SLOTS {
        let function = stream_names::cupti_function(module, slot);
        assert!(function.is_some(), "module {module}, slot {slot}");
    }
}

#[test]
#[ignore = "needs CUPTI in CUDA_TOOLKITS"]
fn outside_cupti_tells_the_length_of_each_record() {
    let lengths = real_cupti().measure_records();
    let read = [
        size_of::<abi::KernelRecord>(),
        size_of::<abi::KernelRecord>(),
        size_of::<abi::CopyRecord>(),
        size_of::<abi::FillRecord>(),
        size_of::<abi::PeerCopyRecord>(),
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
