"""Where the store lies."""

from __future__ import annotations

from pathlib import Path

from ansible import constants


def scratch_folder() -> Path:
    """Return a folder that only this user can read. Ansible removes it when the playbook ends."""
    return Path(constants.DEFAULT_LOCAL_TMP, "accel-fleet")
