"""The get_label step, which is computed on the controller from a host's facts."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, cast

from ansible.module_utils.basic import missing_required_lib
from ansible.utils.display import Display

from ..module_utils._ansible import discovery_options, state_options
from ..module_utils._cluster.marks import Shown
from ..module_utils._cluster.matching import Hints
from ..module_utils._errors import FleetError
from ..module_utils._hardware.tables.actions import xid_overrides
from ..module_utils._labels import ascend
from ..module_utils._labels.option_types import GetLabelOptions
from ..module_utils._labels.options import REQUIRED_IF, label_options
from ..module_utils._labels.profiles import decide
from ..module_utils._labels.stage import stage_annotations
from ..module_utils._records import Facts
from ..module_utils._wording import message
from ._cluster import option_names
from ._rules import HAS_JMESPATH, Rules
from ._values import looks_structured, validated, without_empty

_STRUCTURES = {"labels": dict, "rules": list, "expect": dict, "ascend_boards": list, "xid_classes": dict}


def get_label(
    arguments: Mapping[str, Any],
    gather: Callable[[dict[str, Any]], dict[str, Any]],
    worker_if_ascend: bool = False,
    warn: Callable[[str], None] | None = None,
) -> dict[str, Any]:
    """Return the task's result. `gather` runs gpu_facts on the host. A FleetError blames the options."""
    options = _validated(arguments)
    if options["rules"] and not HAS_JMESPATH:
        raise FleetError(missing_required_lib("jmespath", reason="for rules"))
    xid_overrides(options["xid_classes"])
    rules = Rules(options["rules"])
    result: dict[str, Any] = {"changed": False, "ansible_facts": {}}
    if options["facts"] is None:
        wanted = {**discovery_options(), **state_options()}
        asked = {name: arguments[name] for name in wanted if name in arguments}
        nvlinks = without_empty({"expected_nvlinks": (options["expect"] or {}).get("nvlinks")}, wanted)
        result = gather({**nvlinks, **without_empty(asked, wanted)})
        if result.get("failed"):
            return result
    facts: Facts = result["ansible_facts"].get("accelerators", options["facts"])
    try:
        if worker_if_ascend and ascend.chips(facts):
            options["worker_node"] = True
        decision = decide(facts, options, rules)
        status = Shown.of(facts.get("burnin"), facts.get("service"), is_fresh=options["facts"] is None)
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        if options["facts"] is None:
            raise
        raise FleetError(
            f"facts is not as gpu_facts gives it ({error!r}). Pass ansible_facts.accelerators unchanged."
        ) from error

    name, match = options["node_name"], options["match"]
    host = facts.get("host")
    hostname = host.get("hostname") if host else None
    hints = Hints(match["name"], [hostname] if hostname else [], match["addresses"]) if match else Hints()
    if facts.get("burnin") and not (status.verdict or status.failure):
        decision.warnings.append(f"Its burn-in label and taints are left as they are. {facts['burnin']['reason']}")
    for warning in decision.warnings:
        (warn or Display().warning)(message(f"{name}: {warning}"))
    result["ansible_facts"].update(
        node_label={name: decision.labels},
        node_label_annotations={name: stage_annotations(decision.probe, hints, status)},
    )
    return result


def _validated(arguments: Mapping[str, Any]) -> GetLabelOptions:
    # Cluster options may arrive through module_defaults, and mean nothing to this step.
    unused = option_names()
    relevant = {name: value for name, value in arguments.items() if name not in unused and value is not None}
    spec = {**label_options(), **discovery_options(), **state_options()}
    relevant = without_empty(relevant, spec)
    for name in sorted(relevant.keys() & _STRUCTURES.keys()):
        _check_shape(name, relevant[name])
    checked = cast(
        GetLabelOptions, validated(spec, relevant, "options of accel.fleet.label_node", required_if=REQUIRED_IF)
    )
    if not checked["node_name"].strip():
        raise FleetError("node_name is empty. Give the Node's name.")
    return checked


def _check_shape(name: str, value: Any) -> None:
    """Refuse what Ansible's validator would crash on, or explain badly."""
    if looks_structured(value):
        raise FleetError(f"{name} is text that is neither JSON nor YAML. Check its brackets and quotes.")
    if isinstance(value, list) and _STRUCTURES[name] is dict:
        raise FleetError(f"{name} is a list. Write it as {{key: value}}.")
    if isinstance(value, list) and not all(isinstance(entry, (Mapping, str)) for entry in value):
        raise FleetError(f"{name} has an entry that is empty or no dictionary. Write each as {{key: value}}.")
