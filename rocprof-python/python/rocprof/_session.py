"""Keeps the hooks for PyTorch in step with the process's profile."""

import sys
from typing import Any

from . import _native, _pytorch


def _hooks() -> Any:
    """The copy that `rocprof-rs run` brought, if that has hooked PyTorch already, or else ours."""
    has_run_hooked = "_rocprof_pytorch.hooks" in sys.modules
    return sys.modules["_rocprof_pytorch"] if has_run_hooked else _pytorch


def join_running_profile() -> None:
    """The environment, or an extension that was loaded earlier, may have started one."""
    if _hooks() is _pytorch and _native.Running.current():
        attach(operators=False)


def attach(operators: bool) -> None:
    _hooks().attach(_native.__file__, operators)


def detach() -> None:
    _hooks().detach()


def follow_profile() -> None:
    _hooks().follow_profile()
