use std::marker::PhantomData;

use crate::argument::Argument;
use crate::dispatch;
use crate::limits::ENABLED;
use crate::recorder::Token;
use crate::site::Site;

/// An open region, which ends when this is dropped. [`scope!`](crate::scope) makes one.
///
/// It is not `Send`, and should not be held across an `.await`: use
/// [`in_region`](crate::FutureExt::in_region) there.
#[derive(Debug)]
#[must_use = "the region ends at once unless this is kept: write `let _scope = ...`"]
pub struct Scope {
    token: Option<Token>,
    _of_this_thread: PhantomData<*const ()>,
}

impl Scope {
    /// Opens a region whose name is made at run time. The name is copied, and nothing is allocated.
    ///
    /// ```
    /// # use rocprof_markers::Scope;
    /// for layer in ["embed", "attend"] {
    ///     let _layer = Scope::named(layer);
    /// }
    /// ```
    #[inline]
    pub fn named(name: &str) -> Self {
        if ENABLED && dispatch::is_recording() {
            Self::new(dispatch::open_named(name, &[]))
        } else {
            Self::__off()
        }
    }

    #[doc(hidden)]
    #[inline(always)]
    pub fn __at(site: &'static Site) -> Self {
        Self::new(dispatch::open_site(site))
    }

    #[doc(hidden)]
    #[inline(always)]
    pub fn __with(site: &'static Site, arguments: &[Argument<'_>]) -> Self {
        Self::new(dispatch::open_with(site, arguments))
    }

    #[doc(hidden)]
    #[inline(always)]
    pub fn __off() -> Self {
        Self::new(None)
    }

    /// The guard of any frame of this thread.
    #[inline(always)]
    pub(crate) fn new(token: Option<Token>) -> Self {
        Self {
            token,
            _of_this_thread: PhantomData,
        }
    }
}

impl Drop for Scope {
    #[inline(always)]
    fn drop(&mut self) {
        if ENABLED && let Some(token) = self.token {
            dispatch::close(token);
        }
    }
}
