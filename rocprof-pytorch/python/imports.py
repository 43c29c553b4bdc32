"""Runs a function once a module has been imported, without importing it."""

from __future__ import annotations

import sys

# `typing` takes longer to import than an interpreter takes to start.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

_waiting: dict[str, list[Callable[[Any], None]]] = {}


def when_imported(name: str, act: Callable[[Any], None]) -> None:
    """Calls `act` with the module, at once if it has been imported."""
    if sys.modules.get(name) is not None:
        _run(act, sys.modules[name])
        return
    _waiting.setdefault(name, []).append(act)
    if _FINDER not in sys.meta_path:
        sys.meta_path.insert(0, _FINDER)


def notify(text: str) -> None:
    if sys.stderr is not None:
        sys.stderr.write(f"rocprof: {text}\n")


def _run(act: Callable[[Any], None], module: ModuleType) -> None:
    try:
        act(module)
    except Exception as error:
        # The program's import must not fail because of us.
        notify(f"{module.__name__} could not be hooked, so the profile says less: {error!r}")


class _Finder:
    """Lets the other finders find a module, and has its loader report back."""

    def __init__(self) -> None:
        self._searching: set[str] = set()

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in _waiting or name in self._searching:
            return None
        from importlib.util import find_spec

        self._searching.add(name)
        try:
            spec = find_spec(name)
        finally:
            self._searching.discard(name)
        if spec is not None and hasattr(spec.loader, "exec_module"):
            _report_back(spec.loader)
        return spec


def _report_back(loader: Any) -> None:
    execute = loader.exec_module

    def exec_module(module: ModuleType) -> None:
        execute(module)
        for act in _waiting.pop(module.__name__, ()):
            _run(act, module)

    loader.exec_module = exec_module


_FINDER = _Finder()
