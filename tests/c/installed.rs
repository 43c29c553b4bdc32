//! The examples, built outside the checkout against what `install.sh` installs.

use std::fs;
use std::path::Path;
use std::process::Command;

use test_support::{install, outline, root, stdout_of};

#[test]
#[ignore = "needs cmake, hipcc and pkg-config"]
fn outside_projects_find_the_installed_library() {
    let folder = tempfile::tempdir().unwrap();
    stdout_of(&mut install(&folder.path().join("first")));
    let prefix = folder.path().join("moved here");
    fs::rename(folder.path().join("first"), &prefix).unwrap();
    let shell = |script: &str| {
        let mut shell = Command::new("sh");
        shell.args(["-ec", script]).current_dir(&folder);
        shell
            .env("PREFIX", &prefix)
            .env("EXAMPLES", root().join("examples"));
        stdout_of(
            shell
                .env("ROCPROF_RS_GPU", "none")
                .env_remove("LD_LIBRARY_PATH")
                .env_remove("ROCM_PATH"),
        )
    };

    let printed = shell(
        r#"cp "$EXAMPLES/c/steps.c" .
        flags=$(PKG_CONFIG_PATH="$PREFIX/lib/pkgconfig" pkg-config --cflags --libs rocprof)
        eval "cc -Wall -Wextra -Werror steps.c $flags -o steps"
        LD_LIBRARY_PATH="$PREFIX/lib" ./steps"#,
    );
    assert_eq!(printed, "1.414214\n");
    has_the_steps(folder.path());
    assert!(shell(r#""$PREFIX/bin/rocprof-rs" summary steps.rocprof"#).contains("square root"));

    let project = "cmake_minimum_required(VERSION 3.16)\nproject(steps C)\n\
        find_package(rocprof 0.1 REQUIRED)\n\
        foreach(kind rocprof static disabled)\n\
        add_executable(${kind}-steps steps.c)\n\
        target_link_libraries(${kind}-steps rocprof::${kind})\n\
        endforeach()\n";
    fs::write(folder.path().join("CMakeLists.txt"), project).unwrap();
    shell(r#"cmake -S . -B build -DCMAKE_PREFIX_PATH="$PREFIX" && cmake --build build"#);
    for kind in ["rocprof", "static"] {
        shell(&format!("build/{kind}-steps"));
        has_the_steps(folder.path());
    }
    shell("rm steps.*f*; build/disabled-steps; test ! -e steps.rocprof");

    // Without an AMD GPU it gets as far as its first HIP call.
    shell(
        r#"cp -r "$EXAMPLES/hip" .
        export CXXFLAGS=--offload-arch=gfx90a HCC_AMDGPU_TARGET=gfx90a
        cmake -S hip -B hip/build -DCMAKE_PREFIX_PATH="$PREFIX" -DCMAKE_CXX_COMPILER=hipcc
        cmake --build hip/build
        hip/build/saxpy || true"#,
    );
    assert_eq!(outline(folder.path().join("saxpy.rocprof"))[0], "upload");
}

fn has_the_steps(folder: &Path) {
    let lines = outline(folder.join("steps.rocprof"));
    assert_eq!(
        lines[..3],
        ["square root of=2", "square root/improve", "plot error 0.25"]
    );
    fs::remove_file(folder.join("steps.pftrace")).unwrap();
}
