"""Runs the role's shell scripts on a node, and reads their answers."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ....module_utils._ansible import OLDEST_PYTHON
from ....module_utils._errors import FleetError
from ....module_utils._wording import printable
from ..._run.remote import Remote
from .builds import Build
from .settings import Archive, Wanted

_SCRIPTS = Path(__file__).resolve().parents[4] / "roles/bootstrap/files"
# Never python3, which is the system's own. Every supported ansible-core discovers all but the last.
_PACKAGES = ("python3.12", "python3.11", "python3.13", "python3.10", "python3.9", "python39", "python3.14")
_UNPACK_FAILURES = {
    "folder": "Other users could replace a Python in {}. Give a bootstrap_dir that only root can write.",
    "transfer": "The archive did not arrive whole ({}). Free some space in Ansible's remote_tmp, and run again.",
    "unpack": "The archive could not be unpacked ({}). Run with -b, and check the space under bootstrap_dir.",
    "run": "The archive's Python does not run on it ({}). Give a build for its C library and processor, and a "
    "bootstrap_dir that is not mounted noexec.",
    "modules": "The archive's Python lacks these modules: {}. Give a complete build.",
}


class Python(NamedTuple):
    path: str
    version: str
    lacking: str = ""

    @property
    def release(self) -> tuple[int, ...]:
        return tuple(map(int, self.version.split(".")[:2]))

    @property
    def is_usable(self) -> bool:
        return self.release >= OLDEST_PYTHON and not self.lacking


class Survey(NamedTuple):
    architecture: str
    is_root: bool
    search_path: list[str]  # the login user's
    discovered: dict[str, str]  # the path of each name that Ansible's discovery finds
    default: str | None  # the interpreter that Ansible takes by itself
    pythons: list[Python]
    untrusted: list[str]

    @property
    def usable(self) -> Python | None:
        return next((python for python in self.pythons if python.is_usable), None)


class _Answer(NamedTuple):
    lines: list[list[str]]
    complaint: str

    def all(self, kind: str) -> list[list[str]]:
        return [fields for first, *fields in self.lines if first == kind]

    def one(self, kind: str) -> list[str]:
        if not self.all(kind):
            raise FleetError(f"Its shell did not finish the script ({self.complaint}). Check the login and its sudo.")
        return self.all(kind)[0]


class Node:
    def __init__(self, remote: Remote, wanted: Wanted, check_mode: bool) -> None:
        self._remote, self._wanted, self._mode = remote, wanted, "check" if check_mode else "install"

    def _run(self, name: str, arguments: Sequence[object], become: bool = True) -> _Answer:
        script = "".join((_SCRIPTS / f"{each}.sh").read_text() for each in ("common", name))
        done = self._remote.shell(f"set -- {shlex.join(map(str, arguments))}\n{script}", become)
        lines = [line.split("|")[1:] for line in done.stdout.splitlines() if line.startswith("accel-fleet|")]
        return _Answer(lines, printable(f"exit code {done.code}: {done.stdout[-200:]} {done.stderr[-200:]}"))

    def survey(self) -> Survey:
        wanted = self._wanted
        login = self._run("discover", wanted.discovery_names, become=False)
        discovered = {name: path for name, path in login.all("found") if path.startswith("/")}
        default = wanted.interpreter or next(iter(discovered.values()), None)
        named = dict.fromkeys(filter(None, (default, *wanted.pythons)))
        seen = self._run("look", [OLDEST_PYTHON[1], wanted.folder, *named])
        architecture, user = seen.one("node")
        return Survey(
            architecture,
            user == "0",
            login.one("path")[0].split(":"),
            discovered,
            default,
            [Python(*fields) for fields in seen.all("python") if len(fields) == 3 and fields[1][:1].isdigit()],
            [path for (path,) in seen.all("untrusted")],
        )

    def install_package(self) -> tuple[str | None, list[str]]:
        """Return the package that was installed, if any, and what went wrong on the way."""
        answer = self._run("package", [self._mode, self._wanted.timeout, *_PACKAGES])
        for before, said in answer.all("replaced"):
            raise FleetError(
                f"A new package has changed /usr/bin/python3, and that could not be undone ({printable(said)}). "
                f"Point it to {before} again."
            )
        failures = [f"{manager} said: {printable(said, 300).rstrip('.')}." for manager, said in answer.all("failed")]
        return next((name for (name,) in answer.all("package")), None), failures

    def unpack(self, archive: Archive, build: Build) -> Python:
        target = f"{self._wanted.folder}/python-{archive.sha256[:12]}"
        if self._mode != "check":
            sent = f"{self._remote.send({'python.tar': archive.path})}/python.tar"
            answer = self._run("unpack", [sent, archive.sha256, target, build.program])
            for stage, said in answer.all("failed"):
                raise FleetError(_UNPACK_FAILURES[stage].format(printable(said, 300)))
            answer.one("unpacked")
        return Python(f"{target}/{build.program}", f"3.{build.minor}")

    def link(self, python: Python, link: str) -> bool:
        return bool(self._run("link", [self._mode, python.path, link, self._wanted.folder]).all("linked"))
