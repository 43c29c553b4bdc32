"""What 100,000 small PyTorch operations cost under each profiler. It needs an NVIDIA GPU.

python3 overhead.py PATH_TO_ROCPROF_RS
"""

import contextlib
import json
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from floor import floor_wrapper

OPERATIONS = 100_000
BATCHES = 20
# The two that are closest take more rounds to tell apart.
ROUNDS = {"CUPTI floor": 7, "rocprof": 7}
OTHER_ROUNDS = 2
TARGET = 1.03


@contextlib.contextmanager
def profiler_inside(tool: str) -> Iterator[None]:
    if tool == "torch.profiler":
        from torch.profiler import ProfilerActivity, profile

        with profile(activities=[ProfilerActivity.CUDA]):
            yield
    elif tool == "Proton":
        import triton.profiler as proton

        proton.start("proton", data="trace")
        yield
        proton.finalize()
    else:
        yield


def work(tool: str) -> None:
    import torch

    values = torch.zeros(1024, device="cuda")
    values.add_(1)
    times = []
    with profiler_inside(tool):
        for _ in range(BATCHES):
            start = time.perf_counter()
            for _ in range(OPERATIONS // BATCHES):
                values.add_(1)
            torch.cuda.synchronize()
            times.append((time.perf_counter() - start) * 1e6 * BATCHES / OPERATIONS)
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6
    Path("figures.json").write_text(json.dumps([statistics.median(times), megabytes]))


def compare(command: str, folder: Path) -> None:
    wrappers = {
        "none": [],
        "CUPTI floor": floor_wrapper(folder),
        "rocprof": [command, "run", "--quiet", "-o", "run.rocprof", "--"],
        "Proton": [],
        "torch.profiler": [],
    }
    if shutil.which("nsys"):
        wrappers["Nsight Systems"] = ["nsys", "profile", "-t", "cuda", "-s", "none", "-f", "true"]
    else:
        print("Nsight Systems is not installed")

    rounds: dict[str, list[list[float]]] = {tool: [] for tool in wrappers}
    for number in range(max(ROUNDS.values())):
        for tool, wrapper in wrappers.items():
            if number >= ROUNDS.get(tool, OTHER_ROUNDS):
                continue
            (folder / "figures.json").unlink(missing_ok=True)
            program = [sys.executable, str(Path(__file__).resolve()), "--work", tool]
            subprocess.run([*wrapper, *program], cwd=folder, check=True)
            rounds[tool].append(json.loads((folder / "figures.json").read_text()))
    medians = {}
    for tool, figures in rounds.items():
        micros, megabytes = (statistics.median(column) for column in zip(*figures, strict=True))
        each = ", ".join(f"{run[0]:.2f}" for run in figures)
        print(f"{tool:16}{micros:7.2f} µs an operation ({each}){megabytes:7.0f} MB at the peak")
        medians[tool] = micros
    ratio = medians["rocprof"] / medians["CUPTI floor"]
    verdict = "met" if ratio <= TARGET else "MISSED"
    print(f"rocprof takes {ratio:.3f} times the floor, at most {TARGET}: {verdict}")
    print(f"The capture has {(folder / 'run.rocprof').stat().st_size / 1e6:.2f} MB")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["--work", name]:
            work(name)
        case [path]:
            with tempfile.TemporaryDirectory() as scratch:
                compare(str(Path(path).resolve()), Path(scratch))
        case _:
            sys.exit(__doc__)
