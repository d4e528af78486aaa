"""The role bootstrap's decisions. Its scripts meet real hosts in the integration tests."""

from __future__ import annotations

import hashlib
import io
import re
import tarfile

import pytest
from ansible_collections.accel.fleet.plugins.plugin_utils._roles.bootstrap import TABLE
from ansible_collections.accel.fleet.plugins.plugin_utils._run.remote import ShellOutput
from ansible_collections.accel.fleet.plugins.plugin_utils._run.step import Play, Step
from ansible_collections.accel.fleet.plugins.plugin_utils._settings import Settings
from ansible_collections.accel.fleet.tests.lab.paths import CHECKOUT

X86, ARM = (b"\x7fELF" + bytes(14) + machine for machine in (b"\x3e\x00", b"\xb7\x00"))
OLD = ["path|/usr/local/bin:/usr/bin", "found|/usr/bin/python3|/usr/bin/python3", "python|/usr/bin/python3|3.7.9|"]
NAMES = ["python3.13", "python3.12", "python3.11", "python3.9", "/usr/bin/python3"]


class Shell:
    """Gives every script the same lines, after a login's banner."""

    def __init__(self, *lines, machine="x86_64", user=0):
        self.lines, self.sent = [*lines, f"node|{machine}|{user}", "unpacked", "linked"], []

    def shell(self, _script, _become=True):
        return ShellOutput(0, "Welcome|home\r\n" + "".join(f"accel-fleet|{line}\r\n" for line in self.lines), "")

    def send(self, files):
        self.sent += files.values()
        return "/sent"


def archive(path, name="python/bin/python3.11", content=X86):
    with tarfile.open(path, "w:gz") as packed:
        member = tarfile.TarInfo(name)
        member.size = len(content)
        packed.addfile(member, io.BytesIO(content))
    return {"bootstrap_archive": str(path), "bootstrap_sha256": hashlib.sha256(path.read_bytes()).hexdigest()}


def take(folder, remote, name="ensure", check_mode=False, **variables):
    settings = Settings({"ansible_interpreter_python_fallback": NAMES, **variables})
    step = Step("a", "a", settings, remote, Play(["a"], ["a"], ["a"]), folder / "scratch", print, print, check_mode)
    result = TABLE.take(name, step)
    return result if name == "conclude" else TABLE.store(step).host("a")


@pytest.mark.parametrize("check_mode", [False, True])
@pytest.mark.parametrize(
    ("packed", "changes", "cause"),
    [
        ({}, {"bootstrap_sha256": "0" * 64}, "Download the file again"),
        ({}, {"bootstrap_sha256": ""}, "has no SHA-256"),
        ({}, {"bootstrap_sha256": ["a"]}, "Give a text, or a dictionary"),
        ({}, {"bootstrap_archive": "/no/such.tar.gz"}, "Cannot use /no/such.tar.gz"),
        ({}, {"bootstrap_archive": "https://me:secret@example.com/p.tgz"}, "^bootstrap_archive is a URL[^@]*$"),
        ({}, {"bootstrap_archive": {"arm64": "a"}, "bootstrap_sha256": {"aarch64": "0" * 64}}, "no build for x86_64"),
        ({}, {"bootstrap_dir": "/opt/my python"}, "without spaces"),
        ({}, {"bootstrap_dir": "/"}, "Give a full path"),
        ({"content": ARM}, {}, "is built for aarch64, and the node is x86_64"),
        ({"content": b"\xcf\xfa\xed\xfe"}, {}, "holds no Linux program"),
        ({"name": "python/bin/python3.8"}, {}, "holds Python 3.8"),
        ({"name": "../bin/python3.11"}, {}, "would write outside"),
    ],
)
def test_a_bad_build_is_never_sent(tmp_path, packed, changes, cause, check_mode):
    node = Shell(*OLD)
    host = take(tmp_path, node, check_mode=check_mode, **{**archive(tmp_path / "p.tgz", **packed), **changes})
    assert re.search(cause, host.problem), host.problem
    assert (node.sent, host.changed, host.is_usable) == ([], False, False)


def test_a_cut_archive_is_refused(tmp_path):
    path = tmp_path / "p.tgz"
    archive(path)
    path.write_bytes(path.read_bytes()[:40])
    variables = {"bootstrap_archive": str(path), "bootstrap_sha256": hashlib.sha256(path.read_bytes()).hexdigest()}
    assert "cannot be read as a tar archive" in take(tmp_path, Shell(*OLD), **variables).problem


def test_each_architecture_gets_its_own_build(tmp_path):
    builds = {"x86_64": archive(tmp_path / "x86.tgz"), "aarch64": archive(tmp_path / "arm.tgz", content=ARM)}
    variables = {name: {machine: each[name] for machine, each in builds.items()} for name in builds["x86_64"]}
    for machine, build in builds.items():
        node = Shell(*OLD, machine=machine)
        assert take(tmp_path, node, **variables).source == "archive"
        assert list(map(str, node.sent)) == [build["bootstrap_archive"]]


@pytest.mark.parametrize(
    ("lines", "version", "variables", "is_linked"),
    [
        ([], "3.11.2", {}, True),
        ([], "3.11.2", {"ansible_python_interpreter": "auto_silent"}, True),
        ([], "3.11.2", {"ansible_python_interpreter": "/usr/bin/python3"}, False),
        ([], "3.11.2", {"bootstrap_link": "false"}, False),
        ([], "3.14.0", {}, False),  # discovery does not know the name
        (["found|python3.11|/usr/bin/python3.11"], "3.11.2", {}, False),  # it would hide that one
        (["found|python3.12|/usr/bin/python3.12"], "3.11.2", {}, False),  # that one would still come first
        (["path|/usr/bin"], "3.11.2", {}, False),
    ],
)
def test_a_link_is_made_only_where_it_helps_and_hides_nothing(tmp_path, lines, version, variables, is_linked):
    host = take(tmp_path, Shell(*lines, *OLD, f"python|/opt/py/bin/python3|{version}|"), **variables)
    assert (host.problem, host.changed, host.needs_inventory) == (None, is_linked, not is_linked)
    assert host.python == ("/usr/local/bin/python3.11" if is_linked else "/opt/py/bin/python3")


def test_without_a_way_the_message_has_every_cause(tmp_path):
    problem = take(tmp_path, Shell(*OLD, "failed|dnf|No answer within 300 s.", machine="aarch64")).problem
    assert re.search("python3 is 3.7.9.*dnf said: No answer.*build for aarch64 in bootstrap_archive", problem)
    assert "needs root: run with -b" in take(tmp_path, Shell(*OLD, user=1000)).problem


def test_an_extra_variable_that_names_the_old_python_fails_the_host(tmp_path):
    node, named = Shell(*OLD, "python|/opt/py/bin/python3|3.9.1|"), {"ansible_python_interpreter": "/usr/bin/python3"}
    take(tmp_path, node, **named)
    assert "Leave it out, or set it to /opt/py/bin/python3." in take(tmp_path, node, "conclude", **named)["msg"]


@pytest.mark.parametrize("module", sorted(CHECKOUT.glob("plugins/modules/*.py")), ids=lambda path: path.stem)
def test_a_module_first_imports_the_file_that_refuses_an_old_python(module):
    assert re.findall(r"^from \.\.module_utils\.(\S+)", module.read_text(), re.M)[:1] in ([], ["_ansible"])
