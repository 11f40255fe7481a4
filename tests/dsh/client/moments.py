"""Runs a command, and copies the home just before and after each system call that writes to it.

A copy holds what is on disk and not what the process has buffered, so it is what a kill at that moment leaves.
Once this process has ended, the locks in the copies are a dead writer's.

    python -m tests.dsh.client.moments OUT COMMAND...
"""

import os
import shutil
import sys
from itertools import count
from pathlib import Path

from dshweb.cli import main

WRITES = {"open", "write", "flush", "close", "__exit__", "fsync", "replace", "rename", "unlink", "mkdir"}


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir() if file.is_file()}


if __name__ == "__main__":
    home, out, steps, seen = Path(os.environ["DSH_HOME"]), Path(sys.argv[1]), count(), []

    def watch(frame, event, function):
        if event.startswith("c_") and function.__name__ in WRITES and contents(home) not in seen:
            seen.append(contents(home))
            shutil.copytree(home, out / f"{next(steps):02}")

    sys.setprofile(watch)
    main(sys.argv[2:])
