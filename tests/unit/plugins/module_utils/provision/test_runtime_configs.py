"""Each container runtime's configuration. test_containerd_pods.py puts containerd's to the real program."""

from __future__ import annotations

import json
import random

import pytest
from ansible_collections.accel.fleet.plugins.module_utils._errors import FleetError
from ansible_collections.accel.fleet.plugins.module_utils._provision.runtimes import (
    container_runtime,
    containerd,
    crio,
    docker,
    rancher,
)
from ansible_collections.accel.fleet.plugins.module_utils._provision.runtimes.records import Runtime
from ansible_collections.accel.fleet.tests.lab import containerd_files as forms
from ansible_collections.accel.fleet.tests.lab.damage import cuts, damaged, misshapen, refusals
from ansible_collections.accel.fleet.tests.lab.toml import parsed

NVIDIA = Runtime("nvidia", "/usr/bin/nvidia-container-runtime", False)
ASCEND = Runtime("ascend", "/usr/local/Ascend/Ascend-Docker-Runtime/ascend-docker-runtime", True)
DEFAULT_NVIDIA = NVIDIA._replace(is_default=True)
TABLES = {
    1: "cri",
    2: "io.containerd.grpc.v1.cri",
    3: "io.containerd.cri.v1.runtime",
    4: "io.containerd.cri.v1.runtime",
}
SHIM = "io.containerd.runc.v2"


def config(version, options="SystemdCgroup = true"):
    cri = f'plugins."{TABLES[version]}"'
    version_line = f"version = {version}" if version > 1 else ""
    return (
        f"# ours\n{version_line}\nimports = [\n  'conf.d/*.toml', # [not a table]\n]\n"
        f"[{cri}]\n  enable_cdi = false # why\n[{cri}.containerd.runtimes.runc.options]\n  {options}"
    )


def configured(text, dump, runtime=NVIDIA):
    return containerd.files({"config": "file", "text": text, "dump": dump}, [runtime]).get("file")


def runtimes_in(text, version=2):
    return parsed(text)["plugins"][TABLES[version]]["containerd"]["runtimes"]


@pytest.mark.parametrize(("version", "dumped"), [(1, 2), (2, 2), (2, 3), (3, 3), (4, 4)])
def test_containerds_table_follows_the_files_version_and_the_cgroup_driver_is_kept(version, dumped):
    new, expected = configured(config(version), config(dumped)), parsed(config(version))
    cri = expected["plugins"][TABLES[version]]
    options = {"BinaryName": NVIDIA.program, "SystemdCgroup": True}
    cri["containerd"]["runtimes"]["nvidia"] = {"runtime_type": SHIM, "options": options}
    cri["enable_cdi"] = True
    assert (parsed(new), new.count("#")) == (expected, 3)


@pytest.mark.parametrize(
    ("options", "on_1", "on_2"),
    [
        ("systemdCgroup = true", True, True),
        ("systemdcgroup = true", True, True),
        ("SystemdCGroup = true", False, True),
        ("SystemdCgroup = false\nsystemdCgroup = true", False, True),
        ("SYSTEMDCGROUP = false\nSystemdCgroup = true", True, True),
    ],
)
def test_an_options_spelling_counts_as_in_each_containerd(options, on_1, on_2):
    for dumped, expected in ((2, on_1), (3, on_2)):
        new = configured(config(2, options), config(dumped, options))
        assert runtimes_in(new)["nvidia"]["options"] == {"BinaryName": NVIDIA.program, "SystemdCgroup": expected}


@pytest.mark.parametrize(("default", "is_mended"), [("runc", True), ("nvidia", False)])
def test_a_runtime_without_systemds_cgroups_is_mended_unless_all_pods_run_with_it(default, is_mended):
    own = f'[{forms.CRI_2}.containerd]\ndefault_runtime_name = "{default}"\n'
    own += 'runtimes.nvidia.options.binaryName = "/opt/nvidia-container-runtime"\n'
    dump = parsed(f"version = 2\n{own}runtimes.runc.options.SystemdCgroup = true")
    found = {path[-1]: value for path, value in containerd.missing(dump, [NVIDIA]).items()}
    mended = {"binaryName": None, "BinaryName": "/opt/nvidia-container-runtime", "SystemdCgroup": True}
    assert found == (mended if is_mended else {})


