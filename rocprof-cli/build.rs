//! Builds the tool library and its two shims for the command to embed, as `cargo install` installs only executables.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const VERSION: &str = env!("CARGO_PKG_VERSION");
/// Each package that the tool is made of, and its folder in a checkout.
const PACKAGES: [(&str, &str); 7] = [
    ("rocprof", "rocprof-sdk"),
    ("rocprof-core", "rocprof-core"),
    ("rocprof-macros", "rocprof-macros"),
    ("rocprof-markers", "rocprof-markers"),
    ("rocprof-profile", "rocprof-profile"),
    ("rocprof-pytorch", "rocprof-pytorch"),
    ("rocprof-sdk-sys", "rocprof-sdk-sys"),
];

fn main() -> Result<(), Box<dyn Error>> {
    let (here, out) = (variable("CARGO_MANIFEST_DIR")?, variable("OUT_DIR")?);
    let embedded = out.join("tool.so");
    println!("cargo::rerun-if-changed=tool");
    for shim in ["preload", "roctx"] {
        build_shim(
            &here.join(format!("tool/{shim}.c")),
            &out.join(format!("{shim}.so")),
        )?;
    }
    // Neither makes an executable.
    if ["CLIPPY_ARGS", "DOCS_RS"]
        .iter()
        .any(|name| env::var_os(name).is_some())
    {
        return Ok(fs::write(embedded, "")?);
    }

    // Beside `OUT_DIR`, which changes with every set of features, so that it is built only once.
    let package = out.ancestors().nth(2).unwrap_or(&out).join("rocprof-tool");
    fs::create_dir_all(&package)?;
    fs::write(package.join("Cargo.toml"), manifest(&here))?;
    let locks = [here.join("Cargo.lock"), here.with_file_name("Cargo.lock")];
    if let Some(lock) = locks.iter().find(|lock| lock.exists()) {
        fs::write(package.join("Cargo.lock"), fs::read(lock)?)?;
    }
    // What it needs has been downloaded for the command, unless the versions are not locked.
    let built = build(&package, true).or_else(|_| build(&package, false))?;
    fs::copy(built, embedded)?;
    Ok(())
}

fn build_shim(source: &Path, library: &Path) -> Result<(), Box<dyn Error>> {
    let mut compiler = cc::Build::new()
        .debug(false)
        .try_get_compiler()?
        .to_command();
    compiler
        .arg("-shared")
        .arg(source)
        .args(["-ldl", "-o"])
        .arg(library);
    if !compiler.status()?.success() {
        return Err(format!("{} could not be built", source.display()).into());
    }
    Ok(())
}

fn manifest(here: &Path) -> String {
    let mut manifest = format!(
        r#"
package = {{ name = "rocprof-tool", version = "{VERSION}", edition = "2024" }}
lib = {{ path = {:?}, crate-type = ["cdylib"] }}
dependencies.rocprof = {{ version = "={VERSION}", features = ["counter-files", "source-lines"] }}
dependencies.rocprof-pytorch = "={VERSION}"
profile.dev = {{ debug = false, strip = true }}
profile.release = {{ strip = true }}
[workspace]
[patch.crates-io]
"#,
        here.join("tool/lib.rs")
    );
    // In a checkout, and wherever cargo unpacks packages, the others are beside this one.
    for (name, folder) in PACKAGES {
        let places = [&format!("{name}-{VERSION}"), folder].map(|it| here.with_file_name(it));
        if let Some(place) = places
            .iter()
            .find(|place| place.join("Cargo.toml").exists())
        {
            println!("cargo::rerun-if-changed={}", place.join("src").display());
            manifest += &format!("{name} = {{ path = {place:?} }}\n");
        }
    }
    manifest
}

fn build(package: &Path, is_offline: bool) -> Result<PathBuf, Box<dyn Error>> {
    let (target, profile) = (variable("TARGET")?, variable("PROFILE")?);
    let mut cargo = Command::new(variable("CARGO")?);
    cargo
        .current_dir(package)
        .args(["build", "--quiet", "--target-dir", "target", "--target"]);
    cargo.arg(&target).args(is_offline.then_some("--offline"));
    cargo.args((profile == Path::new("release")).then_some("--release"));
    // It would share the outer build's lock, and wait for ever.
    cargo.env("CARGO_BUILD_BUILD_DIR", "target");
    if !cargo.status()?.success() {
        return Err("the tool library could not be built".into());
    }
    Ok(package
        .join("target")
        .join(target)
        .join(profile)
        .join("librocprof_tool.so"))
}

fn variable(name: &str) -> Result<PathBuf, String> {
    env::var_os(name)
        .map(PathBuf::from)
        .ok_or_else(|| format!("cargo has not set {name}"))
}
