"""Running a vendor's program, within a deadline and a size."""

from __future__ import annotations

import contextlib
import os
import selectors
import subprocess
from collections.abc import Mapping
from typing import NamedTuple

from . import transcript
from .isolation import Deadline, Unresponsive
from .records import ProbeError

_MOST_MIB = 16


class Output(NamedTuple):
    code: int
    stdout: str
    stderr: str

    @property
    def is_cut(self) -> bool:
        """Return whether it ends in the middle of a line."""
        return bool(self.stdout.rpartition("\n")[2])

    def complaint(self) -> str:
        """Return what a failed tool said, on one short line."""
        said = " ".join(f"{self.stdout} {self.stderr}".split())[:300]
        return f"exit code {self.code}: {said or 'no output'}"


class Tool(NamedTuple):
    """A vendor's program, with the variables it needs to find its libraries."""

    path: str
    environment: Mapping[str, str]

    def run(self, *arguments: str, deadline: Deadline) -> Output:
        """Run the program. Only for use inside `in_processes`, which ends whatever is still running."""
        try:
            child = subprocess.Popen(  # pylint: disable=consider-using-with  # leaving `with` would wait for it
                [self.path, *arguments],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env={**os.environ, "LC_ALL": "C", **self.environment},
            )
        except OSError as error:
            raise ProbeError(f"cannot run {self.path}: {error.strerror}") from error
        command = [os.path.basename(self.path), *arguments]
        transcript.enter("program", command)
        try:
            output = _output_of(child, " ".join(command), deadline)
            transcript.enter("program", command, **output._asdict())
            return output
        finally:
            child.terminate()


def _output_of(child: subprocess.Popen[bytes], command: str, deadline: Deadline) -> Output:
    """Collect the output up to a size. `communicate` would keep all that a looping program prints."""
    said = {stream: bytearray() for stream in (child.stdout, child.stderr) if stream}
    with selectors.PollSelector() as selector:
        for stream, kept in said.items():
            selector.register(stream, selectors.EVENT_READ, kept)
        while selector.get_map() and deadline.left():
            for key, _events in selector.select(deadline.left()):
                chunk = os.read(key.fd, 1 << 16)
                key.data.extend(chunk)
                if len(key.data) > _MOST_MIB << 20:
                    raise ProbeError(f"{command} printed over {_MOST_MIB} MiB; run it by hand to see why")
                if not chunk:
                    selector.unregister(key.fileobj)
        with contextlib.suppress(subprocess.TimeoutExpired):
            if not selector.get_map():
                return Output(child.wait(deadline.left()), *(kept.decode(errors="replace") for kept in said.values()))
    raise Unresponsive(command)


def find_program(name: str, *fallback_folders: os.PathLike[str]) -> str | None:
    for folder in (*os.get_exec_path(), *map(os.fspath, fallback_folders)):
        path = os.path.join(folder, name)
        if os.path.isfile(path) and os.access(path, os.X_OK):
            return path
    return None
