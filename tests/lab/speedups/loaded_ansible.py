"""Loads Ansible and the collection once, and forks for each command. It runs none itself, so none leaves a trace.

A command's environment may differ from this process's only in its fleet's folder, and in what is not read at import.
"""

from __future__ import annotations

import atexit
import gc
import importlib
import json
import os
import signal
import socket
import sys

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


def load():
    for module in PROGRAMS.values():
        importlib.import_module(module)
    loader = importlib.import_module("ansible.plugins.loader")
    loader.init_plugin_loader()
    loader._configure_collection_loader = lambda *_paths: None  # a second call would warn
    for kind, names in PLUGINS.items():
        for name in names.split():
            getattr(loader, f"{kind}_loader").get(name, class_only=True)
    gc.freeze()


def move_to(folder, environment):
    """Works out anew each setting that names this process's own fleet."""
    constants, own = sys.modules["ansible.constants"], os.getcwd()
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    config = constants.config
    config._config_file = environment["ANSIBLE_CONFIG"]
    config._parse_config_file()
    for name in config.get_configuration_definitions():
        if own in str(getattr(constants, name)):
            setattr(constants, name, config.get_config_value(name, variables=vars(constants)))


def take(connection):
    """Runs one command, and answers with its exit status."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    (output,) = socket.recv_fds(connection, 1, 1)[1]
    for standard in (1, 2):
        os.dup2(output, standard)
    os.close(output)
    sys.argv, folder, environment = json.load(connection.makefile())
    move_to(folder, environment)
    try:
        sys.modules[PROGRAMS[os.path.basename(sys.argv[0])]].main()
    except SystemExit as end:
        atexit._run_exitfuncs()
        sys.stdout.flush()
        sys.stderr.flush()
        connection.sendall(b"%d" % end.code)
    os._exit(0)  # freeing each object would copy all pages


def serve(path):
    with socket.create_server(path, family=socket.AF_UNIX) as listener:
        load()
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        while True:
            connection = listener.accept()[0]
            if not os.fork():
                return connection
            connection.close()


if __name__ == "__main__":
    take(serve(sys.argv[1]))
