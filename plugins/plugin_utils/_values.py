"""Values as INI inventories, surveys and `-e key=value` deliver them: as text."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator

from ..module_utils._ansible import Spec
from ..module_utils._errors import FleetError

_MOST_MIB = 1


class _Loader(yaml.SafeLoader):
    """Converts only what keeps its spelling. `on`, `010`, `1.10` and `0000:19:00.0` stay text."""

    yaml_implicit_resolvers: dict[Any, Any] = {}  # noqa: RUF012


for _kind, _pattern in {
    "null": "null|~|",
    "bool": "[Tt]rue|[Ff]alse",
    "int": "0|-?[1-9][0-9]{0,18}",
    "float": r"-?(0|[1-9][0-9]*)\.(0|[0-9]*[1-9])",
}.items():
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_kind}", re.compile(f"(?:{_pattern})$"), None)


def looks_structured(value: Any) -> bool:
    return isinstance(value, str) and value.lstrip().startswith(("[", "{"))


def structured(value: Any) -> Any:
    """Parse a list or dictionary that was written as text. Anything else is left for the option's own check."""
    if not looks_structured(value):
        return value
    if len(value) > _MOST_MIB << 20:
        raise FleetError(f"A setting is over {_MOST_MIB} MiB of text. Shorten it, or write it as YAML in a file.")
    try:
        return yaml.load(str(value), _Loader)
    except (yaml.YAMLError, ValueError, KeyError, AttributeError, RecursionError):  # the others come from !!tags
        return value


def names(value: Any) -> Any:
    value = structured(value)
    return value.replace(",", " ").split() if isinstance(value, str) else value


def by_type(value: Any, option: Mapping[str, Any]) -> Any:
    """Split or parse a value that was given as text, as its option's type requires."""
    if option.get("type") == "list" and option.get("elements") == "str":
        return names(value)
    return structured(value) if option.get("type") in ("list", "dict") else value


def without_empty(arguments: Mapping[str, Any], spec: Spec) -> dict[str, Any]:
    """Return the arguments in their options' types, without the empty ones: surveys send those for what is not set."""
    return {name: by_type(value, spec.get(name, {})) for name, value in arguments.items() if value not in (None, "")}


def as_list(value: Any) -> list[str]:
    """Return the value as a list of texts. A single value stands for a list of one."""
    return [str(each) for each in (value if isinstance(value, list) else [value])]


def validated(spec: Spec, values: Mapping[str, Any], what: str, **rules: Any) -> dict[str, Any]:
    """Check the values as Ansible does, with its defaults and conversions."""
    checked = ArgumentSpecValidator(spec, **rules).validate(values)
    if checked.error_messages:
        raise FleetError(f"Invalid {what}: {'; '.join(dict.fromkeys(checked.error_messages)).rstrip('.')}.")
    return dict(checked.validated_parameters)


def local_path(value: Any) -> Path:
    """Return a path on the controller, counted from the directory in which Ansible was started."""
    return Path(os.path.abspath(os.path.expanduser(str(value))))
