"""What a Python region costs, beside an empty `with`, `nvtx.annotate` and `record_function`.

python3 region_cost.py  # with the package installed. A peer that is not installed is left out.
"""

import importlib
import os
import sys
import time
import timeit
from importlib.util import find_spec
from typing import Any

import rocprof

LOOPS = 20_000
ROUNDS = 40
# Nanoseconds more than an empty `with`.
TARGETS = {"not recording": 40, "recording": 150}


class Empty:
    def __init__(self, name: str) -> None:
        pass

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        pass


def best(markers: dict[str, Any]) -> dict[str, float]:
    """The least CPU time of a block over the rounds, in which the markers take turns."""
    timers = {
        name: timeit.Timer(block, timer=time.thread_time, globals={"marker": marker})
        for name, marker in markers.items()
        for block in ["with marker('step'): pass" if callable(marker) else "with marker: pass"]
    }
    rounds = [{name: it.timeit(LOOPS) for name, it in timers.items()} for _ in range(ROUNDS)]
    return {name: min(times[name] for times in rounds) / LOOPS * 1e9 for name in markers}


def main() -> None:
    ours = {"empty with, made once": Empty(""), "empty with": Empty, "rocprof": rocprof.region}
    peers = {}
    if find_spec("nvtx"):
        peers["nvtx.annotate, no tool"] = importlib.import_module("nvtx").annotate
    results = {"not recording": best(ours | peers)}
    with rocprof.Profiler(output=os.devnull, gpu="none", when_full="wait"):
        results["recording"] = best(ours)
    if find_spec("torch"):
        marker = importlib.import_module("torch.profiler").record_function
        results["not recording"] |= best({"record_function, no profiler": marker})

    is_met = True
    for state, costs in results.items():
        print(state)
        for name, nanos in costs.items():
            print(f"  {nanos:8.0f} ns  {name}")
        more = costs["rocprof"] - costs["empty with"]
        print(f"  {more:+8.0f} ns  rocprof over an empty with: the target is {TARGETS[state]}")
        is_met &= more <= TARGETS[state]
    sys.exit(not is_met)


if __name__ == "__main__":
    main()
