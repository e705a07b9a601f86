"""Nearly empty modules, in place of three that Pyodide imports as it starts and the page never uses.

The engine awaits nothing and installs no package. With these, the start skips dozens of modules.
"""

from collections.abc import Mapping

_STAND_INS = {
    "asyncio/__init__.py": b"get_event_loop = None\n",
    # A snapshot expects Python to hold the JavaScript objects that the real modules import, in order.
    "pyodide/webloop.py": (
        b"from pyodide_js._api import scheduleCallback\ndef _initialize_event_loop(): pass\n"
    ),
    "pyodide/_package_loader.py": (
        b"import pathlib, site\n"
        b"from pyodide_js import loadedPackages\n"
        b"SITE_PACKAGES = pathlib.Path(site.getsitepackages()[0])\n"
        b"DSO_DIR = SITE_PACKAGES.parents[1]\n"
        b"def init_loaded_packages(): pass\n"
    ),
}
EMPTIED = {"asyncio"}


def with_stand_ins(library: Mapping[str, bytes]) -> dict[str, bytes]:
    kept = {path: source for path, source in library.items() if path.partition("/")[0] not in EMPTIED}
    return kept | _STAND_INS
