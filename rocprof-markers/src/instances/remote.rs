//! Passes markers to the instance that owns the profile.

use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Release};

use smallvec::SmallVec;

use crate::argument::Argument;
use crate::clock::Ticks;
use crate::limits::MAX_ARGUMENTS;
use crate::recorder::{ContextSnapshot, Recorder, TaskId, Token};
use crate::site::{Name, Site};
use crate::table::{self, Handle, List, RemoteContext, Table, Text};

type Arguments<'a> = SmallVec<[table::Argument<'a>; MAX_ARGUMENTS]>;

/// The owner's recorder. It exists only as a `&'static`.
#[repr(transparent)]
pub(crate) struct Remote(Table);

impl Recorder for Remote {
    fn open(&self, name: Name<'_>, arguments: &[Argument<'_>]) -> Option<Token> {
        (self.0.is_recording)().then_some(())?;
        // SAFETY: the name's site is the owner's, as it is in each call below.
        Token::new(self.with_name(name, |name| unsafe {
            (self.0.open)(name, List::new(&lower(arguments)))
        }))
    }

    fn close(&self, token: Token) {
        (self.0.close)(token.get());
    }

    fn mark(&self, name: Name<'_>, arguments: &[Argument<'_>]) {
        // SAFETY: as in `open`.
        self.with_name(name, |name| unsafe {
            (self.0.mark)(name, List::new(&lower(arguments)))
        });
    }

    fn plot(&self, name: Name<'_>, value: f64) {
        // SAFETY: as in `open`.
        self.with_name(name, |name| unsafe { (self.0.plot)(name, value) });
    }

    fn count_misuse(&self) {
        (self.0.count_misuse)();
    }

    fn begin_task(&self, name: Name<'_>, arguments: &[Argument<'_>]) -> Option<TaskId> {
        let (mut task, arguments) = ([0; _], lower(arguments));
        // SAFETY: as in `open`.
        self.with_name(name, |name| unsafe {
            (self.0.begin_task)(name, List::new(&arguments), &mut task)
        });
        TaskId::from_words(task)
    }

    fn enter_task(&self, task: &TaskId, name: Name<'_>) -> Option<(Token, Ticks)> {
        let mut ticks = 0;
        // SAFETY: as in `open`.
        let token = self.with_name(name, |name| unsafe {
            (self.0.enter_task)(&task.to_words(), name, &mut ticks)
        });
        Some((Token::new(token)?, Ticks(ticks)))
    }

    fn end_task(&self, task: &TaskId, busy_ticks: i64) {
        (self.0.end_task)(&task.to_words(), busy_ticks);
    }

    fn context(&'static self) -> ContextSnapshot {
        match (self.0.is_recording)() {
            true => ContextSnapshot::remote(RemoteContext::current(&self.0)),
            false => ContextSnapshot::default(),
        }
    }

    fn enter_context(&self, context: &ContextSnapshot) -> Option<Token> {
        Token::new(context.remote.as_ref()?.enter())
    }
}

impl Remote {
    #[inline]
    pub(crate) fn new(owner: &'static Table) -> &'static Self {
        // SAFETY: the type is transparent.
        unsafe { &*ptr::from_ref(owner).cast() }
    }

    pub(crate) fn push(&self, name: Option<&str>, arguments: &[Argument<'_>]) {
        (self.0.push)(name.map(Text::new).as_ref(), List::new(&lower(arguments)));
    }

    fn with_name<T>(&self, name: Name<'_>, call: impl FnOnce(table::Name<'_>) -> T) -> T {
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

    fn counterpart(&self, site: &Site) -> Handle {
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
