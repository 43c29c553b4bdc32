"""Has `torch.compile` leave markers out of what it compiles, so that they break no graph."""

from contextlib import nullcontext
from typing import Any

from . import _native
from ._pytorch.imports import when_imported


def hide_markers() -> None:
    when_imported("torch._dynamo", _substitute)


def _substitute(dynamo: Any) -> None:
    # Dynamo can resume a `nullcontext` after a graph break, and few other context managers.
    def region(name: object, /, **_: object) -> object:
        return nullcontext() if isinstance(name, str) else name

    def mark(name: str, /, **_: object) -> None:
        pass

    def plot(name: str, value: object) -> None:
        pass

    def is_recording() -> bool:
        return False

    for substitute in (region, mark, plot, is_recording):
        original = getattr(_native, substitute.__name__)
        dynamo.substitute_in_graph(original, skip_signature_check=True)(substitute)
