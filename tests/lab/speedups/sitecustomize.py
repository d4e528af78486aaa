"""Keeps the bytecode of what is imported from a module's archive, by the hash of its source."""

from __future__ import annotations

import _imp
import atexit
import functools
import gc
import marshal
import os
import sys
import zipimport

_FOLDER = os.path.join(os.path.dirname(__file__), "../../../.build/bytecode", sys.implementation.cache_tag)
_compile = zipimport._compile_source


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


zipimport._compile_source = compile_once
zipimport._get_module_code = functools.cache(zipimport._get_module_code)  # each import asks twice
gc.set_threshold(50_000)  # these processes are short, and mostly import
atexit.register(gc.freeze)  # or each would search all of its objects for garbage as it ends
