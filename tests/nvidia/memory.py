"""Runs PyTorch out of memory under `rocprof-rs run`, and checks `memory` against PyTorch's figures.

    python3 memory.py           the check
    python3 memory.py cost      what recording an allocation or a free costs the thread

It needs `rocprof-rs` on the PATH, and 3 GB of GPU memory.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

LIMIT = 2 << 30
ROWS, WIDTH = 4099, 2050
failures: list[str] = []


def check(holds: object, claim: str) -> None:
    print(f"  {'ok' if holds else 'FAILED'}: {claim}", flush=True)
    if not holds:
        failures.append(claim)


def leak(figures: str, has_history: bool) -> None:
    """Keeps each step's output, whose size the allocator has to round, until none fits."""
    import torch
    from torch.cuda import nvtx

    capacity = torch.cuda.get_device_properties(0).total_memory
    torch.cuda.set_per_process_memory_fraction(LIMIT / capacity)
    if has_history:
        torch.cuda.memory._record_memory_history(stacks="python")
    model = torch.nn.Sequential(*[torch.nn.Linear(WIDTH, WIDTH) for _ in range(3)]).cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
    outputs = []
    try:
        for _ in range(1000):
            with nvtx.range("step"):
                with nvtx.range("forward"):
                    output = model(torch.randn(ROWS, WIDTH, device="cuda"))
                with nvtx.range("backward"):
                    output.square().mean().backward()
                optimizer.step()
                optimizer.zero_grad()
                with nvtx.range("metrics"):
                    outputs.append(output.detach())
    finally:
        history = torch.cuda.memory._snapshot()["device_traces"][0] if has_history else []
        own = {
            "peak": torch.cuda.max_memory_allocated(),
            "reserved": torch.cuda.max_memory_reserved(),
            "steps": len(outputs),
            "history": len(history),
        }
        Path(figures).write_text(json.dumps(own))


def churn() -> None:
    """Prints the least time of an allocation and its free."""
    import torch

    def once() -> float:
        began = time.perf_counter_ns()
        for _ in range(2000):
            torch.empty(1024, device="cuda")
        return (time.perf_counter_ns() - began) / 2000

    print(min(once() for _ in range(100)))


def under_run(capture: str, flags: list[str], *arguments: str) -> "subprocess.Popen[str]":
    command = ["rocprof-rs", "run", "--quiet", "-o", capture, *flags, "--"]
    command += [sys.executable, __file__, *arguments]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def memory(capture: str, *flags: str) -> str:
    done = subprocess.run(["rocprof-rs", "memory", capture, *flags], capture_output=True, text=True)
    return done.stdout if flags else done.stdout + done.stderr


def judge(capture: str, printed: str, is_full: bool) -> None:
    """`is_full` is for the run with operators, the driver's allocations and PyTorch's history."""
    print("\n".join(line[:300] for line in printed.splitlines() if line[:1].isalpha())[-1500:])
    print(memory(capture))
    check("OutOfMemoryError" in printed, "the program ran out of memory")
    own = json.loads(Path(f"{capture}.json").read_text())
    answer = json.loads(memory(capture, "--format", "json"))

    def first(table: str, allocator: str = "PyTorch") -> dict[str, Any]:
        return next((it for it in answer[table] if it["allocator"] == allocator), {})

    device, growth, failure = first("devices"), first("growth"), first("failures")
    check(device.get("peak_bytes") == own["peak"], f"the peak is PyTorch's: {own}, {device}")
    check(device.get("reserved_bytes") == own["reserved"], "so is the most that was reserved")
    check(device.get("peak_is_exact"), "nothing was missed")
    names = growth.get("region"), growth.get("detached_in")
    check(names == ("step/forward", "step/metrics"), f"the leak is named: {growth}")
    check(0 <= growth.get("bytes_per_step", 0) / (4 * ROWS * WIDTH) - 1 < 0.1, "and its size")
    check(failure.get("region", "").startswith("step"), f"the failure has a region: {failure}")
    held = [it for it in answer["regions"] if it["allocator"] == "PyTorch"]
    check(sum(it["peak_bytes"] for it in held) == own["peak"], "the holders add up to the peak")
    check(all(it["region"] != "(not recorded)" for it in held), "every block was recorded")
    check(not any("add up" in note for note in answer["notes"]), "every total was as expected")
    if is_full:
        check(growth.get("module", "").endswith("2"), "the leak has the last layer as its module")
        check(own["history"] > 0, "PyTorch's own history works")
        extra = first("devices", "driver").get("peak_bytes", 0) - own["reserved"]
        check(0 <= extra < 256 << 20, f"the driver gave {extra} bytes more than PyTorch reserved")


def compare(folder: str) -> None:
    full = ["--operators", "--domains", "copies,markers,allocations"]
    runs = []
    for name, flags in [("default", []), ("full", full)]:
        capture = f"{folder}/{name}.rocprof"
        runs.append((name, capture, under_run(capture, flags, "leak", f"{capture}.json", name)))
    for name, capture, run in runs:
        print(f"{name}:", flush=True)
        judge(capture, run.communicate()[0], name == "full")


def cost(folder: str) -> None:
    for number, domains in enumerate(2 * ["copies,markers", "copies,markers,tensors"]):
        run = under_run(f"{folder}/{number}.rocprof", ["--domains", domains], "churn")
        print(f"{domains}: ns for an allocation and its free: {run.communicate()[0].strip()}")


def main() -> None:
    match sys.argv[1:]:
        case ["leak", figures, name]:
            leak(figures, name == "full")
        case ["churn"]:
            churn()
        case ["cost"] | [] as arguments:
            with tempfile.TemporaryDirectory() as folder:
                (cost if arguments else compare)(folder)
            sys.exit(bool(failures))
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    main()
