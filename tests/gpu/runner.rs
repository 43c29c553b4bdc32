//! Runs the tests. Unlike Rust's own runner, it lets one find out that it has to be skipped.

use std::{panic, thread};

use libtest_mimic::{Arguments, Completion, Failed, Trial};
use test_support::Skipped;

/// What [`tests!`] registers.
pub(crate) struct Test {
    /// With the crate's name.
    pub(crate) path: &'static str,
    /// Why it runs only when it is asked for.
    pub(crate) needs: Option<&'static str>,
    pub(crate) run: fn(),
}

inventory::collect!(Test);

pub(crate) fn run() -> ! {
    let arguments = Arguments::from_args();
    let runs_ignored = arguments.ignored || arguments.include_ignored;
    let trial = |test: &'static Test| {
        let name = test.path.trim_start_matches("gpu::");
        let outcome = move || match test.needs.filter(|_| !runs_ignored) {
            Some(reason) => Ok(Completion::ignored_with(reason)),
            None => run_on_own_thread(name, test.run),
        };
        Trial::ignorable_test(name, outcome).with_ignored_flag(runs_ignored && test.needs.is_some())
    };
    let mut trials: Vec<_> = inventory::iter::<Test>().map(trial).collect();
    trials.sort_by(|a, b| a.name().cmp(b.name()));
    libtest_mimic::run(&arguments, trials).exit()
}

/// A `Program` learns its test's name from the thread's.
fn run_on_own_thread(name: &str, test: fn()) -> Result<Completion, Failed> {
    let thread = thread::Builder::new().name(name.into()).spawn(test)?;
    match thread.join().map_err(|panic| panic.downcast::<Skipped>()) {
        Ok(()) => Ok(Completion::Completed),
        Err(Ok(skipped)) => Ok(Completion::ignored_with(skipped.0)),
        Err(Err(failure)) => panic::resume_unwind(failure),
    }
}
