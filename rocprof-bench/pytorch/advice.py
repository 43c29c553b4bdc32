"""Whether following each top finding gains its time at stake. It needs an NVIDIA GPU.

python3 advice.py PATH_TO_ROCPROF_RS FOLDER_FOR_CAPTURES [PROGRAM...]
"""

import json
import statistics
import subprocess
import sys
from pathlib import Path
from typing import Any

from habits import PROGRAMS
from worker import Worker, finish, serve

SECONDS = 0.7
# Each program takes four processes, which must fit the GPU's memory together.
PROGRAMS_AT_ONCE = 3
VERSIONS = ("faulty", "fixed")


def findings(command: str, capture: Path) -> Any:
    arguments = [command, "findings", "--format", "json", str(capture)]
    return json.loads(subprocess.check_output(arguments))["findings"]


def judge(command: str, folder: Path, name: str, step_seconds: dict[str, float]) -> None:
    before, after = (findings(command, folder / f"{name}.{it}.rocprof") for it in VERSIONS)
    faulty, fixed = (step_seconds[version] * 1e3 for version in VERSIONS)
    print(f"{name}: a step of {faulty:.3f} ms becomes {fixed:.3f} ms")
    if not before:
        print("    no findings")
        return
    top = before[0]
    stake = top["per_step_ns"] / 1e6
    is_gone = all((it["kind"], it["subject"]) != (top["kind"], top["subject"]) for it in after)
    verdict = "met" if is_gone and 0.5 <= (faulty - fixed) / stake <= 2 else "MISSED"
    print(f"    {top['kind']} in {top['subject'][:50]}, {stake:.3f} ms at stake")
    print(f"    gained {faulty - fixed:.3f} ms, then {[it['kind'] for it in after]}: {verdict}")


def compare(command: str, folder: Path, names: list[str]) -> None:
    workers = {}
    for name in names:
        for version in VERSIONS:
            program = [sys.executable, __file__, "--work", name, version]
            capture = folder / f"{name}.{version}.rocprof"
            profiled = Worker([command, "run", "--quiet", "-o", capture, "--", *program])
            workers[name, version] = (Worker(program), profiled)
    failed = {name for (name, _), pair in workers.items() for it in pair if not it.is_ready()}
    seconds: dict[str, dict[str, float]] = {name: {} for name in names if name not in failed}
    for (name, version), (bare, profiled) in workers.items():
        if name not in failed:
            seconds[name][version] = statistics.mean(bare.run(SECONDS))
            profiled.run(SECONDS)
    finish([worker for pair in workers.values() for worker in pair])
    for name, step_seconds in seconds.items():
        judge(command, folder, name, step_seconds)
    for name in failed:
        print(f"{name} could not run: MISSED")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["--work", name, version]:
            serve(PROGRAMS[name](version == "fixed"))
        case [command, folder, *names]:
            names = names or list(PROGRAMS)
            for first in range(0, len(names), PROGRAMS_AT_ONCE):
                compare(command, Path(folder), names[first : first + PROGRAMS_AT_ONCE])
        case _:
            sys.exit(__doc__)
