"""Tests this build of PyTorch, and then puts the hooks in and takes them out.

Wrappers go in once and stay, as compiled code may depend on them. With no profile they are idle.
"""

import gc
import os
import sys
from collections.abc import Callable
from typing import Any

import torch

from . import compiler, profilers
from .imports import notify, when_imported
from .modules import Modules
from .native import KnownCalls, Native
from .patching import hook, surround

_hooks: "Hooks | None" = None
_has_tried = False


def attach(library: str, operators: bool) -> None:
    global _hooks, _has_tried
    if not _has_tried:
        _has_tried = True
        try:
            _hooks = Hooks(Native(library))
        except Exception as error:
            notify(
                f"PyTorch {getattr(torch, '__version__', '')} cannot be hooked: {error}. "
                "Its kernels are recorded, without operators, and those of backward without regions"
            )
    if _hooks:
        _hooks.attach(operators)


def detach() -> None:
    if _hooks:
        _hooks.detach()


def follow_profile() -> None:
    if _hooks:
        _hooks.native.follow_profile()


class Hooks:
    def __init__(self, native: Native) -> None:
        self_test(native)
        self.native = native
        self._modules = Modules(native)
        self._has_wrapped_operators = False
        self._on_collection = collection_callback(native)

        def enter_backward(*_: Any, **__: Any) -> None:
            native.enter_backward()

        surround(torch.autograd, "_engine_run_backward", enter_backward, native.leave)
        # A loader's worker would otherwise write a capture of its own in every epoch.
        worker = sys.modules["torch.utils.data._utils.worker"]
        surround(worker, "_worker_loop", lambda *_, **__: self.detach(), lambda: None)
        os.register_at_fork(after_in_child=self._stop_watching_collections)
        compiler.name_compilations(native)
        profilers.obey_start_and_stop(native)
        profilers.yield_to_torch_profiler(native)
        watch_memory(native)

    def attach(self, operators: bool) -> None:
        self.detach()
        operators = operators or self.native.wants_operators()
        if operators and not self.native.can_read_operators():
            notify(
                f"the operators of PyTorch {torch.__version__} cannot be read, so kernels are "
                "recorded without operators and modules"
            )
            operators = False
        self.native.attach(operators)
        gc.callbacks.append(self._on_collection)
        if operators:
            self._modules.watch()
            self._wrap_for_operators()

    def detach(self) -> None:
        self.native.detach()
        self._modules.unwatch()
        self._stop_watching_collections()

    def _stop_watching_collections(self) -> None:
        """In a forked child, the first collection would start a profile."""
        if self._on_collection in gc.callbacks:
            gc.callbacks.remove(self._on_collection)

    def _wrap_for_operators(self) -> None:
        if not self._has_wrapped_operators:
            self._has_wrapped_operators = True
            compiler.name_triton_kernels(self.native)
            when_imported("torch.utils.checkpoint", self._name_recomputations)

    def _name_recomputations(self, checkpoint: Any) -> None:
        """A checkpointed function that is no module is known only by this context manager."""
        manager, native = checkpoint._recomputation_hook, self.native
        surround(manager, "__enter__", lambda *_: native.enter_recomputation(), lambda: None)
        surround(manager, "__exit__", lambda *_: None, native.leave)


def self_test(native: Native) -> None:
    """Makes the calls that `src/libtorch/self_test.rs` expects. They start no thread."""
    failures: list[Exception] = []

    def known_calls() -> None:
        try:
            torch.ops.aten.norm.ScalarOpt_dim(tensor, 2.5, [0, 1], True).grad_fn(None)
            with torch.autograd.profiler.record_function("rocprof"):
                pass
        except Exception as error:
            failures.append(error)

    with torch.inference_mode(False), torch.enable_grad():
        tensor = torch.ones(3, 7, dtype=torch.float64, device="cpu", requires_grad=True)
        fault = native.test(tensor._cdata, KnownCalls(known_calls))
    if fault:
        raise RuntimeError(failures[0] if failures else fault.decode())


def watch_memory(native: Native) -> None:
    tensor = torch.ones(1, device="cpu")
    if fault := native.watch_memory(
        tensor._cdata, tensor.untyped_storage()._cdata, tensor.data_ptr()
    ):
        notify(f"the memory of PyTorch {torch.__version__} cannot be recorded: {fault.decode()}")


def collection_callback(native: Native) -> Callable[[str, dict[str, int]], None]:
    @hook
    def on_collection(phase: str, info: dict[str, int]) -> None:
        # The youngest generation is collected all the time, and in microseconds.
        if info["generation"] > 0:
            if phase == "start":
                native.enter_collection(info["generation"])
            else:
                native.leave()

    return on_collection
