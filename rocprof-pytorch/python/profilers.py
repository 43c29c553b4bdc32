"""PyTorch's own profiling calls: `torch.cuda.profiler`, and `torch.profiler`."""

from typing import Any

import torch

from .imports import notify
from .native import Native
from .patching import surround

YIELDING = (
    "torch.profiler is starting, and a GPU serves one profiler at a time, so rocprof pauses until "
    "it stops, and may record no kernels afterwards. "
    "If its trace has no GPU activity, run the program without rocprof"
)


def obey_start_and_stop(native: Native) -> None:
    """`torch.cuda.profiler.start()` resumes the profile, and `stop()` pauses it."""
    if runtime := getattr(torch._C, "_cudart", None):
        surround(runtime, "cudaProfilerStart", lambda: native.set_paused(False), lambda: None)
        surround(runtime, "cudaProfilerStop", lambda: None, lambda: native.set_paused(True))


def yield_to_torch_profiler(native: Native) -> None:
    has_paused = False

    def pause(profile: Any) -> None:
        nonlocal has_paused
        if getattr(profile, "use_device", None) != "cuda" or not native.is_attached():
            return
        notify(YIELDING)
        # Under `run`, the GPU is first traced when its runtime starts, which must not come later.
        torch.cuda.synchronize()
        if native.follow_profile():
            has_paused = True
            native.set_paused(True)
        # A paused profile lets go at the runtime's next call, once it has all the GPU's records.
        for _ in range(2):
            native.flush()
            torch.cuda.synchronize()

    def resume() -> None:
        nonlocal has_paused
        if has_paused:
            has_paused = False
            native.set_paused(False)

    profile = torch.autograd.profiler.profile
    surround(profile, "_prepare_trace", pause, lambda: None)
    surround(profile, "__exit__", lambda *_: None, resume)
