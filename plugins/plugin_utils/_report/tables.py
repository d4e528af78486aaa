"""CSV and JUnit XML, in which every value is text."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple
from xml.etree import ElementTree

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


class Case(NamedTuple):
    name: str
    outcome: str | None  # failure or error
    lines: Sequence[str]


def _plain(text: Any) -> str:
    return _NOT_IN_XML.sub("\ufffd", str(text))


def _cell(value: Any) -> Any:
    """A spreadsheet would run a text that starts like a formula."""
    if not isinstance(value, str):
        return value
    return ("'" if re.match(r"[\t\r]|\s*[=+@-]", value) else "") + _plain(value)


def csv_text(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows([columns, *([_cell(value) for value in row] for row in rows)])
    return text.getvalue()


def junit(name: str, suites: Mapping[str, Sequence[Case]]) -> bytes:
    def counts(cases: Sequence[Case]) -> dict[str, str]:
        outcomes = [case.outcome for case in cases]
        return {"tests": str(len(cases)), **{f"{each}s": str(outcomes.count(each)) for each in ("failure", "error")}}

    everything = [case for cases in suites.values() for case in cases]
    root = ElementTree.Element("testsuites", counts(everything), name=_plain(name))
    for suite_name, cases in suites.items():
        suite = ElementTree.SubElement(root, "testsuite", counts(cases), name=_plain(suite_name))
        for case in cases:
            element = ElementTree.SubElement(suite, "testcase", classname=_plain(suite_name), name=_plain(case.name))
            if case.lines:
                attributes = {"message": _plain(case.lines[0])} if case.outcome else {}
                said = ElementTree.SubElement(element, case.outcome or "system-out", attributes)
                said.text = _plain("\n".join(case.lines))
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)) + b"\n"
