"""What is read of a node's container runtimes, and what is wanted of them."""

from __future__ import annotations

from typing import Literal, NamedTuple, Optional, TypedDict

RuntimeName = Literal["containerd", "crio", "docker", "k3s", "rke2"]
Files = dict[str, Optional[str]]  # texts by path, with None for no file


class Runtime(NamedTuple):
    """A vendor's runtime."""

    name: str
    program: str
    is_default: bool

    def is_run_by(self, program: object) -> bool:
        """Return whether the program is this runtime, in any folder."""
        return isinstance(program, str) and program.rpartition("/")[2] == self.program.rpartition("/")[2]


class _RuntimeService(TypedDict):
    name: RuntimeName
    unit: str
    active: bool
    config: str  # its path
    text: str | None
    is_used: bool
    problem: str | None


class RuntimeService(_RuntimeService, total=False):
    """A container runtime that is installed as a systemd unit."""

    program: str  # not k3s's and RKE2's
    dump: str  # the configuration as containerd or CRI-O reads it
    templates: Files  # only k3s's and RKE2's
    drop_ins: Files  # only CRI-O's
    toolkit_text: str | None  # only CRI-O's: the settings of NVIDIA's runtime
    has_runc: bool  # only CRI-O's: whether it is on PATH
