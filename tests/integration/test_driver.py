"""The role driver over SSH, with real package managers and stand-ins for the vendors' packages."""

from __future__ import annotations

import fcntl
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.lab.bare_host import UBUNTU, bare_host
from tests.lab.provisioning import finished, role, succeeded
from tests.lab.repositories import Package, build_deb
from tests.lab.servers import wait_until
from tests.lab.sim import machines
from tests.lab.sim.ascend_installers import ascend_installer
from tests.lab.sim.driver_packages import KERNEL

pytestmark = pytest.mark.without_cluster


def driver(fleet, *flags, **variables):
    return role(fleet, "driver", *flags, **variables)


def while_apt_is_locked(host, work):
    """Holds the locks that apt's daily job takes, each until apt-get has run into it."""
    spy = host.node.bin / "apt-get"
    spy.write_text(
        '#!/bin/sh\n/usr/bin/apt-get "$@" 2>/run/said; code=$?; tee -a /run/all </run/said >&2; exit $code\n'
    )
    spy.chmod(0o755)
    host.write("/run/all", "")
    with (
        ThreadPoolExecutor() as pool,
        host.path("/var/lib/apt/lists/lock").open("w") as lists,
        host.path("/var/cache/apt/archives/lock").open("w") as archives,
    ):
        for lock in (lists, archives):
            fcntl.lockf(lock, fcntl.LOCK_EX)
        result = pool.submit(work)
        for lock, name in ((lists, "lists/lock"), (archives, "archives/lock")):
            wait_until(lambda name=name: result.done() or name in host.path("/run/all").read_text(), name, 300)
            assert not result.done(), result.result().output
            fcntl.lockf(lock, fcntl.LOCK_UN)
    spy.unlink()
    return result.result()


def test_nvidias_repository_install_upgrade_downgrade_and_removal(fleet, stand_ins):
    with bare_host(fleet, "gpu", machines.h100(2), UBUNTU, stand_ins.sources, [stand_ins.folder]) as host:
        fleet.hosts["gpu"]["provision_repositories"] = stand_ins.repositories
        pod = host.node.root / "var/log/pods/gpu-operator_nvidia-driver-daemonset-x7_uid"
        pod.mkdir(parents=True)
        assert finished(driver(fleet)).hosts("changed") == set(), "the GPU Operator's driver is yet to come up"
        pod.rmdir()
        planned = succeeded(driver(fleet, "--check"))
        assert planned.hosts("changed") == {"gpu"}
        assert host.packages() == {}
        assert not ((host.node.folder / "state").exists())
        for name in ("nvidia-open-580", "nvidia-fabricmanager", f"linux-headers-{KERNEL}", "dkms"):
            assert f'"{name}"' in planned.output

        finished(while_apt_is_locked(host, lambda: driver(fleet)))
        # Not the newest, which has no fabric manager.
        assert {version.partition("-")[0] for version in host.packages().values()} == {"580.105.08"}
        assert (host.log(), host.host.unit("nvidia-fabricmanager", "ActiveState")) == (
            [f"dkms autoinstall -k {KERNEL}"],
            "active",
        )
        assert succeeded(driver(fleet)).hosts("changed") == set()
        assert "nvidia" not in host.sh("apt-get --simulate dist-upgrade")

        missing = driver(fleet, driver_nvidia_version="580.65.06")
        assert missing.hosts("failed") == {"gpu"}, missing.output
        assert "have no version 580.65.06" in missing.output, missing.output

        upgraded = succeeded(driver(fleet, driver_nvidia_version=590))
        assert "A reboot is due: 580.105.08 open is loaded, and 590.48.01 open is installed" in upgraded.output
        assert set(host.packages()) == {"nvidia-open", "nvidia-dkms-open", "nvidia-fabricmanager", "libnvidia-nscq"}
        assert "A reboot is due" in succeeded(driver(fleet)).output
        assert "reboot" not in host.log()

        finished(driver(fleet, driver_nvidia_version="570.195.03", provision_reboot="yes"))
        assert set(host.packages()) == {
            "nvidia-open-570",
            "nvidia-dkms-570-open",
            "nvidia-fabricmanager-570",
            "libnvidia-nscq-570",
        }
        assert (host.log()[-1], host.host.unit("nvidia-fabricmanager", "ActiveState")) == ("reboot", "active")

        needy = build_deb(fleet.folder, Package("nvidia-cuda-dev", "12.0-1", needs=(("nvidia-open-570", None),)))
        host.sh(f"dpkg --install {needy}")
        assert "would also remove nvidia-cuda-dev" in driver(fleet, driver_state="absent").output
        host.sh("dpkg --purge nvidia-cuda-dev")
        succeeded(driver(fleet, driver_state="absent", provision_reboot=True))
        assert (host.packages(), host.sh("find /etc -name '*accel-fleet*'")) == ({}, "")
        assert succeeded(driver(fleet, driver_state="absent")).hosts("changed") == set()


