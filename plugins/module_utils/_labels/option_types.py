"""The types of label_node's options, after Ansible has checked them. A raw option is an `object` until we have."""

from __future__ import annotations

from typing import Literal, TypedDict

from .._records import Facts

MigStrategy = Literal["none", "single", "mixed"]


class Expectations(TypedDict, total=False):
    count: int | None
    nvlinks: int | None
    rdma_ports: int | None
    product: str | None
    # `expect._version` refuses what YAML has read as a decimal number or a boolean.
    driver: str | None
    firmware: str | None


class _Rule(TypedDict):
    label: str


class RuleOption(_Rule, total=False):
    when: str | None
    value: object
    value_from: str | None


class BoardOption(TypedDict, total=False):
    accelerator_type: str
    server_usage: str | None
    board_id: object
    mainboard_id: object
    device_id: object
    subsystem_device_id: object
    chips: object


class MatchOption(TypedDict):
    name: str | None
    addresses: list[str]


class GetLabelOptions(TypedDict):
    node_name: str
    facts: Facts | None
    profiles: list[Literal["fleet", "ascend", "gfd", "hami"]]
    pool: object
    labels: dict[str, object]
    rules: list[RuleOption]
    expect: Expectations | None
    match: MatchOption | None
    xid_classes: dict[str, str] | None
    gfd_mig_strategy: MigStrategy
    master_node: bool | None
    worker_node: bool | None
    noded_label: object
    ansible_run_tags: list[str] | None
    ascend_names: Literal["deployer", "mindcluster26"]
    ascend_boards: list[BoardOption]


class SaveLabelOptions(TypedDict):
    stage_dir: str
    nodes_label: dict[str, object]
    nodes_annotations: dict[str, object] | None


class LabelOptions(TypedDict):
    """The options of the step `label`, besides those that reach the cluster."""

    stage_dir: str
    group_count: int | None
    state: Literal["present", "absent"]
    force: bool
