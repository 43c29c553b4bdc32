"""Builds the floor for any CUPTI tool."""

import os
import subprocess
from pathlib import Path


def floor_wrapper(folder: Path) -> list[str]:
    """The words that run a command under bare CUPTI kernel tracing."""
    library, source = folder / "floor.so", Path(__file__).with_name("floor.c").resolve()
    flags = ["-O2", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC", "-l:libcupti.so.13"]
    libraries = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "lib64")
    subprocess.run(["cc", source, *flags, "-L", libraries, "-o", library], check=True)
    return ["env", f"CUDA_INJECTION64_PATH={library}"]
