"""Processes that set up side by side, and then take turns on the GPU."""

import contextlib
import gc
import itertools
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path

Around = Callable[[], contextlib.AbstractContextManager[object]]

WARM_UP_STEPS = 4
MIN_STEPS = 4


def serve(
    step: Callable[[], object], around: Around = contextlib.nullcontext, *, is_pinned: bool = False
) -> None:
    """For each line of input, runs steps for that many seconds and prints how long each took."""
    import torch

    with around():
        for _ in range(WARM_UP_STEPS):
            step()
        torch.cuda.synchronize()
    # A full collection of what the imports left takes as long as a round.
    gc.freeze()
    if is_pinned:
        pin_launching_threads()
    print("[]", flush=True)
    for line in sys.stdin:
        with around():
            times = [time.perf_counter()]
            while len(times) <= MIN_STEPS or times[-1] - times[0] < float(line):
                with torch.cuda.nvtx.range("step"):
                    step()
                times.append(time.perf_counter())
            torch.cuda.synchronize()
            times[-1] = time.perf_counter()
        print(json.dumps([end - start for start, end in itertools.pairwise(times)]), flush=True)


def pin_launching_threads() -> None:
    """Every worker gets the same core, as cores differ by more than the profilers do."""
    core = {max(os.sched_getaffinity(0))}
    os.sched_setaffinity(0, core)
    for thread in Path("/proc/self/task").iterdir():
        with contextlib.suppress(FileNotFoundError):
            if (thread / "comm").read_text().startswith("pt_autograd"):
                os.sched_setaffinity(int(thread.name), core)


class Worker:
    """A process that calls `serve`."""

    def __init__(self, command: Sequence[str | Path]) -> None:
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True)

    def is_ready(self) -> bool:
        """Waits for its set-up. False if that failed."""
        return self.answer() is not None

    def run(self, seconds: float) -> list[float]:
        print(seconds, file=self.process.stdin, flush=True)
        times = self.answer()
        if not times:
            raise RuntimeError(f"{self.process.args!r} has failed")
        return times

    def answer(self) -> list[float] | None:
        lines = (line for line in self.process.stdout or () if line.startswith("["))
        return next(map(json.loads, lines), None)


def finish(workers: Sequence[Worker]) -> None:
    for worker in workers:
        if worker.process.stdin:
            worker.process.stdin.close()
    for worker in workers:
        worker.process.wait()
