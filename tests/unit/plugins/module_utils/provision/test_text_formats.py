"""TOML, apt's sources and keys, and the names of Huawei's packages."""

from __future__ import annotations

import base64
import json
import random

import pytest
from ansible_collections.accel.fleet.plugins.module_utils._errors import FleetError
from ansible_collections.accel.fleet.plugins.module_utils._provision.packages import apt_sources
from ansible_collections.accel.fleet.plugins.module_utils._provision.runtimes import toml_file
from ansible_collections.accel.fleet.plugins.module_utils._provision.vendors import run_files
from ansible_collections.accel.fleet.tests.lab.damage import cuts, damaged, refusals
from ansible_collections.accel.fleet.tests.lab.toml import parsed


def _toml(data, chance):
    """The data with inline tables, and either dotted keys or headers in any order. TOML forbids some mixtures."""
    sections, forms = [], ["inline", "header", "header", chance.choice(["dotted", "header"])]

    def inline(value):
        if not isinstance(value, dict):
            return json.dumps(value)
        return "{ " + ", ".join(f'"{key}" = {inline(each)}' for key, each in value.items()) + " }"

    def lines(table, header, dotted):
        for key, value in table.items():
            path = [*dotted, f'"{key}"']
            form = chance.choice(forms) if isinstance(value, dict) else "inline"
            if form == "inline":
                yield f"{'.'.join(path)} = {inline(value)} # it's\n"
            elif form == "dotted":
                yield from lines(value, header, path)
            elif body := "".join(lines(value, header + path, [])):
                sections.append(f"  [{'.'.join(header + path)}] # [other]\n{body}")

    top = "".join(lines(data, [], []))
    return top + "".join(sections[::-1] if "dotted" in forms else chance.sample(sections, len(sections)))


@pytest.mark.parametrize("seed", range(60))
def test_setting_keys_changes_only_those_keys(seed):
    chance = random.Random(seed)
    data = {"v": 1, "a": {"b.c": {"j": "x # [y]", "d": {"e": {"k": [1], "gone": True}, "f": {"k": 2}}}, "g": {"k": 3}}}
    text = _toml(data, chance).replace("\n", chance.choice(["\n", "\r\n"]))
    assert parsed(text) == data
    inner = ("a", "b.c", "d")
    edits = {
        ("w",): 2,
        (*inner, "k"): 7,
        (*inner, "e", "gone"): None,
        (*inner, "n", "k"): 8,
        (*inner, "n", "o", "k"): 9,
    }
    new = toml_file.edited(text, edits, "file")
    data["a"]["b.c"]["d"].update({"k": 7, "e": {"k": [1]}, "n": {"k": 8, "o": {"k": 9}}})
    assert parsed(new) == {**data, "w": 2}
    assert new.count("#") >= text.count("#") - 1  # the removed key's comment may go
    assert new.count("\r\n") == (new.count("\n") if "\r" in text else 0)


def test_a_key_below_a_value_is_refused():
    with pytest.raises(FleetError, match="file cannot be edited safely"):
        toml_file.edited("a = 1", {("a", "b"): 2}, "file")


def test_components_are_added_to_the_nodes_own_mirror():
    stanzas = (
        "Types: deb deb-src\r\n# a note\r\nURIs: http://mirror/debian/\r\nSuites: bookworm bookworm-backports\r\n"
        "Components: main contrib\r\nSigned-By: /key.gpg\r\n\r\n"
        "Types: deb\nEnabled: no\nURIs: http://off\nSuites: bookworm\nComponents: main\n"
    )
    lines = "# deb http://old bookworm main\ndeb [arch=amd64] http://safe bookworm-security main non-free # note\n"
    sources = [*apt_sources.parse("a.sources", stanzas), *apt_sources.parse("b.list", lines)]
    assert apt_sources.with_components(sources, "bookworm", ["contrib", "non-free"]).splitlines() == [
        "deb [signed-by=/key.gpg] http://mirror/debian bookworm non-free",
        "deb [arch=amd64] http://safe bookworm-security contrib",
    ]
    assert list(apt_sources.parse("b.list.save", lines)) == []


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.list", "deb [arch=amd64] http://mirror bookworm main # note\n"),
        ("a.sources", "Types: deb\nURIs: http://mirror\nSuites: bookworm\nComponents: main\n"),
    ],
)
def test_damaged_sources_give_whole_lines_or_none(name, text):
    chance = random.Random(1)
    added = {
        apt_sources.with_components(list(apt_sources.parse(name, damaged(text, chance))), "bookworm", ["contrib"])
        for _trial in range(300)
    }
    assert {each[-18:] for each in added} == {"", " bookworm contrib\n"}


def test_a_key_that_is_cut_short_is_refused():
    chance, key = random.Random(2), bytes(range(200))
    begin = "-----BEGIN PGP PUBLIC KEY BLOCK-----\n"
    text = f"{begin}Version: 1\n\n{base64.encodebytes(key).decode()}=abcd\n-----END"

    def read(each):
        return apt_sources.binary_key(each.encode())

    assert (read(text), read(text.replace("\n", "\r\n")), apt_sources.binary_key(key)) == (key, key, key)
    short = [begin + each for each in cuts(text.removeprefix(begin), chance)]
    assert refusals(read, short, FleetError) == len(short)
    assert 0 < refusals(read, [damaged(text, chance) for _trial in range(300)], FleetError) < 300


def test_damaged_names_of_run_files_are_read_or_refused():
    chance, name = random.Random(3), "/srv/Ascend-hdk-910b-npu-driver_25.2.0_linux-aarch64.run"

    def read(path):
        return run_files.described("files", [{"path": path, "sha256": "a" * 64}])

    assert read(name)[0]["family"] == "ascend-910b"
    assert refusals(read, cuts(name, chance), FleetError) == 25
    assert 0 < refusals(read, [damaged(name, chance) for _trial in range(300)], FleetError) < 300
