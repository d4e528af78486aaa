"""A host with a real systemd: this machine's files under a throwaway overlay, booted without a network."""

from __future__ import annotations

import itertools
import os
import shlex
import signal
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

from . import tools
from .paths import CHECKOUT
from .servers import Server

_NUMBERS = itertools.count()
# All mounts are in a namespace of their own, and go with it.
_BOOT = """
set -e
mount -t tmpfs none /run
for group in $GROUPS_OF_ITS_OWN; do mkdir "$group"; echo $$ > "$group/cgroup.procs"; done
mount -t tmpfs none "$1"
cd "$1"
mkdir changes work root
mount -t overlay none -o lowerdir=/,upperdir=changes,workdir=work root
rm -rf root/etc/systemd/system/* root/etc/machine-id root/etc/fstab
od -An -N16 -tx1 /dev/urandom | tr -d ' ' > root/etc/machine-id
shift
exec "$@"
"""


class SystemdHost:
    def __init__(self, pid):
        self.pid = int(pid)
        self.enter = [tools.system("nsenter", "util-linux"), f"--target={pid}", "--all", "--root", "--wd"]
        self.enter += [tools.system("setpriv", "util-linux"), "--bounding-set=-sys_module"]  # the kernel is shared
        self.files = Path(f"/proc/{pid}/root")

    def run(self, *command):
        return subprocess.run([*self.enter, *map(str, command)], capture_output=True, text=True, check=False)

    def unit(self, name, key):
        return self.run("systemctl", "show", "--value", f"--property={key}", name).stdout.strip()

    def adopt(self, fleet, name):
        """From now on, the simulated node's modules run inside this host."""
        node = fleet.nodes[name]
        node.environment = lambda own=node.environment: {**own(), "PATH": f"{node.bin}:/usr/bin:/bin"}
        inside = Path(fleet.hosts[name]["ansible_python_interpreter"])
        node.python(tools.node_python())
        outside = node.folder / "enter"
        outside.write_text(f'#!/bin/sh\nexec {shlex.join([*self.enter, str(inside)])} "$@"\n')
        outside.chmod(0o755)
        fleet.hosts[name]["ansible_python_interpreter"] = str(outside)


@contextmanager
def running_systemd(folder, shared):
    """The `shared` folders are the same inside and outside."""
    nspawn = tools.system("systemd-nspawn", "systemd-container")
    tools.need_root("booting systemd")
    (folder / "disk").mkdir(parents=True)
    options = ["--directory=root", "--register=no", "--keep-unit", "--private-network", "--console=pipe", "--boot"]
    name = f"accel-fleet-lab-{os.getpid()}-{next(_NUMBERS)}"
    binds = (f"--bind={each}" for each in (CHECKOUT, *shared))
    options += ["--link-journal=no", f"--machine={name}", *binds, "--", "systemd.unit=basic.target"]
    with _own_cgroups(name) as groups:
        boot = ["env", f"GROUPS_OF_ITS_OWN={' '.join(map(str, groups))}", "unshare", "--mount", "sh", "-c", _BOOT]
        with Server([*boot, "sh", folder / "disk", nspawn, *options], folder / "log") as server:
            server.wait_until_ready(lambda: _booted(server.pid))
            host = _booted(server.pid)
            try:
                yield host
            finally:
                os.kill(host.pid, signal.SIGKILL)  # a shutdown would leave each nsenter stopped
                server.wait(60)


def _booted(parent):
    children = Path(f"/proc/{parent}/task/{parent}/children").read_text().split()
    hosts = [SystemdHost(pid) for pid in children if Path(f"/proc/{pid}/comm").read_text() == "systemd\n"]
    return next((host for host in hosts if host.unit("basic.target", "ActiveState") == "active"), None)


@contextmanager
def _own_cgroups(name):
    """Or two hosts would share the groups that systemd-nspawn makes."""
    top = Path("/sys/fs/cgroup")
    trees = [top] if (top / "cgroup.controllers").exists() else [top / "systemd", top / "unified"]
    groups = [tree / name for tree in trees if tree.is_dir()]
    try:
        yield groups
    finally:
        for folder, _folders, _files in (each for group in groups for each in os.walk(group, topdown=False)):
            with suppress(OSError):
                os.rmdir(folder)
