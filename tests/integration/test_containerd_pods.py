"""Real containerd 1.7 and 2, asked for pods after our change to each installer's file."""

from __future__ import annotations

import os
import subprocess

import pytest

from plugins.module_utils._errors import FleetError
from plugins.module_utils._provision.journal import Journal
from plugins.module_utils._provision.part import Part
from plugins.module_utils._provision.runtimes import container_runtime, rancher, services
from tests.lab import containerd
from tests.lab import containerd_files as forms

NVIDIA, ASCEND = BOTH = container_runtime.runtimes(["nvidia", "huawei"], {"container_runtime_default": "auto"})
RUNC = (
    f'[{forms.CRI_2}.containerd.runtimes.runc]\nruntime_type = "io.containerd.runc.v2"\noptions.SystemdCgroup = true\n'
)
IMPORTING = 'version = 2\nimports = ["conf.d/runc.toml"]\n'


class Node:
    """A stopped containerd, whose unit names a program that is not on PATH."""

    def __init__(self, major, folder):
        self.major, self.folder, self.config = major, folder, folder / "etc/config.toml"
        self.program = containerd.folder_of(major) / "containerd"
        self.settings = {"container_runtime_containerd_config": str(self.config), "container_runtime_docker_config": ""}
        shown = f"echo LoadState=loaded; echo 'ExecStart={{ path={self.program} ; }}'"
        (folder / "systemctl").write_text(f'#!/bin/sh\ncase "$*" in *containerd.service) {shown};; esac\n')
        (folder / "systemctl").chmod(0o755)
        (folder / "etc/conf.d").mkdir(parents=True)

    def printed(self, *command):
        return subprocess.check_output([self.program, *command], text=True)

    def planned(self):
        (service,) = services.observe(self.settings)
        part = Part("containerd", "add them", files=container_runtime.files_for(service, BOTH))
        services.rehearse([part], [service], BOTH)
        return part, service

    def change(self):
        services.change(*self.planned(), BOTH, self.settings, Journal(self.folder, self.folder))
        assert self.planned()[0].files == {}

    def pods(self, *handlers):
        return containerd.pods(self.major, self.config, handlers, self.folder / "pods")


@pytest.fixture(params=containerd.SUITES, ids="containerd{}".format)
def node(request, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    return Node(request.param, tmp_path)


def check_pods(node, has_systemd, runc="/usr/bin/runc"):
    programs = [ASCEND.program, NVIDIA.program, runc]
    assert node.pods("", "nvidia", "runc") == [(each, has_systemd) for each in programs]


def test_kubeadm(node):
    node.config.write_text(forms.kubeadm(node.printed("config", "default")))
    node.change()
    check_pods(node, True)


@pytest.mark.parametrize("text", [forms.KUBESPRAY, forms.KUBESPRAY_SPOILED], ids=["new", "spoiled"])
def test_kubespray(node, text):
    node.config.write_text(text)
    node.change()
    assert node.config.read_text().count(forms.SPEC) >= 2
    check_pods(node, True, "/usr/local/bin/runc")


def test_dockers_package(node):
    node.config.write_text(forms.DOCKER.replace("[]", '["cri"]'))
    assert not services.observe(node.settings)[0]["is_used"]
    node.config.write_text(forms.DOCKER)
    node.change()
    assert set(forms.DOCKER.splitlines()) < set(node.config.read_text().splitlines())
    check_pods(node, False)


def test_dotted_keys_and_inline_tables(node):
    node.config.write_text(forms.COMPACT)
    node.change()
    check_pods(node, True)


@pytest.mark.parametrize(("name", "has_systemd"), [("k3s", True), ("rke2", False)])
def test_k3s_and_rke2(node, name, has_systemd):
    generated = forms.rancher(node.major + 1, has_systemd)
    service = {"name": name, "config": "/config.toml", "text": generated, "templates": {}}
    (template,) = rancher.files(service, BOTH).values()
    node.config.write_text(template.replace(forms.BASE, generated))
    assert node.pods("ascend", "") == [(ASCEND.program, has_systemd), ("/usr/bin/runc", has_systemd)]


@pytest.mark.parametrize("text", [None, 'disabled_plugins = ["zfs"]\n', "a saved dump"])
def test_other_files_are_taken(node, text):
    if text == "a saved dump":
        node.config.write_text("version = 2\n")
        text = node.printed("--config", node.config, "config", "dump")  # before version 2 it imports itself
    if text:
        node.config.write_text(text)
    node.change()
    assert ASCEND.program in node.printed("--config", node.config, "config", "dump")


@pytest.mark.parametrize(
    ("text", "refusals"),
    [
        (IMPORTING, {1: "a file in its imports overrides the runtime"}),
        (forms.VERSION_1, {2: "containerd config migrate"}),
    ],
    ids=["imports", "version 1"],
)
def test_a_file_that_only_one_version_takes_is_refused_by_the_other_while_planning(node, text, refusals):
    (node.folder / "etc/conf.d/runc.toml").write_text(f"version = 2\n{RUNC}")
    node.config.write_text(text)
    if node.major in refusals:
        with pytest.raises(FleetError, match=refusals[node.major]):
            node.planned()
        assert node.config.read_text() == text
    else:
        node.change()
        check_pods(node, True)
