"""Whether memory stays flat over 100,000 training steps with operators and modules, on a CPU.

python3 steps.py [STEPS]    # with the package and PyTorch installed
"""

import os
import resource
import sys
from pathlib import Path

import torch

import rocprof

# How much the last four fifths of the steps may add.
TARGET_MB = 2


def resident_mb() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 1e6


def main() -> None:
    steps = int(sys.argv[1]) if sys.argv[1:] else 100_000
    model = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.ReLU(), torch.nn.Linear(8, 1))
    optimizer, sizes = torch.optim.SGD(model.parameters(), lr=0), []
    with rocprof.Profiler(output=os.devnull, operators=True) as profiler:
        for step in range(1, steps + 1):
            with rocprof.region("step", number=step):
                # Shapes vary, and a new module comes and goes.
                torch.nn.Tanh()(model(torch.ones(1 + step % 500, 8))).sum().backward()
                optimizer.step()
            profiler.step()
            if step % (steps // 5) == 0:
                sizes.append(resident_mb())
                print(f"{step:8,} steps: {sizes[-1]:.1f} MB")
    print(f"It grew by {sizes[-1] - sizes[0]:.1f} MB: the target is {TARGET_MB}")
    sys.exit(sizes[-1] - sizes[0] > TARGET_MB)


if __name__ == "__main__":
    main()
