"""A host to provision: a real systemd and a real package manager over SSH, with simulated cards and no driver."""

from __future__ import annotations

import pickle
import shlex
import sys
import textwrap
from contextlib import contextmanager

from . import tools
from .paths import CHECKOUT
from .sim import driver_packages, machines
from .sshd import ssh_into
from .systemd_host import running_systemd

UBUNTU, DEBIAN, ROCKY = (
    'ID=ubuntu\nVERSION_ID="24.04"\n',
    'ID=debian\nVERSION_ID="12"\n',
    'ID="rocky"\nVERSION_ID="9.5"\n',
)
# Whatever this machine has of its own.
_BARE = """
rm -rf /etc/apt/sources.list /etc/apt/sources.list.d/* /etc/apt/preferences.d/* /var/lib/apt/lists/* /etc/os-release
rm -rf /usr/sbin/policy-rc.d /etc/apt/apt.conf.d/* /var/lib/dpkg/triggers/File /etc/docker /etc/containerd
echo 'APT::Sandbox::User "root";' > /etc/apt/apt.conf.d/lab
"""


class BareHost:
    def __init__(self, host, node):
        self.host, self.node = host, node

    def sh(self, script):
        done = self.host.run("sh", "-ec", script)
        if done.returncode:
            raise RuntimeError(done.stdout + done.stderr)
        return done.stdout

    def path(self, name):
        return self.host.files / name.lstrip("/")

    def write(self, name, text):
        self.path(name).parent.mkdir(parents=True, exist_ok=True)
        self.path(name).write_text(text)

    def install(self, *names):
        self.sh("apt-get update")
        self.sh(f"DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends {' '.join(names)}")

    def packages(self, pattern="*nvidia*"):
        rows = self.host.run("dpkg-query", "-W", "-f=${db:Status-Status} ${Package} ${Version}\\n", pattern).stdout
        return dict(row.split()[1:] for row in rows.splitlines() if not row.startswith("not-installed"))

    def add_login(self, name):
        """A user with sudo, who can reach the lab's files."""
        tools.system("sudo", "sudo")
        self.sh(f"useradd --create-home --password '*' {name}; chmod o+x {self.node.folder}/ssh")
        self.host.run("chmod", "o+x", *CHECKOUT.parents, *self.node.folder.parents)
        self.write(f"/etc/sudoers.d/{name}", f"{name} ALL=(ALL) NOPASSWD: ALL\n")
        self.write("/etc/hosts", f"127.0.0.1 localhost {self.sh('hostname')}")

    def python(self, code):
        """Runs our provisioning code in the host, without Ansible. Its folder is imported as `provision`."""
        name = "ansible_collections.accel.fleet.plugins.module_utils._provision"
        start = f"import sys; sys.path.insert(0, {str(tools.collections_path())!r})\n"
        code = start + textwrap.dedent(code).replace("from provision", f"from {name}")
        return self.sh(f"HOME={self.node.home} {sys.executable} -c {shlex.quote(code)}")

    def log(self):
        """What the stand-ins were asked to do since the last look."""
        path = self.path(driver_packages.LOG)
        lines = path.read_text().splitlines() if path.exists() else []
        path.unlink(missing_ok=True)
        return lines


@contextmanager
def bare_host(fleet, name, machine, release, sources=(), shared=(), register=False):
    """`sources` are lines for apt. The repositories must lie in the checkout or in the `shared` folders."""
    node = fleet.add(name, machines.without_driver(machine), register)
    (node.folder / "description").write_bytes(pickle.dumps(node))
    (node.root / "run/systemd/system").mkdir(parents=True)
    for command in ("modprobe", "reboot"):
        script = f"#!/bin/sh\ncd {CHECKOUT}\nexec {sys.executable} -E -m tests.lab.sim.kernel {node.folder} {command}\n"
        (node.bin / command).write_text(script)
        (node.bin / command).chmod(0o755)
    with running_systemd(fleet.folder.parent / f"{name}-host", [fleet.folder, *shared]) as host:
        bare = BareHost(host, node)
        bare.sh(f"{_BARE}ln -s {node.root} /run/simulated")
        bare.write("/etc/os-release", release)
        bare.write("/etc/apt/sources.list", "".join(f"deb [trusted=yes] file:{line}\n" for line in sources))
        node.environment = lambda own=node.environment: {**own(), "PATH": f"{node.bin}:/usr/bin:/bin"}
        node.python(tools.node_python())
        fleet.hosts[name].update(
            ssh_into(host, node.folder / "ssh", name), provision_reboot_command=str(node.bin / "reboot")
        )
        # This machine's scontrol has no cluster behind it.
        fleet.hosts[name].update(provision_slurm=False, burnin_slurm=False, provision_timeout=20)
        yield bare
