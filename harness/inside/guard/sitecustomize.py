"""Loads the socket guard as Python starts, then the sitecustomize module that this one hides."""

import importlib
import importlib.util
import os
import sys


def _start() -> None:
    # pathlib is slow to import, and this runs in every Python process.
    here = os.path.dirname(__file__)  # noqa: PTH120
    if os.environ.get("BASEPROBE_PROXY_PORT"):
        importlib.import_module("baseprobe_guard").install()
    sys.path[:] = [entry for entry in sys.path if entry != here]
    ours = sys.modules.pop(__name__)
    if importlib.util.find_spec(__name__):
        importlib.import_module(__name__)
    else:
        sys.modules[__name__] = ours


_start()
