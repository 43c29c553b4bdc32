//! Has each Python interpreter under `run` load the hooks for PyTorch as it starts.

use std::env;
use std::ffi::OsString;
use std::hash::{DefaultHasher, Hash, Hasher};

use rocprof_pytorch::PYTHON_FILES;

use super::tool::Cache;

pub(super) const VARIABLE: &str = "PYTHONPATH";

const SITECUSTOMIZE: &str = include_str!("sitecustomize.py");

/// Unpacks the hooks, and returns the variable's value with their folder in front.
pub(super) fn search_path(cache: &Cache) -> Result<OsString, String> {
    let mut hasher = DefaultHasher::new();
    (SITECUSTOMIZE, PYTHON_FILES).hash(&mut hasher);
    let folder = format!("python-{:016x}", hasher.finish());
    for (name, source) in PYTHON_FILES {
        let name = format!("{folder}/_rocprof_pytorch/{name}");
        cache.unpack(&name, source.as_bytes())?;
    }
    let name = format!("{folder}/sitecustomize.py");
    let mut folder = cache.unpack(&name, SITECUSTOMIZE.as_bytes())?;
    folder.pop();
    let mut search_path = folder.into_os_string();
    if let Some(others) = env::var_os(VARIABLE).filter(|others| !others.is_empty()) {
        search_path.extend([":".into(), others]);
    }
    Ok(search_path)
}
