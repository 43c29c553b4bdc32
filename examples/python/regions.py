"""Marks regions from Python, through whichever vendor's marker library is installed.

    rocprof-rs run -- python3 regions.py

The script knows nothing of rocprof. With PyTorch, `torch.cuda.nvtx.range` does the same.
"""

import ctypes
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

LIBRARIES = [
    ("librocprofiler-sdk-roctx.so.1", "roctx"),
    ("librocprofiler-sdk-roctx.so.0", "roctx"),
    ("libnvtx3interop.so.1", "nvtx"),
    ("libnvToolsExt.so.1", "nvtx"),
]


def load_markers() -> tuple[Callable[[bytes], int], Callable[[], int]]:
    for name, prefix in LIBRARIES:
        try:
            library = ctypes.CDLL(name)
        except OSError:
            continue
        return library[f"{prefix}RangePushA"], library[f"{prefix}RangePop"]
    sys.exit("found neither ROCTx nor NVTX: add ROCm's or CUDA's libraries to LD_LIBRARY_PATH")


push, pop = load_markers()


@contextmanager
def region(name: str) -> Iterator[None]:
    push(name.encode())
    try:
        yield
    finally:
        pop()


def main() -> None:
    for epoch in range(3):
        with region("epoch"):
            with region("load"):
                batch = list(range(100_000 * (epoch + 1)))
            with region("compute"):
                print(sum(value * value for value in batch))


if __name__ == "__main__":
    main()
