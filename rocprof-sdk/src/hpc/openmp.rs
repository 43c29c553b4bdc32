//! Makes regions of OpenMP's parallel regions, waits and target regions.
//!
//! A parallel region belongs to the thread that starts it, and the others visit it. They are told of
//! its end only when the next one starts, so they leave it as of the time that the first has noted.

use std::cell::RefCell;
use std::ffi::c_void;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, Weak};
use std::{env, ptr};

use rocprof_sdk_sys::has_global_symbol;
use rocprof_sdk_sys::ompt::{self, Runtime, Target, Wait};

use super::{Switch, is_under_run, notice, source};
use crate::Domain;
use crate::common::lock;
use crate::marker::{self, Argument, ContextSnapshot, Name, Site, SiteKind, SiteName, Token};
use crate::options::Options;
use crate::os::{self, clock::Ticks};
use crate::recorder::{self, Message, RangeDomain};

pub(super) static WANTED: Switch = Switch::new();

static IS_ATTACHED: AtomicBool = AtomicBool::new(false);
static WORKERS: Mutex<Vec<Weak<Worker>>> = Mutex::new(Vec::new());

const fn site(name: &'static str) -> Site {
    Site::new(SiteName::Given(name), SiteKind::Plain, "", 0)
}

static BARRIER: Site = site("omp barrier");
static TASKWAIT: Site = site("omp taskwait");
static TASKGROUP: Site = site("omp taskgroup");
static SUBMIT: Site = site("omp submit");

thread_local!(static THREAD: RefCell<ThreadState> = RefCell::default());

struct Team {
    /// The regions of the thread that started it, with its own as the innermost.
    context: ContextSnapshot,
    /// The ticks at which it ended, or 0.
    end: AtomicU64,
}

impl Team {
    fn end(&self) -> Option<Ticks> {
        Some(Ticks(self.end.load(Acquire))).filter(|ticks| ticks.0 != 0)
    }
}

/// A thread of the runtime's, and the team that it is visiting.
struct Worker {
    tid: u32,
    team: Mutex<Option<Arc<Team>>>,
}

#[derive(Default)]
struct ThreadState {
    /// For each team that it is in, outermost first.
    parts: Vec<Part>,
    wait: Option<Token>,
    worker: Option<Arc<Worker>>,
}

struct Part {
    /// If it is a worker in a team that is recorded.
    visit: Option<(Token, Arc<Team>)>,
    /// Whether it has others to wait for, in a region that is recorded.
    has_barriers: bool,
}

/// In Python, OpenMP is how NumPy and PyTorch run each operation, so it has to be asked for.
pub(crate) fn is_wanted_by(options: &Options) -> bool {
    let is_asked_for = options.domains != Domain::DEFAULT;
    options.domains.contains(&Domain::OpenMp)
        && (is_asked_for || !has_global_symbol(c"Py_IsInitialized"))
}

/// What `ompt_start_tool` returns. A runtime takes one tool, and ThreadSanitizer needs its own.
pub(crate) fn start_result() -> *mut c_void {
    match has_global_symbol(c"__tsan_init") {
        true => ptr::null_mut(),
        false => ompt::start_result::<Tool>(),
    }
}

pub(super) fn attach() {
    let unless_listed = || match env::var_os(ompt::VARIABLE) {
        Some(_) => ptr::null_mut(),
        None => start_result(),
    };
    match Runtime::find() {
        Runtime::WithoutTools => notice(
            "OpenMP's regions were not recorded, as this runtime has no tools interface (OMPT). \
             LLVM's has, and runs GCC's programs too: set LD_PRELOAD=libomp.so.5",
        ),
        // A failure shows when the profile ends.
        Runtime::WithTools if !is_under_run() => _ = ompt::offer_at_start(unless_listed),
        _ => {}
    }
}

pub(super) fn close() {
    if !IS_ATTACHED.load(Relaxed) && Runtime::find() == Runtime::WithTools {
        notice(
            "no OpenMP region was recorded: the runtime was not used, has another tool, or started \
             before the profile did",
        );
    }
    // In a forked child, another thread may have left any of these locks held.
    let workers = WORKERS.try_lock().map(|workers| workers.clone());
    for worker in workers.iter().flatten().filter_map(Weak::upgrade) {
        let end = worker
            .team
            .try_lock()
            .ok()
            .and_then(|it| it.as_ref()?.end());
        let tid = worker.tid;
        end.inspect(|&since| recorder::post(Message::Idle { tid, since }));
    }
}

