"""Builds the wheel with maturin, and puts the command `rocprof-rs` in it.

Maturin builds an extension or an executable, not both. A console script would not do, as
`rocprof-rs run` must pass its own signals and descriptors on to the program unchanged.
"""

import json
import os
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import maturin

SCRIPTS = Path(__file__).parent / "data" / "scripts"


def build_wheel(
    wheel_directory: str,
    config_settings: Mapping[str, Any] | None = None,
    metadata_directory: str | None = None,
) -> str:
    """`ROCPROF_BUILD_PROFILE=dev` makes a debug build, as it does for `install.sh`."""
    profile = os.environ.get("ROCPROF_BUILD_PROFILE", "release")
    arguments = [*maturin.get_maturin_pep517_args(config_settings), "--profile", profile]
    SCRIPTS.mkdir(parents=True, exist_ok=True)
    try:
        shutil.copy(_build_command(profile), SCRIPTS)
        name: str = maturin.build_wheel(wheel_directory, {"maturin.build-args": arguments})
        return name
    finally:
        shutil.rmtree(SCRIPTS.parent)


def _build_command(profile: str) -> str:
    if not shutil.which("cargo"):
        raise SystemExit("building rocprof needs Rust 1.89 or later: see https://rustup.rs")
    build = ["cargo", "build", "--locked", "--package", "rocprof-cli", "--profile", profile]
    printed = subprocess.check_output([*build, "--message-format=json-render-diagnostics"])
    messages = map(json.loads, printed.splitlines())
    return str(next(it["executable"] for it in messages if it.get("executable")))
