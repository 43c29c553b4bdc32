//! Builds the C libraries of `tests/sim` on demand.

use std::ffi::OsString;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

/// A folder that is filled once for each state of the sources, and then shared by every test.
///
/// `fill` works in a private folder, which is then renamed, so parallel processes need no lock.
pub(crate) fn cached(name: &str, inputs: impl Hash, fill: impl FnOnce(&Path)) -> PathBuf {
    let mut hasher = DefaultHasher::new();
    (inputs, include_str!("libraries.rs")).hash(&mut hasher);
    for folder in sorted_entries(&sources()) {
        for file in sorted_entries(&folder) {
            fs::read(file).expect("a readable source").hash(&mut hasher);
        }
    }
    let cache = Path::new(env!("OUT_DIR"));
    let folder = cache.join(format!("{name}-{:016x}", hasher.finish()));
    if !folder.exists() {
        let private = tempfile::tempdir_in(cache).expect("a writable build folder");
        fill(private.path());
        if let Err(error) = fs::rename(private.path(), &folder) {
            assert!(folder.exists(), "cannot create {folder:?}: {error}");
        }
    }
    folder
}

/// Builds shared libraries into one folder, where they find each other.
pub(crate) struct Builder<'a> {
    pub(crate) folder: &'a Path,
    pub(crate) flags: Vec<OsString>,
}

impl Builder<'_> {
    /// `files` are under `tests/sim`, and `needs` are the file names of other libraries.
    pub(crate) fn library(&self, soname: &str, files: &[&str], needs: &[&str]) {
        let mut command = cc::Build::new()
            .host(env!("TARGET"))
            .target(env!("TARGET"))
            .opt_level(1)
            .debug(false)
            .cargo_metadata(false)
            .get_compiler()
            .to_command();
        command
            .args(["-std=gnu11", "-Wall", "-Wextra", "-Werror"])
            .args(["-shared", "-fPIC", "-fvisibility=hidden", "-pthread"])
            .arg(format!("-Wl,-soname,{soname},-rpath,$ORIGIN"))
            // First, as a real ROCm among the flags has libraries of the same names.
            .arg("-L")
            .arg(self.folder)
            .args(&self.flags)
            .args(files.iter().map(|file| sources().join(file)))
            .args(needs.iter().map(|library| format!("-l:{library}")))
            .args(["-ldl", "-o"])
            .arg(self.folder.join(soname));
        let output = command.output().expect("a C compiler");
        let errors = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "{command:?} failed:\n{errors}");
    }

    /// The simulated HSA and HIP, with `extra` files in the former.
    pub(crate) fn runtime(&self, extra: &[&str]) {
        const HSA: &str = "libhsa-runtime64.so.1";
        const HIP: &str = "libamdhip64.so.7";
        const REGISTER: &str = "librocprofiler-register.so.0";
        let hsa = [
            "common/host.c",
            "runtime/copy_engine.c",
            "runtime/hsa.c",
            "runtime/queue.c",
            "runtime/signal.c",
        ];
        let hip = [
            "common/cpu_kernels.c",
            "runtime/hip.c",
            "runtime/kernels.c",
            "runtime/stream.c",
            "runtime/transfers.c",
        ];
        self.library(HSA, &[&hsa, extra].concat(), &[REGISTER]);
        self.library(HIP, &hip, &[HSA, REGISTER]);
        self.library("libdriver.so", &["runtime/driver.c"], &[]);
        for alias in ["libamdhip64.so", "libhiprtc.so"] {
            std::os::unix::fs::symlink(HIP, self.folder.join(alias)).expect("a new link");
        }
    }
}

pub(crate) fn sources() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../sim")
}

fn sorted_entries(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap_or_else(|error| panic!("{folder:?}: {error}"));
    let mut paths: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}
