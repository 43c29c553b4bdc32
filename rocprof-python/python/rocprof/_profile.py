"""Reading a profile. Each query is a command, and its keywords are that command's flags."""

import html
import json
import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, overload

from . import _command
from ._table import Table

StrPath = str | os.PathLike[str]


class Answer(Mapping[str, Any]):
    """A command's JSON, in which each list of rows is a `Table`. A key is also an attribute.

    It prints as the command does.
    """

    def __init__(self, fields: Mapping[str, Any], text: str = "") -> None:
        notes = fields.get("notes", [])
        self._text = text
        self._fields = {
            key: Table(value, notes=notes) if _is_rows(key, value) else value
            for key, value in fields.items()
        }

    def __getitem__(self, key: str) -> Any:
        return self._fields[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._fields)

    def __len__(self) -> int:
        return len(self._fields)

    def __getattr__(self, key: str) -> Any:
        if key.startswith("_") or key not in self._fields:
            raise AttributeError(key)
        return self._fields[key]

    def __repr__(self) -> str:
        return self._text or "\n\n".join(f"{key}\n{table}" for key, table in self._tables())

    def _repr_html_(self) -> str:
        tables = (f"<h4>{html.escape(key)}</h4>{it._html()}" for key, it in self._tables() if it)
        notes = (f"<p>{html.escape(note)}</p>" for note in self.get("notes", []))
        return "".join([*tables, *notes])

    def _tables(self) -> list[tuple[str, Table]]:
        return [(key, value) for key, value in self.items() if isinstance(value, Table)]


def _is_rows(key: str, value: object) -> bool:
    return isinstance(value, list) and key not in ("notes", "runs")


class Queries(ABC):
    """What can be asked of a profile."""

    @abstractmethod
    def _inputs(self) -> tuple[Path, ...]: ...

    @overload
    def summary(self, by: None = None, **options: object) -> Answer: ...
    @overload
    def summary(self, by: str, **options: object) -> Table: ...
    def summary(self, by: str | None = None, **options: object) -> Answer | Table:
        """All the statistics, or the one table `by` region, kernel, operator, module and so on."""
        if by is None:
            return self.ask("summary", **options)
        return self._table("summary", by=by, **options)

    def findings(self, **options: object) -> Table:
        """What to optimise first, ranked by the time at stake."""
        return self._table("findings", **options)

    def tree(self, **options: object) -> Table:
        """Each path of regions, with its time on the host and the GPU."""
        return self._table("tree", **options)

    def idle(self, **options: object) -> Answer:
        """What the host was doing while each GPU was idle."""
        return self.ask("idle", **options)

    def memory(self, **options: object) -> Answer:
        """The peak of the GPU's memory, who held it, and what grows from step to step."""
        return self.ask("memory", **options)

    def ask(self, command: str, /, **options: object) -> Answer:
        """The answer of any command that can print JSON."""
        fields, _ = self._run(command, format="json", **options)
        text, notes = self._run(command, **options)
        return Answer(json.loads(fields), (text + notes).rstrip())

    def export(self, output: StrPath, **options: object) -> None:
        """Writes the profile in the format that the name, or `format=`, says."""
        self._run("convert", output=os.fspath(output), **options)

    def report(self, output: StrPath, **options: object) -> None:
        """Writes one page of findings, times and counters, which opens offline."""
        self._run("report", output=os.fspath(output), **options)

    def _table(self, command: str, /, **options: object) -> Table:
        answer = self.ask(command, **options)
        _, table = answer._tables()[-1]
        return Table(table, notes=table.notes, text=repr(answer))

    def _run(self, command: str, /, **options: object) -> tuple[str, str]:
        return _command.run(command, *_command.flags(options), *map(os.fspath, self._inputs()))


class Profile(Queries):
    """Captures, other profilers' files, or folders of them. Each query reads them again."""

    def __init__(self, *paths: StrPath) -> None:
        self.paths = tuple(Path(path).absolute() for path in paths)

    def __repr__(self) -> str:
        return f"Profile({', '.join(repr(str(path)) for path in self.paths)})"

    def _inputs(self) -> tuple[Path, ...]:
        return self.paths