def test_one_run_serves_ascend_and_amd(fleet, stand_ins, tmp_path):
    def files(driver_version, firmware, cann):
        names = [
            f"Ascend-hdk-{chip}-npu-driver_{driver_version}_linux-{arch}.run"
            for chip in ("310p", "910b")
            for arch in ("x86-64", "aarch64")
        ]
        names += [f"Ascend-hdk-910b-npu-firmware_{firmware}.run", "Ascend-mindx-toolbox_7.0.0_linux-aarch64.run"]
        names += [
            f"Ascend-cann-{each}_{cann}_linux-aarch64.run" for each in ("toolkit", "kernels-910b", "kernels-310p")
        ]
        return [ascend_installer(tmp_path, name) for name in names]

    where = (UBUNTU, stand_ins.sources, [stand_ins.folder])
    with (
        bare_host(fleet, "npu", machines.ascend_910b(), *where) as npu,
        bare_host(fleet, "amd", machines.mi300x(), *where) as amd,
    ):
        settings = {"provision_repositories": stand_ins.repositories, "provision_reboot": True}
        settings["provision_accept_ascend_licence"] = True
        npu.write("/etc/os-release", 'ID="kylin"\nVERSION_ID="V10"\n')  # the edition with apt
        amd.write("/etc/os-release", 'ID=pop\nVERSION_ID="24.04"\n')
        fleet.hosts["amd"]["provision_system"] = "Ubuntu 24.04"
        ports = [{"address": "10.2.0.5/24", "gateway": "10.2.0.1", "detect": "10.2.0.1"}, {"address": "10.3.0.5/16"}]
        fleet.hosts["npu"]["driver_ascend_ports"] = ports
        first = files("25.0.rc1", "7.7.0.1.231", "8.1.RC1")
        wrong = driver(
            fleet, "--limit=npu", **settings, driver_ascend_files=[{**each, "sha256": "0" * 64} for each in first]
        )
        assert "has another SHA-256" in wrong.output
        assert npu.packages("dkms") == {}

        finished(driver(fleet, **settings, driver_ascend_files=first))
        assert npu.log() == [
            "driver 25.0.rc1 --nox11 --full --quiet --install-for-all",
            "firmware 7.7.0.1.231 --nox11 --full --quiet",
            "toolkit 8.1.RC1 --nox11 --install --quiet --install-for-all",
            "kernels 8.1.RC1 --nox11 --install --quiet --install-for-all",
            "toolbox 7.0.0 --nox11 --install --quiet",
            "reboot",
            "hccn_tool -i 0 -ip -s address 10.2.0.5 netmask 255.255.255.0",
            "hccn_tool -i 0 -gateway -s gateway 10.2.0.1",
            "hccn_tool -i 0 -netdetect -s address 10.2.0.1",
            "hccn_tool -i 1 -ip -s address 10.3.0.5 netmask 255.255.0.0",
        ]
        assert (amd.packages("amdgpu*"), amd.log(), npu.packages("amdgpu*")) == (
            {"amdgpu-dkms": "6.16.6-1"},
            [f"dkms autoinstall -k {KERNEL}"],
            {},
        )
        assert succeeded(driver(fleet, **settings, driver_ascend_files=first)).hosts("changed") == set()

        succeeded(
            driver(fleet, "--limit=npu", **settings, driver_ascend_files=files("25.2.0", "7.7.0.6.236", "8.2.RC1"))
        )
        assert npu.log() == [
            "firmware 7.7.0.6.236 --nox11 --upgrade --quiet",
            "driver 25.2.0 --nox11 --upgrade --quiet",
            "toolkit 8.2.RC1 --nox11 --upgrade --quiet",
            "kernels 8.2.RC1 --nox11 --install --quiet --install-for-all",
            "reboot",
        ]
        finished(driver(fleet, **settings, driver_state="absent"))
        assert (npu.sh("find /usr/local/Ascend -type f ! -path '*/ascend-toolkit/*'"), amd.packages("amdgpu*")) == (
            "",
            {},
        )
