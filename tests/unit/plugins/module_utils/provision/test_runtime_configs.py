"""Each container runtime's configuration."""

from __future__ import annotations

import json
import random

import pytest
from ansible_collections.accel.fleet.plugins.module_utils._errors import FleetError
from ansible_collections.accel.fleet.plugins.module_utils._provision.runtimes import runtime_configs
from ansible_collections.accel.fleet.plugins.module_utils._provision.runtimes.runtime_configs import Runtime
from ansible_collections.accel.fleet.tests.lab.damage import cuts, damaged, misshapen, refusals
from ansible_collections.accel.fleet.tests.lab.toml import parsed

NVIDIA = Runtime("nvidia", "/usr/bin/nvidia-container-runtime", False)
ASCEND = Runtime("ascend", "/usr/local/Ascend/Ascend-Docker-Runtime/ascend-docker-runtime", True)
TABLES = {
    1: "cri",
    2: "io.containerd.grpc.v1.cri",
    3: "io.containerd.cri.v1.runtime",
    4: "io.containerd.cri.v1.runtime",
}


def config(version, quote='"'):
    cri = f"plugins.{quote}{TABLES[version]}{quote}"
    version_line = f"version = {version}" if version > 1 else ""
    return (
        f"# ours\n{version_line}\nimports = [\n  'conf.d/*.toml', # [not a table]\n]\n"
        f"[{cri}]\n  enable_cdi = false # why\n[{cri}.containerd.runtimes.runc.options]\n  SystemdCgroup = true"
    )


def configured(text, dump, runtime=NVIDIA):
    return runtime_configs.containerd({"config": "file", "text": text, "dump": dump}, [runtime]).get("file")


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("version", TABLES)
def test_containerds_table_follows_the_files_version_and_the_cgroup_driver_is_kept(version, newline):
    text = config(version).replace("\n", newline)
    new = configured(text, config(3, "'"))  # as containerd 2 prints it, whatever the file's version
    expected = parsed(text)
    cri = expected["plugins"][TABLES[version]]
    options = {"BinaryName": NVIDIA.program, "SystemdCgroup": True}
    cri["containerd"]["runtimes"]["nvidia"] = {"runtime_type": "io.containerd.runc.v2", "options": options}
    cri["enable_cdi"] = True
    assert (parsed(new), new.count("#"), new.count("\n")) == (expected, 3, new.count(newline))
    assert configured(new, new) is None


@pytest.mark.parametrize("text", [None, "", "# nothing yet\n"])
def test_a_new_file_keeps_runc(text):
    new = parsed(configured(text, "", ASCEND))
    own = new["plugins"][TABLES[2]]["containerd"]
    assert (new["version"], list(own["runtimes"]), own["default_runtime_name"]) == (2, ["runc", "ascend"], "ascend")


def test_docker_keeps_the_users_settings():
    own = {"data-root": "/数据", "features": {"buildkit": True}, "runtimes": {"kata": {"path": "kata"}}}
    (new,) = runtime_configs.docker({"config": "file", "text": json.dumps(own)}, [NVIDIA]).values()
    runtimes = {**own["runtimes"], "nvidia": {"path": NVIDIA.program}}
    assert json.loads(new) == {**own, "features": {"buildkit": True, "cdi": True}, "runtimes": runtimes}
    assert runtime_configs.docker({"config": "file", "text": new}, [NVIDIA]) == {}
    for broken in ("{", "[]", '{"runtimes": {"nvidia": 1}}'):
        with pytest.raises(FleetError, match="Correct it first"):
            runtime_configs.docker({"config": "file", "text": broken}, [NVIDIA])


@pytest.mark.parametrize(("name", "version", "template"), [("k3s", 2, "config.toml"), ("rke2", 3, "config-v3.toml")])
def test_k3s_and_rke2_get_settings_and_templates_and_their_own_file_is_never_written(name, version, template):
    service = {"name": name, "config": "/etc/config.toml", "text": config(version), "templates": {}}
    assert runtime_configs.rancher(service, [NVIDIA]) == {}
    default = runtime_configs.rancher(service, [NVIDIA._replace(is_default=True)])
    assert default == {f"/etc/rancher/{name}/config.yaml.d/50-accel-fleet.yaml": "default-runtime: nvidia\n"}
    path, text = runtime_configs.rancher(service, [ASCEND]).popitem()
    generated = text.replace('{{ template "base" . }}', service["text"])
    runtimes = parsed(generated)["plugins"][TABLES[version]]["containerd"]["runtimes"]
    assert (path, runtimes["ascend"]["options"]["BinaryName"]) == (f"/etc/{template}.tmpl", ASCEND.program)
    assert runtime_configs.rancher({**service, "text": generated}, [ASCEND]) == {}


def test_a_new_runtime_gets_the_users_settings_for_runc():
    text = f'{config(2)}\n[plugins."{TABLES[2]}".containerd.runtimes.runc]\nbase_runtime_spec = "/etc/limits.json"\n'
    runtimes = parsed(configured(text, text, ASCEND))["plugins"][TABLES[2]]["containerd"]["runtimes"]
    assert runtimes["ascend"]["base_runtime_spec"] == "/etc/limits.json"


@pytest.mark.parametrize("name", ["containerd", "rancher", "docker"])
def test_a_damaged_configuration_is_edited_or_refused(name):
    chance = random.Random(1)
    whole = '{"features": {"a": true}, "runtimes": {"nvidia": {"path": "b"}}}' if name == "docker" else config(2)
    texts = [*cuts(whole, chance), *(damaged(whole, chance) for _trial in range(200))]
    texts += [misshapen(whole, chance) for _trial in range(100 if name == "docker" else 0)]

    def edit(text):
        service = {"name": "k3s", "config": "config.toml", "text": text, "dump": text, "templates": {}}
        assert getattr(runtime_configs, name)(service, [NVIDIA, ASCEND])

    assert refusals(edit, texts, FleetError) < len(texts)
