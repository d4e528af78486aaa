"""Gives no variables. It is loaded before the first task, and points the run's cache of modules at a lasting one."""

from __future__ import annotations

import os
from pathlib import Path

from ansible import constants
from ansible.plugins.vars import BaseVarsPlugin
from ansible.utils.collection_loader import _collection_finder
from sitecustomize import compile_once

Path(constants.DEFAULT_LOCAL_TMP, "ansiballz_cache").symlink_to(os.environ["LAB_PACKED_MODULES"])

# Ansible keeps no bytecode of a collection's plugins either.
_collection_finder.compile = lambda source, filename, **_flags: compile_once(
    filename, source if isinstance(source, bytes) else source.encode()
)


class VarsModule(BaseVarsPlugin):
    is_stateless = True

    def get_vars(self, loader, path, entities):
        return {}
