//! Under `rocprof-rs run`, leaves CUPTI unloaded until the program starts CUDA.
//!
//! CUPTI does not survive a fork. A program may mark regions and then fork workers that use the
//! GPU, and each of those can be traced only if it is the first to load CUPTI.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};
use std::{env, mem};

use once_cell::sync::OnceCell;
use rocprof_core::model::{Agent, Kernel, Operation};

use super::{TOOL_VARIABLES, locate};
use crate::common::feed::{Feed, Report};
use crate::common::{IdResolver, lock};
use crate::gpu::counting::Counting;
use crate::gpu::{Backend, Opened, Switching};
use crate::options::Options;
use crate::os::warn;
use crate::{Error, ErrorKind};

static HAS_RUNTIME_STARTED: AtomicBool = AtomicBool::new(false);

type Open = Box<dyn FnOnce() -> Result<Opened, Error> + Send>;

/// From now on, a profile loads CUPTI as it starts.
pub(crate) fn stop_deferring() {
    HAS_RUNTIME_STARTED.store(true, SeqCst);
}

pub(crate) fn is_deferring() -> bool {
    !HAS_RUNTIME_STARTED.load(SeqCst)
}

/// A back end that opens when the driver starts. `None` unless the driver will load our tool.
pub(super) fn open(options: &Options, feed: &Arc<Feed>) -> Option<Opened> {
    let tool = env::var(TOOL_VARIABLES[0]).unwrap_or_default();
    let is_injected = tool.contains("/librocprof-tool-") && is_deferring();
    (is_injected && !options.require_gpu && locate::has_device_file()).then(|| {
        let (options, reports) = (options.clone(), Arc::clone(feed));
        let open = Box::new(move || super::open_now(&options, &reports));
        Opened::Backend(Arc::new(Deferred::new(open, feed)))
    })
}

struct Deferred {
    backend: OnceCell<Arc<dyn Backend>>,
    state: Mutex<State>,
    feed: Arc<Feed>,
}

#[derive(Default)]
struct State {
    open: Option<Open>,
    is_tracing: bool,
    is_closed: bool,
}

impl Deferred {
    fn new(open: Open, feed: &Arc<Feed>) -> Self {
        Self {
            backend: OnceCell::new(),
            state: Mutex::new(State {
                open: Some(open),
                ..State::default()
            }),
            feed: Arc::clone(feed),
        }
    }

    fn try_open(&self) -> Result<(), Error> {
        // Unlocked meanwhile, as opening may start the driver, which calls back.
        let Some(open) = lock(&self.state).open.take() else {
            return Ok(());
        };
        let backend = match open()? {
            Opened::Backend(backend) => backend,
            Opened::Absent(reason) => return Err(Error::new(ErrorKind::Gpu, reason)),
        };
        let state = lock(&self.state);
        let backend = self.backend.get_or_init(|| backend);
        if state.is_closed {
            backend.close();
        } else if state.is_tracing {
            backend.set_tracing(true)?;
        }
        Ok(())
    }

    /// Opens the back end now, for a caller that needs it before the driver starts.
    fn opened(&self) -> Result<&Arc<dyn Backend>, Error> {
        self.try_open()?;
        let absent = || Error::new(ErrorKind::Gpu, "nothing can be measured: no GPU is traced");
        self.backend.get().ok_or_else(absent)
    }
}

impl Backend for Deferred {
    fn description(&self) -> String {
        "CUPTI".into()
    }

    fn runtime_starts(&self) {
        if let Err(error) = self.try_open() {
            let notice = format!("only the host was recorded: {error}");
            warn(&notice);
            self.feed.push(Report::Notice(notice));
        }
    }

    fn set_tracing(&self, is_on: bool) -> Result<(), Error> {
        let mut state = lock(&self.state);
        state.is_tracing = is_on;
        (self.backend.get()).map_or(Ok(()), |backend| backend.set_tracing(is_on))
    }

    fn switching(&self) -> Switching {
        (self.backend.get()).map_or_else(Switching::default, |backend| backend.switching())
    }

    fn before_finish(&self) {
        self.backend.get().inspect(|it| it.before_finish());
    }

    fn poll(&self) {
        self.backend.get().inspect(|backend| backend.poll());
    }

    fn holds_records(&self) -> bool {
        self.backend.get().is_some_and(|it| it.holds_records())
    }

    fn counting(&self) -> Result<&Counting, Error> {
        self.opened()?.counting()
    }

    fn set_measuring(&self, is_on: bool) -> Result<(), Error> {
        self.opened()?.set_measuring(is_on)
    }

    fn close(&self) {
        let closed = State {
            is_closed: true,
            ..State::default()
        };
        drop(mem::replace(&mut *lock(&self.state), closed));
        self.backend.get().inspect(|backend| backend.close());
    }
}

impl IdResolver for Deferred {
    fn agent_ids(&self) -> Vec<u64> {
        (self.backend.get()).map_or_else(Vec::new, |backend| backend.agent_ids())
    }

    fn agent(&self, id: u64) -> Option<Agent> {
        self.backend.get()?.agent(id)
    }

    fn kernel(&self, id: u64) -> Option<Kernel> {
        self.backend.get()?.kernel(id)
    }

    fn operation(&self, id: u32) -> Option<Operation> {
        self.backend.get()?.operation(id)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Logs the calls that it gets.
    #[derive(Default)]
    struct Log(Mutex<Vec<&'static str>>);

    impl Backend for Log {
        fn description(&self) -> String {
            String::new()
        }
        fn set_tracing(&self, is_on: bool) -> Result<(), Error> {
            lock(&self.0).push(if is_on { "on" } else { "off" });
            Ok(())
        }
        fn counting(&self) -> Result<&Counting, Error> {
            unreachable!()
        }
        fn set_measuring(&self, _: bool) -> Result<(), Error> {
            unreachable!()
        }
        fn close(&self) {
            lock(&self.0).push("close");
        }
    }

    impl IdResolver for Log {
        fn agent_ids(&self) -> Vec<u64> {
            Vec::new()
        }
        fn agent(&self, _: u64) -> Option<Agent> {
            None
        }
        fn kernel(&self, _: u64) -> Option<Kernel> {
            None
        }
        fn operation(&self, _: u32) -> Option<Operation> {
            None
        }
    }

    fn calls_during(profile: impl FnOnce(&Deferred)) -> Vec<&'static str> {
        let log = Arc::<Log>::default();
        let backend = Arc::clone(&log);
        let open = Box::new(move || {
            lock(&backend.0).push("open");
            Ok(Opened::Backend(backend))
        });
        profile(&Deferred::new(open, &Arc::default()));
        lock(&log.0).clone()
    }

    #[test]
    fn it_opens_once_when_the_runtime_starts_and_catches_up() {
        let calls = calls_during(|deferred| {
            deferred.set_tracing(true).unwrap();
            deferred.runtime_starts();
            deferred.runtime_starts();
            deferred.set_tracing(false).unwrap();
            deferred.close();
        });
        assert_eq!(calls, ["open", "on", "off", "close"]);
    }

    #[test]
    fn a_profile_that_ends_first_opens_nothing() {
        let calls = calls_during(|deferred| {
            deferred.set_tracing(true).unwrap();
            deferred.close();
            deferred.runtime_starts();
        });
        assert!(calls.is_empty());
    }
}
