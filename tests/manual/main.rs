//! Runs the manual's shell, C and Fortran examples, against what `install.sh` installs.
//!
//! The GPU is the stand-in. `lib.rs` compiles the Rust examples.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, iter};

use tempfile::TempDir;
use test_support::thread_trace::{Gfx9, LOOP, code_object};
use test_support::{Generation, Level, MPI_ON_LOOPBACK, install, root, stdout_of};

/// An example that has one of these is about this checkout, which other steps of CI build and test.
const OF_THE_CHECKOUT: [&str; 4] = ["cargo ", "./install.sh", "./report ", "tests/surface/"];
/// The stand-in's id for the code object of the program's kernels.
const CODE_OBJECT: u64 = 2;

#[test]
#[ignore = "needs bash, Open MPI, gfortran and pkg-config"]
fn outside_the_manuals_examples_work() {
    let machine = Machine::new();
    let mut scripts = Vec::new();
    for page in pages() {
        let text = fs::read_to_string(&page).unwrap();
        let name = page.file_name().unwrap().to_str().unwrap();
        let is_compiled = |(language, _): (&str, _)| ["rust", "rust,no_run"].contains(&language);
        assert!(
            !blocks(&text).any(is_compiled) || include_str!("lib.rs").contains(&format!("/{name}")),
            "tests/manual/lib.rs does not list {name}"
        );
        let of_blocks = blocks(&text).filter_map(|(language, code)| script(language, code));
        scripts.extend(of_blocks.map(|script| (page.clone(), script)));
        if name == "rocprofv3.md" {
            scripts.extend(commands_in_tables(&text).map(|script| (page.clone(), script)));
        }
    }
    assert!(scripts.len() > 40, "only {} examples", scripts.len());
    let faults = scripts.iter().filter_map(|(page, script)| {
        let fault = machine.fault_of(script)?;
        Some(format!("{}:\n{script}\n{fault}\n", page.display()))
    });
    let faults = String::from_iter(faults);
    assert!(faults.is_empty(), "{faults}");
}

fn pages() -> impl Iterator<Item = PathBuf> {
    let docs = fs::read_dir(root().join("docs")).unwrap();
    let docs = docs.map(|entry| entry.unwrap().path());
    let pages = docs.filter(|path| path.extension().is_some_and(|it| it == "md"));
    pages.chain([root().join("README.md")])
}

/// Each fenced block's language and code.
fn blocks(page: &str) -> impl Iterator<Item = (&str, &str)> {
    let fenced = page.split("\n```").skip(1).step_by(2);
    fenced.filter_map(|block| block.split_once('\n'))
}

/// What runs a block, if it is an example.
fn script(language: &str, code: &str) -> Option<String> {
    let saved = |name| format!("cat >{name} <<'END'\n{code}\nEND\n");
    let strict = "-Wall -Wextra -Werror $(pkg-config --cflags rocprof)";
    let linked = "$(pkg-config --libs rocprof) && ./a.out";
    match language {
        // It needs CUDA's library. The tests of the C library cover it.
        "sh" if code.contains("FORWARD=nvtx") => None,
        "sh" => {
            let is_of_checkout = |line: &str| OF_THE_CHECKOUT.iter().any(|it| line.contains(it));
            let lines = Vec::from_iter(code.lines().filter(|line| !is_of_checkout(line)));
            (!lines.is_empty()).then(|| lines.join("\n"))
        }
        "c" if code.contains("main(") => Some(saved("a.c") + &format!("cc {strict} a.c {linked}")),
        "c" => Some(saved("a.c") + &format!("cc {strict} -c a.c")),
        "fortran" => {
            let module = r#""$(pkg-config --variable=prefix rocprof)/include/rocprof.f90""#;
            Some(saved("a.f90") + &format!("gfortran {strict} {module} a.f90 {linked}"))
        }
        _ => None,
    }
}

/// The commands in the last column of a page's tables, with a program or an input added.
fn commands_in_tables(page: &str) -> impl Iterator<Item = String> {
    let cells = page.lines().filter_map(|row| row.rsplit('|').nth(1));
    let spans = cells.flat_map(|cell| cell.split('`').skip(1).step_by(2));
    spans.filter_map(|span| match span.split_once(' ')? {
        ("run", _) => Some(format!("rocprof-rs {span} -- ./train")),
        ("summary", _) => Some(format!("rocprof-rs {span} train.rocprof")),
        ("counters", "list") => Some(format!("rocprof-rs {span}")),
        _ => None,
    })
}

/// An installation, a simulated GPU, and the files that the examples name.
struct Machine(TempDir);

impl Machine {
    fn new() -> Self {
        let machine = Self(TempDir::new().unwrap());
        stdout_of(&mut install(&machine.path("")));
        for program in ["python3", "rocprofv3"] {
            let stand_in = root().join("tests/manual/stand_in.sh");
            symlink(stand_in, machine.path("bin").join(program)).unwrap();
        }
        fs::write(machine.path("trace"), Gfx9::looping(CODE_OBJECT, 5).0).unwrap();
        fs::write(machine.path("code"), code_object(&LOOP)).unwrap();
        fs::create_dir(machine.path("files")).unwrap();
        let mut prepare = machine.shell(&machine.path("files"));
        stdout_of(prepare.arg(root().join("tests/manual/files.sh")));
        machine
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn shell(&self, folder: &Path) -> Command {
        let mut shell = Command::new("bash");
        shell.args(["-e", "-o", "pipefail"]).current_dir(folder);
        let before = |first: &str, rest| {
            env::join_paths(iter::once(self.path(first)).chain(env::split_paths(&rest))).unwrap()
        };
        for (name, value) in Level::StandIn(Generation::Rocm7_1).environment("CG") {
            match name {
                "LD_LIBRARY_PATH" => shell.env(name, before("lib", value)),
                _ => shell.env(name, value),
            };
        }
        shell
            .envs(MPI_ON_LOOPBACK)
            .env("PATH", before("bin", env::var_os("PATH").unwrap()))
            .env("PKG_CONFIG_PATH", self.path("lib/pkgconfig"))
            .env("XDG_CACHE_HOME", self.path("cache"))
            .env("ROCPROFILER_PC_SAMPLING_BETA_ENABLED", "1")
            .env("SIM_TRACE", self.path("trace"))
            .env("SIM_CODE", self.path("code"));
        shell
    }

    /// Runs a script among copies of the files. It must succeed, with no complaint from rocprof.
    fn fault_of(&self, script: &str) -> Option<String> {
        let folder = TempDir::new_in(&self.0).unwrap();
        let script = format!("cp -a ../files/. .\n{script}\nwait");
        let output = self.shell(folder.path()).args(["-c", &script]).output();
        let output = output.unwrap();
        let errors = String::from_utf8_lossy(&output.stderr);
        let complaints = [
            "error:",
            "without a profile",
            "no such option",
            "nothing was recorded",
        ];
        let has_complained = complaints.iter().any(|it| errors.contains(it));
        let has_succeeded = output.status.success();
        (has_complained || !has_succeeded).then(|| format!("{}: {errors}", output.status))
    }
}
