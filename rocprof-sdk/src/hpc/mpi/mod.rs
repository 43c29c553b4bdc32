//! Makes a region of each MPI call, and gives it the call's messages.

mod communicators;
mod matching;

use std::cell::Cell;
use std::ffi::c_int;
use std::sync::{LazyLock, OnceLock};

use rocprof_core::model::Membership;
use rocprof_sdk_sys::guard;
use rocprof_sdk_sys::mpi::{self, Call, Effect, Mpi, Search, Shared};

use self::matching::Matching;
use super::{OnAbort, Switch, notice};
use crate::marker::{self, Name, Site, SiteKind, SiteName, Token};
use crate::recorder::{self, Message};

pub(super) static WANTED: Switch = Switch::new();

/// Set once calls are intercepted.
static ON_ABORT: OnceLock<OnAbort> = OnceLock::new();
/// By the function's index.
static SITES: LazyLock<Vec<Site>> = LazyLock::new(|| {
    let site = |it: &mpi::Function| Site::new(SiteName::Given(it.name), SiteKind::Mpi, "", 0);
    mpi::functions().iter().map(site).collect()
});
/// Set once MPI is initialised.
static MATCHING: OnceLock<Shared<Matching>> = OnceLock::new();

thread_local! {
    static THREAD: ThreadState = const {
        ThreadState {
            is_in_call: Cell::new(false),
            has_polled: Cell::new(false),
        }
    };
}

struct ThreadState {
    /// MPI calls its own functions too, as for files. Those calls are not the program's.
    is_in_call: Cell<bool>,
    /// Whether the recorder may hold counts of polls.
    has_polled: Cell<bool>,
}

pub(super) fn attach(on_abort: OnAbort) {
    match Mpi::find() {
        Search::Absent => {}
        Search::Unknown(file) => notice(format!(
            "MPI calls were not recorded: {} has the ABI of neither Open MPI nor MPICH",
            file.file_name().unwrap_or_default().display()
        )),
        Search::Found(mpi) => {
            ON_ABORT.get_or_init(|| on_abort);
            LazyLock::force(&SITES);
            join_job(mpi);
            if let Err(error) = mpi.intercept(observe) {
                notice(format!(
                    "some MPI calls were not recorded, as they cannot be redirected: {error}"
                ));
            }
        }
    }
}

pub(super) fn close() {
    if ON_ABORT.get().is_some() {
        recorder::count_polls();
    } else if matches!(Mpi::find(), Search::Found(_)) {
        notice(
            "MPI calls were not recorded, as MPI was loaded after the profile began: use `rocprof-rs run`",
        );
    }
}

fn join_job(mpi: &'static Mpi) {
    if let Some((rank, size)) = mpi.rank_and_size() {
        MATCHING.get_or_init(|| Shared::new(mpi, Matching::new(mpi, size)));
        recorder::post(Message::Membership(Membership { rank, size }));
    }
}

fn observe(call: Call<'_>) -> c_int {
    let site = &SITES[call.function.index];
    // An error handler may call it from inside another call.
    if let Some(code) = call.abort_code() {
        guard::run(|| abort(site, code));
        return call.forward();
    }
    THREAD.with(|thread| {
        if thread.is_in_call.replace(true) {
            return call.forward();
        }
        let mut open = OpenCall {
            thread,
            region: None,
        };
        if call.function.is_poll() {
            return open.poll(site, call);
        }
        open.region = guard::or(None, || {
            if thread.has_polled.take() {
                recorder::count_polls();
            }
            WANTED
                .is_on()
                .then(|| marker::open(Name::Site(site), &[]))?
        });
        run(call, |message| {
            _ = open.region.map(|_| recorder::message(message))
        })
        .0
    })
}

/// Makes the call. Returns its result, and whether it has found or finished anything.
///
/// Messages are numbered even while nothing is recorded, so that all ranks keep the same count.
#[inline(always)]
fn run(call: Call<'_>, mut record: impl FnMut(&rocprof_core::model::Message)) -> (c_int, bool) {
    let Some(matching) = MATCHING.get() else {
        return (initialise(call), false);
    };
    let mut has_found = false;
    let code = call.run(
        matching,
        #[inline(always)]
        |matching, effect| {
            has_found |= matches!(
                effect,
                Effect::Ready
                    | Effect::Finish {
                        was_freed: true,
                        ..
                    }
            );
            if let Some(message) = &matching.apply(effect) {
                has_found = true;
                record(message);
            }
        },
    );
    (code, has_found)
}

#[cold]
fn initialise(call: Call<'_>) -> c_int {
    let (mpi, initialises) = (call.mpi, call.function.initialises());
    let code = call.forward();
    if initialises {
        guard::run(|| join_job(mpi));
    }
    code
}

/// Ends a call even if an error handler throws an exception through it.
struct OpenCall<'a> {
    thread: &'a ThreadState,
    region: Option<Token>,
}

impl OpenCall<'_> {
    fn poll(&mut self, site: &'static Site, call: Call<'_>) -> c_int {
        let mut poll = OpenPoll(
            guard::or(false, || WANTED.is_on() && recorder::begin_poll(site)).then_some(site),
        );
        self.thread.has_polled.set(true);
        let (code, has_found) = run(call, |message| {
            self.region = self.region.or_else(|| poll.end(true));
            self.region.inspect(|_| recorder::message(message));
        });
        self.region = self.region.or_else(|| poll.end(has_found));
        code
    }
}

impl Drop for OpenCall<'_> {
    #[inline]
    fn drop(&mut self) {
        guard::run(|| self.region.into_iter().for_each(marker::close));
        self.thread.is_in_call.set(false);
    }
}

/// The site of a poll that is recorded, until it has ended.
struct OpenPoll(Option<&'static Site>);

impl OpenPoll {
    fn end(&mut self, has_found: bool) -> Option<Token> {
        let site = self.0.take()?;
        guard::or(None, || recorder::end_poll(site, has_found))
    }
}

impl Drop for OpenPoll {
    fn drop(&mut self) {
        self.end(false);
    }
}

/// The region stays open, as the call does not return.
fn abort(site: &'static Site, code: c_int) {
    if WANTED.is_recording() {
        recorder::count_polls();
        marker::open(Name::Site(site), &[marker::Argument::new("code", &code)]);
    }
    ON_ABORT.get().inspect(|on_abort| on_abort(code));
}
