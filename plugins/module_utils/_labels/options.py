"""The options of label_node, which its controller half and its module both check."""

from __future__ import annotations

from typing import Any

from .ascend_boards import Server

REQUIRED_IF = [("step", "get_label", ("node_name",)), ("step", "save_label", ("nodes_label",))]


def label_options() -> dict[str, dict[str, Any]]:
    # Label values are raw, so that a boolean or a decimal is noticed before it becomes text.
    rule = {
        "label": {"type": "str", "required": True},
        "when": {"type": "str"},
        "value": {"type": "raw"},
        "value_from": {"type": "str"},
    }
    board: dict[str, Any] = {name: {"type": "raw"} for name in Server._fields}
    board.update(accelerator_type={"type": "str", "required": True}, server_usage={"type": "str"})
    return {
        "step": {"type": "str", "required": True, "choices": ["get_label", "save_label", "label"]},
        "stage_dir": {"type": "path", "default": "~/.ascend_deployer/dl_yaml/label"},
        # get_label
        "node_name": {"type": "str"},
        "facts": {"type": "dict"},
        "profiles": {"type": "list", "elements": "str", "choices": ["fleet", "ascend", "gfd", "hami"], "default": []},
        "pool": {"type": "raw"},
        "labels": {"type": "dict", "default": {}},
        "rules": {
            "type": "list",
            "elements": "dict",
            "options": rule,
            "mutually_exclusive": [("value", "value_from")],
            "default": [],
        },
        "expect": {
            "type": "dict",
            "options": {
                **{name: {"type": "int"} for name in ("count", "nvlinks", "rdma_ports")},
                **{name: {"type": "raw"} for name in ("driver", "firmware")},
                "product": {"type": "str"},
            },
        },
        "match": {
            "type": "dict",
            "options": {"name": {"type": "str"}, "addresses": {"type": "list", "elements": "str", "default": []}},
        },
        "gfd_mig_strategy": {"type": "str", "choices": ["none", "single", "mixed"], "default": "none"},
        "master_node": {"type": "bool"},
        "worker_node": {"type": "bool"},
        "noded_label": {"type": "raw"},
        "ansible_run_tags": {"type": "list", "elements": "str"},
        "ascend_names": {"type": "str", "choices": ["deployer", "mindcluster26"], "default": "deployer"},
        "ascend_boards": {"type": "list", "elements": "dict", "options": board, "default": []},
        # save_label
        "nodes_label": {"type": "dict"},
        "nodes_annotations": {"type": "dict"},
        # label
        "group_count": {"type": "int", "default": 1},
        "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
        "force": {"type": "bool", "default": False},
    }
