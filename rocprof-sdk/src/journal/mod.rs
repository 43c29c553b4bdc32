//! Under `rocprof-rs run`, all that a process has recorded and not yet written, in shared memory.
//!
//! The process sends the command a file in memory and a [`Manifest`], and expects no reply. If
//! it dies, the command does what its collector would have done next: see
//! [`recovery`](crate::collector::recovery).
//!
//! | Part | Written by | Holds |
//! |---|---|---|
//! | The threads' buffers | Markers, as ever | What the collector has not read |
//! | [`directory`] | A thread's first event | Where each buffer is |
//! | [`dictionary`] | The first use of each | What sites' addresses and the vendor's ids stand for |
//! | [`reports`] | The vendor's threads | The newest finished kernels and transfers |
//! | [`checkpoint`] | The collector | What it has encoded, and how far it has read |

mod area;
pub(crate) mod checkpoint;
pub(crate) mod dictionary;
pub(crate) mod directory;
pub(crate) mod reports;

use std::borrow::Cow;
use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Release;
use std::sync::{Arc, Mutex, Weak};

use self::area::Area;
use self::dictionary::Dictionary;
use self::directory::Directory;
use self::reports::Reports;
use crate::buffer::Extent;
use crate::common::codec::{self, Codec, Word, codec};
use crate::common::{IdResolver, lock};
use crate::options::{self, Options};
use crate::os::clock::{Anchor, Source};
use crate::os::descriptor::avoiding_standard_streams;
use crate::os::{Connection, Pages, SharedMemory, budget};

/// It names the command's socket. It is not part of the API.
pub const VARIABLE: &str = "ROCPROF_RS__JOURNAL";
/// Change the number with anything that a journal or a buffer holds.
const LAYOUT: &str = concat!(env!("CARGO_PKG_VERSION"), "-3");
const FILTER_OPTIONS: [&str; 4] = [
    "include_kernels",
    "exclude_kernels",
    "kernel_iterations",
    "devices",
];

/// The first word of a journal whose profile has ended, and has been written.
pub(crate) const FINISHED: Word = Word::from_ne_bytes(*b"finished");

/// The socket that [`VARIABLE`] stands for. A program with another layout does not find it.
pub fn socket_name(variable: &[u8]) -> Vec<u8> {
    [variable, b"-", LAYOUT.as_bytes()].concat()
}

/// How [`VARIABLE`] begins under the command that has this process id.
pub fn variable_prefix(pid: u32) -> String {
    format!("rocprof-rs-{pid}-")
}

/// Whether the command started this process itself, and no other process of the program's did.
pub(crate) fn is_first_process() -> bool {
    let prefix = variable_prefix(std::os::unix::process::parent_id());
    options::path_variable(VARIABLE).is_some_and(|it| it.to_string_lossy().starts_with(&prefix))
}

/// What never changes. It goes through the socket, where no stray write can reach it.
#[derive(Debug)]
pub(crate) struct Manifest<'a> {
    pub(crate) capture: Cow<'a, [u8]>,
    pub(crate) clock: Source,
    /// Taken before anything was recorded.
    pub(crate) anchor: Anchor,
    /// Each option that decides which GPU work is kept, with its value.
    pub(crate) filter: Vec<(Cow<'a, str>, Cow<'a, [u8]>)>,
    /// The records that the capture begins with, for a process that dies before any checkpoint.
    pub(crate) opening: Cow<'a, [u8]>,
    /// [`FINISHED`] or not, and then where the checkpoint is.
    pub(crate) header: Extent,
    pub(crate) directory: Extent,
    pub(crate) dictionary: Extent,
    pub(crate) reports: Extent,
}

codec!(struct Manifest<'_> {
    capture, clock, anchor, filter, opening, header, directory, dictionary, reports
});

#[derive(Debug)]
pub(crate) struct Journal {
    memory: Mutex<SharedMemory>,
    header: Area,
    pub(crate) directory: Arc<Directory>,
    pub(crate) dictionary: Arc<Dictionary>,
    pub(crate) reports: Arc<Reports>,
}

/// A connection to the command, and a manifest that still lacks the capture's path.
pub(crate) struct PendingManifest {
    connection: Connection,
    file: File,
    manifest: Manifest<'static>,
}

impl PendingManifest {
    pub(crate) fn send(self, capture: &Path, opening: &[u8]) -> io::Result<()> {
        let manifest = Manifest {
            capture: capture.as_os_str().as_bytes().into(),
            opening: opening.into(),
            ..self.manifest
        };
        let message = codec::bytes_of(&manifest.to_words());
        self.connection.send(&message, &self.file)
    }
}

impl Journal {
    /// `None` if the process is not under `rocprof-rs run`.
    pub(crate) fn open(
        options: &Options,
        clock: Source,
        ids: Option<Weak<dyn IdResolver>>,
    ) -> Option<io::Result<(Self, PendingManifest)>> {
        let socket = socket_name(options::path_variable(VARIABLE)?.as_os_str().as_bytes());
        let open = || Self::new(Connection::open(&socket)?, options, clock, ids);
        Some(avoiding_standard_streams(open))
    }

    fn new(
        connection: Connection,
        options: &Options,
        clock: Source,
        ids: Option<Weak<dyn IdResolver>>,
    ) -> io::Result<(Self, PendingManifest)> {
        let (mut memory, file) = SharedMemory::create()?;
        let most = budget::journal_part_size();
        let mut area = |bytes: usize| memory.allocate(bytes.min(most)).map(Area::new);
        let (header, directory) = (area(size_of::<[Word; 2]>())?, area(directory::SIZE)?);
        let dictionary = area(dictionary::SIZE)?;
        let reports = area(ids.as_ref().map_or(1, |_| reports::SIZE))?;
        header.words()[1].store(checkpoint::NONE_YET, Release);

        let filter = options.settings().into_iter();
        let filter = filter.filter(|(name, _)| FILTER_OPTIONS.contains(name));
        let manifest = Manifest {
            capture: Cow::default(),
            clock,
            anchor: Anchor::take(clock),
            filter: filter
                .map(|(name, value)| (name.into(), value.into_encoded_bytes().into()))
                .collect(),
            opening: Cow::default(),
            header: header.extent(),
            directory: directory.extent(),
            dictionary: dictionary.extent(),
            reports: reports.extent(),
        };
        let dictionary = Arc::new(Dictionary::new(dictionary, ids));
        let journal = Self {
            memory: Mutex::new(memory),
            header,
            directory: Arc::new(Directory::new(directory)),
            reports: Arc::new(Reports::new(reports, Arc::clone(&dictionary))),
            dictionary,
        };
        Ok((
            journal,
            PendingManifest {
                connection,
                file,
                manifest,
            },
        ))
    }

    pub(crate) fn allocate(&self, bytes: usize) -> io::Result<Pages> {
        lock(&self.memory).allocate(bytes)
    }

    /// Tells the command that there is nothing to recover.
    pub(crate) fn finish(&self) {
        self.header.words()[0].store(FINISHED, Release);
    }

    fn checkpoint_offset(&self) -> &AtomicU64 {
        &self.header.words()[1]
    }
}
