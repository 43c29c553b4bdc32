//! Runs the Python tests beside this file, on the extension and the command that cargo has built.
//!
//! The GPU is the stand-in for CUDA. Run it with `--workspace`, which builds the command.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use tempfile::TempDir;
use test_support::{Level, Toolkit, root};

#[test]
#[ignore = "needs Python 3.10 or later, with pyarrow"]
fn outside_the_package_works() {
    run_tests("python3".as_ref(), "package", "test_*.py");
}

#[test]
#[ignore = "needs PYTORCH_PYTHON, a Python that has PyTorch"]
fn outside_pytorch_is_hooked() {
    run_tests(&pytorch_python(), "pytorch", "test_*.py");
}

#[test]
#[ignore = "needs PYTORCH_PYTHON, which in CI is of another version"]
fn outside_markers_work_in_a_second_python() {
    run_tests(&pytorch_python(), "package", "test_markers.py");
}

fn pytorch_python() -> PathBuf {
    env::var_os("PYTORCH_PYTHON")
        .expect("PYTORCH_PYTHON is set")
        .into()
}

/// Runs the tests in the `files` of `folder`, or with `PYTHON_TESTS` those whose names have that text.
fn run_tests(python: &Path, folder: &str, files: &str) {
    let (site, tests) = (install(), root().join("rocprof-python/tests"));
    let mut command = Command::new(python);
    command
        .args(["-m", "unittest", "discover", "-p", files, "-s"])
        .arg(tests.join(folder));
    command.args(
        env::var("PYTHON_TESTS")
            .iter()
            .flat_map(|text| ["-k", text]),
    );
    command
        .envs(Level::CudaStandIn(Toolkit::Cuda13).environment("CG"))
        .env(
            "PYTHONPATH",
            env::join_paths([site.path(), &tests]).unwrap(),
        )
        .env("XDG_CACHE_HOME", site.path());
    // Before Python 3.12, finding no test counts as success.
    let output = command.output().unwrap();
    let report = String::from_utf8_lossy(&output.stderr);
    println!("{report}");
    assert!(output.status.success() && !report.contains("Ran 0 tests"));
}

/// Lays the package out as `pip install --target` does.
fn install() -> TempDir {
    let site = TempDir::new().unwrap();
    let [package, bin] = ["rocprof", "bin"].map(|name| site.path().join(name));
    fs::create_dir(&package).and(fs::create_dir(&bin)).unwrap();
    let this = env::current_exe().unwrap();
    let built = |path: &str| -> PathBuf { this.with_file_name(path).canonicalize().expect(path) };
    symlink(built("lib_native.so"), package.join("_native.abi3.so")).unwrap();
    symlink(built("../rocprof-rs"), bin.join("rocprof-rs")).unwrap();
    for file in fs::read_dir(root().join("rocprof-python/python/rocprof")).unwrap() {
        let file = file.unwrap();
        symlink(file.path(), package.join(file.file_name())).unwrap();
    }
    site
}
