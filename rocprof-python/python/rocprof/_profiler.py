"""Recording a profile."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from . import _options, _session
from ._errors import Error
from ._native import Capture, Running
from ._profile import Answer, Queries
from ._table import Table

TOTALS = ("name", "calls", "total_ns", "max_ns", "kernels", "gpu_ns")


@dataclass(frozen=True)
class Measurement:
    """What `measure` counted."""

    counters: dict[str, float | None]
    """Each counter over all the kernels. A ratio of the vendor's is None if there are several."""
    kernels: Table
    """A row for each launch, with a column for each counter."""
    runs: int
    """How often the function ran."""


class Profiler(Queries):
    """Records a profile, from `start()` to `finish()` or for a `with` block, and then reads it.

    Every option of `rocprof-rs run` is a keyword, such as `output="train.rocprof"`,
    `operators=True` or `schedule={"skip": 10, "record": 3}`. A number for a time is in seconds.
    """

    def __init__(self, **options: object) -> None:
        self._options = _options.checked(options)
        self._running: Running | None = None
        self._finished: Capture | None = None
        self._folder = Path()

    def __enter__(self) -> "Profiler":
        return self.start()

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        self.finish()

    def start(self) -> "Profiler":
        """Starts the profile. Under `rocprof-rs run`, it joins the one that is running."""
        self._running, self._finished = self._options.start(), None
        self._folder = Path.cwd()
        _session.attach(self._options.wants_operators())
        return self

    def finish(self) -> None:
        """Ends the profile, once the kernels already launched have run, and writes the exports."""
        if self._finished is None:
            running = self._started()
            _session.detach()
            self._finished = running.finish()

    @property
    def path(self) -> Path:
        """The capture's path, with its placeholders expanded."""
        return self._folder / self._started().path()

    def step(self) -> None:
        """Ends a step."""
        self._started().step()
        _session.follow_profile()

    def pause(self) -> None:
        """Stops recording. Regions that are open still end, and kernels in flight still count."""
        self._started().pause()
        _session.follow_profile()

    def resume(self) -> None:
        """Records again."""
        self._started().resume()
        _session.follow_profile()

    def flush(self) -> None:
        """Returns once everything recorded so far is in the file. It does not wait for the GPU."""
        self._started().flush()

    def save(self) -> Path | None:
        """Has the flight recorder save. Returns the file, or None within the `save_interval`."""
        return self._started().save()

    def statistics(self) -> Answer:
        """The totals so far, as the tables `regions` and `kernels`. It reads no file."""
        regions, kernels = (
            [dict(zip(TOTALS, total, strict=True)) for total in totals]
            for totals in self._started().statistics()
        )
        return Answer({"regions": regions, "kernels": kernels})

    def metrics(self) -> str:
        """The totals so far, as Prometheus text with a region's path as a label."""
        return self._started().metrics()

    def measure(self, counters: str | Iterable[str], launch: Callable[[], object]) -> Measurement:
        """Counts what the kernels do that `launch` launches on this thread.

        If the counters do not fit the hardware together, `launch` runs once for each group of them.
        """
        return _measure(self._started(), counters, launch)

    def _started(self) -> Running:
        if self._running is None:
            raise Error("the profile has not started: use `with`, or call start()")
        return self._running

    def _inputs(self) -> tuple[Path, ...]:
        if self._finished:
            return tuple(self._folder / path for path in self._finished.paths())
        if not self.path.is_file():
            raise Error("this profile has no file yet: finish it first, or use statistics()")
        self.flush()
        return (self.path,)


def measure(counters: str | Iterable[str], launch: Callable[[], object]) -> Measurement:
    """As `Profiler.measure`, in the running profile, or else in one that writes no file."""
    if running := Running.current():
        return _measure(running, counters, launch)
    with Profiler(output=os.devnull, measurable=True) as profiler:
        return profiler.measure(counters, launch)


def _measure(
    running: Running, counters: str | Iterable[str], launch: Callable[[], object]
) -> Measurement:
    names = [counters] if isinstance(counters, str) else list(counters)
    totals, kernels, runs = running.measure(names, launch)
    return Measurement(totals, Table(kernels), runs)
