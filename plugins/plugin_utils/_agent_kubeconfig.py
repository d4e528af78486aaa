"""Converting the agent's kubeconfig on the controller, which has a YAML parser, to JSON for the node."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Hashable, Mapping
from typing import Any

import yaml

from ..module_utils._agent.kubernetes import kubeconfig
from ..module_utils._errors import FleetError


class _Loader(yaml.SafeLoader):
    """Keeps a token of digits as it is spelt, and refuses a setting that is given twice."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":bool", ":merge"))]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        for name in kubeconfig.KEYS:
            if len({str(value.value) for key, value in node.value if key.value == name}) > 1:
                raise FleetError(f"The kubeconfig has more than one {name} in one entry. Remove the others.")
        return super().construct_mapping(node, deep)


def converted(content: object) -> str:
    """Return the cluster and the user of the current context. `content` is text or a dictionary."""
    document = content if isinstance(content, Mapping) else _parsed(str(content).removeprefix("\ufeff"))
    return kubeconfig.as_json(kubeconfig.from_document(document))


def _parsed(text: str) -> object:
    with contextlib.suppress(ValueError, RecursionError):
        return json.loads(text)  # YAML would refuse its tabs
    try:
        return yaml.load(text, _Loader)
    except (yaml.YAMLError, ValueError, KeyError, AttributeError, TypeError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f" at line {mark.line + 1}" if mark else ""
    # Outside the handler, because the parser's own message quotes the line, and Ansible shows an error's context.
    raise FleetError(f"kubeconfig_content is not valid YAML{where}. Check it with kubectl config view.")
