//! A guest's markers, passed to the owner.

use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Release};

use rocprof_sdk_sys::cuda::nvtx;
use rocprof_sdk_sys::rocprofiler::ConfigureArgs;
use smallvec::SmallVec;

use super::table::{self, Handle, List, Table, Text};
use crate::clock::Ticks;
use crate::limits::MAX_ARGUMENTS;
use crate::marker::{Argument, Name, Site};
use crate::recorder::{TaskId, Token};

type Arguments<'a> = SmallVec<[table::Argument<'a>; MAX_ARGUMENTS]>;

/// The copy that has the process's profile.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Owner(pub(super) &'static Table);

impl Owner {
    pub(crate) fn load(self, wants_registration: bool) {
        (self.0.load)(wants_registration);
    }

    pub(crate) fn serve_nvtx(self, client: nvtx::Client) -> bool {
        (self.0.serve_nvtx)(client)
    }

    pub(crate) fn accept(self, invitation: &ConfigureArgs) -> *const c_void {
        (self.0.accept)(invitation)
    }

    pub(crate) fn is_recording(self) -> bool {
        (self.0.is_recording)()
    }

    pub(crate) fn open(self, name: Name<'_>, arguments: &[Argument<'_>]) -> Option<Token> {
        self.is_recording().then_some(())?;
        // SAFETY: the name's site is the owner's, as it is in each call below.
        Token::new(self.with_name(name, |name| unsafe {
            (self.0.open)(name, List::new(&lower(arguments)))
        }))
    }

    pub(crate) fn close(self, token: Token) {
        (self.0.close)(token.get());
    }

    pub(crate) fn push(self, name: Option<&str>, arguments: &[Argument<'_>]) {
        (self.0.push)(name.map(Text::new).as_ref(), List::new(&lower(arguments)));
    }

    pub(crate) fn pop(self) {
        (self.0.pop)();
    }

    pub(crate) fn mark(self, name: Name<'_>, arguments: &[Argument<'_>]) {
        // SAFETY: as in `open`.
        self.with_name(name, |name| unsafe {
            (self.0.mark)(name, List::new(&lower(arguments)))
        });
    }

    pub(crate) fn plot(self, name: Name<'_>, value: f64) {
        // SAFETY: as in `open`.
        self.with_name(name, |name| unsafe { (self.0.plot)(name, value) });
    }

    pub(crate) fn count_misuse(self) {
        (self.0.count_misuse)();
    }

    pub(crate) fn begin_task(self, name: Name<'_>, arguments: &[Argument<'_>]) -> Option<TaskId> {
        let (mut task, arguments) = ([0; _], lower(arguments));
        // SAFETY: as in `open`.
        self.with_name(name, |name| unsafe {
            (self.0.begin_task)(name, List::new(&arguments), &mut task)
        });
        TaskId::from_words(task)
    }

    pub(crate) fn enter_task(self, task: &TaskId, name: Name<'_>) -> Option<(Token, Ticks)> {
        let mut ticks = 0;
        // SAFETY: as in `open`.
        let token = self.with_name(name, |name| unsafe {
            (self.0.enter_task)(&task.to_words(), name, &mut ticks)
        });
        Some((Token::new(token)?, Ticks(ticks)))
    }

    pub(crate) fn end_task(self, task: &TaskId, busy_ticks: i64) {
        (self.0.end_task)(&task.to_words(), busy_ticks);
    }

    pub(crate) fn context(self) -> LentContext {
        LentContext(self, (self.0.context)())
    }

    fn with_name<T>(self, name: Name<'_>, call: impl FnOnce(table::Name<'_>) -> T) -> T {
        let (site, text) = match name {
            Name::Text(text) => (ptr::null_mut(), text.into()),
            Name::Site(site) => match self.counterpart(site) {
                counterpart if counterpart.is_null() => (counterpart, site.name.resolve()),
                counterpart => (counterpart, "".into()),
            },
        };
        let text = Text::new(&text);
        call(table::Name { site, text })
    }

    fn counterpart(self, site: &Site) -> Handle {
        let mut counterpart = site.counterpart.load(Acquire);
        if counterpart.is_null() {
            let (name, file) = (site.name.resolve(), Text::new(site.file));
            counterpart = (self.0.site)(Text::new(&name), file, site.line, site.kind as u32);
            site.counterpart.store(counterpart, Release);
        }
        counterpart
    }
}

fn lower<'a>(arguments: &[Argument<'a>]) -> Arguments<'a> {
    let lower = |argument: &Argument<'a>| {
        let (kind, bits) = argument.value.to_bits();
        let (name, text) = (Text::new(argument.name), Text::new(argument.text()));
        table::Argument {
            name,
            text,
            bits,
            kind,
        }
    };
    arguments.iter().map(lower).collect()
}

/// A context that the owner keeps.
#[derive(Debug)]
pub(crate) struct LentContext(Owner, Handle);

// SAFETY: the handle stands for a `Context`, which is both.
unsafe impl Send for LentContext {}
// SAFETY: as above.
unsafe impl Sync for LentContext {}

impl LentContext {
    pub(crate) fn enter(&self) -> Option<Token> {
        // SAFETY: the handle is a live context of the owner's.
        Token::new(unsafe { (self.0.0.enter_context)(self.1) })
    }
}

impl Drop for LentContext {
    fn drop(&mut self) {
        // SAFETY: the handle is live, and is not used again.
        unsafe { (self.0.0.free_context)(self.1) };
    }
}
