"""The plan, for each system, branch and card, and for what users of other roles have run into."""

from __future__ import annotations

import itertools

import pytest
from ansible_collections.accel.fleet.plugins.module_utils._errors import FleetError
from ansible_collections.accel.fleet.plugins.module_utils._provision import planning, platforms, records, settings
from ansible_collections.accel.fleet.plugins.module_utils._provision.vendors import nvidia, run_files
from ansible_collections.accel.fleet.tests.lab.plans import (
    A100,
    ASCEND,
    B200,
    B300,
    BARE,
    CUDA,
    DOCKER,
    GH200,
    H100,
    K80,
    KERNEL,
    T4,
    V100,
    card,
    having,
    packages,
    parts,
    plan,
)

OLD_FABRIC, FABRIC = "nvidia-fabricmanager-{0} libnvidia-nscq-{0}", "nvidia-fabricmanager libnvidia-nscq"
NAMES = [
    *(
        (system, *row)
        for system in ("ubuntu2204", "ubuntu2404")
        for row in [
            ("nvidia", 535, "auto", f"cuda-drivers-535 {OLD_FABRIC}"),
            ("nvidia", 550, "open", f"nvidia-driver-550-open {OLD_FABRIC}"),
            ("nvidia", 570, "auto", f"nvidia-open-570 {OLD_FABRIC}"),
            ("nvidia", 580, "auto", f"nvidia-open-580 {FABRIC}"),
            ("nvidia", 580, "proprietary", f"cuda-drivers-580 {FABRIC}"),
            ("nvidia", 590, "auto", f"nvidia-open {FABRIC}"),
            ("nvidia", 610, "proprietary", f"cuda-drivers {FABRIC}"),
            ("nvidia", 615, "auto", f"nvidia-open {FABRIC}"),
            ("distribution", 535, "auto", f"nvidia-headless-535-server nvidia-utils-535-server {OLD_FABRIC}"),
            ("distribution", 595, "auto", f"nvidia-headless-595-server-open nvidia-utils-595-server {OLD_FABRIC}"),
        ]
    ),
    ("debian12", "nvidia", 570, "proprietary", f"nvidia-kernel-dkms nvidia-driver-cuda {OLD_FABRIC}"),
    *(
        ("debian12", "nvidia", each, "auto", f"nvidia-kernel-open-dkms nvidia-driver-cuda {FABRIC}")
        for each in (580, 590, 615)
    ),
    (
        "rhel9",
        "nvidia",
        550,
        "auto",
        "kmod-nvidia-latest-dkms nvidia-driver-cuda nvidia-fabric-manager libnvidia-nscq-550",
    ),
    *(
        ("rhel9", "nvidia", each, "auto", f"kmod-nvidia-open-dkms nvidia-driver-cuda {FABRIC}")
        for each in (580, 590, 615)
    ),
]


@pytest.mark.parametrize(("system", "source", "branch", "modules", "names"), NAMES)
def test_package_names(system, source, branch, modules, names):
    asked = {"driver_nvidia_source": source, "driver_nvidia_version": str(branch), "driver_nvidia_modules": modules}
    part = plan(os=system, nvswitches=4, **asked)
    assert (part.packages, part.version) == (names.format(branch).split(), str(branch))
    assert part.hold is True
    assert part.services == [nvidia.PERSISTENCE, nvidia.FABRIC]
    assert "dkms" in part.tools
    assert [each.url for each in part.repositories[:1]] == ([f"{CUDA}/{system}/x86_64"] if source == "nvidia" else [])


# By branch: open, proprietary, or refused.
BRANCHES = (470, 535, 550, 560, 570, 580, 590, 615, 620)
MODULES = {
    (K80,): "---------",
    (V100,): "-ppppp---",
    (V100, H100): "-ppppp---",
    (T4,): "-ppoooooo",
    (A100,): "-ppoooooo",
    (H100,): "-ppoooooo",
    (GH200,): "-oooooooo",
    (B200,): "----ooooo",
    (B300,): "-----oooo",
    (V100, B200): "---------",
}


@pytest.mark.parametrize(("system", "cards"), list(itertools.product(platforms.NVIDIA_SYSTEMS, MODULES)))
def test_the_modules_follow_the_cards(system, cards):
    def chosen(branch):
        try:
            return plan(cards, os=system, driver_nvidia_version=str(branch)).summary.split()[2][0]
        except FleetError:
            return "-"

    assert "".join(map(chosen, BRANCHES)) == MODULES[cards]


