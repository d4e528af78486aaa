"""The user's label rules: JMESPath expressions over the facts, evaluated on the controller."""

from __future__ import annotations

import difflib
from collections.abc import Iterator, Sequence
from dataclasses import fields
from typing import Any, is_typeddict

from ..module_utils import _records
from ..module_utils._errors import FleetError
from ..module_utils._hardware.discover import BACKENDS
from ..module_utils._hardware.nvidia.smi_output import MIG_ENGINES
from ..module_utils._hardware.records import Device
from ..module_utils._labels.option_types import RuleOption
from ..module_utils._labels.syntax import MOST_LABELS, Labels, checked_own_key, checked_value, sanitise

try:
    import jmespath
    from jmespath.exceptions import JMESPathError, JMESPathTypeError
    from jmespath.functions import Functions
except ImportError:
    HAS_JMESPATH = False
else:
    HAS_JMESPATH = True

_LONGEST_EXPRESSION = 16384
_FROM_BUS = {"vendor", "kind", "state", "health", "findings", "family", "pci"}
_RECORDS = (each for each in vars(_records).values() if is_typeddict(each))
# Besides the records' own keys: the vendors in `drivers`, and the engines of a MIG instance.
_FIELDS = {key for record in _RECORDS for key in record.__annotations__} | set(BACKENDS) | set(MIG_ENGINES)
_FROM_DRIVER = {"drivers", *(field.name for field in fields(Device))} - _FROM_BUS


class Rules:
    """Checks every rule when it is built, so that a mistake shows whichever facts it meets."""

    def __init__(self, rules: Sequence[RuleOption]) -> None:
        if len(rules) > MOST_LABELS:
            raise FleetError(f"There are {len(rules)} rules. Give at most {MOST_LABELS}.")
        self._rules = [_Rule(rule, number) for number, rule in enumerate(rules, 1)]

    def __call__(self, facts: _records.Facts, without_driver: bool = False) -> Labels:
        # JMESPath drops nulls, so a sum or a minimum would pass over the cards that no driver describes.
        undecided = {rule.key for rule in self._rules if without_driver and rule.needs_driver}
        values = ((rule.key, rule.value(facts)) for rule in self._rules if rule.key not in undecided)
        return {key: value for key, value in values if value is not None}


class _Rule:
    def __init__(self, rule: RuleOption, number: int) -> None:
        self.key = checked_own_key(rule["label"], f"rule {number}")
        self._where = f"rule {number} ({self.key})"
        self._literal = checked_value("true" if rule.get("value") is None else rule["value"], self._where)
        if any(len(each or "") > _LONGEST_EXPRESSION for each in (rule.get("when"), rule.get("value_from"))):
            raise FleetError(f"{self._where}: an expression has over {_LONGEST_EXPRESSION} characters. Shorten it.")
        # JMESPath has its own idea of truth: 0 is true.
        self._condition = self._compile(rule.get("when")) and self._compile(f"!!({rule['when']})")
        self._source = self._compile(rule.get("value_from"))
        trees = [compiled.parsed for compiled in (self._condition, self._source) if compiled]
        known = _FIELDS | {node["value"] for tree in trees for node in _nodes(tree, "key_val_pair")}
        for name in (node["value"] for tree in trees for node in _nodes(tree, "field") if node["value"] not in known):
            nearest = difflib.get_close_matches(name, sorted(_FIELDS), 1, 0)[0]
            raise FleetError(
                f"{self._where}: the facts have no field {name}. Did you mean {nearest}? If it is text, write it in "
                f"single quotes, as '{name}'."
            )
        self.needs_driver = any(node["value"] in _FROM_DRIVER for tree in trees for node in _nodes(tree, "field"))

    def _compile(self, expression: str | None) -> Any:
        if expression is None:
            return None
        try:
            compiled = jmespath.compile(expression)
            calls = list(_nodes(compiled.parsed, "function_expression"))
        except (JMESPathError, ValueError) as error:
            raise self._invalid(expression, str(error).splitlines()[0].rstrip(":")) from error
        except RecursionError as error:
            raise self._invalid(expression[:80], "it is nested too deeply") from error
        # JMESPath itself checks a function only when it is reached.
        for call in calls:
            name, count = call["value"], len(call["children"])
            signature = Functions.FUNCTION_TABLE.get(name, {}).get("signature")
            if signature is None:
                raise self._invalid(expression, f"there is no function {name}()")
            if count < len(signature) or (count > len(signature) and not signature[-1].get("variadic")):
                raise self._invalid(expression, f"{name}() takes {len(signature)} arguments")
        return compiled

    def _invalid(self, expression: str, cause: str) -> FleetError:
        return FleetError(
            f"{self._where}: {expression!r} is not valid JMESPath: {cause}. Correct it; numbers go in backticks and "
            "text in single quotes."
        )

    def _search(self, compiled: Any, facts: _records.Facts) -> Any:
        try:
            return compiled.search(facts)
        except JMESPathTypeError as error:
            if error.current_value is None:  # this node lacks the value, as a CPU node lacks devices[0]
                return None
            raise self._invalid(
                compiled.expression, f"{error.function_name}() cannot take {error.actual_type}"
            ) from error
        except (JMESPathError, TypeError, ValueError, ArithmeticError, RecursionError) as error:
            raise self._invalid(compiled.expression, str(error)) from error

    def value(self, facts: _records.Facts) -> str | None:
        if self._condition and not self._search(self._condition, facts):
            return None
        if not self._source:
            return self._literal
        value = self._search(self._source, facts)
        if isinstance(value, (list, dict)):
            raise FleetError(
                f"{self._where}: value_from gives a {type(value).__name__}, not one value. Pick one, as with `| [0]`, "
                "or use join()."
            )
        if isinstance(value, bool):
            return str(value).lower()
        if isinstance(value, float) and value.is_integer():
            value = int(value)
        return None if value is None else sanitise(str(value))


def _nodes(tree: Any, kind: str) -> Iterator[dict[str, Any]]:
    if isinstance(tree, dict):
        if tree["type"] == kind:
            yield tree
        for child in tree["children"]:
            yield from _nodes(child, kind)
