"""`with region(...)` in a generator or a coroutine.

Such a block is a task, which its thread leaves at each `yield` or `await` and enters again
afterwards. So what other code does meanwhile is not attributed to it.
"""

import dis
import functools
import inspect
import sys
import threading
from types import CodeType, FrameType
from typing import Any

from ._native import Region, Task

SUSPENDABLE = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
# These enter or leave a block for their caller.
PROXIES = {"__enter__", "__aenter__", "__exit__", "__aexit__"}
STACK_METHODS = {"enter_context", "enter_async_context"}
# The ids of `sys.monitoring` that no kind of tool has been assigned.
TOOL_IDS = (4, 3)

_monitoring: Any = getattr(sys, "monitoring", None)
# The open blocks of each frame, outermost first.
_blocks: dict[FrameType, list[tuple[Region, Task]]] = {}


class _Profiled(threading.local):
    """The frames for which this thread has a profile function."""

    def __init__(self) -> None:
        self.frames: set[FrameType] = set()


_profiled = _Profiled()


def enter(region: Region) -> bool:
    """False if the caller's block cannot be suspended, and so is an ordinary region."""
    frame = _owner(sys._getframe(1))
    if not (frame.f_code.co_flags & SUSPENDABLE and _may_suspend(frame.f_code, frame.f_lasti)):
        return False
    task = region._begin_task()
    _blocks.setdefault(frame, []).append((region, task))
    # Unwatched, the block is still timed, but what happens in it counts for the region around it.
    if _watch(frame):
        task.resume()
    return True


def leave(region: Region) -> bool:
    """False if the caller has no such block."""
    return _end(_owner(sys._getframe(1)), region)


def leave_elsewhere(region: Region) -> bool:
    """For a block that another frame entered."""
    return any(_end(frame, region) for frame in list(_blocks))


def _end(frame: FrameType, region: Region) -> bool:
    blocks = _blocks.get(frame, [])
    index = max((at for at, (entered, _) in enumerate(blocks) if entered is region), default=None)
    if index is None:
        return False
    blocks.pop(index)[1].end()
    if not blocks:
        del _blocks[frame]
        _profiled.frames.discard(frame)
    return True


def _owner(frame: FrameType) -> FrameType:
    """The frame with the `with` statement, past any context managers that wrap the region."""
    while caller := frame.f_back:
        code = frame.f_code
        is_manager = code.co_flags & SUSPENDABLE and caller.f_code.co_name in PROXIES
        if not (is_manager or code.co_name in PROXIES or code.co_name in STACK_METHODS):
            break
        frame = caller
    return frame


@functools.lru_cache(maxsize=1024)
def _may_suspend(code: CodeType, offset: int) -> bool:
    """Spares a block with no `yield` or `await` the profile function, which slows every call."""
    rest = [it.opname for it in dis.get_instructions(code) if it.offset >= offset]
    if _monitoring or rest[0] not in ("SETUP_WITH", "BEFORE_WITH"):
        return True
    depth = 0
    for name in rest:
        depth += name.endswith("_WITH") - (name == "WITH_EXCEPT_START")
        if depth == 0 or name.startswith("YIELD_"):
            break
    return depth > 0


def _watch(frame: FrameType) -> bool:
    """Has the interpreter report when `frame` is suspended and resumed, if it can."""
    if (tool := _monitoring_tool()) is not None:
        events = _monitoring.events
        _monitoring.set_local_events(tool, frame.f_code, events.PY_YIELD | events.PY_RESUME)
        return True
    if sys.getprofile() not in (None, _on_profile_event):
        return False
    _profiled.frames.add(frame)
    sys.setprofile(_on_profile_event)
    return True


@functools.cache
def _monitoring_tool() -> int | None:
    """From Python 3.12, events can be had for single functions."""
    free = [tool for tool in TOOL_IDS if _monitoring and _monitoring.get_tool(tool) is None]
    if not free:
        return None
    tool, events = free[0], _monitoring.events
    _monitoring.use_tool_id(tool, "rocprof")
    _monitoring.register_callback(tool, events.PY_YIELD, lambda *_: _suspend(sys._getframe(1)))
    for event in (events.PY_RESUME, events.PY_THROW):
        _monitoring.register_callback(tool, event, lambda *_: _resume(sys._getframe(1)))
    _monitoring.set_events(tool, events.PY_THROW)
    return tool


def _on_profile_event(frame: FrameType, event: str, _argument: object) -> None:
    if frame in _blocks:
        if event == "call":
            _resume(frame)
        elif event == "return":
            _suspend(frame)
    elif not _profiled.frames:
        sys.setprofile(None)


def _resume(frame: FrameType) -> None:
    for _, task in _blocks.get(frame, ()):
        task.resume()


def _suspend(frame: FrameType) -> None:
    for _, task in reversed(_blocks.get(frame, ())):
        task.suspend()
