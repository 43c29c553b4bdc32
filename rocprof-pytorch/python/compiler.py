"""Names what `torch.compile` does: its compilations, and the launches of its Triton kernels."""

from collections.abc import Iterator
from contextlib import contextmanager
from types import CodeType
from typing import Any

from .imports import when_imported
from .native import Native, encode
from .patching import surround


def name_compilations(native: Native) -> None:
    def enter_frame(code: CodeType, *_: Any, compile_id: Any = None, **__: Any) -> None:
        function = f"{code.co_name} ({code.co_filename}:{code.co_firstlineno})"
        native.enter_compilation(encode(function), getattr(compile_id, "frame_compile_id", 0) or 0)

    def wrap(dynamo: Any) -> None:
        surround(dynamo.convert_frame, "_compile", enter_frame, native.leave)
        announce = dynamo.callback_handler.install_callbacks

        # A backward graph is compiled when it first runs.
        @contextmanager
        def install_callbacks(*arguments: Any, **keywords: Any) -> Iterator[None]:
            is_backward = any(getattr(it, "name", "") == "LAZY_BACKWARD" for it in arguments)
            if is_backward:
                native.enter_compilation(b"backward", 0)
            try:
                with announce(*arguments, **keywords):
                    yield
            finally:
                if is_backward:
                    native.leave()

        dynamo.callback_handler.install_callbacks = install_callbacks

    when_imported("torch._dynamo", wrap)


def name_triton_kernels(native: Native) -> None:
    """Makes each an operator of its own name, as PyTorch's profiler does."""

    def enter_kernel(autotuner: Any, *_: Any, **__: Any) -> None:
        native.enter_operator(encode(autotuner.inductor_meta.get("kernel_name", "triton kernel")))

    def wrap(heuristics: Any) -> None:
        surround(heuristics.CachingAutotuner, "run", enter_kernel, native.leave)

    when_imported("torch._inductor.runtime.triton_heuristics", wrap)
