"""What the package raises."""


class Error(Exception):
    """A profile could not be started, written or read. The text names the cause, and any remedy."""

    __module__ = "rocprof"


class OptionError(Error, ValueError):
    """An option is unknown, malformed, or at odds with another."""

    __module__ = "rocprof"