def test_a_bare_node_gets_580_or_what_debian_has():
    assert plan().version == "580"
    part = plan(os="debian12", driver_nvidia_source="distribution")
    assert part.version == "535"
    assert part.hold is False
    assert part.disrupts is False
    assert part.reboot is None
    assert part.packages == ["nvidia-kernel-dkms", "nvidia-smi", "libcuda1"]
    assert "non-free" in part.components
    assert plan(arch="aarch64").repositories[0].url == f"{CUDA}/ubuntu2404/sbsa"


@pytest.mark.parametrize(
    ("overrides", "words"),
    [
        ({"os": "sles15"}, "cannot be installed on sles15"),
        ({"lacks_headers": True}, f"no linux-headers-{KERNEL} for the kernel"),
        ({"os": "rhel9", "lacks_headers": True}, f"no kernel-devel-{KERNEL}"),
        ({"secure_boot": True}, "mokutil --import"),
        ({"driver_nvidia_version": "615", "driver_nvidia_modules": "proprietary"}, "no proprietary modules from"),
        ({"cards": [V100], "driver_nvidia_modules": "open"}, "to proprietary"),
        ({"cards": [B200], "driver_nvidia_modules": "proprietary"}, "to open"),
        ({**having(), "has_run_file": True, "driver_nvidia_version": "590"}, "came from a .run file"),
        ({**having(), "has_run_file": True, "driver_state": "absent"}, "came from a .run file"),
        ({**having(revision="0ubuntu0~gpu24.04"), "driver_nvidia_version": "590"}, "is not changed"),
        ({**having(), "is_dgx": True, "driver_nvidia_version": "590"}, "came from DGX OS"),
        ({**having(), "driver_nvidia_source": "distribution"}, "mixing sources"),
        ({"os": "rhel9", "driver_nvidia_source": "distribution"}, "no NVIDIA driver of its own"),
        ({"os": "debian12", "driver_nvidia_source": "distribution", "nvswitches": 4}, "no fabric manager"),
        ({"driver_nvidia_version": "latest"}, "a branch such as 580"),
        ({"driver_nvidia_packages": ["--force-yes"]}, "a package's name"),
        ({"provision_repositories": {"nvidia": {"url": "https://me:secret@mirror"}}}, "Put credentials in"),
    ],
)
def test_refusals_name_the_cause(overrides, words):
    with pytest.raises(FleetError, match=words) as refusal:
        plan(**overrides)
    assert "secret" not in str(refusal.value)


@pytest.mark.parametrize(
    "overrides",
    [
        having(),
        having("535.261.03", package="nvidia-kernel-dkms", maker="Debian NVIDIA Maintainers"),
        {**having(), "os": "sles15"},
        {**having(), "has_run_file": True, "driver_nvidia_version": "580"},
        {**having(), "driver_nvidia_version": "580", "held": ["580.105.08"]},
        {"operator_has_driver": True, "driver_nvidia_version": "590", "roles": ["driver", "container_runtime"]},
    ],
)
def test_a_working_driver_is_kept(overrides):
    part = plan(**overrides)
    assert part.has_work is False
    assert part.reboot is None
    assert part.disrupts is False


def test_every_variable_has_a_type():
    assert records.Variables.__annotations__.keys() == settings.SPEC.keys()


def test_an_assumed_card_is_planned_for_like_a_present_one():
    assert plan([], driver_assume_cards=[f"10de:{V100}"]) == plan([V100])


def test_hosts_without_cards_of_their_own_have_no_plan():
    assert parts([], os="sles15") == parts([card(H100, state="passthrough")]) == []


def test_a_kept_driver_gets_only_what_it_lacks():
    held = plan(**having(), driver_nvidia_version="580")
    assert held.hold is True
    assert (held.version, held.packages) == ("580.105.08", ())
    assert held.disrupts is False
    fabric = plan(**having(), nvswitches=4)
    assert (fabric.packages, fabric.version, fabric.services) == (FABRIC.split(), "580.105.08", [nvidia.FABRIC])


def test_a_full_version_is_never_the_stream():
    part = plan(os="rhel9", driver_nvidia_version="580.105.08")
    assert (part.stream, part.version) == ("nvidia-driver:580-open", "580.105.08")
    assert part.hold is True


