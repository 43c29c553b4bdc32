//! Finds the driver, and a CUPTI that it can run.

use std::path::{Path, PathBuf};

use rocprof_sdk_sys::Library;
use rocprof_sdk_sys::cuda::{Cupti, Driver};

use super::Listener;
use crate::gpu::search::{newest_first, python_packages, variable};
use crate::{Error, ErrorKind};

/// The second is WSL's.
pub(super) const DEVICE_FILES: [&str; 2] = ["/dev/nvidiactl", "/dev/dxg"];
pub(super) const INSTALL: &str = "install CUPTI 12 or 13, no later than the driver's CUDA (the \
    CUDA toolkit has it, as does `pip install nvidia-cuda-cupti`), and set CUDA_HOME to it";

pub(super) enum Found {
    Tracer(Driver, &'static Cupti),
    /// There is no NVIDIA GPU to trace, for this reason.
    Nothing(String),
}

pub(super) fn find() -> Result<Found, Error> {
    if Cupti::is_inherited() {
        let reason = "CUPTI does not work in a process forked from one that has loaded it";
        return Ok(Found::Nothing(reason.into()));
    }
    if !has_device_file() {
        return Ok(Found::Nothing("NVIDIA's driver is not running".into()));
    }
    let driver = match Driver::open() {
        Ok(driver) => driver,
        Err(error) => return Ok(Found::Nothing(error.to_string())),
    };
    match cupti(&driver) {
        Ok(cupti) => Ok(Found::Tracer(driver, cupti)),
        Err(reason) => {
            let message = format!("there is an NVIDIA GPU, but {reason}: {INSTALL}");
            Err(Error::new(ErrorKind::Gpu, message))
        }
    }
}

pub(super) fn has_device_file() -> bool {
    DEVICE_FILES.iter().any(|file| Path::new(file).exists())
}

pub(super) fn cupti(driver: &Driver) -> Result<&'static Cupti, String> {
    let latest = driver.version().map_or(u32::MAX, |(major, _)| major);
    let mut first_error = None;
    for path in candidates(latest) {
        match Cupti::open(&path, &Listener, super::BUFFER_LIMITS) {
            Ok(cupti) => return Ok(cupti),
            Err(error) if path.is_absolute() => {
                first_error.get_or_insert(format!("{} cannot be used ({error})", path.display()));
            }
            Err(_) => {}
        }
    }
    let places = "CUDA_HOME, the loader's path, /usr/local/cuda* or a pip install";
    Err(first_error.unwrap_or_else(|| format!("there is no CUPTI for its driver in {places}")))
}

/// What to try, best first. A bare name is left to the loader.
fn candidates(latest_major: u32) -> Vec<PathBuf> {
    let majors = Cupti::MAJOR_VERSIONS.into_iter();
    let names: Vec<_> = majors
        .filter(|&major| major <= latest_major)
        .map(Cupti::file_name)
        .collect();
    let under = |roots: Vec<PathBuf>, folders: &'static [&str]| {
        let roots = roots
            .into_iter()
            .filter_map(|root| std::path::absolute(root).ok());
        let folders = roots.flat_map(move |root| folders.iter().map(move |it| root.join(it)));
        let paths = folders.flat_map(|folder| names.iter().map(move |name| folder.join(name)));
        paths.filter(|path| path.exists())
    };
    let in_toolkit = &["lib64", "lib", "extras/CUPTI/lib64"];
    let chosen = ["CUDA_HOME", "CUDA_PATH"].into_iter().filter_map(variable);
    let mut installed = newest_first(Path::new("/usr/local"), "cuda");
    installed.push("/opt/cuda".into());
    // Two copies cannot both work, so one that is loaded already wins.
    let loaded = names.iter().filter(|name| Library::loaded(name).is_some());
    (loaded.map(PathBuf::from))
        .chain(under(chosen.collect(), in_toolkit))
        .chain(names.iter().map(PathBuf::from))
        .chain(under(installed, in_toolkit))
        .chain(under(
            python_packages(),
            &["nvidia/cu13/lib", "nvidia/cuda_cupti/lib"],
        ))
        .collect()
}
