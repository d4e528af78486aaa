"""The files and folders on the controller that a node's plan needs."""

from __future__ import annotations

import os
import tempfile
import zipfile
from pathlib import Path

from ....module_utils._errors import FleetError, explaining_os_errors
from ....module_utils._provision.records import SentFile
from ..._own_files import sha256
from ..._run.step import Step
from .records import Host

_INDEXES = ("Packages", "Packages.*", "repodata/repomd.xml")
_WITH_SUITES = ("amd-", "rocm-")  # the starts of their archives' names. The other repositories are flat


def _located(step: Step, name: str) -> Path:
    path = Path(name).expanduser()
    return step.play.folder / path if (step.play.folder / path).exists() else path


def _file(step: Step, file: SentFile) -> Path:
    path = _located(step, file["path"])
    try:
        if sha256(path) != file["sha256"]:
            raise FleetError(f"{path} has another SHA-256 than the one given. Download it again.")
    except OSError as error:
        raise FleetError(f"Cannot read {path} on the controller: {error.strerror}. Correct its path.") from error
    return path


def _folder(step: Step, archive: str, name: str) -> Path:
    path = _located(step, name)
    if not path.is_dir():
        raise FleetError(f"The controller has no folder {path}. Correct it in provision_repositories.")
    indexes = (*_INDEXES, "dists/*/*Release") if archive.startswith(_WITH_SUITES) else _INDEXES
    if not any(any(path.glob(index)) for index in indexes):
        raise FleetError(
            f"{path} has no index of its packages at its top. In that folder, run "
            "`apt-ftparchive packages . > Packages` or `createrepo_c .`, and set the repository's key to unsigned."
        )
    return path


def check(step: Step, host: Host) -> None:
    for file in host.files:
        _file(step, file)
    for archive, folder in host.folders.items():
        _folder(step, archive, folder)


def _packed(folder: Path, target: Path) -> Path:
    """Packages are compressed already. Links, of which mirrors have many, are followed."""
    with (
        explaining_os_errors("Check that folder, and the space on the controller."),
        zipfile.ZipFile(target, "w", strict_timestamps=False) as archive,
    ):
        for parent, _folders, names in os.walk(folder, followlinks=True):
            for path in (Path(parent, name) for name in names):
                archive.write(path, path.relative_to(folder))
    return target


def send(step: Step, host: Host) -> str | None:
    """Return the folder on the node that has it all."""
    if not (host.files or host.folders):
        return None
    with tempfile.TemporaryDirectory() as own:
        archives = {
            name: _packed(_folder(step, name, folder), Path(own, name)) for name, folder in host.folders.items()
        }
        return step.remote.send({**archives, **{file["name"]: _file(step, file) for file in host.files}})
