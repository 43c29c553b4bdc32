"""A table of results."""

import html
import importlib
from collections.abc import Iterable, Sequence
from importlib.util import find_spec
from typing import Any, overload

Row = dict[str, Any]

# How many rows a notebook shows.
SHOWN_ROWS = 30
TIME_UNITS = ((10**9, "s"), (10**6, "ms"), (10**3, "µs"))


class Table(Sequence[Row]):
    """Rows, each a dictionary with every column. Times are in nanoseconds.

    Whatever reads Arrow takes it: `polars.DataFrame(table)`, `pyarrow.table(table)`.
    """

    def __init__(self, rows: Iterable[Row], *, notes: Sequence[str] = (), text: str = "") -> None:
        rows = [_flat(row) for row in rows]
        self.columns = list(dict.fromkeys(column for row in rows for column in row))
        self.notes = list(notes)
        """What is missing from the profile, and so may be from these rows."""
        self._rows = [{column: row.get(column) for column in self.columns} for row in rows]
        self._text = text

    @overload
    def __getitem__(self, index: int) -> Row: ...
    @overload
    def __getitem__(self, index: slice) -> "Table": ...
    @overload
    def __getitem__(self, index: str) -> list[Any]: ...
    def __getitem__(self, index: int | slice | str) -> "Row | Table | list[Any]":
        """A row, some rows, or the column of that name."""
        if isinstance(index, str):
            return [row[index] for row in self._rows]
        if isinstance(index, slice):
            return Table(self._rows[index], notes=self.notes)
        return self._rows[index]

    def __len__(self) -> int:
        return len(self._rows)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """The library that reads the stream is installed, so it can also make it."""
        columns = {column: self[column] for column in self.columns}
        if find_spec("pyarrow") or not find_spec("polars"):
            table = importlib.import_module("pyarrow").table(columns)
        else:
            table = importlib.import_module("polars").DataFrame(columns, strict=False)
        return table.__arrow_c_stream__(requested_schema)

    def to_pandas(self) -> Any:
        """A `pandas.DataFrame`."""
        return importlib.import_module("pandas").DataFrame(self._rows, columns=self.columns)

    def __repr__(self) -> str:
        if self._text or not self._rows:
            return self._text or "No rows."
        lines = [self.columns, *(self._cells(row) for row in self._rows)]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)

    def _repr_html_(self) -> str:
        if not self._rows:
            return f"<pre>{html.escape(repr(self))}</pre>"
        return self._html() + "".join(f"<p>{html.escape(note)}</p>" for note in self.notes)

    def _html(self) -> str:
        def line(tag: str, cells: Iterable[str]) -> str:
            return f"<tr>{''.join(f'<{tag}>{html.escape(cell)}</{tag}>' for cell in cells)}</tr>"

        body = "".join(line("td", self._cells(row)) for row in self._rows[:SHOWN_ROWS])
        hidden = len(self) - SHOWN_ROWS
        more = f"<p>… and {hidden:,} more</p>" if hidden > 0 else ""
        # Jupyter would otherwise typeset what lies between two dollar signs.
        start = '<table class="tex2jax_ignore mathjax_ignore">'
        return (
            f"{start}<thead>{line('th', self.columns)}</thead><tbody>{body}</tbody></table>{more}"
        )

    def _cells(self, row: Row) -> list[str]:
        return [_shown(column, value) for column, value in row.items()]


def _flat(row: Row, prefix: str = "") -> Row:
    """`{"forward": {"gpu_ns": 1}}` becomes `{"forward_gpu_ns": 1}`."""
    flat: Row = {}
    for key, value in row.items():
        flat |= (
            _flat(value, f"{prefix}{key}_") if isinstance(value, dict) else {prefix + key: value}
        )
    return flat


def _shown(column: str, value: object) -> str:
    if isinstance(value, int | float) and column.endswith("_ns"):
        nanos, unit = next((it for it in TIME_UNITS if abs(value) >= it[0]), (1, "ns"))
        return f"{value / nanos:,.{2 * (nanos > 1)}f} {unit}"
    if isinstance(value, float) and column.endswith("_per_second"):
        return f"{value:.3g}"
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    if isinstance(value, list):
        return "; ".join(map(str, value))
    return "" if value is None else f"{value:,}" if type(value) is int else str(value)
