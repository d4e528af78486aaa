"""What any user of a node can put into the folders that root's agent reads."""

from __future__ import annotations

import json
import os
import subprocess
import sys

import pytest
from ansible_collections.accel.fleet.plugins.module_utils._agent.install import settings
from ansible_collections.accel.fleet.plugins.module_utils._agent.outputs.publisher import SWITCH, Publisher, StatusFiles
from ansible_collections.accel.fleet.plugins.module_utils._errors import FleetError
from ansible_collections.accel.fleet.plugins.module_utils._holder import slurm_hooks
from ansible_collections.accel.fleet.plugins.module_utils._node import claims, holds
from ansible_collections.accel.fleet.tests.lab.paths import CHECKOUT


def published(folder):
    publisher = Publisher(StatusFiles(str(folder), "192.0.2.1"), folder / "paused", list)
    for _time in range(3):
        publisher.publish()
    return publisher


@pytest.mark.parametrize("word", ["off", "No", "0", False])
def test_the_switch_takes_the_usual_words(tmp_path, word):
    (tmp_path / SWITCH).write_text(json.dumps({"scheduler_status": word}))
    assert published(tmp_path).paused


@pytest.mark.parametrize("make", [os.mkfifo, os.mkdir, lambda path: path.write_text("{scheduler_status: false}")])
def test_a_switch_that_stays_unreadable_is_reported_and_blocks_nothing(tmp_path, make):
    make(tmp_path / SWITCH)
    assert "is not understood" in published(tmp_path).error


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_a_link_leads_root_to_no_private_file(tmp_path, link):
    (tmp_path / "private").write_text('{"type": "secret"}')
    link(tmp_path / "private", tmp_path / "192.0.2.1-7.json")
    StatusFiles(str(tmp_path), "192.0.2.1").close_all("stopped")
    assert json.loads((tmp_path / "192.0.2.1-7.json").read_text())["type"] is None


def test_a_folder_does_not_defeat_a_jobs_prolog_and_is_cleared_away(tmp_path):
    files, job = holds.Files(tmp_path), {"SLURM_JOB_ID": "77"}
    claims.make_folder(files)
    for name in ("slurm-77", "slurm-78/deep"):
        (files.claims / name).mkdir(parents=True)
    (tmp_path / "precious").mkdir()
    (files.claims / "link").symlink_to(tmp_path / "precious")
    slurm_hooks.run("prolog", files, job)
    assert [claim.what for claim in claims.live(files)] == ["Slurm's job 77"]
    slurm_hooks.run("epilog", files, job)
    assert os.listdir(files.claims) == []
    assert (tmp_path / "precious").exists()


@pytest.mark.parametrize("wanted", [True, False])
def test_a_hook_that_was_edited_is_neither_replaced_nor_deleted(tmp_path, wanted):
    slurm_hooks.ensure(tmp_path, tmp_path, True, False)
    hook = tmp_path / "prolog.d/50-accel-fleet"
    hook.write_text(hook.read_text() + "# mine\n")
    with pytest.raises(FleetError, match="changed by hand"):
        slurm_hooks.ensure(tmp_path, tmp_path, wanted, False)
    assert hook.read_text().endswith("# mine\n")


def test_the_command_prints_on_any_terminal_and_passes_on_no_control_code():
    code = "from plugins.module_utils._cli.output import say; say('\\u8bad \\xdf \\x1b[2J')"
    environment = {**os.environ, "PYTHONIOENCODING": "gbk"}
    done = subprocess.run([sys.executable, "-c", code], env=environment, cwd=CHECKOUT, capture_output=True, check=True)
    assert done.stdout.decode("gbk") == "\u8bad ? ?[2J\n"


def test_a_node_without_a_default_route_uses_another(tmp_path):
    (tmp_path / "proc/net").mkdir(parents=True)
    (tmp_path / "proc/net/route").write_text("Iface\nlo 0000007F 00000000 0001 0 0 0 000000FF\n")
    assert settings._node_ip(None, tmp_path) == "127.0.0.1"
