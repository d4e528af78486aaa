"""Each system's row, and what its plan holds."""

from __future__ import annotations

import pytest
from ansible_collections.accel.fleet.plugins.module_utils._errors import FleetError
from ansible_collections.accel.fleet.plugins.module_utils._provision import platforms, systems
from ansible_collections.accel.fleet.plugins.module_utils._provision.vendors import nvidia
from ansible_collections.accel.fleet.tests.lab.plans import (
    ASCEND,
    B200,
    CUDA,
    DOCKER,
    KERNEL,
    card,
    having,
    parts,
    plan,
)

GB200, MI300X, NPU = "2941", card("74a1", "amd"), card("d802", "huawei", family="ascend-910b")
RPM = ["kmod-nvidia-open-dkms", "nvidia-driver-cuda"]


@pytest.mark.parametrize(
    ("release", "name"),
    [
        ("ubuntu 22.04", "ubuntu2204"), ("debian 12", "debian12"), ("almalinux 9.4", "rhel9"), ("ol 8.10", "rhel8"),
        ("rocky 10.0", "rhel10"), ("amzn 2023", "amzn2023"), ("centos 7", "rhel7"), ("openEuler 22.03", "openeuler22"),
        ("kylin V10", "kylin10"), ("kylin v11", "kylin11"), ("euleros 2.0", "euleros2"), ("ctyunos 22.06", "ctyunos22"),
        ("ctyunos 23.01", "ctyunos23"), ("uos 20", "uos20"), ("bclinux 21.10U4", "bclinux21"),
        ("mtos 22.03", "mtos22"), ("culinux 3.0", "culinux3"), ("VesselOS 2.0", "vesselos2"),
    ],
)  # fmt: skip
def test_os_release_leads_to_a_row(release, name):
    assert systems.name_of(dict(zip(("ID", "VERSION_ID"), release.split()))) == name
    assert name in systems.ROWS


@pytest.mark.parametrize(
    ("text", "name", "release"),
    [
        ("rhel9", "rhel9", "9"),
        (" Rocky 9.6", "rhel9", "9.6"),
        ("ubuntu-22.04", "ubuntu2204", "22.04"),
        ("Kylin V10", "kylin10", "10"),
    ],
)
def test_a_user_names_a_system_in_any_usual_way(text, name, release):
    found = systems.as_release(text)
    assert (systems.name_of(found), found["VERSION_ID"]) == (name, release)


def test_every_row_can_be_named():
    assert [systems.name_of(systems.as_release(name)) for name in systems.ROWS] == list(systems.ROWS)
    assert systems.name_of({}) == "linux"


@pytest.mark.parametrize(
    ("name", "release", "kernel", "version", "stream", "key", "tools", "packages"),
    [
        ("ubuntu2204", "22.04", KERNEL, "580", None, "deb", f"linux-headers-{KERNEL} dkms", ["nvidia-open-580"]),
        ("ubuntu2404", "24.04", KERNEL, "580", None, "deb", f"linux-headers-{KERNEL} dkms", ["nvidia-open-580"]),
        ("ubuntu2604", "26.04", KERNEL, "595", None, "deb", f"linux-headers-{KERNEL} dkms zstd", ["nvidia-open"]),
        (
            "debian12",
            "12",
            KERNEL,
            "580",
            None,
            "deb",
            f"linux-headers-{KERNEL} dkms",
            ["nvidia-kernel-open-dkms", RPM[1]],
        ),
        (
            "debian13",
            "13",
            KERNEL,
            "595",
            None,
            "deb",
            f"linux-headers-{KERNEL} dkms",
            ["nvidia-kernel-open-dkms", RPM[1]],
        ),
        ("rhel8", "8.10", "4.18.0-553.el8", "580", "580-open", "D42D0685.pub", "kernel-devel-4.18.0-553.el8 dkms", RPM),
        (
            "rhel9",
            "9.6",
            "6.12.0-1.el9uek",
            "580",
            "580-open",
            "D42D0685.pub",
            "kernel-uek-devel-6.12.0-1.el9uek dkms",
            RPM,
        ),
        (
            "rhel10",
            "10.0",
            "6.12.0-55.el10+64k",
            "580",
            None,
            "CDF6BA43.pub",
            "kernel-64k-devel-6.12.0-55.el10 dkms",
            RPM,
        ),
        (
            "amzn2023",
            "2023",
            "6.1.9-1",
            "580",
            "580-open",
            "D42D0685.pub",
            "kernel-devel-6.1.9-1 dkms patch kernel-modules-extra-6.1.9-1",
            RPM,
        ),
        (
            "amzn2023",
            "2023",
            "6.12.4-1",
            "580",
            "580-open",
            "D42D0685.pub",
            "kernel6.12-devel-6.12.4-1 dkms patch kernel6.12-modules-extra-6.12.4-1",
            RPM,
        ),
    ],
)
def test_nvidias_plan(name, release, kernel, version, stream, key, tools, packages):
    part = plan(os=name, release=release, kernel=kernel, running_kernel=kernel)
    assert (part.version, part.stream, part.tools, part.packages) == (
        version,
        stream and f"nvidia-driver:{stream}",
        tools.split(),
        packages,
    )
    own, *others = part.repositories
    assert own.url == f"{CUDA}/{name}/x86_64"
    assert own.key.endswith(key)
    epel = [f"https://dl.fedoraproject.org/pub/epel/{name[4:]}/Everything/x86_64"]
    assert [each.url for each in others] == (epel if name.startswith("rhel") else [])
    assert part.suite == {"debian12": "bookworm", "debian13": "trixie"}.get(name, "")


