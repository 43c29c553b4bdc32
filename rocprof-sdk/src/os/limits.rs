//! The process's resource limits.

use std::env;
use std::ffi::c_int;

/// The limit of `ulimit -v` or `ulimit -d`, whichever is lower.
pub(crate) fn memory_limit() -> Option<usize> {
    let limits = [libc::RLIMIT_AS, libc::RLIMIT_DATA].map(soft_limit);
    limits.into_iter().flatten().min()
}

pub(super) fn soft_limit(resource: libc::__rlimit_resource_t) -> Option<usize> {
    let mut limit = libc::rlimit {
        rlim_cur: libc::RLIM_INFINITY,
        rlim_max: libc::RLIM_INFINITY,
    };
    // SAFETY: `limit` is valid to write.
    unsafe { libc::getrlimit(resource, &mut limit) };
    (limit.rlim_cur != libc::RLIM_INFINITY).then_some(limit.rlim_cur as usize)
}

/// Keeps glibc's allocator from reserving more than `bytes` of addresses for threads' arenas.
pub(crate) fn limit_arenas(bytes: usize) {
    const ARENA_SIZE: usize = 64 << 20;
    const DEFAULT_ARENAS_PER_CORE: usize = 8;
    let arenas = 1 + bytes / ARENA_SIZE;
    // SAFETY: neither has preconditions.
    unsafe {
        let cores = libc::sysconf(libc::_SC_NPROCESSORS_ONLN).max(1) as usize;
        if arenas < DEFAULT_ARENAS_PER_CORE * cores && env::var_os("MALLOC_ARENA_MAX").is_none() {
            libc::mallopt(libc::M_ARENA_MAX, arenas as c_int);
        }
    }
}
