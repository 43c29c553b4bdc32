import asyncio
import contextlib
import inspect
import pickle
import sys
import threading
from collections.abc import AsyncGenerator, Generator, Iterator
from fractions import Fraction
from pathlib import Path

from gpu import launch
from support import Case, arguments, calls, events, kernels

import rocprof
from rocprof import Profiler, region


@region
def documented(batch: int) -> int:
    """Doubles."""
    launch()
    return 2 * batch


class Model:
    @region
    def forward(self) -> None:
        launch()

    @region("built", size=3)
    @classmethod
    def build(cls) -> "Model":
        return cls()


class Functions(Case):
    def test_blocks_and_functions_nest(self) -> None:
        with Profiler() as profiler, region("step"):
            self.assertEqual(documented(4), 8)
            Model.build().forward()
        paths = ["step", "step/documented", "step/built", "step/Model.forward"]
        self.assertEqual(calls(profiler), dict.fromkeys(paths, 1))
        self.assertEqual(kernels(profiler), {"step/documented": 1, "step/Model.forward": 1})

    def test_a_marked_function_stays_itself(self) -> None:
        self.assertEqual(documented.__doc__, "Doubles.")
        self.assertEqual(list(inspect.signature(documented).parameters), ["batch"])
        self.assertIs(pickle.loads(pickle.dumps(documented)), documented)
        with self.assertRaisesRegex(TypeError, "a name or a function"):
            region(3)  # type: ignore[call-overload]

    def test_arguments_are_kept_and_objects_are_not_printed(self) -> None:
        class Tensor:
            def __repr__(self) -> str:
                raise AssertionError

        given = {"n": -3, "x": 0.5, "on": True, "name": "é", "big": 2**70, "half": Fraction(1, 2)}
        with Profiler() as profiler:
            with region("load", file=Path("a/b"), shape=(2, 3), batch=Tensor(), **given):
                rocprof.mark("loaded", rows=7)
                rocprof.plot("loss", 0.25)
        expected = {**given, "file": "a/b", "shape": "[2, 3]", "batch": "<Tensor>"}
        (found,) = arguments(profiler, "load")
        self.assertEqual({name: found[name] for name in expected}, expected)
        self.assertEqual(events(profiler, "Mark")[0]["arguments"], [["rows", "Signed", 7]])
        self.assertEqual(events(profiler, "Plot")[0]["value"], 0.25)
        with self.assertRaisesRegex(TypeError, "not Tensor"):
            rocprof.plot("loss", Tensor())  # type: ignore[arg-type]

    def test_an_exception_ends_the_region_and_goes_on(self) -> None:
        with Profiler() as profiler, region("outer"):
            with self.assertRaises(KeyError), region("failing"):
                raise KeyError
            launch()
        self.assertEqual(calls(profiler), {"outer": 1, "outer/failing": 1})
        self.assertEqual(kernels(profiler), {"outer": 1})

    def test_one_region_can_be_entered_again_and_on_many_threads(self) -> None:
        shared, meeting = region("shared"), threading.Barrier(2)

        def work() -> None:
            with shared:
                meeting.wait()
                launch()

        with Profiler() as profiler, shared:
            other = threading.Thread(target=work)
            other.start()
            work()
            other.join()
            profiler.pause()
            with shared:
                profiler.resume()
            launch()
        self.assertEqual(kernels(profiler), {"shared": 2, "shared/shared": 1})

    def test_a_context_carries_a_region_to_another_thread(self) -> None:
        def work(context: rocprof.Context) -> None:
            with context:
                launch()

        with Profiler() as profiler, region("step"):
            other = threading.Thread(target=work, args=[rocprof.Context.current()])
            other.start()
            other.join()
        self.assertEqual(kernels(profiler), {"step": 1})


@contextlib.contextmanager
def wrapped(name: str) -> Iterator[None]:
    with region(name):
        yield


class Suspension(Case):
    def test_a_generator_has_only_its_own_kernels(self) -> None:
        @region
        def batches() -> Generator[int, int, str]:
            with region("decode"):
                launch()
                sent = yield 1
                launch()
            launch()
            yield sent
            return "done"

        with Profiler() as profiler, region("epoch"):
            generator = batches()
            self.assertEqual(next(generator), 1)
            with region("train"):
                launch()
            self.assertEqual(generator.send(5), 5)
            with self.assertRaisesRegex(StopIteration, "done"):
                next(generator)
        expected = {"epoch/batches/decode": 2, "epoch/batches": 1, "epoch/train": 1}
        self.assertEqual(kernels(profiler), expected)
        self.assertEqual(profiler.summary(by="region").notes, [])

    def test_an_abandoned_generator_ends_its_regions(self) -> None:
        @region
        def endless() -> Generator[None, None, None]:
            with region("inside"):
                while True:
                    yield

        with Profiler() as profiler:
            generator = endless()
            next(generator)
            generator.close()
            launch()
        self.assertEqual(calls(profiler), {"endless": 1, "endless/inside": 1})
        self.assertEqual(kernels(profiler), {"(no region)": 1})

    def test_a_context_manager_keeps_its_region_across_its_yield(self) -> None:
        with Profiler() as profiler, wrapped("step"), contextlib.ExitStack() as stack:
            stack.enter_context(region("stacked"))
            launch()
        self.assertEqual(kernels(profiler), {"step/stacked": 1})

    def test_tasks_that_take_turns_do_not_nest(self) -> None:
        async def take_turns() -> None:
            for _ in range(2):
                launch()
                await asyncio.sleep(0)

        async def with_block(name: str) -> None:
            with region(name):
                await take_turns()

        async def with_manager() -> None:
            with wrapped("managed"):
                await take_turns()

        async def serve() -> None:
            decorated = region("decorated")(take_turns)
            self.assertTrue(inspect.iscoroutinefunction(decorated))
            blocks = map(with_block, "ab")
            await asyncio.gather(*blocks, decorated(), with_manager(), take_turns())

        with Profiler() as profiler:
            asyncio.run(serve())
        names = ["a", "b", "decorated", "managed", "(no region)"]
        self.assertEqual(kernels(profiler), dict.fromkeys(names, 2))
        self.assertIsNone(sys.getprofile())

    def test_a_cancelled_task_cleans_up_in_its_region(self) -> None:
        @region
        async def request() -> None:
            with region("wait"):
                try:
                    await asyncio.Event().wait()
                finally:
                    launch()

        async def cancel() -> None:
            task = asyncio.create_task(request())
            await asyncio.sleep(0)
            task.cancel()
            with self.assertRaises(asyncio.CancelledError):
                await task

        with Profiler() as profiler:
            asyncio.run(cancel())
        self.assertEqual(kernels(profiler), {"request/wait": 1})
        self.assertEqual(calls(profiler), {"request": 1, "request/wait": 1})

    def test_an_async_generator_has_only_its_own_kernels(self) -> None:
        @region
        async def tokens() -> AsyncGenerator[int, None]:
            for token in range(3):
                await asyncio.sleep(0)
                launch()
                yield token

        async def read() -> list[int]:
            found = []
            async for token in tokens():
                launch()
                found.append(token)
            return found

        with Profiler() as profiler:
            self.assertEqual(asyncio.run(read()), [0, 1, 2])
        self.assertEqual(kernels(profiler), {"tokens": 3, "(no region)": 3})
