"""The role node_agent: its life under a real systemd, and what it refuses."""

from __future__ import annotations

import json
import shutil
import socket

from tests.lab.agents import Agent
from tests.lab.fleet import Fleet
from tests.lab.paths import CHECKOUT
from tests.lab.sim import machines
from tests.lab.systemd_host import running_systemd

UNIT = "accel-fleet-agent.service"


def test_the_unit_is_installed_killed_upgraded_and_removed(tmp_path):
    fleet = Fleet(tmp_path / "fleet")
    agent = Agent(fleet, "node", machines.h100(2, has_binding=True))
    (agent.node.root / "run/systemd/system").mkdir(parents=True)
    fleet.hosts["node"]["node_agent_environment"] = {"LD_LIBRARY_PATH": str(agent.node.lib), "ODD": 'a "b" 100% $c\\'}
    with running_systemd(tmp_path / "host", [fleet.folder]) as host:
        host.adopt(fleet, "node")

        def run(*flags, **variables):
            done = fleet.agent(*flags, **variables)
            assert done.hosts("failed") == set(), done.output
            return done

        def pid():
            return host.unit(UNIT, "MainPID")

        assert "+WatchdogSec=30" in run("--check", "--diff").output
        assert not (agent.state_dir.exists())
        run()
        first = pid()
        assert [host.unit(UNIT, key) for key in ("ActiveState", "UnitFileState", "ProtectSystem")] == [
            "active",
            "enabled",
            "strict",
        ]
        assert host.run("systemd-analyze", "verify", UNIT).stderr == ""
        assert 'ODD=a "b" 100% $c\\\0' in host.run("cat", f"/proc/{first}/environ").stdout
        assert agent.cards[1].uuid in host.run("/usr/local/bin/accel-fleet", "status").stdout
        assert (run().hosts("changed"), pid()) == (set(), first)

        host.run("kill", "-KILL", first)
        agent.until(agent.free, [])
        agent.until(agent.free, [0, 1])
        second = pid()
        host.run("kill", "-STOP", second)  # only the watchdog notices this
        agent.until(lambda: pid() not in ("0", second), True, 90)

        newer = tmp_path / "newer/ansible_collections/accel/fleet"
        for name in ("meta", "playbooks", "plugins", "roles"):
            shutil.copytree(CHECKOUT / name, newer / name)
        with (newer / "plugins/module_utils/_agent/agent.py").open("a") as source:
            source.write("# a later release\n")
        before = host.unit(UNIT, "ExecStart").partition(" agent ")[0]
        packed = tmp_path / "packed"  # the lab's own folder has the modules of this release
        packed.mkdir()
        run(environment={"ANSIBLE_COLLECTIONS_PATH": str(tmp_path / "newer"), "LAB_PACKED_MODULES": str(packed)})
        assert host.unit(UNIT, "ExecStart").partition(" agent ")[0] != before
        assert agent.free() == [0, 1]

        broken = fleet.agent(node_agent_listen="192.0.2.9:9435")
        assert "Cannot listen on" in broken.output, broken.output
        assert "The earlier agent runs again" in broken.output, broken.output
        agent.until(agent.free, [0, 1])

        assert [run(node_agent_state="absent").hosts("changed") for _time in range(2)] == [{"node"}, set()]
        assert host.unit(UNIT, "LoadState") == "not-found"
        assert agent.files() == {}
        assert not ((agent.state_dir / "agent").exists())
        assert host.run("ls", "/usr/local/bin/accel-fleet").returncode


def test_refusals_targets_and_a_host_without_accelerators(tmp_path):
    fleet = Fleet(tmp_path / "fleet")
    agents = [Agent(fleet, name, machines.Machine()) for name in ("one", "two")]

    def targets():
        return {
            each["labels"]["host"]: each["targets"]
            for each in json.loads((fleet.folder / "artifacts/monitoring/targets.json").read_text())
        }

    try:
        with socket.create_server(("127.0.0.1", agents[0].port)):
            for name, value, message in [
                ("interval", "0", "from 0.1 to 60"),
                ("listen", "host:http", "Give a port"),
                ("node_ip", "../x", "node_ip is '../x'"),
                ("tls_cert", "/nonexistent", "both tls_cert and tls_key"),
                ("kubeconfig_content", "server: https://a\ntoken: s3cr3t-a\ntoken: s3cr3t-b", "more than one token"),
                ("pool", "", "Address already in use"),
            ]:
                output = fleet.agent("--limit=one", "-vvvv", **{f"node_agent_{name}": value}).output
                assert message in output, output[-2000:]
                assert "s3cr3t" not in output, output[-2000:]
        assert not (agents[0].state_dir / "agent/settings.json").exists()
        assert [fleet.agent(f"--limit={name}").hosts("failed") for name in ("one", "two")] == [set(), set()]
        assert targets() == {name: [f"127.0.0.1:{agent.port}"] for name, agent in zip(("one", "two"), agents)}
        assert (set(agents[0].values("accel_fleet_cards", "state").values()), fleet.agent().hosts("changed")) == (
            {0},
            set(),
        )
        fleet.agent("--limit=one", node_agent_state="absent")
        assert list(targets()) == ["two"]
        assert agents[0].is_running() is False
        assert agents[1].is_running() is True
    finally:
        for agent in agents:
            agent.stop()
