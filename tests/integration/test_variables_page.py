"""The roles' variables are documented, and docs/variables.md is generated from them."""

from __future__ import annotations

import pytest
import yaml

from docs import variables
from tests.lab.paths import CHECKOUT


def test_the_page_is_current():
    assert variables.PAGE.read_text() == variables.page(), "Run `make docs`."


@pytest.mark.parametrize("role", sorted((CHECKOUT / "roles").glob("[!_]*")), ids=lambda role: role.name)
def test_every_role_variable_is_specified_and_documented(role):
    defaults = yaml.safe_load((role / "defaults/main.yml").read_text())
    options = yaml.safe_load((role / "meta/argument_specs.yml").read_text())["argument_specs"]["main"]["options"]
    assert list(defaults) == list(options)
    assert all(defaults[name] == option["default"] for name, option in options.items() if "default" in option)
    manual = (role / "README.md").read_text()
    if f"(../../docs/variables.md#{role.name})" in manual:
        manual += variables.PAGE.read_text().partition(f"## [`{role.name}`]")[2].partition("\n## ")[0]
    assert [name for name in defaults if f"`{name}`" not in manual] == []
