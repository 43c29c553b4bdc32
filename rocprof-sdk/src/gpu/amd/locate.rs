//! Finds ROCm's libraries.

use std::path::{Path, PathBuf};

use rocprof_sdk_sys::Library;
use rocprof_sdk_sys::rocprofiler::Sdk;

use crate::gpu::search::{newest_first, python_packages, variable};

/// Where a pip install of ROCm keeps its libraries, under `site-packages`.
const PIP_LIBRARIES: &str = "_rocm_sdk_core/lib";
const HIP_NAMES: [&str; 3] = ["libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so"];
const HSA_NAMES: [&str; 2] = ["libhsa-runtime64.so.1", "libhsa-runtime64.so"];
/// These locate the program's own ROCm before it has loaded a runtime.
const OLD_ROCTX_NAMES: [&str; 2] = ["libroctx64.so.4", "libroctx64.so"];
const ROCTX_NAMES: [&str; 3] = [
    "librocprofiler-sdk-roctx.so.1",
    "librocprofiler-sdk-roctx.so.0",
    "librocprofiler-sdk-roctx.so",
];

pub(super) const PLACES: &str = "ROCM_PATH, the loader's path, /opt/rocm* or a pip install";

/// Loads the SDK. `None` if there is none, and an error if the first that is found cannot be used.
pub(super) fn sdk() -> Result<Option<Sdk>, (PathBuf, rocprof_sdk_sys::Error)> {
    for path in candidates(&Sdk::FILE_NAMES) {
        match Sdk::open(&path) {
            Ok(sdk) => return Ok(Some(sdk)),
            Err(rocprof_sdk_sys::Error::Load(reason)) if is_not_found(&path, &reason) => {}
            Err(error) => return Err((path, error)),
        }
    }
    Ok(None)
}

/// Whether the loader's error is that `path` itself is missing, and not one of its dependencies.
fn is_not_found(path: &Path, reason: &str) -> bool {
    !path.is_absolute() && reason.starts_with(&format!("{}: ", path.display()))
}

pub(in crate::gpu) fn roctx_paths() -> Vec<PathBuf> {
    candidates(&ROCTX_NAMES)
}

pub(super) fn is_hip_loaded() -> bool {
    HIP_NAMES.iter().any(|name| Library::loaded(name).is_some())
}

/// Whether a program could use an AMD GPU through HIP here.
pub(super) fn is_hip_installed() -> bool {
    is_hip_loaded() || candidates(&HIP_NAMES).iter().any(|path| path.is_absolute())
}

/// What to try for a library, best first. A bare name is left to the loader.
fn candidates(names: &[&str]) -> Vec<PathBuf> {
    let in_folders = |folders: Vec<PathBuf>| {
        let paths = folders
            .into_iter()
            .filter_map(|folder| std::path::absolute(folder).ok());
        let paths = paths.flat_map(|folder| names.iter().map(move |name| folder.join(name)));
        paths.filter(|path| path.exists())
    };
    let is_loaded = |name: &&&str| Library::loaded(name).is_some();
    // An SDK has to match the runtime, so one beside that comes before any installation.
    let beside_runtime = (HIP_NAMES.iter().chain(&HSA_NAMES).chain(&OLD_ROCTX_NAMES))
        .filter_map(|name| Some(Library::loaded(name)?.path()?.parent()?.into()));
    let chosen = variable("ROCM_PATH")
        .into_iter()
        .flat_map(|root| library_folders(&root));
    (names.iter().filter(is_loaded).map(PathBuf::from))
        .chain(in_folders(beside_runtime.chain(chosen).collect()))
        .chain(names.iter().map(PathBuf::from))
        .chain(in_folders(installations(Path::new("/opt"))))
        .chain(in_folders(pip_installs()))
        .collect()
}

/// `rocm`, and then `rocm-*`, newest first.
fn installations(parent: &Path) -> Vec<PathBuf> {
    let roots = [parent.join("rocm")]
        .into_iter()
        .chain(newest_first(parent, "rocm-"));
    roots.flat_map(|root| library_folders(&root)).collect()
}

fn library_folders(root: &Path) -> Vec<PathBuf> {
    let cores = newest_first(root, "core")
        .into_iter()
        .map(|core| core.join("lib"));
    [root.join("lib"), root.join("lib64")]
        .into_iter()
        .chain(cores)
        .collect()
}

fn pip_installs() -> Vec<PathBuf> {
    let folders = python_packages().into_iter();
    folders.map(|folder| folder.join(PIP_LIBRARIES)).collect()
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn the_default_installation_comes_first_and_then_the_newest() {
        let opt = tempfile::tempdir().unwrap();
        for folder in [
            "rocm-7.2.0",
            "rocm-10.0/core-10.0",
            "rocm-7.13",
            "rocm",
            "other",
        ] {
            fs::create_dir_all(opt.path().join(folder)).unwrap();
        }
        let mut found = installations(opt.path());
        found.retain(|folder| folder.ends_with("lib"));
        let expected = [
            "rocm",
            "rocm-10.0",
            "rocm-10.0/core-10.0",
            "rocm-7.13",
            "rocm-7.2.0",
        ];
        assert_eq!(
            found,
            expected.map(|root| opt.path().join(root).join("lib"))
        );
    }
}
