//! Memory that another process can read once this one is dead.

use std::ffi::c_int;
use std::fs::{File, Permissions};
use std::io;
use std::mem::{self, MaybeUninit};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::fs::PermissionsExt;

use super::limits::soft_limit;
use super::pages::{PAGE_MULTIPLE, Pages};
use super::socket::{check, peer_uid};

/// Only what is written takes memory, so the file can be large enough never to reuse an offset.
const FILE_LEN: usize = 1 << 44;

/// A file in memory, which is handed out in pieces. It needs no descriptor, which the program
/// might close: it keeps the next piece's first page mapped, and grows that mapping.
#[derive(Debug)]
pub(crate) struct SharedMemory {
    next: Pages,
    file_len: usize,
}

impl SharedMemory {
    /// The file is for the reader. No path leads to it.
    pub(crate) fn create() -> io::Result<(Self, File)> {
        let flags = libc::MFD_CLOEXEC | libc::MFD_ALLOW_SEALING;
        // SAFETY: the name is a C string, and nothing else owns a new descriptor.
        let file =
            unsafe { File::from_raw_fd(check(libc::memfd_create(c"rocprof".as_ptr(), flags))?) };
        let file_len = soft_limit(libc::RLIMIT_FSIZE).map_or(FILE_LEN, |most| most.min(FILE_LEN));
        file.set_len(file_len as u64)?;
        file.set_permissions(Permissions::from_mode(0o600))?;
        // SAFETY: it takes only numbers. A shorter file would make our writes raise `SIGBUS`.
        check(unsafe { libc::fcntl(file.as_raw_fd(), libc::F_ADD_SEALS, libc::F_SEAL_SHRINK) })?;
        let next = Pages::shared(&file, PAGE_MULTIPLE)?;
        Ok((Self { next, file_len }, file))
    }

    pub(crate) fn allocate(&mut self, len: usize) -> io::Result<Pages> {
        let len = len.next_multiple_of(PAGE_MULTIPLE);
        if self.next.file_offset().unwrap_or_default() + len > self.file_len {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.next.advance(len)
    }
}

/// A connection to a socket in the abstract namespace. Nothing that it does waits.
#[derive(Debug)]
pub(crate) struct Connection(OwnedFd);

impl Connection {
    /// Refuses a listener of another user's.
    pub(crate) fn open(name: &[u8]) -> io::Result<Self> {
        let kind = libc::SOCK_SEQPACKET | libc::SOCK_CLOEXEC | libc::SOCK_NONBLOCK;
        // SAFETY: zeroes are valid for both structs, each length is that of what it describes, and
        // nothing else owns a new descriptor.
        unsafe {
            let socket = OwnedFd::from_raw_fd(check(libc::socket(libc::AF_UNIX, kind, 0))?);
            let mut address: libc::sockaddr_un = mem::zeroed();
            address.sun_family = libc::AF_UNIX as _;
            let path = address.sun_path.get_mut(1..=name.len());
            let path = path.ok_or(io::ErrorKind::InvalidInput)?;
            (path.iter_mut().zip(name)).for_each(|(place, &byte)| *place = byte as _);
            let len = mem::offset_of!(libc::sockaddr_un, sun_path) + 1 + name.len();
            let (descriptor, address) = (socket.as_raw_fd(), (&raw const address).cast());
            check(libc::connect(descriptor, address, len as _))?;

            if peer_uid(descriptor)? != libc::geteuid() {
                return Err(io::ErrorKind::PermissionDenied.into());
            }
            Ok(Self(socket))
        }
    }

    /// Sends one message with a copy of the descriptor. It arrives even if this process dies first.
    pub(crate) fn send(self, bytes: &[u8], file: &File) -> io::Result<()> {
        const DESCRIPTOR_LEN: u32 = size_of::<c_int>() as u32;
        let mut data = libc::iovec {
            iov_base: bytes.as_ptr().cast_mut().cast(),
            iov_len: bytes.len(),
        };
        let mut control = MaybeUninit::<[libc::cmsghdr; 2]>::zeroed();
        // SAFETY: `control` has room for a header and one descriptor, and `data` is only read.
        let sent = unsafe {
            let mut message: libc::msghdr = mem::zeroed();
            (message.msg_iov, message.msg_iovlen) = (&raw mut data, 1);
            message.msg_control = control.as_mut_ptr().cast();
            message.msg_controllen = libc::CMSG_SPACE(DESCRIPTOR_LEN) as _;
            let header = libc::CMSG_FIRSTHDR(&message);
            ((*header).cmsg_level, (*header).cmsg_type) = (libc::SOL_SOCKET, libc::SCM_RIGHTS);
            (*header).cmsg_len = libc::CMSG_LEN(DESCRIPTOR_LEN) as _;
            libc::CMSG_DATA(header)
                .cast::<c_int>()
                .write(file.as_raw_fd());
            libc::sendmsg(self.0.as_raw_fd(), &message, libc::MSG_NOSIGNAL)
        };
        check(sent as c_int).map(drop)
    }
}