def test_a_runtime_takes_after_runc_where_the_default_is_a_virtual_machine():
    text = forms.KUBESPRAY.replace('default_runtime_name = "runc"', 'default_runtime_name = "kata"')
    text += f'[{forms.CRI_2}.containerd.runtimes.kata]\nruntime_type = "io.containerd.kata.v2"\nsnapshotter = "a"\n'
    options = {"BinaryName": NVIDIA.program, "SystemdCgroup": True}
    expected = {"runtime_type": SHIM, "base_runtime_spec": forms.SPEC, "options": options}
    assert runtimes_in(configured(text, text))["nvidia"] == expected


@pytest.mark.parametrize("text", [None, "", "# nothing yet\n", "disabled_plugins = []\n[plugins]\n"])
def test_a_file_without_settings_gets_version_2_and_keeps_runc(text):
    new = configured(text, config(3), ASCEND)
    assert (parsed(new)["version"], list(runtimes_in(new))) == (2, ["runc", "ascend"])


def test_a_containerd_without_kubernetes_interface_is_refused_when_named():
    with pytest.raises(FleetError, match="Take cri out of its disabled_plugins"):
        container_runtime.files_for(
            {"name": "containerd", "config": "file", "problem": None, "is_used": False}, [NVIDIA]
        )


def test_the_socket_is_found_in_each_version():
    texts = ['grpc.address = "/a"', 'plugins."io.containerd.server.v1.grpc".address = "/b"', ""]
    assert [containerd.address(parsed(each)) for each in texts] == ["/a", "/b", "/run/containerd/containerd.sock"]


def test_docker_keeps_the_users_settings():
    own = {"data-root": "/数据", "features": {"buildkit": True}, "runtimes": {"kata": {"path": "kata"}}}
    (new,) = docker.files({"config": "file", "text": json.dumps(own)}, [NVIDIA]).values()
    runtimes = {**own["runtimes"], "nvidia": {"path": NVIDIA.program}}
    assert json.loads(new) == {**own, "features": {"buildkit": True, "cdi": True}, "runtimes": runtimes}
    assert docker.files({"config": "file", "text": new}, [NVIDIA]) == {}
    for broken in ("{", "[]", '{"runtimes": {"nvidia": 1}}'):
        with pytest.raises(FleetError, match="Correct it first"):
            docker.files({"config": "file", "text": broken}, [NVIDIA])


@pytest.mark.parametrize(("name", "version", "template"), [("k3s", 2, "config.toml"), ("rke2", 3, "config-v3.toml")])
def test_k3s_and_rke2_get_settings_and_templates_and_their_own_file_is_never_written(name, version, template):
    service = {"name": name, "config": "/etc/config.toml", "text": forms.rancher(version, True), "templates": {}}
    assert (rancher.files(service, [NVIDIA]), rancher.is_in_effect(service, [NVIDIA])) == ({}, True)
    default = {f"/etc/rancher/{name}/config.yaml.d/50-accel-fleet.yaml": "default-runtime: nvidia\n"}
    assert rancher.files(service, [DEFAULT_NVIDIA]) == default
    assert not rancher.is_in_effect(service, [DEFAULT_NVIDIA])
    ((path, text),) = rancher.files(service, [ASCEND]).items()
    assert path == f"/etc/{template}.tmpl"
    assert rancher.files({**service, "templates": {path: text}}, [ASCEND]) == {}
    restarted = {**service, "text": text.replace(forms.BASE, service["text"])}
    assert (rancher.files(restarted, [ASCEND]), rancher.is_in_effect(restarted, [ASCEND])) == ({}, True)
    with pytest.raises(FleetError, match="has a runtime ascend that does not run"):
        rancher.files({**service, "text": restarted["text"].replace(ASCEND.program, "/other")}, [ASCEND])


OURS, PACKAGED = "/etc/crio/crio.conf.d/99-accel-fleet.conf", "/etc/crio/crio.conf.d/10-crio.conf"
CONMON = "/usr/libexec/crio/conmon"
HANDLERS = "".join(
    f'[crio.runtime.runtimes.{name}]\nruntime_path = "/usr/libexec/crio/{name}"\nruntime_root = "/run/{name}"\n'
    f'monitor_path = "{CONMON}"\n'
    for name in ("crun", "runc")
)
TOOLKIT = '# theirs\n[nvidia-container-runtime]\nruntimes = ["runc", "crun"]\n'


def crio_with(drop_ins=None, built_in="crun", **others):
    service = {"config": crio.CONFIG, "text": None, "dump": f'# default_runtime = "{built_in}"\n', "has_runc": True}
    return {**service, "drop_ins": {PACKAGED: HANDLERS, **(drop_ins or {})}, "toolkit_text": TOOLKIT, **others}


