"""How much slower whole models run under each profiler. It needs an NVIDIA GPU.

python3 models.py PATH_TO_ROCPROF_RS FOLDER_FOR_CAPTURES [WORKLOAD...]
"""

import contextlib
import json
import operator
import random
import statistics
import subprocess
import sys
from pathlib import Path

from floor import floor_wrapper
from worker import Around, Worker, finish, serve
from workloads import WORKLOADS

# Each takes up to eleven processes, which must fit the GPU's memory together.
WORKLOADS_AT_ONCE = 2
# The machine's speed drifts by a tenth within seconds, so the modes take short turns.
ROUNDS = 36
SECONDS = 0.08
BUDGET = "overhead 2%"
# A budget opens a window every few seconds.
BUDGET_SECONDS = 0.24
# The peers take long to start and to stop.
ROUNDS_A_PEER_TURN = 6
OPTIONS = {
    "paused": ["--paused"],
    BUDGET: ["--overhead", "2%"],
    "host alone": ["--gpu", "none"],
    "whole graphs": ["--graphs", "whole"],
    "every kernel": [],
    "kernels alone": ["--domains", "markers"],
    "operators": ["--operators"],
}
PEERS = ["torch.profiler", "torch.profiler, operators"]
ONLY_FOR = {
    "whole graphs": {"graph", "reduce_overhead"},
    "operators": {"train"},
    "torch.profiler, operators": {"train"},
}
TARGET_PERCENT = {"paused": 0.5, BUDGET: 2.0, "whole graphs": 5.0}
FLOOR_TARGET = 1.03
ACCURACY_PERCENT = 3.0


def profiler_inside(mode: str) -> Around:
    from torch.profiler import ProfilerActivity, profile

    if mode == "torch.profiler":
        return lambda: profile(activities=[ProfilerActivity.CUDA])
    if mode == "torch.profiler, operators":
        return lambda: profile(record_shapes=True)
    return contextlib.nullcontext


def capture_of(folder: Path, workload: str, mode: str) -> Path:
    return folder / f"{workload}.{mode.split()[0]}.rocprof"


def start(command: str, folder: Path, workload: str, floor: list[str]) -> dict[str, Worker]:
    wrappers: dict[str, list[str]] = {"none": [], "none again": [], "CUPTI floor": floor}
    for mode, options in OPTIONS.items():
        capture = str(capture_of(folder, workload, mode))
        wrappers[mode] = [command, "run", "--quiet", "-o", capture, *options, "--"]
    wrappers |= {peer: [] for peer in PEERS}
    return {
        mode: Worker([*wrapper, sys.executable, __file__, "--work", workload, mode])
        for mode, wrapper in wrappers.items()
        if workload in ONLY_FOR.get(mode, WORKLOADS)
    }


def verdict(figure: float, target: float) -> str:
    return f"at most {target}: {'met' if figure <= target else 'MISSED'}"


def time_in_rounds(workers: dict[str, Worker]) -> None:
    # Waiting for its turn has earned the budget a window, which is no part of the steady state.
    workers[BUDGET].run(1)
    ratios: dict[str, list[float]] = {mode: [] for mode in workers}
    slowest, bare_steps = dict.fromkeys(workers, 0.0), []
    for nth in range(ROUNDS):
        modes = [it for it in workers if it not in PEERS or nth % ROUNDS_A_PEER_TURN == 0]
        random.shuffle(modes)
        times = {it: workers[it].run(BUDGET_SECONDS if it == BUDGET else SECONDS) for it in modes}
        bare_steps.append(statistics.mean(times["none"] + times["none again"]))
        for mode, steps in times.items():
            ratios[mode].append(statistics.mean(steps) / bare_steps[-1])
            slowest[mode] = max(slowest[mode], *steps)
    print(f"  {statistics.median(bare_steps) * 1e3:.3f} ms a step with no profiler")
    for mode, all_ratios in ratios.items():
        mean, median = statistics.mean(all_ratios), statistics.median(all_ratios)
        error = statistics.stdev(all_ratios) / len(all_ratios) ** 0.5
        line = f"  {mode:26}median {median - 1:+7.1%}, mean {mean - 1:+7.1%} ± {error:.1%}"
        line += f", at worst {slowest[mode] * 1e3:5.1f} ms"
        if mode in TARGET_PERCENT:
            # A median leaves out the machine's slow spells, but would hide a budget's windows.
            ratio = mean if mode == BUDGET else median
            line += f"; {verdict((ratio - 1) * 100, TARGET_PERCENT[mode])}"
        if mode in ("every kernel", "kernels alone"):
            ratio = statistics.median(map(operator.truediv, all_ratios, ratios["CUPTI floor"]))
            line += f"; {ratio:.3f} times the floor, {verdict(ratio, FLOOR_TARGET)}"
        print(line, flush=True)


def gpu_time_a_call(command: str, capture: Path) -> dict[str, float]:
    tree = json.loads(subprocess.check_output([command, "tree", "--format", "json", capture]))
    rows = (row for row in tree["tree"] if row["path"].startswith("step") and row["gpu_ns"])
    times = {}
    for row in rows:
        # A lower bound holds the work of the traced calls alone.
        calls = row["traced_calls"] if row.get("accuracy") == "partial" else row["calls"]
        times[row["path"]] = row["gpu_ns"] / calls
    return times


def compare_accuracy(command: str, folder: Path, workload: str) -> None:
    captures = (capture_of(folder, workload, mode) for mode in ("every kernel", BUDGET))
    full, sampled = (gpu_time_a_call(command, capture) for capture in captures)
    errors = {path: abs(sampled.get(path, 0) / time - 1) * 100 for path, time in full.items()}
    path = max(errors, key=lambda path: errors[path])
    outcome = verdict(errors[path], ACCURACY_PERCENT)
    print(f"{workload}: a budget's GPU time is off by {errors[path]:.1f}% in {path}, {outcome}")


def compare(command: str, folder: Path, names: list[str]) -> None:
    floor = floor_wrapper(folder)
    workers = {name: start(command, folder, name, floor) for name in names}
    failed = {name for name, modes in workers.items() for it in modes.values() if not it.is_ready()}
    for name in names:
        print(name, "could not run: MISSED" if name in failed else "", flush=True)
        if name not in failed:
            time_in_rounds(workers[name])
    finish([worker for modes in workers.values() for worker in modes.values()])
    for name in names:
        if name not in failed:
            compare_accuracy(command, folder, name)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["--work", name, mode]:
            serve(WORKLOADS[name](), profiler_inside(mode), is_pinned=True)
        case [command, folder, *names]:
            names = names or list(WORKLOADS)
            for first in range(0, len(names), WORKLOADS_AT_ONCE):
                compare(command, Path(folder).resolve(), names[first : first + WORKLOADS_AT_ONCE])
        case _:
            sys.exit(__doc__)
