//! Sets `cfg(recorder)` on the targets where a profile can be recorded.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(recorder)");
    let target = ["OS", "ENV", "POINTER_WIDTH"]
        .map(|key| env::var(format!("CARGO_CFG_TARGET_{key}")).unwrap_or_default());
    if target == ["linux", "gnu", "64"] {
        println!("cargo::rustc-cfg=recorder");
    }
}
