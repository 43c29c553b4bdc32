"""The functions of the native half, which `src/exports.rs` documents."""

import ctypes
from collections.abc import Callable
from ctypes import c_bool, c_char_p, c_size_t, c_uint32
from typing import Any

KnownCalls = ctypes.PYFUNCTYPE(None)


class Native:
    def __init__(self, path: str) -> None:
        # A `PyDLL` keeps the interpreter's lock, so that a marker gives no other thread a turn.
        library = ctypes.PyDLL(path)

        def declare(name: str, *parameters: Any, result: Any = None) -> Any:
            function = library[f"rocprof_pytorch_{name}"]
            function.argtypes, function.restype = parameters, result
            return function

        self.test: Callable[[int, object], bytes | None]
        self.test = declare("test", c_size_t, KnownCalls, result=c_char_p)
        self.watch_memory: Callable[[int, int, int], bytes | None]
        self.watch_memory = declare("watch_memory", c_size_t, c_size_t, c_size_t, result=c_char_p)
        self.can_read_operators: Callable[[], bool] = declare("can_read_operators", result=c_bool)
        self.wants_operators: Callable[[], bool] = declare("wants_operators", result=c_bool)
        self.attach: Callable[[bool], None] = declare("attach", c_bool)
        self.detach: Callable[[], None] = declare("detach")
        self.is_attached: Callable[[], bool] = declare("is_attached", result=c_bool)
        self.follow_profile: Callable[[], bool] = declare("follow_profile", result=c_bool)
        self.set_paused: Callable[[bool], None] = declare("set_paused", c_bool)
        self.flush: Callable[[], None] = declare("flush")
        self.enter_backward: Callable[[], None] = declare("enter_backward")
        self.enter_module: Callable[[bytes], None] = declare("enter_module", c_char_p)
        self.enter_recomputation: Callable[[], None] = declare("enter_recomputation")
        self.enter_operator: Callable[[bytes], None] = declare("enter_operator", c_char_p)
        self.enter_compilation: Callable[[bytes, int], None]
        self.enter_compilation = declare("enter_compilation", c_char_p, c_uint32)
        self.enter_collection: Callable[[int], None] = declare("enter_collection", c_uint32)
        self.leave: Callable[[], None] = declare("leave")


def encode(text: str) -> bytes:
    return text.encode(errors="replace")
