"""Where this node's kubelet keeps its state, whichever distribution it is part of."""

from __future__ import annotations

import contextlib
import functools
import os
import re
import shlex
import time
from collections.abc import Iterator
from pathlib import Path
from string import Template

from . import processes

_DEFAULT = "var/lib/kubelet"
_USUAL = (_DEFAULT, "var/lib/k0s/kubelet", "var/snap/microk8s/common/var/lib/kubelet")
_CHECKPOINT = "device-plugins/kubelet_internal_checkpoint"
# What a kubelet that has joined leaves behind, wherever its root is.
_TRACES = (
    f"{_DEFAULT}/device-plugins",
    "etc/kubernetes/kubelet.conf",
    "var/lib/rancher/k3s/agent/kubelet.kubeconfig",
    "var/lib/rancher/rke2/agent/kubelet.kubeconfig",
    "var/lib/k0s/kubelet.conf",
)
_POD_VOLUME = re.compile(r"^\S+ (/\S+?)/pods/[0-9a-f-]{32,36}/volumes/kubernetes\.io~", re.M)
_SEARCH_EVERY_S = 60


def is_present(root: Path) -> bool:
    """Return whether the node has a kubelet, also one that is stopped at the moment.

    A process alone does not count: before a node joins, its kubelet starts and ends every few seconds.
    """
    has_pods = any(os.path.isdir(folder / "pods") for folder in root_dirs(root))
    return has_pods or any(os.path.exists(root / trace) for trace in _TRACES)


def root_dirs(root: Path) -> list[Path]:
    """Return the folders that may be the kubelet's `--root-dir`."""
    found = (*_USUAL, *_from_processes(root), *_from_mounts(root))
    return list(dict.fromkeys(root / folder.lstrip("/") for folder in found))


def checkpoint(root: Path) -> tuple[Path, float]:
    """Return the device manager's newest checkpoint, and when it was written, which is 0 without one.

    Kubernetes keeps it in /var/lib/kubelet whatever `--root-dir` says. A kubelet that is confined, as in a snap, sees
    its own root at that path.
    """
    newest, written = root / _DEFAULT / _CHECKPOINT, 0.0
    for path in _checkpoints(root, time.monotonic() // _SEARCH_EVERY_S):
        with contextlib.suppress(OSError):
            if (modified := path.stat().st_mtime) > written:
                newest, written = path, modified
    return newest, written


@functools.lru_cache(maxsize=1)
def _checkpoints(root: Path, _period: float) -> list[Path]:
    """List the checkpoint's possible paths once in each period, since a hold asks 20 times a second."""
    return [folder / _CHECKPOINT for folder in root_dirs(root)]


def _flag(words: list[str], name: str) -> str | None:
    """Return a flag's last value, from `--name=value` or `--name value`."""
    parts = [part for word in words for part in (word.split("=", 1) if word.startswith("--") else [word])]
    values = [value for flag, value in zip(parts, parts[1:]) if flag.replace("_", "-") == name]
    return values[-1] if values else None


def _from_processes(root: Path) -> Iterator[str]:
    """Yield the running kubelet's root. RKE2 and k0s start a plain kubelet, and MicroK8s has it in kubelite."""
    for process in processes.named(root, "kubelet", "kubelite"):
        words = processes.text(process / "cmdline").split("\0")
        if arguments_file := _flag(words, "--kubelet-args-file"):
            with contextlib.suppress(ValueError):
                words = shlex.split(processes.text(root / arguments_file.lstrip("/")), comments=True)
        if folder := _flag(words, "--root-dir"):
            variables = dict(each.partition("=")[::2] for each in processes.text(process / "environ").split("\0"))
            yield Template(folder).safe_substitute(variables)


def _from_mounts(root: Path) -> list[str]:
    """Return the roots in which pods have volumes. They outlast a stopped kubelet, and k3s hides its arguments."""
    folders = set(_POD_VOLUME.findall(processes.text(root / "proc/1/mounts")))
    return [re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), folder) for folder in sorted(folders)]
