"""Arguments that are neither numbers nor text."""

import numbers
import os
from enum import Enum


def plain(value: object) -> int | float | str:
    """Most objects give only their type, as printing a tensor would wait for the GPU."""
    if isinstance(value, int):
        return float(value) if value.bit_length() < 1024 else "<int>"
    if isinstance(value, numbers.Integral):
        return int(value)
    if isinstance(value, numbers.Real):
        return float(value)
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, Enum):
        return value.name
    if isinstance(value, tuple) and all(type(size) is int for size in value):
        return str(list(value))
    return "None" if value is None else f"<{type(value).__name__}>"