def test_secure_boot_takes_an_enrolled_key_or_signed_modules():
    assert "dkms" in plan(secure_boot=True, has_enrolled_key=True).tools
    signed = plan(secure_boot=True, driver_nvidia_signed=True)
    assert signed.tools == [f"linux-modules-nvidia-580-server-open-{KERNEL}"]
    assert (signed.packages[0], signed.repositories) == ("nvidia-headless-no-dkms-580-server-open", [])


def test_a_new_kernel_gets_its_headers_and_module():
    part = plan(**{**having(), "built": {"nvidia": False}, "loaded": BARE["loaded"]})
    assert (part.tools, part.commands) == ([f"linux-headers-{KERNEL}"], [["dkms", "autoinstall", "-k", KERNEL]])
    assert part.packages == ()
    assert part.reboot is None
    assert part.verified is True


def test_a_reboot_is_due_whichever_run_caused_it():
    part = plan(**having(loaded="580.95.05"))
    assert part.has_work is False
    assert part.reboot == "580.95.05 open is loaded, and 580.105.08 open is installed"
    nouveau = plan(loaded={"nvidia": None, "nouveau": True})
    assert (nouveau.reboot, nouveau.commands[-1]) == ("nouveau is loaded", ["update-initramfs", "-u"])
    assert any("blacklist nouveau" in text for text in nouveau.files.values())


def test_removal_spares_what_only_looks_like_the_driver():
    state = having()
    others = {"libxnvctrl0": "525.85.05-3", "nvidia-container-toolkit": "1.20.0-1", "linux-image-nvidia": "6.8.0-1"}
    state["packages"].update({name: {"version": version, "maker": ""} for name, version in others.items()})
    assert plan(**state, driver_state="absent").remove == ["nvidia-dkms-580-open"]


def test_verification_names_each_card_and_the_version():
    kept, lost = [plan(**having())], {**card(H100, state="lost"), "findings": [{"code": "lost", "message": "gone"}]}

    def faults(device, version):
        return planning.faults(kept, {"devices": [device], "drivers": {"nvidia": {"version": version}}})

    assert faults(card(H100, state="ready"), "580.105.08") == []
    assert faults(lost, "580.105.08") == ["0000:19:00.0 is not ready: gone."]
    assert faults(card(H100, state="ready"), None) == ["The nvidia driver reports None, and not 580.105.08."]


@pytest.mark.parametrize(
    ("system", "release", "url", "suite"),
    [
        ("ubuntu2204", "22.04", "ubuntu", "jammy main"),
        ("ubuntu2404", "24.04", "ubuntu", "noble main"),
        ("debian12", "12", "ubuntu", "jammy main"),
        ("debian13", "13", "ubuntu", "noble main"),
        ("rhel8", "8.10", "el/8.10/main/x86_64", None),
        ("rhel9", "9.6", "el/9.6/main/x86_64", None),
        ("rhel10", "10.1", "el/10/main/x86_64", None),
    ],
)
def test_amd(system, release, url, suite):
    part = plan([card("74a1", "amd")], os=system, release=release)
    repository = part.repositories[0]
    assert (part.packages, repository.url) == (["amdgpu-dkms"], f"https://repo.radeon.com/amdgpu/30.20.1/{url}")
    assert suite in (None, repository.suite)
    assert not plan([card("74a1", "amd", "ready")], os=system).has_work


@pytest.mark.parametrize("system", platforms.ASCEND_SYSTEMS)
@pytest.mark.parametrize(
    ("driver", "firmware", "order"),
    [
        (None, None, ["driver --full", "firmware --full"]),
        ("25.0.rc1", "7.7.0.1.231", ["firmware --upgrade", "driver --upgrade"]),
        ("25.2.0", None, ["firmware --full"]),
        ("25.2.0", "7.7.0.6.236", []),
    ],
)
def test_ascends_order(system, driver, firmware, order):
    have = {**BARE["ascend"], "driver": driver, "firmware": firmware}
    part = plan([card("d802", "huawei", family="ascend-910b")], os=system, ascend=have, driver_ascend_files=ASCEND)
    assert [f"{each['kind']} {each['flags'][1]}" for each in part.installers] == order
    assert {each["arch"] for each in part.installers} <= {"x86_64", None}
    assert bool(part.reboot) == bool(order)


