//! Keeps our file descriptors apart from the program's.
//!
//! A program may run with its standard streams closed, expect `open` to return the lowest number,
//! or close and reuse descriptors that it did not open, as daemons and shells do.

use std::fs::{File, Metadata};
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::{io, iter, mem};

/// Our descriptors stay below this, as a higher number makes the kernel grow the process's table.
const CEILING: libc::rlim_t = 1024;

/// Identifies a file, under whatever name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct FileId {
    device: u64,
    pub(crate) inode: u64,
}

impl FileId {
    pub(crate) fn of(metadata: &Metadata) -> Self {
        Self {
            device: metadata.dev(),
            inode: metadata.ino(),
        }
    }
}

/// An open file that is neither used nor closed once the program has taken its number.
#[derive(Debug)]
pub(crate) struct Descriptor {
    file: Option<File>,
    id: FileId,
}

impl Descriptor {
    /// Takes the file that `open` returns, and gives it a number that the program is unlikely to use.
    pub(crate) fn open(open: impl FnOnce() -> io::Result<File>) -> io::Result<Self> {
        Self::new(avoiding_standard_streams(|| open().map(renumber))?)
    }

    fn new(file: File) -> io::Result<Self> {
        Ok(Self {
            id: FileId::of(&file.metadata()?),
            file: Some(file),
        })
    }

    pub(crate) fn id(&self) -> FileId {
        self.id
    }

    /// The file, unless the program has closed it.
    pub(crate) fn get(&mut self) -> Option<&File> {
        let is_taken = |file: &mut File| match file.metadata() {
            Ok(found) => FileId::of(&found) != self.id,
            Err(error) => error.raw_os_error() == Some(libc::EBADF),
        };
        mem::forget(self.file.take_if(is_taken));
        self.file.as_ref()
    }

    pub(crate) fn into_file(mut self) -> Option<File> {
        self.get()?;
        self.file.take()
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        // Lets go of a number that is no longer ours, so that the field's drop does not close it.
        self.get();
    }
}

/// Runs `body` with any closed standard stream occupied, so that no file that it opens receives
/// what the program prints. Reading or writing such a stream fails meanwhile, as it did before.
pub(crate) fn avoiding_standard_streams<T>(body: impl FnOnce() -> T) -> T {
    let mut unusable = File::options();
    unusable.read(true).custom_flags(libc::O_PATH);
    let _placeholders: Vec<_> = iter::from_fn(|| unusable.open("/").ok())
        .take_while(|file| file.as_raw_fd() <= libc::STDERR_FILENO)
        .flat_map(Descriptor::new)
        .collect();
    body()
}

/// Moves `file` to the top quarter of the numbers, if one is free there.
fn renumber(file: File) -> File {
    let mut limit = libc::rlimit {
        rlim_cur: CEILING,
        rlim_max: CEILING,
    };
    // SAFETY: `limit` is valid to write.
    unsafe { libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) };
    let lowest = (limit.rlim_cur.min(CEILING) / 4 * 3).max(3) as libc::c_int;
    // SAFETY: this command takes an integer, and `file` is open.
    match unsafe { libc::fcntl(file.as_raw_fd(), libc::F_DUPFD_CLOEXEC, lowest) } {
        ..0 => file,
        // SAFETY: the descriptor is new, and nothing else owns it.
        copy => unsafe { File::from_raw_fd(copy) },
    }
}
