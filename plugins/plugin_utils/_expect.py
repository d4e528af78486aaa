"""Reading node_labels_expect, in the same way for every role."""

from __future__ import annotations

from typing import Any

from ..module_utils._labels.expect import check_numbers
from ..module_utils._labels.options import label_options
from ._values import structured, validated


def expectations(value: Any) -> dict[str, Any]:
    given = {"expect": structured(value) or {}}
    expect = dict(validated({"expect": label_options()["expect"]}, given, "node_labels_expect")["expect"])
    check_numbers(expect)
    return expect