def test_ascends_packages_are_chosen_by_chip():
    a3 = plan([card("d803", "huawei", family="ascend-910c")], arch="aarch64", driver_ascend_files=ASCEND)
    assert [each["version"] for each in a3.installers] == ["25.2.1"]
    with pytest.raises(FleetError, match="no driver for ascend-310p on x86_64"):
        plan([card("d500", "huawei", family="ascend-310p")], driver_ascend_files=ASCEND)
    with pytest.raises(FleetError, match="Keep the name"):
        run_files.described("files", packages("driver (1).run"))


def test_an_emptied_old_branch_is_not_taken_for_the_driver():
    state = having()
    state["packages"] = {
        "nvidia-dkms-550": {"version": "550.163.01-0ubuntu0.24.04.2", "maker": ""},
        **state["packages"],
    }
    assert (plan(**state).summary, plan(**state).reboot) == ("keep 580.105.08 open", None)


def test_a_change_for_the_next_kernel_still_makes_a_reboot_due():
    assert (
        "580.105.08 open is loaded" in plan(**having(), kernel="6.11.0-1-generic", driver_nvidia_version="590").reboot
    )


def test_later_kernels_get_headers_too():
    images = ("generic-hwe-22.04", KERNEL, f"unsigned-{KERNEL}", "extra-virtual", "amd64-dbg")
    installed = {f"linux-image-{each}": {"version": "6.8.0-52", "maker": ""} for each in images}
    assert plan(packages=installed, has_headers=True).tools == ["linux-headers-generic-hwe-22.04", "dkms"]


def test_our_repository_does_not_clash_with_the_vendors_instructions():
    assert plan().repositories[0].keyring == "/usr/share/keyrings/cuda-archive-keyring.gpg"
    assert plan(repositories=[f"{CUDA}/ubuntu2404/x86_64".replace("https", "http")]).repositories == []


@pytest.mark.parametrize(("asked", "is_kept"), [("6.2", "6.8.5.60200"), ("30.20.1", "6.16.6.30200100")])
def test_amds_package_must_be_of_the_version_that_is_asked_for(asked, is_kept):
    for version in ("6.8.5.60200", "6.16.6.30200100"):
        state = {"packages": {"amdgpu-dkms": {"version": f"1:{version}-1"}}, "built": {"amdgpu": True}}
        state["repositories"] = [f"https://repo.radeon.com/amdgpu/{asked}/ubuntu"]
        assert plan([card("74a1", "amd", "ready")], **state, driver_amd_version=asked).has_work == (version != is_kept)


def test_a_swapped_ascend_board_is_flashed_once():
    cards = [{**card("d802", "huawei", "ready", "ascend-910b"), "firmware": each} for each in ("7.7.0.6.236", "7.1.0")]
    state = {"ascend": {**BARE["ascend"], "driver": "25.2.0", "firmware": "7.7.0.6.236"}, "driver_ascend_files": ASCEND}
    assert [each["kind"] for each in plan(cards, **state).installers] == ["firmware"]
    flashed = plan(cards, **state, record={"ascend": {"changed_in_boot": "now"}})
    assert flashed.has_work is False
    assert flashed.reboot


def test_a_toolkit_is_changed_only_on_an_empty_node_and_a_half_changed_runtime_keeps_it_out_of_service():
    state = {"roles": ["container_runtime"], "runtime_services": [DOCKER], "container_runtime_nvidia_version": "1.20.0"}
    assert not parts(**state)[0].disrupts
    found = parts(**state, unfinished=["docker"], packages={"nvidia-container-toolkit": {"version": "1.17.8-1"}})
    assert found[0].disrupts
    left = planning.left_by_earlier_runs({"unfinished": ["docker"]}, found, state["roles"])
    assert left == ["An earlier change of docker is half done."]


def test_a_left_over_crio_is_left_alone_and_a_file_that_a_killed_run_spoiled_is_taken_back():
    crio = {"name": "crio", "unit": "crio", "active": False, "is_used": False, "problem": None}
    spoiled = {**crio, "name": "containerd", "unit": "containerd", "is_used": True, "problem": "It is no TOML."}
    state = {"roles": ["container_runtime"], "runtime_services": [crio, spoiled], "provision_restart_engine": True}
    with pytest.raises(FleetError, match="no TOML"):
        parts(**state)
    assert [(part.name, part.restart) for part in parts(**state, unfinished=["containerd"])[1:]] == [
        ("containerd", "containerd")
    ]
