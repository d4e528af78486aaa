"""Replaying a capture as a node of the lab: its files, its programs' answers, NVML's replies and its kernel log."""

from __future__ import annotations

import errno
import importlib.util
import json
import os
import shutil
import tarfile
from pathlib import Path, PurePosixPath

from .machines import Machine
from .node import SimulatedNode
from .program import HANG, Answer, write_program

NOT_CAPTURED = Answer("The capture has no answer to this.\n", 2)
_PROGRAMS = ("nvidia-smi", "npu-smi", "lspci")
_FAILS_WITH_EIO = "/proc/self/mem"


def members(archive):
    """A capture's files, by their paths inside it."""
    with tarfile.open(archive) as tar:
        return {each.name.partition("/")[2]: tar.extractfile(each).read() for each in tar if each.isfile()}


class ReplayedNode(SimulatedNode):
    """It answers what the captured node was asked. Its cards cannot be loaded."""

    def __init__(self, folder, archive):
        self.files = members(archive)
        self.manifest, self.facts = (json.loads(self.files[name]) for name in ("capture.json", "facts.json"))
        if self.manifest["schema"] != 1:
            raise ValueError(f"{archive} is not a capture of schema 1")
        super().__init__(folder, Machine(hostname=self.facts["host"]["hostname"]))

    def refresh(self):
        shutil.rmtree(self.root, ignore_errors=True)
        for link, target in self.manifest["links"].items():
            self._inside(target).mkdir(parents=True, exist_ok=True)
            self._place(link)
        for link, target in self.manifest["links"].items():
            self._inside(link).symlink_to(self._inside(target))
        self._write_files()
        self._write_unread_entries()
        self._write_programs()
        if "nvml.jsonl" in self.files:
            (self.lib / "nvml.jsonl").write_bytes(self.files["nvml.jsonl"])
            shutil.copy(importlib.util.find_spec("pynvml").origin, self.lib / "real_pynvml.py")
            shutil.copy(Path(__file__).with_name("replayed_pynvml.py"), self.lib / "pynvml.py")
        if "kernel/this-boot.log" in self.files:
            is_partial = any(each["code"] == "kernel_log_partial" for each in self.facts["findings"])
            start = b"" if is_partial else b"6,1,0,-;Linux version 0\n"
            self._place("dev/kmsg").write_bytes(start + self.files["kernel/this-boot.log"])
        if "state/burnin/verdicts.json" in self.files:
            (self.folder / "state/burnin").mkdir(parents=True, exist_ok=True)
            (self.folder / "state/burnin/verdicts.json").write_bytes(self.files["state/burnin/verdicts.json"])

    def _inside(self, name):
        """A capture comes from a stranger, so none of its paths may lead out of the node."""
        path = self.root / name
        if ".." in PurePosixPath(name).parts or not path.resolve().is_relative_to(self.root.resolve()):
            raise ValueError(f"The capture names {name!r}, which is outside its node")
        return path

    def _place(self, name):
        path = self._inside(name)
        path.parent.resolve().mkdir(parents=True, exist_ok=True)
        return path

    def _probes(self, kind):
        return [probe for probe in self.manifest["probes"] if probe["kind"] == kind]

    def _write_files(self):
        for probe in self._probes("file"):
            name, offset = probe["question"]
            if probe.get("content") in self.files:
                with open(os.open(self._place(name), os.O_WRONLY | os.O_CREAT, 0o644), "wb") as file:
                    file.seek(offset)
                    file.write(self.files[probe["content"]])
            elif len(probe) == 2 and not offset:
                os.mkfifo(self._place(name))  # opening it blocks, as it did on the node
            elif probe.get("error") in (errno.EIO, errno.ENODEV, errno.ETIMEDOUT, errno.EBUSY) and not offset:
                self._place(name).symlink_to(_FAILS_WITH_EIO)
            elif probe.get("error") not in (None, errno.ENOENT, errno.ENOTDIR):
                self._place(name).touch()

    def _write_unread_entries(self):
        # The node's own kernel may lack these files, and then the system call answered.
        for file, fact in (("hostname", "hostname"), ("arch", "arch"), ("osrelease", "kernel")):
            if not (path := self._place(f"proc/sys/kernel/{file}")).exists():
                path.write_text(self.facts["host"][fact])
        for name in self.manifest["present"]:
            self._place(name).touch()
        for probe in self._probes("folder"):
            self._inside(probe["question"]).mkdir(parents=True, exist_ok=True)
            for name in (f"{probe['question']}/{each}" for each in probe["names"]):
                if not os.path.lexists(self.root / name):
                    self._inside(name).mkdir()

    def _write_programs(self):
        for program in _PROGRAMS:
            asked = [probe for probe in self._probes("program") if probe["question"][0] == program]
            if asked:
                answers = {" ".join(probe["question"][1:]): self._answer(probe) for probe in asked}
                write_program(self.bin / program, answers, NOT_CAPTURED)

    def _answer(self, probe):
        if "code" not in probe:
            return HANG
        stdout, stderr = (self.files.get(probe[stream], b"").decode() for stream in ("stdout", "stderr"))
        return Answer(stdout, int(probe["code"]), stderr=stderr)
