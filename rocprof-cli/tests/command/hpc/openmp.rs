//! LLVM's runtime has OMPT, and GCC's has not.

use std::time::Duration;

use rocprof_profile::model::{Event, Outcome, Region};
use test_support::{outline, shared_library};

use super::{compile_c, notes, read, regions, succeed};
use crate::support::{Folder, assert_says};

const CLANG: &str = "clang-19";
const UNEVEN: &str = "omp parallel uneven:10";
const TASKS: &str = "omp parallel tasks:17";
const LIBRARY: [&str; 3] = ["-Wl,--no-as-needed", "-u", "rocprof_start"];

fn linking_the_library(folder: &Folder, compiler: &str) {
    let library = shared_library();
    let flags = ["-fopenmp"]
        .into_iter()
        .chain(LIBRARY)
        .chain(library.iter().map(String::as_str));
    compile_c(
        folder,
        compiler,
        "openmp.c",
        "linked",
        &Vec::from_iter(flags),
    );
}

/// Times are compared only with each other, as the machine may be busy.
#[track_caller]
fn assert_recorded(folder: &Folder) {
    let all = regions(folder.path("job"));
    assert!(all.iter().all(|it| it.outcome == Outcome::Finished));
    let parallel = Vec::from_iter(
        all.iter()
            .filter(|it| it.name().starts_with("omp parallel")),
    );
    assert_eq!(
        Vec::from_iter(parallel.iter().map(|it| it.name())),
        [UNEVEN, TASKS, UNEVEN]
    );
    let mut visits = Vec::new();
    read(folder.path("job"), |event| {
        if let Event::Leave(visit) = event {
            visits.push((visit.region.id, visit.end, visit.outcome));
        }
    });
    for region in parallel {
        let is_workers =
            |it: &&Region| it.parent == Some(region.id) && it.thread.number != region.thread.number;
        let waits = all
            .iter()
            .filter(is_workers)
            .filter(|it| it.name() == "omp barrier");
        let waited: Duration = waits.map(Region::duration).sum();
        assert_eq!(
            waited > region.duration() / 2,
            region.name() == UNEVEN,
            "{waited:?} in {region:?}"
        );
        let &(_, left, outcome) = visits.iter().find(|it| it.0 == region.id).unwrap();
        assert!(outcome == Outcome::Finished && left.since(region.end) < Duration::from_millis(1));
    }
}

#[test]
#[ignore = "needs clang 19 and its OpenMP"]
fn outside_each_threads_wait_is_recorded() {
    let folder = Folder::new();
    compile_c(&folder, CLANG, "openmp.c", "program", &["-fopenmp"]);
    linking_the_library(&folder, CLANG);
    for line in [
        "$RUN ./program",
        "$RUN ./linked",
        "ROCPROF_RS_OUTPUT=job/%rank%.rocprof ./linked",
    ] {
        assert_eq!(succeed(&folder, &format!("rm -rf job; {line}")), "42\n");
        assert_recorded(&folder);
    }
    succeed(
        &folder,
        "rm -r job; $RUN --domains copies ./program; test ! -e job",
    );
}

#[test]
#[ignore = "needs clang 19 and its OpenMP"]
fn outside_a_target_region_has_its_transfers_and_its_kernel() {
    let folder = Folder::new();
    let host_as_device = format!("-fopenmp-targets={}-pc-linux-gnu", std::env::consts::ARCH);
    compile_c(
        &folder,
        CLANG,
        "openmp.c",
        "program",
        &["-fopenmp", &host_as_device, "-DTARGET"],
    );
    assert_eq!(
        succeed(
            &folder,
            "LD_LIBRARY_PATH=/usr/lib/llvm-19/lib OMP_TARGET_OFFLOAD=mandatory $RUN ./program"
        ),
        "42\n"
    );
    let mut lines = outline(folder.path("job"));
    lines.retain(|line| line.starts_with("omp target"));
    let parts = [
        " device=0",
        "/omp alloc bytes=4000",
        "/omp copy to device bytes=4000",
        "/omp submit",
        "/omp copy from device bytes=4000",
        "/omp delete bytes=0",
    ];
    // Clang gives the call the line of the statement before it.
    assert_eq!(
        lines,
        parts.map(|part| format!("omp target offload:26{part}"))
    );
}

#[test]
#[ignore = "needs GCC's OpenMP and LLVM's"]
fn outside_libgomp_gets_a_notice_whose_advice_works() {
    let folder = Folder::new();
    linking_the_library(&folder, "gcc");
    assert_eq!(succeed(&folder, "$RUN ./linked"), "42\n");
    assert_says(
        &notes(&folder, "job"),
        &[
            "this runtime has no tools interface",
            "LD_PRELOAD=libomp.so.5",
        ],
    );
    succeed(&folder, "rm -r job; LD_PRELOAD=libomp.so.5 $RUN ./linked");
    let names = Vec::from_iter(
        regions(folder.path("job"))
            .iter()
            .map(|it| it.name().to_owned()),
    );
    // GCC gives the region the line of its function.
    assert_eq!(names[0], "omp parallel uneven:9");
}
