"""Models whose layers launch kernels on the stand-in GPU. It does not import rocprof."""

import threading
from typing import Any

import gpu
import torch

# Autograd gives a backward pass that is nested more deeply than this to a thread of its pool.
MAX_REENTRANT_DEPTH = 60


class Launch(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(_: Any, tensor: Any) -> Any:
        gpu.launch()
        return tensor.clone()

    @staticmethod
    def backward(_: Any, gradient: Any) -> Any:
        gpu.launch()
        return gradient


class Block(torch.nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.linear = torch.nn.Linear(4, 4)

    def forward(self, batch: Any) -> Any:
        return Launch.apply(self.linear(batch)).relu()


class Net(torch.nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.blocks = torch.nn.ModuleList([Block(), Block()])

    def forward(self, batch: Any) -> Any:
        for block in self.blocks:
            batch = block(batch)
        return batch.sum()


def backward_on_autograds_thread() -> None:
    """Launches one kernel from a node and one from a final callback, on another thread.

    A CPU build has no threads for devices, so this nests backward passes until it gets one.
    """
    caller, threads = threading.get_ident(), set()

    def launch() -> None:
        threads.add(threading.get_ident())
        gpu.launch()

    class Nest(torch.autograd.Function):  # type: ignore[misc]
        @staticmethod
        def forward(context: Any, tensor: Any, depth: int) -> Any:
            context.depth = depth
            return tensor.clone()

        @staticmethod
        def backward(context: Any, gradient: Any) -> Any:
            if context.depth > MAX_REENTRANT_DEPTH:
                launch()
                torch.autograd.Variable._execution_engine.queue_callback(launch)
            else:
                nest(context.depth + 1)
            return gradient, None

    def nest(depth: int) -> None:
        with torch.enable_grad():
            Nest.apply(torch.ones((), requires_grad=True), depth).backward()

    nest(0)
    assert threads and caller not in threads
