//! Gives the shared library its soname.

use std::env;
use std::os::unix::fs::symlink;
use std::path::Path;

/// The number never changes: the C ABI only grows.
const SONAME: &str = "librocprof.so.0";

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-link-arg-cdylib=-Wl,-soname,{SONAME}");
    // A program linked against the library where cargo leaves it will ask for it by its soname.
    if let Some(out) = env::var_os("OUT_DIR")
        && let Some(build) = Path::new(&out)
            .ancestors()
            .find(|folder| folder.ends_with("build"))
    {
        let _ = symlink("librocprof.so", build.with_file_name(SONAME));
    }
}