def test_amd_falls_back_to_the_major_release_and_has_a_later_version_for_the_newest_ubuntu():
    repository = plan([MI300X], os="rhel9", release="9.8").repositories[0]
    assert repository.fallback == "https://repo.radeon.com/amdgpu/30.20.1/el/9/main/x86_64"
    newest = plan([MI300X], os="ubuntu2604", release="26.04")
    assert (newest.source, newest.repositories[0].suite, newest.repositories[0].fallback) == (
        "31.30",
        "resolute main",
        None,
    )


@pytest.mark.parametrize("name", platforms.ASCEND_SYSTEMS)
@pytest.mark.parametrize("manager", ["apt", "dnf", "yum"])
def test_ascend_needs_dkms_only_where_every_system_has_it(name, manager):
    part = plan([NPU], os=name, manager=manager, driver_ascend_files=ASCEND)
    own = {f"linux-headers-{KERNEL}", "dkms"} if manager == "apt" else {f"kernel-devel-{KERNEL}", "kernel-headers"}
    assert set(part.tools) == {"gcc", "make", "pciutils", "net-tools", *own}
    assert part.optional == ([] if manager == "apt" else ["dkms"])


def test_the_toolkit_is_for_any_system_with_apt_or_dnf():
    state = {"roles": ["container_runtime"], "runtime_services": [DOCKER], "os": "fedora43"}
    assert parts(**state)[0].repositories[0].url.endswith("/stable/rpm/x86_64")
    with pytest.raises(FleetError, match="only with apt or dnf"):
        parts(**state, manager="yum")


@pytest.mark.parametrize(
    ("overrides", "words"),
    [
        ({"os": "anolis8"}, "on anolis8. If that system is built from one of .*rhel8.*, set provision_system"),
        ({"cards": [MI300X], "os": "amzn2023"}, "AMD's driver cannot be installed on amzn2023"),
        ({"cards": [MI300X], "arch": "aarch64"}, "for aarch64, only for x86_64"),
        ({"os": "rhel9", "manager": None}, "lacks the package manager of rhel9"),
        ({"os": "rhel8", "manager": "yum"}, "only with apt or dnf"),
        ({"provision_system": "windows 11"}, "Give one of ubuntu"),
        ({"provision_repositories": {"amd": {"url": "files/amd"}}}, "For a folder on the controller, set folder"),
        ({"provision_repositories": {"amd": {"url": "none", "folder": "amd"}}}, "either a url, or the path"),
        ({"driver_nvidia_imex": True, "driver_nvidia_version": "535"}, "IMEX exists from branch 550"),
    ],
)
def test_refusals_of_systems_and_repositories(overrides, words):
    with pytest.raises(FleetError, match=words):
        plan(**overrides)


@pytest.mark.parametrize(
    ("name", "branch", "packages", "tools"),
    [
        ("ubuntu2404", "570", "nvidia-imex-570", []),
        ("rhel9", "580", "nvidia-imex", []),
        ("ubuntu2404", "620", "libnvidia-imex1", ["nvidia-imex-direct"]),
        ("rhel10", "620", "libnvidia-imex", ["nvidia-imex-direct"]),
    ],
)
def test_an_nvl72_tray_gets_imex_and_no_fabric_manager(name, branch, packages, tools):
    state = {"os": name, "arch": "aarch64", "driver_nvidia_version": branch}
    part, without = plan([GB200], **state), plan([GB200], **state, driver_nvidia_imex=False)
    assert (part.packages, part.tools) == ([*without.packages, packages], [*without.tools, *tools])
    assert part.services == [nvidia.PERSISTENCE]
    assert plan([B200], **state).packages == without.packages


def test_a_kept_driver_gets_imex_of_its_own_version_once():
    state = having()
    part = plan([GB200], **state)
    assert (part.packages, part.version, part.disrupts, part.services) == (["nvidia-imex"], "580.105.08", False, [])
    state["packages"]["nvidia-imex"] = {"version": "580.105.08-1", "maker": ""}
    assert not plan([GB200], **state).has_work


def test_nvlink_5_gets_nvsdm_and_from_620_a_fabric_manager_of_its_own_version():
    part = plan([B200], has_nvlink5=True, driver_nvidia_version="620")
    assert part.packages == ["nvidia-open", "libnvidia-fmdrv1", "libnvidia-nscq"]
    assert (part.tools[-3:], part.optional) == (
        ["nvidia-fabricmanager-direct", "nvlsm", "infiniband-diags"],
        ["libnvsdm"],
    )
    state = having("620.70.06", package="nvidia-dkms-open")
    state["packages"]["libnvidia-fmdrv1"] = {"version": "620.70.06-1ubuntu1", "maker": ""}
    assert not plan([B200], **state, has_nvlink5=True).has_work


def test_a_folder_is_asked_for_only_by_a_node_that_installs_from_it():
    folders = {"amd": {"folder": "files/amd/{os}/{version}"}, "distribution": {"folder": "files/os", "key": "unsigned"}}
    own, distribution = plan([MI300X], provision_repositories=folders).repositories
    assert (own.folder, own.key) == ("files/amd/ubuntu2404/30.20.1", f"{own.url}/rocm.gpg.key")
    assert (distribution.folder, distribution.key) == ("files/os", None)
    assert not plan(**having(), provision_repositories=folders).repositories
