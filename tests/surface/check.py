#!/usr/bin/env python3
"""Holds the public surface against the listings beside this file. `--write` rewrites them."""

import argparse
import difflib
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

import c_abi
import command
import rust_api
from workspace import Workspace

LISTINGS: dict[str, Callable[[Workspace], Iterable[str]]] = {
    "rust": rust_api.items,
    "features": rust_api.features,
    "c": c_abi.library,
    "instances": c_abi.between_instances,
    "command": command.flags,
    "variables": command.variables,
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", action="store_true", help="rewrite the listings")
    parser.add_argument("names", nargs="*", help=f"only some of: {', '.join(LISTINGS)}")
    arguments = parser.parse_args()
    workspace = Workspace()
    changes: list[str] = []
    for name in arguments.names or LISTINGS:
        path = Path(__file__).with_name(f"{name}.txt")
        found = [f"{line}\n" for line in LISTINGS[name](workspace)]
        if arguments.write:
            path.write_text("".join(found))
        else:
            listed = path.read_text().splitlines(keepends=True)
            changes += difflib.unified_diff(listed, found, path.name, "found", n=0)

    sys.stdout.writelines(changes)
    if changes:
        print("The surface has changed. Removing a line may break a promise (docs/stability.md).")
        print("To promise the new lines, run tests/surface/check.py --write.")
    for fault in workspace.faults:
        print(f"error: {fault}")
    return 1 if changes or workspace.faults else 0


if __name__ == "__main__":
    sys.exit(main())
