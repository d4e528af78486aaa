from __future__ import annotations

import pytest
from ansible_collections.accel.fleet.tests.lab.sim import machines


@pytest.fixture
def gfd(labels_of):
    return lambda machine, strategy="none": labels_of(
        machine, "nvidia.com/", profiles=["gfd"], gfd_mig_strategy=strategy
    )


def test_whole_gpus(gfd):
    assert gfd(machines.h100(driver_version="550.107.02")) == {
        "cuda.driver-version.full": "550.107.02",
        "cuda.driver-version.major": "550",
        "cuda.driver-version.minor": "107",
        "cuda.driver-version.revision": "02",
        "cuda.driver.major": "550",
        "cuda.driver.minor": "107",
        "cuda.driver.rev": "02",
        "cuda.runtime-version.full": "13.0",
        "cuda.runtime-version.major": "13",
        "cuda.runtime-version.minor": "0",
        "cuda.runtime.major": "13",
        "cuda.runtime.minor": "0",
        "gpu.compute.major": "9",
        "gpu.compute.minor": "0",
        "gpu.count": "8",
        "gpu.family": "hopper",
        "gpu.machine": "Simulated-Server-Gen-1",
        "gpu.memory": "81559",
        "gpu.mode": "compute",
        "gpu.product": "NVIDIA-H100-80GB-HBM3",
        "gpu.replicas": "1",
        "gpu.sharing-strategy": "none",
        "mig.capable": "true",
        "mps.capable": "false",
        "vgpu.present": "false",
    }


def test_oddities(gfd):
    machine = machines.h100(1, driver_version="595.80")
    machine.cards[0].capability, machine.cards[0].memory, machine.cards[0].name = (99, 0), None, "x" * 64
    machine.cards[0].architecture = None
    labels = gfd(machine)
    assert (labels["cuda.driver-version.revision"], labels["gpu.family"]) == ("", "undefined")
    assert not {"gpu.memory", "gpu.product"} & set(labels)


def test_several_models_describe_the_main_one(gfd):
    labels = gfd(machines.two_models())
    assert (labels["gpu.product"], labels["gpu.count"], labels["gpu.memory"]) == ("NVIDIA-A100-SXM4-80GB", "2", "81920")


def test_no_nvidia_card_gives_no_label(gfd):
    assert gfd(machines.mi300x()) == {}


@pytest.mark.parametrize(
    ("profiles", "strategy", "expected"),
    [
        (("1g.10gb",) * 7, "none", {"gpu.count": "2", "gpu.replicas": "0", "mig.strategy": None}),
        ((), "single", {"gpu.count": "2", "gpu.replicas": "1", "mig.strategy": "single"}),
        (
            ("1g.10gb",) * 7,
            "single",
            {
                "gpu.product": "NVIDIA-A100-SXM4-80GB-MIG-1g.10gb",
                "gpu.count": "14",
                "gpu.memory": "9984",
                "gpu.slices.gi": "1",
                "gpu.multiprocessors": "14",
                "gpu.engines.copy": "1",
            },
        ),
        (
            ("3g.40gb", "1g.10gb"),
            "single",
            {
                "gpu.product": "NVIDIA-A100-SXM4-80GB-MIG-INVALID",
                "gpu.count": "0",
                "gpu.replicas": "0",
                "gpu.memory": "0",
                "gpu.sharing-strategy": "",
            },
        ),
        (
            ("3g.40gb", "1g.10gb+me"),
            "mixed",
            {
                "gpu.count": "2",
                "mig-3g.40gb.count": "2",
                "mig-3g.40gb.slices.ci": "3",
                "mig-1g.10gb.me.product": "NVIDIA-A100-SXM4-80GB-MIG-1g.10gb.me",
            },
        ),
    ],
)
def test_mig_strategies(gfd, profiles, strategy, expected):
    labels = gfd(machines.a100_mig(profiles), strategy)
    assert {key: labels.get(key) for key in expected} == expected
