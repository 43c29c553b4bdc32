"""Wraps PyTorch's functions so that `torch.compile` does not notice."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import torch

Function = TypeVar("Function", bound=Callable[..., Any])


def uncompiled(function: Function, *, callees: bool = False) -> Function:
    """Keeps Dynamo from compiling `function`, and if asked what that calls, on meeting it.

    `torch.compiler.disable` would import all of Dynamo, which takes seconds.
    """
    frames = torch._C._dynamo.eval_frame
    if hasattr(frames, "set_code_exec_strategy"):
        skip, default = frames._FrameAction.SKIP, frames._FrameAction.DEFAULT
        strategy = frames._FrameExecStrategy(skip, skip if callees else default)
        frames.set_code_exec_strategy(function.__code__, strategy)
    else:
        frames.skip_code(function.__code__)
    return function


def hook(function: Function) -> Function:
    """Marks a callback that may run in the middle of compiled code."""
    return uncompiled(function, callees=True)


def surround(owner: Any, name: str, enter: Callable[..., None], leave: Callable[[], None]) -> None:
    """Has `owner.name` call `enter` first, with its own arguments, and `leave` last."""
    original, enter = getattr(owner, name), hook(enter)

    @functools.wraps(original)
    @uncompiled
    def surrounded(*arguments: Any, **keywords: Any) -> Any:
        enter(*arguments, **keywords)
        try:
            return original(*arguments, **keywords)
        finally:
            leave()

    setattr(owner, name, surrounded)
