"""rocprof's hooks for PyTorch: the half that is written in Python.

It is `rocprof._pytorch` in the package, and `_rocprof_pytorch` under `rocprof-rs run`, where every
interpreter imports it as it starts. So this file imports next to nothing until PyTorch is imported.
"""

import os
import sys

from .imports import when_imported

# Whether operators are wanted, or None if no profile wants the hooks.
_operators: bool | None = None


def attach(library: str, operators: bool = False) -> None:
    """Hooks PyTorch now, or when it is imported. `library` holds the native half."""
    global _operators
    _operators = operators

    def install(_torch: object) -> None:
        if _operators is not None:
            from . import hooks

            hooks.attach(library, _operators)

    when_imported("torch", install)


def detach() -> None:
    """Stops every hook from costing anything."""
    global _operators
    _operators = None
    if hooks := sys.modules.get(f"{__name__}.hooks"):
        hooks.detach()


def follow_profile() -> None:
    """Tells the hooks that the profile may have paused or resumed."""
    if hooks := sys.modules.get(f"{__name__}.hooks"):
        hooks.follow_profile()


def attach_under_run() -> None:
    """Hooks PyTorch when it is imported, unless the package is there by then to do it."""

    def install(_torch: object) -> None:
        tool = os.environ.get("ROCPROF_RS__TOOL")
        if tool and "rocprof._native" not in sys.modules:
            attach(tool)

    when_imported("torch", install)
