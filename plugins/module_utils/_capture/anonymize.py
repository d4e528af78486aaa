"""Replacing a capture's serials, UUIDs, names and network addresses, each with the same stand-in everywhere.

Stand-ins are numbered, so nothing can be worked out from them. They keep the form of what they replace, so that the
answers of the vendors' tools can still be parsed.
"""

from __future__ import annotations

import html
import ipaddress
import re
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import PurePosixPath
from typing import Any, cast

from .._hardware.placeholders import is_identifier
from .records import Capture, Probe

# By key in a record, by a file's name, or by NVML's call.
_IDENTIFIERS = frozenset(("serial", "uuid", "serial_number", "product_serial", "unique_id", "nvmlDeviceGetSerial"))
_NAMES = frozenset(
    "hostname node_name pool job_id owner users group why ignore_processes comm nvmlSystemGetProcessName "
    "root runtime status_dir tls_cert tls_key kubeconfig python program tool_path".split()
)
_ADDRESSES = frozenset(("node_ip", "listen"))
_MESSAGES = frozenset(("message", "reason", "stderr"))

# Each pattern has what stands before the value, and the value.
_IDENTIFIERS_IN_TEXT = (
    r"(?i)()([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})",
    r"(?i)()\b((?:[0-9a-f]{2}:){5,}[0-9a-f]{2})\b",
    r"(<(?:\w*serial\w*|pdi|\w*guid)>)([^<]+)",
    r"(?i)((?:serial(?: number)?|die id|\bpdi|\bguid)[ \t]*(?:: | is ))(\w+(?: [0-9A-F]{8}\b)*)",
)
_NAMES_IN_TEXT = (
    r"(?s)(<process_name>)(.*?)(?=</process_name>\s*<used_memory>)",
    r"(?m)(^\|[0-9 ]+\| *[0-9]+ *\| *)([^|\n]*?[^|\s])(?= *\| *[0-9]+ *\|)",  # in npu-smi's table
    r"(Process name:)(.*?\S)(?=\s+Process memory)",
    r"(pid=[^,\n]*, name=)([^,\n]+)",
    r"(\b(?:[Pp]rocess:? |thread ))(\S+)(?= pid\b)",
    r"""(\bcomm="|\bComm: )([^\s"]+)""",
    r"(?m)(^[^\n]{0,40}? )(\S+)(?= kernel: )",
    r"(\()([^\s()]+@[^\s()]+)(?=\))",  # who built the kernel module, and where
    r"(the client ')([^']+)",
    r"(\btask )(\S+)(?=:[0-9]+ blocked)",
    r"(?m)([; ]|^)([^\s;]+)(?=\[[0-9]+\]:? (?:segfault|general protection|trap))",
    r"(/home/)([^/\s]+)",
    r"(://)([^\s\"'<>]+)",
)
_NO_IDENTIFIER = r"(?i)[^0-9]* [^0-9]*|\[?(n/?a|err!|none|unknown)\]?"  # such as `GPU is lost`, which must stay
_ADDRESS_IN_TEXT = r"(?i)(?<![\w.:])(?:[0-9]{1,3}(?:\.[0-9]{1,3}){3}|[0-9a-f]*:[0-9a-f:]+)(?!\.?\w)"
_SHORTEST_IDENTIFIER, _SHORTEST_NAME = 6, 3  # that can be told from other text


def anonymized(capture: Capture) -> Capture:
    anonymizer = _Anonymizer()
    anonymizer.capture(capture)  # learn each value where its context shows what it is
    anonymizer.search_everywhere()
    return anonymizer.capture(capture)


def _any_of(values: Iterable[str]) -> re.Pattern[str]:
    choices = "|".join(map(re.escape, sorted(values, key=len, reverse=True))) or "(?!)"
    return re.compile(rf"(?<![0-9A-Za-z])(?:{choices})(?![0-9A-Za-z])")


