"""`region` as a decorator, for each of Python's kinds of function."""

import functools
import inspect
import types
from collections.abc import AsyncGenerator, Callable, Generator
from typing import Any

from ._native import Region, Task, is_recording, region

Function = Callable[..., Any]


def decorate(function: Any, name: str | None, arguments: dict[str, object] | None) -> Any:
    if isinstance(function, staticmethod | classmethod):
        return type(function)(decorate(function.__func__, name, arguments))
    if not callable(function) or isinstance(function, type):
        raise TypeError(f"region() takes a name or a function, not {function!r}")
    name = _name_of(function) if name is None else name
    arguments = arguments or {}
    if inspect.iscoroutinefunction(function):
        wrapper = _coroutine(function, region(name, **arguments))
    elif inspect.isgeneratorfunction(function):
        wrapper = _generator(function, region(name, **arguments))
    elif inspect.isasyncgenfunction(function):
        wrapper = _async_generator(function, region(name, **arguments))
    else:
        wrapper = _function(function, name, arguments)
    # `torch.compile` caches by code object, and would take a shared one for a recompilation.
    wrapper.__code__ = wrapper.__code__.replace()
    return functools.wraps(function)(wrapper)


def _name_of(function: Function) -> str:
    """`function` or `Class.method`."""
    name: str = getattr(function, "__qualname__", type(function).__name__)
    return name.rpartition("<locals>.")[2]


def _function(function: Function, name: str, region_arguments: dict[str, object]) -> Function:
    def marked(*arguments: Any, **keywords: Any) -> Any:
        with region(name, **region_arguments):
            return function(*arguments, **keywords)

    return marked


def _generator(function: Function, marker: Region) -> Function:
    def marked(*arguments: Any, **keywords: Any) -> Generator[Any, Any, Any]:
        if not is_recording():
            return (yield from function(*arguments, **keywords))
        task = marker._begin_task()
        try:
            return (yield from _run_in(task, function(*arguments, **keywords)))
        finally:
            task.end()

    return marked


def _coroutine(function: Function, marker: Region) -> Function:
    async def marked(*arguments: Any, **keywords: Any) -> Any:
        if not is_recording():
            return await function(*arguments, **keywords)
        task = marker._begin_task()
        try:
            return await _run_in(task, function(*arguments, **keywords))
        finally:
            task.end()

    return marked


def _async_generator(function: Function, marker: Region) -> Function:
    async def marked(*arguments: Any, **keywords: Any) -> AsyncGenerator[Any, Any]:
        generator, task = function(*arguments, **keywords), marker._begin_task()
        try:
            step = generator.asend(None)
            while True:
                try:
                    item = await _run_in(task, step)
                except StopAsyncIteration:
                    return
                try:
                    step = generator.asend((yield item))
                except GeneratorExit:
                    await _run_in(task, generator.aclose())
                    raise
                except BaseException as error:
                    step = generator.athrow(error)
        finally:
            task.end()

    return marked


@types.coroutine
def _run_in(task: Task, body: Any) -> Generator[Any, Any, Any]:
    """As `yield from body`, with the thread in `task` whenever the body runs."""
    advance, value = body.send, None
    while True:
        task.resume()
        try:
            item = advance(value)
        except StopIteration as stop:
            return stop.value
        finally:
            task.suspend()
            value = None
        try:
            advance, value = body.send, (yield item)
        except GeneratorExit:
            task.resume()
            body.close()
            raise
        except BaseException as error:
            advance, value = body.throw, error
