//! What a back end can ask of the running profile. The session, which is a layer above, provides it.

use once_cell::sync::OnceCell;

/// Unset until the first profile starts. Until then there is nothing for any of them to do.
static HOOKS: OnceCell<Hooks> = OnceCell::new();

pub(crate) struct Hooks {
    /// Finishes the running profile. A back end whose vendor has an exit handler calls this first.
    pub(crate) finish_at_exit: fn(status: i32),
    /// Starts a forked child's own profile, if it is to have one.
    pub(crate) start_if_forked: fn(),
    pub(crate) set_paused: fn(bool),
}

impl Hooks {
    pub(crate) fn install(self) {
        HOOKS.get_or_init(|| self);
    }
}

pub(super) fn finish_at_exit(status: i32) {
    HOOKS.get().inspect(|hooks| (hooks.finish_at_exit)(status));
}

pub(super) fn start_if_forked() {
    HOOKS.get().inspect(|hooks| (hooks.start_if_forked)());
}

pub(super) fn set_paused(is_paused: bool) {
    HOOKS.get().inspect(|hooks| (hooks.set_paused)(is_paused));
}
