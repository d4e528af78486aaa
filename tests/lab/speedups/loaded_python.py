"""Has Ansible's library for modules loaded, for the modules that are piped into this Python.

The collection's code still comes from each module's own archive. The arguments are Ansible's folder, and more to load.
"""

from __future__ import annotations

import ctypes
import importlib.util
import os
import sys
import types
from importlib.machinery import PathFinder

import handover

STANDARD = "argparse base64 hashlib http.client importlib.util runpy shutil socket ssl tempfile threading zipfile"


def load():
    # Not through sys.path, as a node has none of the packages that lie beside it.
    spec = importlib.util.spec_from_file_location("ansible", f"{sys.argv[1]}/__init__.py")
    sys.modules["ansible"] = importlib.util.module_from_spec(spec)
    for name in (*STANDARD.split(), "ansible.module_utils.basic", *sys.argv[2:]):
        importlib.import_module(name)


class FromTheArchive:
    """Finds what is not loaded of Ansible. The module's archive is by then on sys.path."""

    @staticmethod
    def find_spec(name, _path=None, _target=None):
        packages = name.split(".")[:-1]
        if packages[:1] != ["ansible"]:
            return None
        return PathFinder.find_spec(name, [os.path.join(entry, *packages) for entry in sys.path])


def open_library(library, name, *arguments, usual=ctypes.CDLL.__init__, **options):
    """The dynamic loader has read LD_LIBRARY_PATH only when this process started."""
    folders = filter(None, os.environ.get("LD_LIBRARY_PATH", "").split(":"))
    paths = [os.path.join(folder, name) for folder in folders if name and "/" not in str(name)]
    usual(library, next(filter(os.path.exists, paths), name), *arguments, **options)


def work(search_path):
    ctypes.CDLL.__init__ = open_library
    sys.meta_path.insert(0, FromTheArchive)
    sys.argv, sys.path[:] = [""], ["", *search_path]
    main = sys.modules["__main__"] = types.ModuleType("__main__")
    main.__file__ = "<stdin>"
    code = compile(sys.stdin.buffer.read(), "<stdin>", "exec", dont_inherit=True)
    exec(code, vars(main))  # pylint: disable=exec-used


if __name__ == "__main__":
    handover.serve(handover.circumstances(), load, work)
