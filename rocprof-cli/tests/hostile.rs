//! A program in hostile but legal surroundings behaves the same with a profile as without, and
//! each of its events is in a capture or counted as lost.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::{env, fs};

use rocprof::Profile;
use rocprof::model::{Ending, Event, Loss, Outcome};
use tempfile::{TempDir, tempdir};
use test_support::{root, shared_library, stdout_of, strict};

/// `hostile.c` explains each.
const SURROUNDINGS: [&str; 16] = [
    "memory-limit",
    "greedy",
    "file-size-limit",
    "descriptor-limit",
    "stack-limit",
    "closed-stdout",
    "broken-stderr",
    "reused-stderr",
    "daemon",
    "blocked-signals",
    "traps",
    "rounding",
    "small-stack",
    "cancelled",
    "fork",
    "bare-fork",
];
const ORDERLY_ENDINGS: [&str; 4] = ["return", "exit", "thread-exit", "pthread_exit"];
const SUDDEN_ENDINGS: [&str; 4] = ["_exit", "abort", "kill", "exec"];
const STEPS_A_PROCESS: u64 = 4000;
const CASES: u64 = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Profiled {
    Not,
    ByVariable,
    ByRun,
}

/// All that the program's user can see of it.
#[derive(Debug, PartialEq, Eq)]
struct Behaviour {
    status: ExitStatus,
    stdout: String,
    files: BTreeMap<PathBuf, String>,
}

/// Returns the folder of the captures too.
fn run(program: &Path, arguments: &[&str], profiled: Profiled) -> (Behaviour, TempDir) {
    let (work, captures) = (tempdir().unwrap(), tempdir().unwrap());
    let mut command = Command::new("timeout");
    command.args(["--signal=KILL", "100"]);
    if profiled == Profiled::ByRun {
        let cache = concat!(env!("CARGO_TARGET_TMPDIR"), "/cache");
        command.env("XDG_CACHE_HOME", cache);
        command.args([env!("CARGO_BIN_EXE_rocprof-rs"), "run", "--quiet"]);
        command.args(["env", "--unset=ROCPROF_RS_OUTPUT"]);
    }
    if profiled != Profiled::Not {
        // The program sets the variable itself, once its surroundings are ready.
        command.env("HELD_OUTPUT", captures.path().join("run.rocprof"));
        command.envs([
            ("ROCPROF_RS_GPU", "none"),
            ("ROCPROF_RS_EXPORT", "perfetto"),
        ]);
    }
    let output = command
        .arg(program)
        .args(arguments)
        .current_dir(&work)
        .output()
        .unwrap();
    let files = fs::read_dir(&work).unwrap().map(|file| {
        let file = file.unwrap();
        (
            file.file_name().into(),
            fs::read_to_string(file.path()).unwrap(),
        )
    });
    let behaviour = Behaviour {
        status: output.status,
        stdout: String::from_utf8(output.stdout).unwrap(),
        files: files.collect(),
    };
    (behaviour, captures)
}

/// What one capture has of a process's steps.
#[derive(Debug, Default)]
struct Account {
    kept: u64,
    lost: u64,
    is_cut_short: bool,
}

fn accounts(folder: &Path) -> Vec<Account> {
    let paths = fs::read_dir(folder).unwrap().map(|it| it.unwrap().path());
    let captures = paths.filter(|path| path.extension().is_some_and(|it| it == "rocprof"));
    let account = |capture: PathBuf| {
        let mut account = Account::default();
        if fs::metadata(&capture).unwrap().len() == 0 {
            account.is_cut_short = true;
            return account;
        }
        let mut count = |event: Event<'_>| match event {
            Event::End(it) if it.name() == "step" && it.outcome == Outcome::Finished => {
                account.kept += 1;
            }
            Event::Conclusion(conclusion) => {
                assert_eq!(conclusion.damage, []);
                account.lost = conclusion.losses[Loss::Regions] + conclusion.losses[Loss::NoMemory];
                account.is_cut_short = conclusion.ending == Ending::CutShort;
            }
            _ => {}
        };
        Profile::open([capture]).unwrap().read(&mut count).unwrap();
        account
    };
    captures.map(account).collect()
}

fn check(program: &Path, seed: u64) {
    let mut random = fastrand::Rng::with_seed(seed);
    let endings = [ORDERLY_ENDINGS, SUDDEN_ENDINGS].concat();
    let ending = endings[seed as usize % endings.len()];
    let drawn = SURROUNDINGS.into_iter().filter(|_| random.u8(..5) < 2);
    let arguments: Vec<_> = drawn.chain([ending]).collect();

    let (expected, _) = run(program, &arguments, Profiled::Not);
    let seen = &expected.files[Path::new("seen")];
    assert!(
        seen.contains("printed"),
        "{arguments:?} ended early: {seen}"
    );
    for profiled in [Profiled::ByVariable, Profiled::ByRun] {
        let case = format!("seed {seed}, {profiled:?}, {arguments:?}");
        let (behaviour, captures) = run(program, &arguments, profiled);
        assert_eq!(behaviour, expected, "{case}");

        let accounts = accounts(captures.path());
        let processes = 1 + usize::from(arguments.contains(&"fork"));
        assert_eq!(accounts.len(), processes, "{case}");
        // A file that cannot grow cannot count its losses either, and says only that it is cut.
        let may_be_cut = arguments.contains(&"file-size-limit")
            || profiled == Profiled::ByVariable && SUDDEN_ENDINGS.contains(&ending);
        for account in accounts {
            let total = account.kept + account.lost;
            let is_cut = may_be_cut && account.is_cut_short && total < STEPS_A_PROCESS;
            assert!(total == STEPS_A_PROCESS || is_cut, "{case}: {account:?}");
        }
    }
}

/// `HOSTILE_CASES` asks for more of them.
#[test]
fn a_profile_changes_nothing_and_accounts_for_every_event() {
    let folder = tempdir().unwrap();
    let program = folder.path().join("hostile");
    let mut compiler = strict("cc");
    compiler.arg(root().join("rocprof-cli/tests/hostile.c"));
    stdout_of(
        compiler
            .args(shared_library())
            .args(["-lm", "-o"])
            .arg(&program),
    );
    let cases = env::var("HOSTILE_CASES").map_or(CASES, |cases| cases.parse().unwrap());
    (0..cases).for_each(|seed| check(&program, seed));
}