def applied(service, files):
    drop_ins = {**service["drop_ins"], OURS: files[OURS]}
    return {**service, "drop_ins": drop_ins, "toolkit_text": files.get(crio.TOOLKIT_CONFIG, service["toolkit_text"])}


@pytest.mark.parametrize("built_in", ["crun", "runc"])
def test_nvidias_runtime_takes_after_crios_default_and_wraps_its_program(built_in):
    service = crio_with(built_in=built_in)
    files = crio.files(service, [NVIDIA])
    handler = {"runtime_path": NVIDIA.program, "runtime_type": "oci", "monitor_path": CONMON}
    runtimes = {"nvidia": {**handler, "runtime_root": f"/run/{built_in}"}}
    assert parsed(files[OURS]) == {"crio": {"runtime": {"runtimes": runtimes}}}
    assert files[crio.TOOLKIT_CONFIG] == TOOLKIT.replace('["', f'["/usr/libexec/crio/{built_in}", "')
    service = applied(service, files)
    assert crio.files(service, [NVIDIA]) == {}

    later = crio.files(service, [DEFAULT_NVIDIA])
    assert parsed(later[OURS]) == {"crio": {"runtime": {"default_runtime": "nvidia", "runtimes": runtimes}}}
    service = applied(service, later)
    assert crio.files(service, [DEFAULT_NVIDIA]) == {}
    reinstalled = crio.files({**service, "toolkit_text": TOOLKIT}, [DEFAULT_NVIDIA])
    assert reinstalled == {crio.TOOLKIT_CONFIG: files[crio.TOOLKIT_CONFIG]}


def test_a_runtime_that_the_user_has_given_crio_is_kept():
    own = {f"{PACKAGED}2": f'[crio.runtime.runtimes.nvidia]\nruntime_path = "{NVIDIA.program}"'}
    assert crio.files(crio_with(own), [NVIDIA]) == {}


def test_ascends_runtime_replaces_runc_in_crio_or_stands_beside_crun():
    service = crio_with({f"{PACKAGED}2": 'crio.runtime.default_runtime = "runc"'})
    files = crio.files(service, [ASCEND])
    found = parsed(files[OURS])["crio"]["runtime"]
    assert (found["default_runtime"], found["runtimes"]["ascend"]["runtime_root"]) == ("ascend", "/run/runc")
    assert (list(files), crio.files(applied(service, files), [ASCEND])) == ([OURS], {})
    beside = parsed(crio.files(crio_with(), [ASCEND._replace(is_default=False)])[OURS])["crio"]["runtime"]
    assert (list(beside), beside["runtimes"]["ascend"]["runtime_root"]) == (["runtimes"], "/run/ascend")


@pytest.mark.parametrize(
    ("later", "has_runc", "runtime", "message"),
    [
        ("", True, ASCEND, "cannot take over the containers that CRI-O runs with /usr/libexec/crio/crun"),
        ("", False, ASCEND, "Install runc"),
        ('crio.runtime.default_runtime = "runc"', True, DEFAULT_NVIDIA, "zz sets default_runtime after"),
        ('crio.runtime.runtimes.nvidia.runtime_path = "/a"', True, NVIDIA, "zz gives nvidia another program"),
        ('crio.runtime.runtimes.crun.runtime_type = "vm"', True, NVIDIA, "not of the type oci"),
        ("[crio", True, NVIDIA, "zz is not TOML"),
    ],
)
def test_what_crio_would_not_run_is_refused(later, has_runc, runtime, message):
    with pytest.raises(FleetError, match=message):
        crio.files(crio_with({"/etc/crio/crio.conf.d/zz": later}, has_runc=has_runc), [runtime])


@pytest.mark.parametrize("editor", [containerd, rancher, docker, crio], ids=lambda each: each.__name__.split(".")[-1])
def test_a_damaged_configuration_is_edited_or_refused(editor):
    chance = random.Random(1)
    wholes = {docker: '{"features": {"a": true}, "runtimes": {"nvidia": {"path": "b"}}}', crio: HANDLERS}
    whole = wholes.get(editor, config(2))
    texts = [*cuts(whole, chance), *(damaged(whole, chance) for _trial in range(60))]
    texts += [misshapen(whole, chance) for _trial in range(100 if editor is docker else 0)]

    def edit(text):
        service = {**crio_with(), "name": "k3s", "drop_ins": {}, "text": text, "dump": text, "templates": {}}
        assert editor.files(service, [NVIDIA, ASCEND._replace(is_default=False)])

    assert 0 < refusals(edit, texts, FleetError) < len(texts)
