"""The checkout, and what cargo builds from it."""

import json
import subprocess
from functools import cached_property
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]


def output(*command: str | Path, text: str | None = None) -> str:
    """Runs a command that must succeed, with `text` as its input."""
    return subprocess.run(
        command, cwd=ROOT, input=text, stdout=subprocess.PIPE, text=True, check=True
    ).stdout


class Workspace:
    def __init__(self) -> None:
        metadata = json.loads(output("cargo", "metadata", "--no-deps", "--format-version=1"))
        self.target = Path(metadata["target_directory"])
        self.packages: dict[str, Any] = {it["name"]: it for it in metadata["packages"]}
        # What no listing can make right.
        self.faults: list[str] = []

    @cached_property
    def built(self) -> Path:
        """The folder that has the C library and the command."""
        # With the features that the tests have, most of it has been built already.
        output("cargo", "build", "--quiet", "--workspace", "--lib", "--bins", "--tests")
        return self.target / "debug"
