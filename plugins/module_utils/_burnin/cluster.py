"""The role's work in the cluster: closing Nodes before their burn, and giving them their verdicts after it."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import Any

from .._cluster import burnin_marks
from .._cluster.burnin_marks import Standing
from .._cluster.connect import connect, has_credentials
from .._cluster.matching import match_hosts
from .._cluster.nodes import Nodes
from .._cluster.pods import asks_for_cards, name_of
from .._cluster.reconcile import reconcile
from .._errors import FleetError
from .._wording import some

Record = dict[str, Any]


def mark(options: Mapping[str, Any], check_mode: bool) -> Record:
    """`nodes` has each host's `problem`, and lacks the hosts that have not joined."""
    if options["optional"] and not has_credentials(options):
        return {"changed": False, "nodes": {}, "no_cluster": True}
    hosts = options["hosts"]
    with connect(options) as nodes:
        matched, problems = match_hosts(nodes.list(whole=True), hosts, "burnin_node_name")
        results: Record = {host: {"problem": problem} for host, problem in problems.items()}
        standings = [Standing(**hosts[host]["standing"]) for host in matched]
        work = [(node, partial(burnin_marks.plan, standing=each)) for node, each in zip(matched.values(), standings)]
        outcomes = reconcile(nodes, work, check_mode)
        for host, outcome in zip(matched, outcomes):
            problem = outcome.error
            # Only after the taint, so that no pod can arrive between the look and the burn.
            if not problem and hosts[host]["refuse_allocated"]:
                problem = _allocation(nodes, outcome.before.name)
            results[host] = {"problem": problem}
    changed = sum(outcome.plan.writes and not outcome.error for outcome in outcomes)
    absent = len(hosts) - len(results)
    message = f"{changed} of {len(matched)} Nodes changed." + f" {absent} hosts have not joined." * bool(absent)
    return {"changed": changed > 0, "nodes": results, "msg": message}


def _allocation(nodes: Nodes, name: str) -> str | None:
    try:
        pods = list(filter(asks_for_cards, nodes.pods_on(name)))
    except FleetError as error:
        return str(error)
    named = some([*map(name_of, pods)], 3)
    return f"Its cards are allocated to {named}. Drain the node, or set burnin_force." if pods else None
