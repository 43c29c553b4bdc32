"""Keeps PyTorch's hooks, MPI and `multiprocessing`'s workers in step with the process's profile."""

import sys
from typing import Any

from . import _native, _pytorch
from ._pytorch.imports import when_imported


def _hooks() -> Any:
    """The copy that `rocprof-rs run` brought, if that has hooked PyTorch already, or else ours."""
    has_run_hooked = "_rocprof_pytorch.hooks" in sys.modules
    return sys.modules["_rocprof_pytorch"] if has_run_hooked else _pytorch


def join_running_profile() -> None:
    """The environment, or an extension that was loaded earlier, may have started one."""
    if _hooks() is _pytorch and _native.Running.current():
        attach(operators=False)


def follow_mpi() -> None:
    """mpi4py loads MPI as it is imported, which may be after a profile has begun."""
    when_imported("mpi4py.MPI", lambda _: _native.attach_libraries())


def finish_in_workers() -> None:
    """A forked worker ends with `os._exit`, which would leave its profile unfinished."""

    def finish() -> None:
        if _native.Running.has_started() and (running := _native.Running.current()):
            running.finish()

    def arrange(util: Any) -> None:
        def finish_last(_: object = None) -> None:
            util.Finalize(None, finish, exitpriority=-sys.maxsize)

        util.register_after_fork(_native, finish_last)
        if util.process.parent_process():
            finish_last()

    when_imported("multiprocessing.util", arrange)


def attach(operators: bool) -> None:
    _hooks().attach(_native.__file__, operators)


def detach() -> None:
    _hooks().detach()


def follow_profile() -> None:
    _hooks().follow_profile()
