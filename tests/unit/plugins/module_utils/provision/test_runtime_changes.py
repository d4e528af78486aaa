"""Trying, writing and taking back a container runtime's files, with scripts for its programs."""

from __future__ import annotations

import os

import pytest
from ansible_collections.accel.fleet.plugins.module_utils._errors import FleetError
from ansible_collections.accel.fleet.plugins.module_utils._provision import configs
from ansible_collections.accel.fleet.plugins.module_utils._provision.journal import Journal
from ansible_collections.accel.fleet.plugins.module_utils._provision.part import Part
from ansible_collections.accel.fleet.plugins.module_utils._provision.runtimes import container_runtime, crio, services
from ansible_collections.accel.fleet.plugins.module_utils._provision.runtimes.records import Runtime

NVIDIA = [Runtime("nvidia", "/usr/bin/nvidia-container-runtime", True)]
TOOLKIT = '[nvidia-container-runtime]\nruntimes = ["runc"]\n'
# A restart notes whether the drop-in was there, and fails with it while the file `fails` exists.
SYSTEMCTL = """cd "${0%/*}"
case "$*" in
    restart*) if [ -e crio.conf.d/99-accel-fleet.conf ]; then echo new >> starts; [ ! -e fails ]
              else echo old >> starts; fi;;
    *crio.service|*docker.service) printf 'LoadState=loaded\\nActiveState=active\\n';;
esac
"""


class Node:
    def __init__(self, folder):
        self.folder, self.toolkit = folder, folder / "toolkit.toml"
        self.drop_in = folder / "crio.conf.d/99-accel-fleet.conf"
        self.settings = {"container_runtime_containerd_config": "", "container_runtime_docker_config": f"{folder}/d"}
        self.toolkit.write_text(TOOLKIT)
        (folder / "starts").touch()
        for name, script in {
            "systemctl": SYSTEMCTL,
            "journalctl": "",
            "crio": "echo 'default_runtime = \"crun\"'",
        }.items():
            self.program(name, script)

    def program(self, name, script):
        (self.folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (self.folder / name).chmod(0o755)

    def journal(self):
        return Journal(self.folder, self.folder)

    def planned(self, name):
        service = next(each for each in services.observe(self.settings) if each["name"] == name)
        part = Part(name, "add it", files=container_runtime.files_for(service, NVIDIA), restart=name)
        services.rehearse([part], [service], NVIDIA)
        return part, service

    def change(self, planned=None):
        planned, journal = planned or self.planned("crio"), self.journal()
        journal.mark("unfinished", "crio", True)
        services.change(*planned, NVIDIA, self.settings, journal)

    def starts(self):
        return (self.folder / "starts").read_text().split()

    def is_as_before(self):
        run = self.journal().run
        return self.toolkit.read_text() == TOOLKIT and not (
            self.drop_in.exists() or run["unfinished"] or run["old_files"]
        )


@pytest.fixture
def node(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setattr(crio, "CONFIG", f"{tmp_path}/crio.conf")
    monkeypatch.setattr(crio, "TOOLKIT_CONFIG", f"{tmp_path}/toolkit.toml")
    return Node(tmp_path)


def test_a_file_that_a_package_brings_after_the_plan_is_edited_and_not_replaced(node):
    node.toolkit.unlink()
    planned = node.planned("crio")
    node.toolkit.write_text(f"# theirs\n{TOOLKIT}")
    node.change(planned)
    assert node.toolkit.read_text() == "# theirs\n" + TOOLKIT.replace('["', '["crun", "')
    assert (node.starts(), node.journal().run["old_files"]) == (["new"], {})


def test_a_runtime_that_does_not_start_gets_all_its_old_files_back(node):
    (node.folder / "fails").touch()
    with pytest.raises(FleetError, match=r"it does not start .* The old one is back\.$"):
        node.change()
    assert (node.is_as_before(), node.starts()) == (True, ["new", "old"])


def failing_write(monkeypatch, error, calls):
    """Fail these calls, counted from 0."""
    numbers = iter(range(100))

    def write(path, text):
        if next(numbers) in calls:
            raise error
        configs.write(path, text)

    monkeypatch.setattr(services, "write", write)


@pytest.mark.parametrize("call", [0, 1])
def test_a_write_that_fails_is_taken_back_without_a_restart(node, monkeypatch, call):
    failing_write(monkeypatch, OSError(28, "No space left on device", "file"), [call])
    with pytest.raises(FleetError, match=r"No space left .* The old one is back\.$"):
        node.change()
    assert (node.is_as_before(), node.starts()) == (True, [])


@pytest.mark.parametrize(("error", "raised"), [(KeyboardInterrupt, KeyboardInterrupt), (OSError, FleetError)])
def test_the_old_files_outlast_a_run_that_could_not_put_them_back(node, monkeypatch, error, raised):
    (node.folder / "fails").touch()
    failing_write(monkeypatch, error, [1, 2] if error is OSError else [1])
    with pytest.raises(raised):
        node.change()
    assert node.toolkit.read_text() != TOOLKIT
    with pytest.raises(FleetError, match=r"The old one is back\.$"):
        node.change()
    assert (node.is_as_before(), node.starts()) == (True, ["new", "old"])


@pytest.mark.parametrize(
    ("name", "program", "script"),
    [
        ("crio", "crio", 'echo password; if grep -rqs nvidia "$2"; then echo bad key >&2; exit 1; fi'),
        ("docker", "dockerd", 'echo password --validate; grep -qs nvidia "${2#*=}" && echo bad key >&2; exit 1'),
    ],
)
def test_what_the_program_refuses_in_a_copy_fails_the_plan(node, name, program, script):
    node.program(program, script)
    with pytest.raises(FleetError, match=f"On a copy of {name}'s configuration, the change fails: bad key"):
        node.planned(name)
    assert (node.drop_in.exists(), (node.folder / "d").exists()) == (False, False)


def test_a_docker_that_cannot_validate_is_not_asked_to(node):
    node.program("dockerd", 'test "$1" = --help')
    assert list(node.planned("docker")[0].files) == [f"{node.folder}/d"]


@pytest.mark.parametrize("by_installer", [False, True])
def test_a_file_keeps_its_link_mode_and_owner(tmp_path, by_installer):
    link, target = tmp_path / "daemon.json", tmp_path / "target"
    owner = (os.geteuid(), os.getegid()) if os.geteuid() else (54321, 54322)
    target.write_text("old")
    target.chmod(0o640)
    os.chown(target, *owner)
    link.symlink_to("target")
    if by_installer:
        with configs.preserved(str(link)):
            link.unlink()
            link.write_text("theirs")
    else:
        configs.write(str(link), "new")
    found = target.stat()
    assert (link.is_symlink(), link.read_text()) == (True, "old" if by_installer else "new")
    assert (found.st_mode & 0o777, found.st_uid, found.st_gid) == (0o640, *owner)
