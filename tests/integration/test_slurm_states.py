"""A real Slurm that refuses to resume a node, and a real scontrol that has no configuration."""

from __future__ import annotations

import importlib
from types import SimpleNamespace

import pytest

from tests.lab import tools
from tests.lab.fleet import Fleet
from tests.lab.servers import wait_until
from tests.lab.sim import machines
from tests.lab.slurm import install_unconfigured, running_slurm

FIRST = "GPU-one-0"


@pytest.fixture
def product(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tools.collections_path())
    slurm = importlib.import_module("ansible_collections.accel.fleet.plugins.module_utils._node.slurm")
    monkeypatch.setattr(slurm, "program", lambda: str(tmp_path / "scontrol"))
    server = importlib.import_module("ansible_collections.accel.fleet.tests.lab.histories").Server(tmp_path)

    def in_new_run(mode="auto", name=None):
        server.slurm = slurm.this_node(mode, name, "one", server.root)
        return server

    return SimpleNamespace(in_new_run=in_new_run, Error=slurm.FleetError, root=server.root, bin=tmp_path)


def test_a_node_with_an_invalid_registration_is_resumed_once_that_is_valid(tmp_path, product):
    with running_slurm(tmp_path / "slurm", ["one"], "TmpDisk=1") as slurm:
        slurm.install_on(product)
        server = product.in_new_run()
        server.burn("first", wrong=[FIRST])
        with slurm.slurmd("one", TmpFS="/proc"):
            wait_until(lambda: "INVALID_REG" in server.slurm.state().flags, "slurmd to register")
            server.label()
            assert slurm.drain_reason("one") == "accel.fleet burn-in: fail, job first"
            with pytest.raises(product.Error, match=r"INVALID_REG.*restart slurmd"):
                server.burn("retest")
            assert slurm.drain_reason("one") == "accel.fleet burn-in: done, but slurmd's registration is invalid"
        with slurm.slurmd("one"):
            wait_until(lambda: "INVALID_REG" not in server.slurm.state().flags, "slurmd to register again")
            server.label()
            assert slurm.drain_reason("one") is None


def test_a_node_that_failed_before_slurm_was_set_up_is_drained_afterwards(tmp_path, product):
    install_unconfigured(product.bin)
    product.in_new_run().burn("first", wrong=[FIRST])
    with running_slurm(tmp_path / "slurm", ["one"]) as slurm:
        slurm.install_on(product)
        product.in_new_run().label()
        assert slurm.drain_reason("one") == "accel.fleet burn-in: fail, job first"
        install_unconfigured(product.bin)
        with pytest.raises(product.Error, match="was drained in Slurm"):
            product.in_new_run().label()
        assert slurm.drain_reason("one") == "accel.fleet burn-in: fail, job first"


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("proc/7/comm", "slurmd\n"),
        ("var/spool/slurmd/conf-cache/slurm.conf", ""),
        ("var/lib/slurm/slurmd/cred_state", ""),
        ("etc/sysconfig/slurmd", 'SLURMD_OPTIONS="--conf-server head"\n'),
        ("etc/default/slurmd", 'SLURMD_OPTIONS="-f /shared/slurm.conf"\n'),
        ("etc/systemd/system/slurmd.service.d/site.conf", "Environment=SLURM_CONF=/shared/slurm.conf\n"),
    ],
)
def test_a_member_whose_scontrol_finds_no_configuration_is_not_burned(product, path, text):
    install_unconfigured(product.bin)
    (product.root / "etc/default").mkdir(parents=True)
    (product.root / "etc/default/slurmd").write_text('#SLURMD_OPTIONS="--conf-server head"\n')
    assert product.in_new_run().slurm.state() is None
    (product.root / path).parent.mkdir(parents=True, exist_ok=True)
    (product.root / path).write_text(text)
    with pytest.raises(product.Error, match="configuration source"):
        product.in_new_run().reserve("first")


@pytest.mark.parametrize("asked", [("true", None), ("auto", "one")])
def test_slurm_that_was_asked_for_must_be_set_up(product, asked):
    install_unconfigured(product.bin)
    with pytest.raises(product.Error, match="configuration source"):
        product.in_new_run(*asked).reserve("first")


def test_the_run_says_once_that_slurm_is_not_set_up(tmp_path):
    fleet = Fleet(tmp_path / "fleet")
    for name in ("one", "two"):
        install_unconfigured(fleet.add(name, machines.h100(1, has_binding=True, burn_tools=("gpu_burn",))).bin)
    run = fleet.burnin("--check")
    assert run.hosts("failed") == set(), run.output
    assert " ".join(run.output.split()).count("Slurm is installed and not set up") == 1
