//! The code in `application/`, built as a user would build it: outside this workspace, whose
//! features would otherwise be unified with its own.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use rocprof::model::Ending;
use test_support::stdout_of;

use crate::recording::{CAPTURE, Recording, files_in};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const SOURCE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/host/application");
const SCRATCH: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/applications");

/// Makes a package of the application, and returns cargo for it. All share one target folder.
fn cargo(name: &str, features: &[&str]) -> Command {
    let folder = Path::new(SCRATCH).join(name);
    let manifest = format!(
        r#"
        package = {{ name = "{name}", edition = "2024" }}
        lib = {{ path = "{SOURCE}/lib.rs", crate-type = ["cdylib", "staticlib"] }}
        bin = [{{ name = "{name}-main", path = "{SOURCE}/main.rs" }}]
        dependencies.rocprof = {{ path = "{ROOT}/rocprof-sdk", features = {features:?} }}
        profile.dev = {{ debug = false }}
        [profile.release]
        lto = "thin"
        panic = "abort"
        # Only the markers and the constructor are of interest, and the rest would take minutes.
        package = {{ "*".opt-level = 0, rocprof.opt-level = 1, rocprof-markers.opt-level = 3 }}
        [workspace]
        "#
    );
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join("Cargo.toml"), manifest).unwrap();
    fs::copy(format!("{ROOT}/Cargo.lock"), folder.join("Cargo.lock")).unwrap();
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(folder).arg("--offline");
    cargo.env("CARGO_TARGET_DIR", format!("{SCRATCH}/target"));
    cargo
}

/// Builds the application, and returns the folder that it is in.
fn build(name: &str, features: &[&str], is_release: bool) -> PathBuf {
    let flag = is_release.then_some("--release");
    stdout_of(cargo(name, features).arg("build").args(flag));
    Path::new(SCRATCH).join(if is_release {
        "target/release"
    } else {
        "target/debug"
    })
}

fn compile_c(source: &str, libraries: &[&Path], output: &Path) {
    let mut cc = Command::new("cc");
    cc.args(["-Wall", "-Wextra", "-Werror", "-Wl,--gc-sections", "-o"]);
    cc.arg(output).arg(Path::new(SOURCE).join(source));
    stdout_of(cc.args(libraries).args(["-ldl", "-lpthread", "-lm"]));
}

/// Runs a program with and without `ROCPROF_RS_OUTPUT`, and returns what it recorded with.
fn profile_from_load(program: &mut Command) -> Option<Recording> {
    let folder = tempfile::tempdir().unwrap();
    program.current_dir(&folder).env("ROCPROF_RS_GPU", "none");
    stdout_of(program.env_remove("ROCPROF_RS_OUTPUT"));
    assert_eq!(files_in(&folder).len(), 0);
    stdout_of(program.env("ROCPROF_RS_OUTPUT", CAPTURE));
    let capture = folder.path().join(CAPTURE);
    capture.exists().then(|| Recording::open(capture))
}

fn has_marker_names(program: &Path) -> bool {
    let bytes = fs::read(program).unwrap();
    let text = String::from_utf8_lossy(&bytes);
    let kinds = "function scope load moment series task kernel".split(' ');
    kinds
        .into_iter()
        .any(|it| text.contains(&format!("marked {it}")))
}

fn the_constructor_runs_however_the_library_is_linked(name: &str, is_release: bool) {
    let built = build(name, &[], is_release);
    let rust = built.join(format!("{name}-main"));
    let [archive, shared] = ["a", "so"].map(|end| built.join(format!("lib{name}.{end}")));
    let [with_archive, with_shared, loader] =
        ["static", "dynamic", "loader"].map(|c| built.join(c));
    compile_c("linked.c", &[&archive], &with_archive);
    compile_c("linked.c", &[&shared], &with_shared);
    compile_c("loader.c", &[], &loader);
    assert!(has_marker_names(&rust));

    for program in [
        &mut Command::new(rust),
        &mut Command::new(with_archive),
        &mut Command::new(with_shared),
        Command::new(loader).arg(shared),
    ] {
        let recording = profile_from_load(program);
        let recording = recording.unwrap_or_else(|| panic!("{program:?} left no capture"));
        assert_eq!(recording.regions.len(), 7, "{program:?}");
        assert_eq!(recording.conclusion.ending, Ending::Finished, "{program:?}");
    }
}

#[test]
#[ignore = "builds an application with cargo"]
fn a_debug_build_is_profiled_from_load() {
    the_constructor_runs_however_the_library_is_linked("plain", false);
}

#[test]
#[ignore = "builds an application with cargo"]
fn a_release_build_is_profiled_from_load() {
    the_constructor_runs_however_the_library_is_linked("optimised", true);
}

#[test]
#[ignore = "builds an application with cargo"]
fn the_disable_feature_compiles_markers_out_and_keeps_the_api() {
    let program = build("disabled", &["disable"], false).join("disabled-main");
    assert!(!has_marker_names(&program));
    assert!(profile_from_load(&mut Command::new(&program)).is_none());

    let folder = tempfile::tempdir().unwrap();
    let capture = folder.path().join(CAPTURE);
    let mut started = Command::new(program);
    stdout_of(started.arg(&capture).env("ROCPROF_RS_GPU", "none"));
    let recording = Recording::open(capture);
    assert!(recording.regions.is_empty() && recording.marks.is_empty());
    assert!(recording.conclusion.notices.concat().contains("`disable`"));
}

#[test]
#[ignore = "resolves an application's dependencies with cargo"]
fn an_application_that_only_records_compiles_no_export_or_command_code() {
    let heavy_dependencies = |name, features| {
        let tree = ["tree", "--edges=no-dev", "--prefix=none", "--format={lib}"];
        let tree = stdout_of(cargo(name, features).args(tree));
        let heavy = "sqlite json serde csv arrow parquet yaml clap indicatif tracing bindgen";
        let is_heavy = |name: &&str| heavy.split(' ').any(|word| name.contains(word));
        let names = tree.lines().filter(is_heavy);
        names.map(str::to_owned).collect::<Vec<_>>()
    };
    assert_eq!(heavy_dependencies("lean", &[]), [""; 0]);
    assert_ne!(heavy_dependencies("full", &["csv", "tracing"]), [""; 0]);
}
