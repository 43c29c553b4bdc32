"""What the tests share."""

import json
import os
import subprocess
import sys
import tempfile
import textwrap
import unittest
from collections import Counter
from pathlib import Path
from typing import Any

import rocprof
from rocprof._profile import Queries

SITE = Path(rocprof.__file__).parent.parent
TESTS = Path(__file__).parent
READER = TESTS / "../../tests/outside/read_capture.py"


class Case(unittest.TestCase):
    """Each test runs in a new folder."""

    maxDiff = None

    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.addCleanup(os.chdir, TESTS)
        os.chdir(folder.name)

    def run_script(
        self, source: str, *flags: str, search_path: tuple[Path, ...] = (SITE, TESTS)
    ) -> subprocess.CompletedProcess[str]:
        """Runs it under `rocprof-rs run`, with its captures in the folder `out`."""
        Path("script.py").write_text(textwrap.dedent(source))
        Path("out").mkdir(exist_ok=True)
        command = [str(SITE / "bin/rocprof-rs"), "run", "--quiet", "-o", "out/", *flags]
        done = subprocess.run(
            [*command, "--", sys.executable, "script.py"],
            env={**os.environ, "PYTHONPATH": os.pathsep.join(map(str, search_path))},
            capture_output=True,
            text=True,
        )
        self.assertEqual(done.returncode, 0, done.stderr)
        return done


def events(profile: Queries, kind: str) -> list[dict[str, Any]]:
    """The events of one kind, as the independent reader of captures gives them."""
    inputs = [sorted(it.iterdir()) if it.is_dir() else [it] for it in profile._inputs()]
    read = [[sys.executable, "-IS", str(READER), str(it)] for files in inputs for it in files]
    lines = (line for command in read for line in subprocess.check_output(command).splitlines())
    return [event for event in map(json.loads, lines) if event["event"] == kind]


def _path(region: dict[str, Any] | None) -> str:
    return "/".join(site["name"] for site in region["path"]) if region else "(no region)"


def calls(profile: Queries) -> dict[str, int]:
    """The finished regions of each path. Garbage collections come at any time, so are left out."""
    paths = (_path(it) for it in events(profile, "End") if it["outcome"] == "Finished")
    return dict(Counter(path for path in paths if "garbage collection" not in path))


def kernels(profile: Queries) -> dict[str, int]:
    """How many kernels were launched directly in each path."""
    return dict(Counter(_path(it["launch"]["region"]) for it in events(profile, "Dispatch")))


def arguments(profile: Queries, name: str) -> list[dict[str, Any]]:
    """Those of each region of this name."""
    regions = (it for it in events(profile, "End") if it["path"][-1]["name"] == name)
    return [{key: value for key, _, value in it["arguments"]} for it in regions]
