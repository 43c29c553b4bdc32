//! Stream sockets in the abstract namespace, which leave no file behind.

use std::ffi::{c_int, c_short};
use std::fs::{self, File};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};
use std::{io, mem, ptr};

use super::descriptor::Descriptor;

/// What the kernel calls each user that has no number in this process's user namespace.
const OVERFLOW_UID: libc::uid_t = 65534;

/// A listener or a connection. Nothing that it does waits or raises a signal, and all of it fails
/// once the program has closed the descriptor.
#[derive(Debug)]
pub(crate) struct Socket(Descriptor);

impl Socket {
    pub(crate) fn listen(name: &str) -> io::Result<Self> {
        let listen = || {
            let listener = UnixListener::bind_addr(&SocketAddr::from_abstract_name(name)?)?;
            listener.set_nonblocking(true)?;
            Ok(OwnedFd::from(listener).into())
        };
        Descriptor::open(listen).map(Self)
    }

    pub(crate) fn accept(&mut self) -> io::Result<Self> {
        // Even a failing `accept` holds the lowest descriptor for a moment.
        if !self.is_readable()? {
            return Err(io::ErrorKind::WouldBlock.into());
        }
        let (listener, flags) = (self.raw()?, libc::SOCK_CLOEXEC | libc::SOCK_NONBLOCK);
        // SAFETY: the address may be null, and nothing else owns a new descriptor.
        let accept = || unsafe {
            let accepted = libc::accept4(listener, ptr::null_mut(), ptr::null_mut(), flags);
            Ok(File::from_raw_fd(check(accepted)?))
        };
        Descriptor::open(accept).map(Self)
    }

    pub(crate) fn is_from_this_user_or_root(&mut self) -> bool {
        let maps_every_user = || {
            let map = fs::read_to_string("/proc/self/uid_map").unwrap_or_default();
            map.split_whitespace().eq(["0", "0", "4294967295"])
        };
        // SAFETY: it has no preconditions.
        let user = unsafe { libc::geteuid() };
        match self.raw().and_then(peer_uid) {
            Ok(OVERFLOW_UID) => user == OVERFLOW_UID && maps_every_user(),
            Ok(peer) => peer == user || peer == 0,
            Err(_) => false,
        }
    }

    pub(crate) fn is_readable(&mut self) -> io::Result<bool> {
        self.has_event(libc::POLLIN)
    }

    /// Whether the other end is closed for reading as well as for writing.
    pub(crate) fn has_hung_up(&mut self) -> io::Result<bool> {
        self.has_event(libc::POLLHUP)
    }

    pub(crate) fn receive(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        // SAFETY: the pointer and the length are those of `bytes`.
        let len = unsafe { libc::recv(self.raw()?, bytes.as_mut_ptr().cast(), bytes.len(), 0) };
        usize::try_from(len).map_err(|_| io::Error::last_os_error())
    }

    pub(crate) fn send(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let (socket, start) = (self.raw()?, bytes.as_ptr().cast());
        // SAFETY: the pointer and the length are those of `bytes`.
        let len = unsafe { libc::send(socket, start, bytes.len(), libc::MSG_NOSIGNAL) };
        usize::try_from(len).map_err(|_| io::Error::last_os_error())
    }

    /// Unlike dropping it, this ends it even while a forked child has a copy.
    pub(crate) fn shut_down(mut self) {
        if let Ok(socket) = self.raw() {
            // SAFETY: it takes only numbers.
            unsafe { libc::shutdown(socket, libc::SHUT_RDWR) };
        }
    }

    fn has_event(&mut self, events: c_short) -> io::Result<bool> {
        let mut entry = libc::pollfd {
            fd: self.raw()?,
            events,
            revents: 0,
        };
        // SAFETY: `entry` is one valid entry.
        let ready = unsafe { libc::poll(&mut entry, 1, 0) };
        Ok(ready == 1 && entry.revents & events != 0)
    }

    fn raw(&mut self) -> io::Result<RawFd> {
        let closed = || io::Error::from_raw_os_error(libc::EBADF);
        self.0.get().map(File::as_raw_fd).ok_or_else(closed)
    }
}

/// The user at the other end of a connection.
pub(super) fn peer_uid(socket: RawFd) -> io::Result<libc::uid_t> {
    let (level, option) = (libc::SOL_SOCKET, libc::SO_PEERCRED);
    // SAFETY: zeroes are a valid `ucred`, and the length is that of one.
    unsafe {
        let (mut peer, mut len) = (mem::zeroed::<libc::ucred>(), size_of::<libc::ucred>() as _);
        let value = (&raw mut peer).cast();
        check(libc::getsockopt(socket, level, option, value, &mut len))?;
        Ok(peer.uid)
    }
}

pub(super) fn check(result: c_int) -> io::Result<c_int> {
    match result {
        0.. => Ok(result),
        _ => Err(io::Error::last_os_error()),
    }
}
