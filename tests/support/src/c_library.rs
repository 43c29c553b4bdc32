//! Builds `librocprof`, which `cargo test` does not, and programs that use it.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

/// The checkout.
pub fn root() -> &'static Path {
    let support = Path::new(env!("CARGO_MANIFEST_DIR"));
    support
        .ancestors()
        .nth(2)
        .expect("a folder in the checkout")
}

/// The folder of `librocprof.so`, `librocprof.a`, and what `tests/plugin` and `tests/marked` build.
pub fn c_libraries() -> &'static Path {
    static BUILT: OnceLock<PathBuf> = OnceLock::new();
    BUILT.get_or_init(|| {
        let build = Path::new(env!("OUT_DIR")).ancestors().nth(2);
        let target = build.expect("cargo's build folder").join("c-libraries");
        let mut cargo = Command::new(env!("CARGO"));
        cargo
            .current_dir(root())
            .env("CARGO_PROFILE_DEV_DEBUG", "false");
        cargo
            .args([
                "build",
                "--offline",
                "--no-default-features",
                "--target-dir",
            ])
            .arg(&target);
        stdout_of(cargo.args([
            "-p",
            "rocprof-capi",
            "-p",
            "test-marked",
            "-p",
            "test-plugin",
        ]));
        target.join("debug")
    })
}

/// `install.sh`, for a debug build with the tests' features, most of which has been built already.
pub fn install(prefix: &Path) -> Command {
    let mut install = Command::new(root().join("install.sh"));
    install.env("ROCPROF_BUILD_PROFILE", "dev").arg(prefix);
    install.args(["--workspace", "--lib", "--bins", "--tests"]);
    install
}

/// A compiler that finds `rocprof.h` and takes every warning for an error.
pub fn strict(compiler: &str) -> Command {
    let mut command = Command::new(compiler);
    command.args(["-Wall", "-Wextra", "-Werror", "-pedantic", "-I"]);
    command.arg(root().join("rocprof-capi/include"));
    command
}

/// What links a program against the shared library.
pub fn shared_library() -> [String; 4] {
    let folder = c_libraries().display();
    [
        format!("-L{folder}"),
        // The old kind of path outranks cargo's `LD_LIBRARY_PATH`, which may hold a stale build.
        format!("-Wl,--disable-new-dtags,-rpath,{folder}"),
        "-lrocprof".into(),
        "-lpthread".into(),
    ]
}

/// What links a program against the static library.
pub fn static_library() -> [String; 4] {
    let archive = c_libraries().join("librocprof.a").display().to_string();
    [archive, "-lpthread".into(), "-ldl".into(), "-lm".into()]
}

/// Runs a command that must succeed.
#[track_caller]
pub fn stdout_of(command: &mut Command) -> String {
    let output = command
        .output()
        .unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    assert!(
        output.status.success(),
        "{command:?} failed:\n{stdout}{stderr}"
    );
    stdout.into_owned()
}
