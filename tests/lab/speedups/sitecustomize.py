"""Keeps the bytecode of what is imported from a module's archive, by the hash of its source.

A module that a forked Ansible pipes into this Python goes to a process that has much of it loaded, if one is like this.
"""

from __future__ import annotations

import _imp
import atexit
import gc
import marshal
import os
import sys
import zipimport

_FOLDER = os.path.join(os.path.dirname(__file__), "../../../.build/bytecode", sys.implementation.cache_tag)
_compile = zipimport._compile_source
_FOUND = {}


def compile_once(path, source):
    kept = os.path.join(_FOLDER, _imp.source_hash(0, source).hex())
    try:
        with open(kept, "rb") as stream:
            code = marshal.loads(stream.read())
    except OSError:
        code = _compile(path, source)
        _keep(kept, code)
    _imp._fix_co_filename(code, path)
    return code


def _keep(path, code):
    unfinished = f"{path}.{os.urandom(4).hex()}"
    try:
        os.makedirs(_FOLDER, exist_ok=True)
        with open(unfinished, "wb") as stream:
            marshal.dump(code, stream)
        os.replace(unfinished, path)
    except OSError:
        pass  # as a user who may not write there


def _find_once(archive, name, find=zipimport._get_module_code):
    """Each import asks twice."""
    if (archive, name) not in _FOUND:
        _FOUND[archive, name] = find(archive, name)
    return _FOUND[archive, name]


def _hand_over():
    import handover  # pylint: disable=import-outside-toplevel

    path = os.path.join(os.environ["LAB_LOADED"], handover.circumstances())
    if os.path.exists(path):
        status = handover.give(path, (0, 1, 2), os.getcwd(), dict(os.environ), sys.path)
        if status < 0:
            os.kill(os.getpid(), -status)
        os._exit(status)


if sys.argv == [""] and "LAB_LOADED" in os.environ:
    _hand_over()
zipimport._compile_source, zipimport._get_module_code = compile_once, _find_once
gc.set_threshold(50_000)  # these processes are short, and mostly import
atexit.register(gc.freeze)  # or each would search all of its objects for garbage as it ends
