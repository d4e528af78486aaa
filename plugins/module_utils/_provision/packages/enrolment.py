"""Adding a part's repositories to a node, and taking them back, so that its package manager works as before."""

from __future__ import annotations

import contextlib
import shutil
import urllib.request
import zipfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from ..._errors import FleetError
from .. import configs
from .repositories import COPIES, Repository

_LONGEST_KEY = 1 << 20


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


def _unpack(repository: Repository, archives: Path, undo: contextlib.ExitStack) -> Repository:
    """Put the folder that the controller has sent in its place. An earlier copy stays until the new one has worked."""
    copy, earlier = Path(COPIES, repository.name), _earlier(repository)
    copy.parent.mkdir(mode=0o755, exist_ok=True)
    if copy.exists() and not earlier.exists():  # if both exist, a killed run has left the copy half written
        copy.rename(earlier)
    if earlier.exists():
        undo.callback(earlier.rename, copy)
    shutil.rmtree(copy, ignore_errors=True)
    undo.callback(shutil.rmtree, copy, ignore_errors=True)
    with zipfile.ZipFile(archives / repository.archive) as archive:
        archive.extractall(copy)
    return repository if (copy / "dists").is_dir() else repository._replace(suite="/")


def _earlier(repository: Repository) -> Path:
    return Path(COPIES, f"{repository.name}.earlier")


def forget(name: str) -> None:
    shutil.rmtree(Path(COPIES, name), ignore_errors=True)


@contextlib.contextmanager
def enrolled(
    repositories: Iterable[Repository],
    enrol: Callable[[Repository, bytes | None], None],
    touched: Iterable[Path],
    archives: Path,
    keep: bool,
) -> Iterator[None]:
    """The `touched` files get their old content back after a failure, and without `keep` also after a success."""
    with contextlib.ExitStack() as undo:
        for path in map(str, touched):
            undo.callback(configs.write, path, configs.text_of(path))
        placed = [_unpack(each, archives, undo) if each.folder else each for each in repositories]
        for repository in placed:
            enrol(repository, _key(repository))
        yield
        if keep:
            undo.pop_all()
            for repository in placed:
                shutil.rmtree(_earlier(repository), ignore_errors=True)
