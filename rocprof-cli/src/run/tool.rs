//! The embedded tool library, and the private folder that it is unpacked into.

use std::env;
use std::fs::{self, DirBuilder};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use rustix::fs::{StatVfsMountFlags, statvfs};
use tempfile::NamedTempFile;

const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/tool.so"));

pub(super) struct Cache(PathBuf);

impl Cache {
    pub(super) fn open() -> Result<Self, String> {
        let user = rustix::process::geteuid().as_raw();
        let under = |name, folder| Some(PathBuf::from(env::var_os(name)?).join(folder));
        let places = [
            under("XDG_CACHE_HOME", "rocprof-rs"),
            under("HOME", ".cache/rocprof-rs"),
            Some(env::temp_dir().join(format!("rocprof-rs-{user}"))),
        ];
        let mut faults = Vec::new();
        for place in places
            .into_iter()
            .flatten()
            .filter(|place| place.is_absolute())
        {
            match prepare(&place, user) {
                Ok(()) => return Ok(Self(place)),
                Err(fault) => faults.push(format!("{}: {fault}", place.display())),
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

    /// It is named after its contents, and renamed into place, so many runs can start at once.
    pub(super) fn library(&self) -> Result<PathBuf, String> {
        let mut hasher = DefaultHasher::new();
        LIBRARY.hash(&mut hasher);
        let path = self
            .0
            .join(format!("librocprof-tool-{:016x}.so", hasher.finish()));
        let unpack = || {
            let mut file = self.temporary_file()?;
            file.write_all(LIBRARY)?;
            io::Result::Ok(file.persist(&path).map(drop)?)
        };
        if !fs::read(&path).is_ok_and(|found| found == LIBRARY) {
            unpack().map_err(|error| format!("cannot write {}: {error}", path.display()))?;
        }
        Ok(path)
    }
}

/// Programs will run what is in it, so no other user may be able to change that.
fn prepare(folder: &Path, user: u32) -> io::Result<()> {
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(folder)?;
    let found = fs::symlink_metadata(folder)?;
    let fault = if !found.is_dir() || found.uid() != user || found.mode() & 0o022 != 0 {
        "it is not this user's alone"
    } else if statvfs(folder)?.f_flag.contains(StatVfsMountFlags::NOEXEC) {
        "code cannot be run from it"
    } else if folder.as_os_str().as_encoded_bytes().contains(&b':') {
        "a list of libraries cannot hold its colon"
    } else {
        return NamedTempFile::new_in(folder).map(drop);
    };
    Err(io::Error::other(fault))
}
