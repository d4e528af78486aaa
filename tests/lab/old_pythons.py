"""Hosts whose only Python is too old, and a standalone build for them."""

from __future__ import annotations

import hashlib
import shutil
import subprocess
import tarfile
from contextlib import contextmanager

from plugins.plugin_utils._run.remote import ShellOutput

from . import tools
from .bare_host import UBUNTU, bare_host
from .sim import machines

_UNNEEDED = {"test", "site-packages", "ensurepip", "idlelib", "__pycache__"}
_LIBRARIES = ("libz.", "libssl.", "libcrypto.", "libffi.", "libbz2.", "liblzma.", "libuuid.", "libexpat.")


def old_python(version):
    return tools._conda_prefix(f"python{version.replace('.', '')}", (f"python={version}",)) / "bin/python3"


def standalone_build(path):
    """Packs a real Python 3.9 in the layout of python-build-standalone. Returns the role's variables for it."""
    prefix = tools.oldest_python().parents[1]
    libraries = [each for each in (prefix / "lib").iterdir() if each.name.startswith(_LIBRARIES) and ".so" in each.name]

    def needed(member):
        member.uid = member.gid = 1234  # its builder's
        return None if _UNNEEDED & set(member.name.split("/")) or member.name.endswith(".a") else member

    with tarfile.open(path, "w:gz", compresslevel=1) as packed:
        for each in (prefix / "bin/python3.9", prefix / "lib/python3.9", *libraries):
            packed.add(each, f"python/{each.relative_to(prefix)}", filter=needed)
    return archive_variables(path)


def archive_variables(path):
    return {"bootstrap_archive": str(path), "bootstrap_sha256": hashlib.sha256(path.read_bytes()).hexdigest()}


@contextmanager
def old_host(fleet, name, version, sources=(), shared=()):
    """Ansible discovers its interpreter, as it does on a user's node."""
    python = old_python(version).resolve()
    with bare_host(fleet, name, machines.h100(2), UBUNTU, sources, [python.parents[1], *shared]) as host:
        host.sh("rm -f /usr/bin/python* /usr/local/bin/python* /usr/local/*/bin/python* /opt/*/bin/python*")
        host.sh(f"cp {python} /usr/bin/; ln -s {python.name} /usr/bin/python3")
        del fleet.hosts[name]["ansible_python_interpreter"]
        yield host


class ShellRemote:
    """Reaches a host's shell without Ansible."""

    def __init__(self, host):
        self.host = host

    def shell(self, script, _become=True):
        command = [*self.host.host.enter, "env", "-i", "PATH=/usr/local/bin:/usr/bin:/usr/sbin", "sh", "-c", script]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        return ShellOutput(done.returncode, done.stdout, done.stderr)

    def send(self, files):
        for name, path in files.items():
            shutil.copy(path, self.host.path(f"/tmp/{name}"))
        return "/tmp"