class _Anonymizer:
    def __init__(self) -> None:
        self._numbers: dict[str, dict[str, int]] = {"identifier": {}, "name": {}, "address": {}}
        self._identifiers: set[str] = set()
        self._stand_ins: set[str] = set()
        self._known_identifier = self._known_name = self._numbered_name = _any_of(())

    def search_everywhere(self) -> None:
        names = [name for name in self._numbers["name"] if len(name) >= _SHORTEST_NAME and not name.isdecimal()]
        names += [short for name in names if name.count(".") > 1 and (short := name.partition(".")[0])]
        self._known_name = _any_of(names)
        # A name with a digit in it is no word of the kernel's own.
        self._numbered_name = _any_of(name for name in names if re.search("[0-9]", name) and not name.isdecimal())
        self._known_identifier = _any_of(each for each in self._identifiers if len(each) >= _SHORTEST_IDENTIFIER)

    def capture(self, capture: Capture) -> Capture:
        return {
            **capture,
            "anonymized": True,
            "facts": self._record(capture["facts"]),
            "probes": list(map(self._probe, capture["probes"])),
            "kernel": {boot: log and self._log(log) for boot, log in capture["kernel"].items()},
            "state": {self._job_path(path): self._record(each, True) for path, each in capture["state"].items()},
            "known_cards": self._record(capture["known_cards"]),
        }

    def _job_path(self, path: str) -> str:
        return re.sub(r"(?<=^burnin/jobs/)[^/]+", lambda job: self._name(job[0]), path)

    def _probe(self, probe: Probe) -> Probe:
        kind, question = probe["kind"], probe["question"]
        if kind == "folder" or (kind == "file" and question[1]):  # a part of a bridge's registers is no text
            return probe
        subject = PurePosixPath(question[0]).name if kind == "file" else str(question).partition(" ")[0]
        answer = {
            key: self._record(value, key=subject if key in ("content", "reply") else key)
            for key, value in probe.items()
            if key not in ("kind", "question")
        }
        return cast(Probe, {**probe, **answer})

    def _record(self, value: Any, is_stored: bool = False, key: str = "") -> Any:
        if isinstance(value, dict):
            # A process has a name, and a hold a reason, in a user's own words.
            renamed = {"name": "comm"} if "pid" in value else {"reason": "owner"} if "owner" in value else {}
            return {
                self._answer(name): self._record(each, is_stored, renamed.get(name) or name)
                for name, each in value.items()
            }
        if isinstance(value, list):
            return [self._record(each, is_stored, key) for each in value]
        if not isinstance(value, str) or not value.strip():
            return value
        for keys, replace in ((_IDENTIFIERS, self._identifier), (_NAMES, self._name), (_ADDRESSES, self._address)):
            if key in keys:
                return value.replace(value.strip(), replace(value.strip()))
        if key in ("line", "lines"):
            return self._log(value)
        is_prose = key in _MESSAGES or (is_stored and (" " in value or "/" in value))
        return self._prose(value) if is_prose else self._answer(value)

    def _answer(self, text: str) -> str:
        """Anonymize what a tool said. A name is replaced only where one is expected, as a host may be called `gpu`."""
        for patterns, replace in ((_IDENTIFIERS_IN_TEXT, self._identifier), (_NAMES_IN_TEXT, self._escaped_name)):
            for pattern in patterns:
                text = re.sub(pattern, partial(_replace_value, replace), text)
        return self._known_identifier.sub(lambda found: self._identifier(found[0]), text)

    def _log(self, text: str) -> str:
        text = self._numbered_name.sub(lambda found: self._name(found[0]), self._answer(text))
        return re.sub(_ADDRESS_IN_TEXT, lambda found: self._address(found[0]), text)

    def _prose(self, text: str) -> str:
        text = self._known_name.sub(lambda found: self._name(found[0]), text)
        return re.sub(r"(\b[Jj]ob )([0-9]+)\b", partial(_replace_value, self._name), self._log(text))

    def _number(self, kind: str, value: str) -> int:
        return self._numbers[kind].setdefault(value, len(self._numbers[kind]) + 1)

    def _identifier(self, value: str) -> str:
        prefix, rest = re.findall(r"(?s)^((?:GPU-|MIG-|0x)?)(.*)", value)[0]
        plain = re.sub("[^0-9a-z]", "", rest.lower())
        if value in self._stand_ins or rest in self._stand_ins or not is_identifier(plain):
            return value
        if re.fullmatch(_NO_IDENTIFIER, value):
            return value
        self._identifiers.add(rest)
        # The tools spell one id with blanks or dashes, in either case. So the separators stay, and do not count.
        digits = f"a{self._number('identifier', plain):0{max(1, len(plain) - 1)}}"
        remaining = iter(digits)
        stand_in = re.sub("[0-9A-Za-z]", lambda _found: next(remaining), rest) + "".join(remaining)
        self._stand_ins.add(stand_in)
        return str(prefix + stand_in)

    def _escaped_name(self, value: str) -> str:
        return self._name(html.unescape(value).strip())

    def _name(self, value: str) -> str:
        if value in self._stand_ins or value in ("", "/"):
            return value
        stand_in = f"name-{self._number('name', value)}"
        self._stand_ins.add(stand_in)
        return stand_in

    def _address(self, value: str) -> str:
        try:
            address = ipaddress.ip_address(value)
        except ValueError:
            return value
        if address.is_loopback or address.is_unspecified or value in self._stand_ins:
            return value
        first = "198.18.0.0" if address.version == 4 else "2001:db8::"  # ranges that no real host has
        stand_in = str(ipaddress.ip_address(first) + self._number("address", str(address)))
        self._stand_ins.add(stand_in)
        return stand_in


def _replace_value(replace: Callable[[str], str], found: re.Match[str]) -> str:
    return found[1] + replace(found[2])
