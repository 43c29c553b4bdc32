"""Under `rocprof-rs run`, has PyTorch hooked if the program imports it.

Every Python that the program starts runs this file, so it must suit all versions.
"""

import os
import sys

if sys.version_info >= (3, 10):  # noqa: UP036
    import _rocprof_pytorch

    _rocprof_pytorch.attach_under_run()

# Step aside, and run the `sitecustomize` that this one hides.
_folder = os.path.dirname(__file__)
sys.path[:] = [entry for entry in sys.path if entry != _folder]
_this = sys.modules.pop(__name__)
try:
    __import__(__name__)
finally:
    # If there is none, `site` ignores the error, as it would have without this file.
    del _this
