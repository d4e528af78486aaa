"""The kubeconfig that the controller sends to the agent."""

from __future__ import annotations

import json
import random
import traceback

import pytest
import yaml
from ansible_collections.accel.fleet.plugins.module_utils._agent.kubernetes.kubeconfig import read_kubeconfig
from ansible_collections.accel.fleet.plugins.module_utils._errors import FleetError
from ansible_collections.accel.fleet.plugins.plugin_utils._agent_kubeconfig import converted
from ansible_collections.accel.fleet.plugins.plugin_utils._roles import node_agent
from ansible_collections.accel.fleet.tests.lab.damage import damaged

TWO = """\
current-context: second
contexts:
- {name: first, context: {cluster: old, user: admin}}
- {name: second, context: {cluster: new, user: agent}}
clusters:
- name: old
  cluster: &shared {server: "https://old", tls-server-name: api, insecure-skip-tls-verify: false}
- name: new
  cluster:
    <<: *shared
    server: https://new:6443
    proxy-url: socks5://me:s3cr3t@gate
users:
- {name: admin, user: {token: s3cr3t-of-admin}}
- name: agent
  user:
    client-key-data: null
    token: >-
      0123
"""
CHOSEN = {
    "server": "https://new:6443",
    "tls-server-name": "api",
    "proxy-url": "socks5://me:s3cr3t@gate",
    "token": "0123",
}


@pytest.mark.parametrize(
    "content", [TWO, f"\ufeff{TWO}", yaml.safe_load(TWO), json.dumps(yaml.safe_load(TWO), indent="\t")]
)
def test_only_the_current_context_is_sent(content):
    assert read_kubeconfig(converted(content)) == CHOSEN
    assert "of-admin" not in converted(content)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("current-context: second", "", "Set its current-context"),
        ("socks5:", "ftp:", "no http, https or socks5"),
        ("@gate", "@gate:port", "no http, https or socks5"),
        ("https://new", "http://new", "no https server"),
        ("s3cr3t-of-admin}", "s3cr3t-of-admin: : }", "not valid YAML at line 14"),
        ("client-key-data: null", "token: s3cr3t", "more than one token"),
        (">-\n      0123", "[s3cr3t]", "token is not text"),
        ("token: >-", "exec: >-", "runs no plugins"),
        (TWO, "/home/s3cr3t/config", "not its path"),
    ],
)
def test_a_refusal_shows_no_secret(old, new, message):
    with pytest.raises(FleetError, match=message) as refusal:
        converted(TWO.replace(old, new))
    assert "s3cr3t" not in "".join(traceback.format_exception(refusal.value))


def test_damaged_text_is_converted_or_refused():
    chance, refused = random.Random(3), 0
    for _trial in range(150):
        try:
            read_kubeconfig(converted(damaged(TWO, chance)))
        except FleetError:
            refused += 1
    assert 0 < refused < 150


def test_the_module_gets_the_converted_text_and_a_removal_needs_none(monkeypatch):
    monkeypatch.setattr(node_agent, "with_runtime", lambda _remote, _module, arguments: arguments)
    assert node_agent.run_module(None, {"kubeconfig_content": TWO}, "")["kubeconfig_content"] == converted(TWO)
    assert "kubeconfig_content" not in node_agent.run_module(None, {"kubeconfig_content": "{", "state": "absent"}, "")
