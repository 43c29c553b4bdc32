"""Makes each call of a `torch.nn.Module` a region, named by the module's path in its model."""

import gc
import sys
import weakref
from collections.abc import Callable
from contextlib import suppress
from itertools import chain, compress, repeat, starmap, tee
from types import CodeType
from typing import Any

import torch

from .native import Native, encode
from .patching import hook, uncompiled

# What compiling, sharding and checkpointing put into a path.
WRAPPERS = {"_orig_mod", "_fsdp_wrapped_module", "_checkpoint_wrapped_module"}
# Searching the heap takes some tens of milliseconds.
MAX_SEARCHES = 8
# The ids of `sys.monitoring` that no kind of tool has been assigned.
TOOL_IDS = (3, 4)


class Paths:
    """The path of each module that is alive."""

    def __init__(self) -> None:
        self._by_id: dict[int, bytes] = {}
        self._searches = 0

    def of(self, module: Any) -> bytes:
        return self._by_id.get(id(module)) or self._find(module)

    def add_every_model(self) -> None:
        """A program may call a part of its model directly, and a part does not know its parent."""
        # A module may override any method, and its program must not fail because of us.
        with suppress(Exception):
            modules = [it for it in _instances(torch.nn.Module) if "_modules" in vars(it)]
            parts = {id(part) for it in modules for part in it._modules.values()}
            models = [it for it in modules if id(it) not in parts]
            for model in sorted(models, key=lambda it: -sum(1 for _ in it.modules())):
                self._add(model)

    def _find(self, module: Any) -> bytes:
        with suppress(Exception):
            # One without parameters, such as a loss, may be made anew in every step.
            if self._searches < MAX_SEARCHES and next(module.parameters(), None) is not None:
                self._searches += 1
                self.add_every_model()
            self._add(module)
        return self._by_id.get(id(module)) or encode(type(module).__name__)

    def _add(self, model: Any) -> None:
        # These hold the model itself as `module`.
        replicators = (torch.nn.DataParallel, torch.nn.parallel.DistributedDataParallel)
        paths: dict[str, list[str]] = {"": []}
        modules = dict(model.named_modules())
        for name, module in modules.items():
            parent, _, own = name.rpartition(".")
            is_wrapped = own in WRAPPERS or isinstance(modules[parent], replicators)
            paths[name] = paths[parent] + ([own] if name and not is_wrapped else [])
            if id(module) not in self._by_id:
                self._by_id[id(module)] = encode(".".join(paths[name]) or type(module).__name__)
                weakref.finalize(module, self._by_id.pop, id(module), None)


def _instances(kind: type) -> list[Any]:
    """Runs no Python code while it holds the heap, which has other threads' unfinished tuples."""
    objects, again = tee(chain.from_iterable(starmap(gc.get_objects, [()])))
    return list(compress(objects, map(type.__subclasscheck__, repeat(kind), map(type, again))))


class Modules:
    """Watches modules' calls without PyTorch's hooks, which `torch.compile` would compile in."""

    def __init__(self, native: Native) -> None:
        self._native = native
        self._paths = Paths()
        self._undo: Callable[[], None] | None = None

    def watch(self) -> None:
        # Now, so that the first step does not wait for it.
        self._paths.add_every_model()
        self._undo = self._monitor() or self._intercept()

    def unwatch(self) -> None:
        if self._undo:
            self._undo()
            self._undo = None

    def _monitor(self) -> Callable[[], None] | None:
        """From Python 3.12, the interpreter reports calls, and nothing in PyTorch is changed."""
        monitoring: Any = getattr(sys, "monitoring", None)
        free = [tool for tool in TOOL_IDS if monitoring and monitoring.get_tool(tool) is None]
        if not free:
            return None
        tool, events, call = free[0], monitoring.events, torch.nn.Module._call_impl.__code__
        enter, leave, path_of = self._native.enter_module, self._native.leave, self._paths.of

        @hook
        def on_start(_code: CodeType, _offset: int) -> None:
            enter(path_of(sys._getframe(1).f_locals["self"]))

        @hook
        def on_end(code: CodeType, _offset: int, _outcome: object) -> None:
            if code is call:
                leave()

        def undo() -> None:
            monitoring.set_local_events(tool, call, 0)
            monitoring.set_events(tool, 0)
            monitoring.free_tool_id(tool)

        monitoring.use_tool_id(tool, "rocprof")
        monitoring.register_callback(tool, events.PY_START, on_start)
        monitoring.register_callback(tool, events.PY_RETURN, on_end)
        monitoring.register_callback(tool, events.PY_UNWIND, on_end)
        monitoring.set_local_events(tool, call, events.PY_START | events.PY_RETURN)
        monitoring.set_events(tool, events.PY_UNWIND)
        return undo

    def _intercept(self) -> Callable[[], None]:
        """A module's call goes through this attribute if it is set, as by `Module.compile`."""
        enter, leave, path_of = self._native.enter_module, self._native.leave, self._paths.of

        @hook
        def on_start(module: Any) -> None:
            enter(path_of(module))

        @uncompiled
        def call(module: Any, /, *arguments: Any, **keywords: Any) -> Any:
            if torch.compiler.is_dynamo_compiling():
                return module._call_impl(*arguments, **keywords)
            on_start(module)
            try:
                return module._call_impl(*arguments, **keywords)
            finally:
                leave()

        def undo() -> None:
            torch.nn.Module._compiled_call_impl = None

        torch.nn.Module._compiled_call_impl = call
        return undo
