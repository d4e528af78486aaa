"""One number of node_labels_expect, for the defaults of the other roles."""

from __future__ import annotations

DOCUMENTATION = r"""
name: _expected
short_description: Read one number from node_labels_expect (private)
version_added: 0.1.0
author: The accel.fleet maintainers (@accel-fleet)
description: Private to the collection's roles. It may change in any release.
positional: name
options:
  _input:
    description: The expectations, as a dictionary or as text.
    type: raw
    required: true
  name:
    description: The key to read.
    type: str
    required: true
"""

EXAMPLES = r"""
- name: Show the expected number of cards
  ansible.builtin.debug:
    msg: "{{ node_labels_expect | accel.fleet._expected('count') }}"
"""

RETURN = r"""
_value:
  description: The number, or an empty text when it is not set.
  type: raw
"""

from collections.abc import Callable
from typing import Any

from ansible.errors import AnsibleFilterError

from ..module_utils._errors import FleetError
from ..plugin_utils._expect import expectations


def expected(value: Any, name: str) -> Any:
    try:
        number = expectations(value).get(name)
    except FleetError as error:
        raise AnsibleFilterError(str(error)) from None
    return "" if number is None else number


class FilterModule:
    def filters(self) -> dict[str, Callable[..., Any]]:
        return {"_expected": expected}
