"""Has Ansible and the collection loaded, for the commands `ansible` and `ansible-playbook`.

A command's environment may differ from this process's only in its fleet's folder, and in what is not read at import.
"""

from __future__ import annotations

import functools
import importlib
import os
import sys

import handover

PROGRAMS = {"ansible": "ansible.cli.adhoc", "ansible-playbook": "ansible.cli.playbook"}
# Ansible would load most of these anew in the process of every task.
PLUGINS = {
    "action": "accel.fleet._step accel.fleet.label_node accel.fleet.burnin_run normal",
    "callback": "default minimal",
    "connection": "local ssh",
    "inventory": "auto host_list ini script toml yaml",
    "lookup": "accel.fleet._run",
    "shell": "sh",
    "strategy": "linear",
}
OWN_FLEET = os.getcwd()


def load():
    for module in PROGRAMS.values():
        importlib.import_module(module)
    loader = importlib.import_module("ansible.plugins.loader")
    loader.init_plugin_loader()
    loader._configure_collection_loader = lambda *_paths: None  # a second call would warn
    for kind, names in PLUGINS.items():
        for name in names.split():
            getattr(loader, f"{kind}_loader").get(name, class_only=True)
    # Ansible would list the connection plugins' files for every host in every task.
    listing = loader.connection_loader.all
    loader.connection_loader.all = functools.cache(lambda **kind: list(listing(**kind)))


def work(command):
    constants = sys.modules["ansible.constants"]
    config = constants.config
    config._config_file = os.environ["ANSIBLE_CONFIG"]
    config._parse_config_file()
    for name in config.get_configuration_definitions():
        if OWN_FLEET in str(getattr(constants, name)):
            setattr(constants, name, config.get_config_value(name, variables=vars(constants)))
    sys.argv = command
    sys.modules[PROGRAMS[os.path.basename(command[0])]].main()


if __name__ == "__main__":
    handover.serve("ansible", load, work)
