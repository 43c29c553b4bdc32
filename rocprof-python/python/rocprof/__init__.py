"""Mark regions of a program, and learn which GPU work each one caused.

    import rocprof

    @rocprof.region
    def step(batch):
        with rocprof.region("load", batch=batch):
            rocprof.plot("loss", 0.31)

    with rocprof.Profiler(output="train.rocprof") as profiler:
        step(0)
    print(profiler.summary())

Markers cost next to nothing while no profile records. Nothing synchronises with the GPU.
"""

from . import _dynamo, _session
from ._errors import Error, OptionError
from ._native import Context, Region, __version__, is_recording, mark, plot, region, register
from ._profile import Answer, Profile
from ._profiler import Measurement, Profiler, measure
from ._table import Table

__all__ = [
    "Answer",
    "Context",
    "Error",
    "Measurement",
    "OptionError",
    "Profile",
    "Profiler",
    "Region",
    "Table",
    "__version__",
    "is_recording",
    "mark",
    "measure",
    "plot",
    "region",
    "register",
]

_dynamo.hide_markers()
_session.join_running_profile()
_session.finish_in_workers()
_session.follow_mpi()
