"""The lab's speed-ups are in use, and a module cannot tell."""

from __future__ import annotations

import json

import pytest

from tests.lab import tools
from tests.lab.sim import machines

pytestmark = pytest.mark.without_cluster
MODULE = """
import ctypes, importlib.util, json, os, sys
from ansible.module_utils.basic import AnsibleModule

module = AnsibleModule({"signal": {"type": "int"}})
if module.params["signal"]:
    os.kill(os.getpid(), module.params["signal"])
seen = {
    "environment": {name: value for name, value in os.environ.items() if not name.startswith("LAB_")},
    "process": [os.getcwd(), os.umask(0), sys.executable, sys.argv[1:], sys.path[1:]],
    "has": [bool(importlib.util.find_spec("yaml")), hasattr(ctypes.CDLL("libnvidia-ml.so.1"), "nvmlInit_v2")],
    "left_over": hasattr(json, "left_over"),
}
json.left_over = os.environ["LEFT_OVER"] = "yes"
module.exit_json(seen=seen, is_forked="loaded_python" in open("/proc/self/cmdline").read())
"""


def test_a_forked_module_is_as_one_that_started_anew(fleet):
    tools.oldest_python()  # without it, nodes have no speed-ups
    node = fleet.add("node", machines.h100(1, has_binding=True))
    (fleet.folder / "library").mkdir()
    (fleet.folder / "library/look.py").write_text(MODULE)

    def look(*flags, **environment):
        return fleet.run("ansible", "node", "-M", "library", "-m", "look", *flags, environment=environment)

    def seen(done, is_forked):
        result = json.loads(done.stdout.partition("node | SUCCESS => ")[2] or pytest.fail(done.stdout))
        assert (done.returncode, result["is_forked"]) == (0, is_forked)
        return result["seen"]

    usual = seen(look(LANG="C.UTF-8"), is_forked=False)  # with its own LANG, Ansible starts anew
    assert [seen(look(), is_forked=True) for _time in range(3)] == [usual] * 3

    for killed in (look("-a", "signal=9", LANG="C.UTF-8"), look("-a", "signal=9")):
        assert (killed.returncode, '"rc": 137' in killed.stdout) == (2, True), killed.stdout

    python = node.folder / "python"
    python.write_text(python.read_text().replace("unset", "umask 057; unset"))
    assert seen(look(), is_forked=False)["process"][1] == 0o057
