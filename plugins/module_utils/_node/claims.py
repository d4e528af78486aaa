"""Claims on cards: the route by which a job makes the holder yield before it starts.

A job writes its claim and then reads which cards have a worker. The holder writes that a card has a worker, reads the
claims, and only then starts it. So at least one of the two sees the other.

A claim is a file in a folder that all may write, like /tmp. The kernel vouches for its owner, and it counts whether or
not the agent ran when it was made.
"""

from __future__ import annotations

import contextlib
import fcntl
import glob
import grp
import json
import os
import pwd
import shutil
import stat
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from .._errors import FleetError
from .holds import OCCUPIED, Files
from .machine import boot_id

if TYPE_CHECKING:
    from .hold_types import HoldSettings, LastingClaim, NamedCard, Now, ProcessClaim

LEASE_S = 10  # a worker that has not heard from the holder for this long ends by itself
_SILENT_S, _STUCK_S, _LONGEST_BYTES = LEASE_S + 5, 60, 1 << 16


class Claim(NamedTuple):
    what: str
    devices: Sequence[str]


def make_folder(files: Files) -> None:
    for folder, mode in ((files.folder, 0o755), (files.claims, 0o1777)):
        if not folder.is_dir():
            folder.mkdir(parents=True, exist_ok=True)
            folder.chmod(mode)


def covered(devices: Sequence[str], cards: Mapping[str, NamedCard]) -> set[str]:
    """Return the PCI addresses of the cards that a claim is for.

    A name that is no card's, as `all` is, stands for all of them.
    """
    found = [{where for where, card in cards.items() if name in card["names"]} for name in devices]
    return set().union(*found) if found and all(found) else set(cards)


def may_claim(uid: int, settings: HoldSettings) -> bool:
    if uid in (0, settings["uid"]) or not (settings["users"] or settings["group"]):
        return True
    try:
        user = pwd.getpwuid(uid)
        group = settings["group"]
        return user.pw_name in settings["users"] or bool(
            group and grp.getgrnam(group).gr_gid in os.getgrouplist(user.pw_name, user.pw_gid)
        )
    except KeyError:
        return False


def _process(pid: int) -> list[int | str | None] | None:
    """Return an identity that no other process has, before or after a reboot. None once it has ended."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    except OSError:
        return None
    return [pid, int(fields[19]), boot_id(Path("/"))] if fields and fields[0] != b"Z" else None


def _write(files: Files, name: str, record: ProcessClaim | LastingClaim) -> int:
    """Write a claim, and return the descriptor that locks it. No reader sees it before it is locked and whole."""
    unfinished = files.claims / f".{os.urandom(8).hex()}"
    descriptor = os.open(unfinished, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        os.write(descriptor, json.dumps({**record, "schema": 1}).encode())
        os.fchmod(descriptor, 0o644)
        unfinished.rename(files.claims / name)
    except OSError:
        os.close(descriptor)
        unfinished.unlink()
        raise
    return descriptor


def for_process(files: Files, devices: Sequence[str]) -> int:
    """Make a claim that lasts while this process runs, or any that has the returned descriptor."""
    make_folder(files)
    live(files)  # clears away this user's old ones
    return _write(files, os.urandom(8).hex(), {"devices": list(devices), "process": _process(os.getpid())})


def lasting(files: Files, name: str, what: str, devices: Sequence[str], over_reboots: bool = False) -> None:
    """Make a claim that lasts until `withdraw`. It counts only from root or the owner of the holder's folder."""
    make_folder(files)
    boot = None if over_reboots else boot_id(Path("/"))
    # Any user could put a folder in the way of a name that can be guessed.
    earlier, unique = _named(files, name), f"{name}.{os.urandom(8).hex()}"
    os.close(_write(files, unique, {"devices": list(devices), "what": what, "boot_id": boot}))
    for path in earlier:
        _remove(path)


def withdraw(files: Files, name: str) -> None:
    for path in _named(files, name):
        _remove(path)


def _named(files: Files, name: str) -> list[Path]:
    return [files.claims / name, *files.claims.glob(f"{name}.*")]


def _remove(path: Path) -> None:
    """Remove whatever a user has put there. No link is followed."""
    with contextlib.suppress(FileNotFoundError):
        if stat.S_ISDIR(path.lstat().st_mode):
            shutil.rmtree(path, ignore_errors=True)
        else:
            path.unlink()


def live(files: Files, tidy: bool = True) -> list[Claim]:
    """Return the claims that count. With `tidy`, all else is removed, where this user may."""
    found, keeper = [], files.claims.stat().st_uid
    for name in os.listdir(files.claims):
        with contextlib.suppress(FileNotFoundError, PermissionError, IsADirectoryError):
            path = files.claims / name
            if name.startswith(".") and time.time() - path.lstat().st_ctime < _STUCK_S:
                continue  # it is being written
            if claim := None if name.startswith(".") else _read(path, keeper):
                found.append(claim)
            elif tidy:
                _remove(path)
    return found


def _read(path: Path, keeper: int) -> Claim | None:
    """Return the file's claim, if it counts. Any user may have put anything there."""
    if not stat.S_ISREG(path.lstat().st_mode):
        return None
    with os.fdopen(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as stream:
        uid = os.fstat(stream.fileno()).st_uid
        try:
            record = json.loads(stream.read(_LONGEST_BYTES))
            devices = [str(name).strip().lower() for name in record["devices"]]
            if "what" in record:
                counts = uid in (0, keeper) and record["boot_id"] in (None, boot_id(Path("/")))
                return Claim(str(record["what"]), devices) if counts else None
            pid = int(record["process"][0])
        except (ValueError, KeyError, TypeError, IndexError, OverflowError, RecursionError):
            return None
        # Programs such as sudo close the descriptors that they inherit.
        is_live = _is_locked(stream.fileno()) or _process(pid) == record["process"]
        return Claim(f"process {pid} of uid {uid}", devices) if is_live else None


def _is_locked(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    return False


def _lingers(now: Now, where: str) -> bool:
    """Return whether a thread of the card's worker is left.

    A frozen holder says `releasing` long after the last has gone.
    """
    pids = now["cards"][where].get("pids", ())
    return any(_process(pid) or len(glob.glob(f"/proc/{pid}/task/*")) > 1 for pid in pids)


def wait_until_free(files: Files, devices: Sequence[str]) -> None:
    """Wait until the claimed cards have no worker.

    A holder that does not react has lost its workers by the time this gives up.
    """
    started = time.monotonic()
    while now := files.current():
        states = {where: now["cards"][where]["state"] for where in covered(devices, now["cards"])}
        waited = time.monotonic() - started
        stuck = sorted(where for where, state in states.items() if state == "releasing" and _lingers(now, where))
        if not set(OCCUPIED) & set(states.values()) or (waited > _SILENT_S and not stuck):
            return
        if waited > _STUCK_S:
            raise FleetError(f"The driver has not freed the hold's memory on {', '.join(stuck)}. See the kernel log.")
        time.sleep(0.01)


@contextlib.contextmanager
def cleared(state_dir: Path) -> Iterator[None]:
    """Claim all cards, so that none is held within this block."""
    files = Files(state_dir)
    if not files.claims.is_dir():
        yield
        return
    try:
        descriptor = for_process(files, ["all"])
    except OSError as error:
        raise FleetError(f"Cannot write in {files.claims}: {error.strerror}. Free some space.") from error
    try:
        wait_until_free(files, ["all"])
        yield
    finally:
        os.ftruncate(descriptor, 0)  # which ends the claim, though this process goes on
        os.close(descriptor)
