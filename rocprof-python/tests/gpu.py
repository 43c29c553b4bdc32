"""Launches kernels through CUDA's driver API. It does not import rocprof."""

import ctypes
import functools
from ctypes import byref, c_uint64, c_void_p
from typing import Any


@functools.cache
def _driver() -> tuple[Any, c_void_p, c_void_p]:
    cuda, context, module = ctypes.CDLL("libcuda.so.1"), c_void_p(), c_void_p()
    assert cuda.cuInit(0) == 0
    assert cuda.cuDevicePrimaryCtxRetain(byref(context), 0) == 0
    assert cuda.cuCtxSetCurrent(context) == 0
    assert cuda.cuModuleLoadData(byref(module), b"") == 0
    return cuda, context, module


def launch(nanos: int = 0) -> None:
    """Launches a kernel that runs for this long."""
    cuda, context, module = _driver()
    kernel, parameter = c_void_p(), c_uint64(nanos)
    parameters = (c_void_p * 1)(ctypes.addressof(parameter))
    assert cuda.cuCtxSetCurrent(context) == 0
    assert cuda.cuModuleGetFunction(byref(kernel), module, b"spin") == 0
    assert cuda.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, None, parameters, None) == 0
