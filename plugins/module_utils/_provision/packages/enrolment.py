"""Adding a part's repositories to a node, and taking them back, so that its package manager works as before."""

from __future__ import annotations

import contextlib
import json
import shutil
import urllib.request
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypedDict

from ..._errors import FleetError
from ..._files import write_if_different
from .. import configs
from .repositories import COPIES, Repository

_LONGEST_KEY, _UNDO = 1 << 20, "enrolment.json"


class _Undo(TypedDict):
    files: dict[str, str | None]  # their old content
    copies: dict[str, bool]  # by repository, whether the node had one


def _key(repository: Repository) -> bytes | None:
    if not repository.key:
        return None
    try:
        with urllib.request.build_opener().open(repository.key, timeout=60) as answer:
            key = bytes(answer.read(_LONGEST_KEY))
    except (OSError, ValueError) as error:
        key, cause = b"", str(error)
    else:
        cause = "it is no key"
    if key.startswith(b"!<arch>") or b"-----BEGIN PGP" in key or key[:1] >= b"\x80":
        return key
    variable = f"provision_repositories.{repository.name}"
    if repository.key.startswith(f"file://{COPIES}/"):
        raise FleetError(
            f"The folder {repository.folder} has no usable key {repository.key.removeprefix(repository.url + '/')}. "
            f"Put it there, or set {variable}.key to another file or to unsigned."
        )
    raise FleetError(f"The node cannot fetch {repository.key}: {cause}. Name a mirror or a folder in {variable}.")


def _unpack(repository: Repository, folder: Path) -> Repository:
    """Put the folder that the controller has sent in its place. An earlier copy stays until the new one has worked."""
    copy = Path(COPIES, repository.name)
    copy.parent.mkdir(mode=0o755, exist_ok=True)
    if copy.exists():
        copy.rename(_earlier(repository.name))
    with zipfile.ZipFile(folder / repository.archive) as archive:
        archive.extractall(copy)
    return repository if (copy / "dists").is_dir() else repository._replace(suite="/")


def _earlier(name: str) -> Path:
    return Path(COPIES, f"{name}.earlier")


def forget(name: str) -> None:
    shutil.rmtree(Path(COPIES, name), ignore_errors=True)


def is_unfinished(folder: Path) -> bool:
    return (folder / _UNDO).exists()


def take_back(folder: Path) -> None:
    """Undo an enrolment that was not kept, also one that was killed."""
    if not is_unfinished(folder):
        return
    undo: _Undo = json.loads((folder / _UNDO).read_bytes())
    for path, text in undo["files"].items():
        configs.write(path, text)
    for name, existed in undo["copies"].items():
        if _earlier(name).exists() or not existed:
            forget(name)
        if _earlier(name).exists():
            _earlier(name).rename(Path(COPIES, name))
    (folder / _UNDO).unlink()


@contextlib.contextmanager
def enrolled(
    repositories: Sequence[Repository],
    enrol: Callable[[Repository, bytes | None], None],
    touched: Iterable[Path],
    folder: Path,
    keep: bool,
) -> Iterator[None]:
    """The `touched` files get their old content back after a failure, and without `keep` also after a success.

    `folder` has the archives that were sent, and takes the note of what to undo.
    """
    undo: _Undo = {
        "files": {str(path): configs.text_of(str(path)) for path in touched},
        "copies": {each.name: Path(COPIES, each.name).exists() for each in repositories if each.folder},
    }
    _drop_earlier(undo["copies"])
    write_if_different(folder / _UNDO, json.dumps(undo))
    try:
        for repository in repositories:
            placed = _unpack(repository, folder) if repository.folder else repository
            enrol(placed, _key(placed))
        yield
        if keep:
            (folder / _UNDO).unlink()
            _drop_earlier(undo["copies"])
    finally:
        take_back(folder)


def _drop_earlier(names: Iterable[str]) -> None:
    for name in names:
        shutil.rmtree(_earlier(name), ignore_errors=True)