struct Tool;

impl ompt::Tool for Tool {
    type Team = Team;

    fn initialise() {
        IS_ATTACHED.store(true, Relaxed);
    }

    fn begin_parallel(code: usize, threads: u32) -> Option<Arc<Team>> {
        let site = WANTED
            .is_recording()
            .then(|| source::site("omp parallel", SiteKind::Plain, code));
        recorder::push_range(RangeDomain::OpenMp, site.flatten().map(Name::Site), &[]);
        site.flatten().filter(|_| threads > 1)?;
        Some(Arc::new(Team {
            context: recorder::context(),
            end: AtomicU64::new(0),
        }))
    }

    fn end_parallel(team: Option<Arc<Team>>) {
        if let Some((team, now)) = team.and_then(|team| Some((team, recorder::now()?))) {
            team.end.store(now.0, Release);
        }
        recorder::pop_range(RangeDomain::OpenMp);
    }

    fn join(team: Option<&Arc<Team>>, index: u32, threads: u32) {
        with_thread(|thread| {
            let visited = team.filter(|_| index > 0);
            let visit =
                visited.and_then(|it| Some((marker::enter_context(&it.context)?, Arc::clone(it))));
            if let Some((_, team)) = &visit {
                *lock(&thread.worker().team) = Some(Arc::clone(team));
            }
            let has_barriers = team.is_some() && threads > 1;
            thread.parts.push(Part {
                visit,
                has_barriers,
            });
        });
    }

    fn leave() {
        with_thread(|thread| {
            if let Some((token, team)) = thread.parts.pop().and_then(|part| part.visit) {
                *lock(&thread.worker().team) = None;
                close_in(token, Some(&team));
            }
        });
    }

    fn set_wait(wait: Option<Wait>) {
        with_thread(|thread| {
            let part = thread.parts.last();
            if let Some(token) = thread.wait.take() {
                close_in(token, part.and_then(|part| Some(&*part.visit.as_ref()?.1)));
            }
            let site = match wait {
                Some(Wait::Barrier) if part.is_some_and(|part| part.has_barriers) => &BARRIER,
                Some(Wait::Taskwait) => &TASKWAIT,
                Some(Wait::Taskgroup) => &TASKGROUP,
                _ => return,
            };
            thread.wait = WANTED
                .is_on()
                .then(|| marker::open(Name::Site(site), &[]))
                .flatten();
        });
    }

    fn begin_target(target: Target) {
        let push = |name, arguments: &[Argument<'_>]| {
            recorder::push_range(RangeDomain::OpenMp, name, arguments)
        };
        match target {
            _ if !WANTED.is_recording() => push(None, &[]),
            Target::Construct {
                directive,
                device,
                code,
            } => {
                let site = source::site(directive, SiteKind::Kernel, code);
                push(site.map(Name::Site), &[Argument::new("device", &device)]);
            }
            Target::Data { operation, bytes } => {
                push(
                    Some(Name::Text(operation)),
                    &[Argument::new("bytes", &bytes)],
                );
            }
            Target::Submit => push(Some(Name::Site(&SUBMIT)), &[]),
        }
    }

    fn end_target() {
        recorder::pop_range(RangeDomain::OpenMp);
    }
}

impl ThreadState {
    fn worker(&mut self) -> &Worker {
        self.worker.get_or_insert_with(|| {
            let (tid, team) = (os::thread_id(), Mutex::new(None));
            let (worker, mut workers) = (Arc::new(Worker { tid, team }), lock(&WORKERS));
            workers.retain(|known| known.strong_count() > 0);
            workers.push(Arc::downgrade(&worker));
            worker
        })
    }
}

/// The runtime also calls as the process ends, when the thread's state has gone.
fn with_thread(act: impl FnOnce(&mut ThreadState)) {
    let _ = THREAD.try_with(|thread| thread.try_borrow_mut().map(|mut it| act(&mut it)));
}

/// Closes a frame, no later than the end of the team that the thread is visiting.
fn close_in(token: Token, visited: Option<&Team>) {
    match visited.and_then(Team::end) {
        Some(end) => recorder::close_at(token, end),
        None => marker::close(token),
    }
}
