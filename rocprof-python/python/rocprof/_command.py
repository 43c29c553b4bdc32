"""Runs `rocprof-rs`, which reads profiles for the package.

In a process of its own, a long read takes none of the program's memory, and Ctrl-C ends it at once.
"""

import functools
import os
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path

from ._errors import Error, OptionError

NAME = "rocprof-rs"


@functools.cache
def _executable() -> str:
    """The one that was installed with this package, whether or not its folder is on `PATH`."""
    from importlib.metadata import distributions

    site = Path(__file__).parent.parent
    packages = distributions(name="rocprof", path=[str(site)])
    listed = [site / it for package in packages for it in package.files or () if it.name == NAME]
    # `pip install --target` moves it to `bin`, and does not correct the list.
    for path in [site / "bin" / NAME, *listed]:
        if path.is_file():
            return os.path.normpath(path)
    if found := shutil.which(NAME):
        return found
    raise Error(f"{NAME}, which comes with this package, is missing: install the package again")


def flags(options: Mapping[str, object]) -> list[str]:
    """`--name=value` for each keyword. A list gives its flag once for each item."""
    words = []
    for name, given in options.items():
        flag = "--" + name.rstrip("_").replace("_", "-")
        for value in given if isinstance(given, list | tuple) else [given]:
            if value is not None and value is not False:
                words.append(flag if value is True else f"{flag}={value}")
    return words


def run(*arguments: str) -> tuple[str, str]:
    """What the command prints, and its notes."""
    done = subprocess.run(
        [_executable(), *arguments],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    if done.returncode == 0:
        return done.stdout, done.stderr
    _, _, cause = done.stderr.rpartition("error: ")
    cause, *usage = cause.strip().split("\n\n")
    kind = OptionError if usage else Error
    raise kind(cause or f"{NAME} ended with status {done.returncode}")
