//! AMD's own `rocpd` converters read our database.

use std::process::Command;

use crate::sample::Sample;
use crate::support::Folder;

/// Converts `in.db` to CSV and to Perfetto's format, in the folder `amd`.
fn run_amds_converter(folder: &Folder) {
    let rocm = test_support::rocm_path();
    // ROCm installs for the system's Python, whatever else is on the PATH.
    let output = Command::new("/usr/bin/python3")
        .arg(rocm.join("bin/rocpd"))
        .args("convert -i in.db -f csv pftrace -d amd".split(' '))
        .current_dir(folder.path("."))
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    assert!(!folder.read("amd/out_results.pftrace").is_empty());
}

#[test]
#[ignore = "needs AMD's rocpd converters in ROCM_PATH"]
fn amds_converters_lose_no_row() {
    for calls in [true, false] {
        let folder = Folder::with(&Sample {
            calls,
            step: "a \"step\", or two".into(),
            ..Sample::default()
        });
        folder.convert("in.rocprof", "in.db");
        run_amds_converter(&folder);
        let (ours, amds) = (folder.summary("in.db"), folder.summary("amd"));
        for kind in [
            "regions",
            "marks",
            "dispatches",
            "transfers",
            "calls",
            "allocations",
        ] {
            assert_eq!(amds["totals"][kind], ours["totals"][kind], "{kind}");
        }
        assert_eq!(amds["regions"][0]["name"], ours["regions"][0]["name"]);
        let gemm = &amds["regions"][2];
        assert_eq!([&gemm["kernels"], &gemm["gpu_ns"]], [2, 500_000]);
    }
}

#[test]
#[ignore = "needs AMD's rocpd converters in ROCM_PATH"]
fn amds_converters_open_a_profile_that_knows_next_to_nothing() {
    let folder = Folder::new();
    folder.write(
        "in.csv",
        "Kernel_Name,Start_Timestamp,End_Timestamp\nk,100,200\n",
    );
    folder.convert("in.csv", "in.db");
    run_amds_converter(&folder);
    assert_eq!(folder.summary("amd")["kernels"][0]["total_ns"], 100);
}
