//! The embedded tool library, and the private folder that it is unpacked into.

use std::env;
use std::fs::{self, DirBuilder};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use rocprof::__private::tool::{PRELOAD_SUFFIX, ROCTX_SUFFIX};
use rustix::fs::{StatVfsMountFlags, statvfs};
use tempfile::NamedTempFile;

const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/tool.so"));
const ROCTX_SHIM: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/roctx.so"));
const PRELOAD_SHIM: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/preload.so"));

pub(super) struct Cache(PathBuf);

impl Cache {
    pub(super) fn open() -> Result<Self, String> {
        let user = rustix::process::geteuid().as_raw();
        let under = |name, folder| Some(PathBuf::from(env::var_os(name)?).join(folder));
        let candidates = [
            under("XDG_CACHE_HOME", "rocprof-rs"),
            under("HOME", ".cache/rocprof-rs"),
            Some(env::temp_dir().join(format!("rocprof-rs-{user}"))),
        ];
        let mut faults = Vec::new();
        for candidate in candidates
            .into_iter()
            .flatten()
            .filter(|candidate| candidate.is_absolute())
        {
            match prepare(&candidate, user) {
                Ok(()) => return Ok(Self(candidate)),
                Err(fault) => faults.push(format!("{}: {fault}", candidate.display())),
            }
        }
        let faults = faults.join("; ");
        Err(format!(
            "there is no folder for the tool library ({faults}): set XDG_CACHE_HOME"
        ))
    }

    pub(super) fn temporary_file(&self) -> io::Result<NamedTempFile> {
        NamedTempFile::new_in(&self.0)
    }

    /// Unpacks the tool library and its shims, which are named after their contents.
    pub(super) fn library(&self) -> Result<PathBuf, String> {
        let mut hasher = DefaultHasher::new();
        (LIBRARY, ROCTX_SHIM, PRELOAD_SHIM).hash(&mut hasher);
        let name = format!("librocprof-tool-{:016x}.so", hasher.finish());
        self.unpack(&format!("{name}{ROCTX_SUFFIX}"), ROCTX_SHIM)?;
        self.unpack(&format!("{name}{PRELOAD_SUFFIX}"), PRELOAD_SHIM)?;
        self.unpack(&name, LIBRARY)
    }

    /// The file is renamed into place, so many runs can start at once.
    pub(super) fn unpack(&self, name: &str, contents: &[u8]) -> Result<PathBuf, String> {
        let path = self.0.join(name);
        let write = || {
            let folder = path.parent().unwrap_or(&self.0);
            DirBuilder::new()
                .recursive(true)
                .mode(0o700)
                .create(folder)?;
            let mut file = self.temporary_file()?;
            file.write_all(contents)?;
            io::Result::Ok(file.persist(&path).map(drop)?)
        };
        if !fs::read(&path).is_ok_and(|found| found == contents) {
            write().map_err(|error| format!("cannot write {}: {error}", path.display()))?;
        }
        Ok(path)
    }
}

/// Programs will load code from `folder`, so no other user may be able to write to it.
fn prepare(folder: &Path, user: u32) -> io::Result<()> {
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(folder)?;
    let found = fs::symlink_metadata(folder)?;
    let fault = if !found.is_dir() || found.uid() != user || found.mode() & 0o022 != 0 {
        "it is not private to this user"
    } else if statvfs(folder)?.f_flag.contains(StatVfsMountFlags::NOEXEC) {
        "code cannot be run from it"
    } else if folder.to_string_lossy().contains([':', ' ']) {
        "its path has a colon or a space, which a library list cannot contain"
    } else {
        return NamedTempFile::new_in(folder).map(drop);
    };
    Err(io::Error::other(fault))
}
