"""Keywords as the text that an option's variable would hold."""

import os
from collections.abc import Iterable, Mapping
from datetime import timedelta

from ._errors import OptionError
from ._native import Options, option_label


def checked(keywords: Mapping[str, object]) -> Options:
    labels = {name: option_label(name) for name in keywords}
    given = {name: value for name, value in keywords.items() if value is not None}
    return Options([(name, _text(name, labels[name], value)) for name, value in given.items()])


def _text(name: str, label: str | None, value: object) -> str:
    if isinstance(value, bool) and label != "PATH":
        return "on" if value else "off"
    if isinstance(value, str | bytes | os.PathLike):
        if not os.fsdecode(value).strip():
            raise OptionError(f"{name} is empty: give a value, or None for the default")
        return os.fsdecode(value)
    if isinstance(value, timedelta):
        return _text(name, "TIME", value.total_seconds())
    if isinstance(value, int | float) and label != "PATH":
        return f"{value * 1e9:.0f}ns" if label == "TIME" else str(value)
    if isinstance(value, Mapping):
        # The numbers in a list are limits, and those of a schedule are counts.
        unit = "TIME" if label == "LIST" else None
        value = [f"{key}={_text(name, unit, item)}" for key, item in value.items()]
    if isinstance(value, Iterable) and label != "PATH":
        # An empty list is a lone comma.
        return ",".join(_text(name, None, item).replace(",", r"\,") for item in value) or ","
    raise OptionError(f"{name} cannot be {value!r}")
