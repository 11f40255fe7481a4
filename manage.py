#!/usr/bin/env python
"""Django's management commands, for development. Users run `dshweb`."""

import os
import sys

from django.core.management import execute_from_command_line

from dshweb.cli import serve_commands
from dshweb.core import environment


def serve_options(runserver_arguments: list[str]) -> list[str]:
    address = next((argument for argument in runserver_arguments if not argument.startswith("-")), "8000")
    host, _, port = address.rpartition(":")
    return ["--host", host.strip("[]") or "127.0.0.1", "--port", port]


if __name__ == "__main__":
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "dshweb.settings")
    if sys.argv[1:2] == ["runserver"]:  # Django's own would have no gateway and no master key
        serve_commands.serve(serve_options(sys.argv[2:]), prog_name="dshweb serve")
    environment.data_dir().mkdir(mode=0o700, parents=True, exist_ok=True)
    execute_from_command_line(sys.argv)
