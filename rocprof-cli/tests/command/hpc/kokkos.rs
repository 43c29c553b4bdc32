//! Debian's Kokkos is 3.4, which reads only the older of the two variables.

use std::process::Command;

use rocprof_profile::model::{Allocator, Event, MemoryAction, SiteKind};
use test_support::{outline, root, shared_library, static_library};

use super::{compile, compile_c, notes, read, regions, succeed};
use crate::support::{Folder, assert_says};

const RESULT: &str = "499500\n";

fn build(folder: &Folder, output: &str, flags: &[String]) {
    let mut compiler = Command::new("c++");
    compiler.args([
        "-Wall",
        "-Wextra",
        "-Werror",
        "-isystem",
        "/usr/include/trilinos",
        "-I",
    ]);
    compiler.arg(root().join("rocprof-capi/include"));
    let kokkos = [
        "-ltrilinos_kokkoscore",
        "-Wl,--no-as-needed",
        "-u",
        "rocprof_start",
    ];
    let flags = kokkos
        .into_iter()
        .take(if flags.is_empty() { 1 } else { 4 })
        .chain(flags.iter().map(String::as_str));
    compile(
        folder,
        compiler,
        "kokkos.cpp",
        output,
        &Vec::from_iter(flags),
    );
}

#[track_caller]
fn assert_recorded(folder: &Folder) {
    let mut lines = outline(folder.path("job"));
    lines.retain(|line| !line.contains("Kokkos::fence"));
    let copy = "solve/Kokkos::deep_copy to=y to_space=Host from=x from_space=Host bytes=8000";
    lines.retain(|line| !line.starts_with("solve/Kokkos::deep_copy/"));
    assert_eq!(
        lines,
        [
            "section",
            "solve",
            "solve/fill",
            copy,
            "solve/add",
            "mark added"
        ]
    );
    let regions = regions(folder.path("job"));
    assert!(
        regions
            .iter()
            .any(|it| it.name() == "fill" && it.path.site.kind == SiteKind::Kernel)
    );

    let mut views = Vec::new();
    read(folder.path("job"), |event| match event {
        Event::Allocation(it)
            if it.allocator() == Allocator::Kokkos && it.bytes >= 8000 && it.bytes < 9000 =>
        {
            views.push((it.action(), it.call.arguments[0].value.to_string()));
        }
        _ => {}
    });
    let [taken, freed] = [MemoryAction::Allocate, MemoryAction::Free];
    assert_eq!(
        views,
        [
            (taken, "x".into()),
            (taken, "y".into()),
            (freed, "y".into()),
            (freed, "x".into())
        ]
    );
}

#[test]
#[ignore = "needs Kokkos"]
fn outside_an_unchanged_program_is_recorded_beside_its_own_tool() {
    let folder = Folder::new();
    build(&folder, "program", &[]);
    compile_c(
        &folder,
        "cc",
        "kokkos_tool.c",
        "tool.so",
        &["-shared", "-fPIC"],
    );
    assert_eq!(
        succeed(&folder, "KOKKOS_PROFILE_LIBRARY= $RUN ./program"),
        RESULT
    );
    assert_recorded(&folder);

    let with_tool = "env KOKKOS_PROFILE_LIBRARY=./tool.so";
    let alone = succeed(&folder, &format!("{with_tool} ./program"));
    assert_says(&alone, &["begin fill\nend 77\n", "finalize"]);
    for line in [
        format!("{with_tool} $RUN ./program"),
        format!("$RUN {with_tool} ./program"),
    ] {
        assert_eq!(succeed(&folder, &format!("rm -r job; {line}")), alone);
        assert_recorded(&folder);
    }
}

#[test]
#[ignore = "needs Kokkos"]
fn outside_a_program_that_links_the_library_is_recorded() {
    let folder = Folder::new();
    compile_c(
        &folder,
        "cc",
        "kokkos_tool.c",
        "tool.so",
        &["-shared", "-fPIC"],
    );
    for library in [shared_library(), static_library()] {
        build(&folder, "program", &library);
        for wrapper in [
            "ROCPROF_RS_OUTPUT=job/%rank%.rocprof",
            "KOKKOS_PROFILE_LIBRARY= $RUN",
        ] {
            assert_eq!(
                succeed(&folder, &format!("rm -rf job; {wrapper} ./program")),
                RESULT
            );
            assert_recorded(&folder);
        }
    }
    let line = "rm -r job; KOKKOS_PROFILE_LIBRARY=./tool.so ROCPROF_RS_OUTPUT=job/%rank%.rocprof ./program";
    assert_says(
        &succeed(&folder, line),
        &["begin fill\nend 77\n", "finalize"],
    );
    assert_recorded(&folder);

    build(
        &folder,
        "late",
        &[&["-DSTARTS_LATE".into()], &shared_library()[..]].concat(),
    );
    succeed(&folder, "mkdir own && cd own && ../late");
    assert_says(
        &notes(&folder, "own"),
        &["Kokkos was not recorded, as it was initialised before"],
    );
}
