"""Strikes once, in whichever process of a run first raises an audit event on a matching path.

Python imports this file by its name at start-up, when its folder is on PYTHONPATH. The commands and
jobs of forked.py, which skip that start-up, import it themselves.
"""

import errno
import json
import os
import re
import signal
import sys
from fnmatch import fnmatch
from pathlib import Path


def strike(name, arguments):
    if name != event or not any(fnmatch(str(each), pattern) for each in arguments):
        return
    if not Path(fuse).exists():
        return
    Path(fuse).unlink()
    act(action)


def strike_in_rule(name, arguments):
    """Each file in KILLS is named after a rule, and says what to do at which moment of its job."""
    global armed
    writes = name == "open" and arguments[1] != "r"  # A table of costs reads other rules' logs.
    if writes and (log := re.search(r"results/logs/(\w+)/", str(arguments[0]))):
        armed, moment = Path(os.environ["KILLS"], log[1]), "start"
    elif (
        name == "os.rename"
        and armed
        and re.match(r"results/(?!.*\.(reports|written)/)", target := str(arguments[1]))
    ):
        # The record is written once the output has its name.
        moment = "end" if "/benchmarks/" in target else "middle"
    else:
        return
    if re.search(r"/\.snakemake/scripts/|/warm\.py$", sys.argv[0]) and armed.exists():
        action, when = json.loads(armed.read_text())
        if when == moment:
            armed.unlink()
            act(action)


def act(action):
    if action == "kill the run":  # The test starts the run as a process group of its own.
        os.killpg(0, signal.SIGKILL)
    if action == "kill Snakemake":  # It leads that group, and the job goes on.
        return os.kill(os.getpgrp(), signal.SIGKILL)
    if action == "kill the job":
        os.kill(os.getpid(), signal.SIGKILL)
    if action == "press Ctrl-C":
        return os.killpg(0, signal.SIGINT)
    if name := action.partition("add a line to ")[2]:
        with Path(name).open("a") as file:
            return print("one more cat sat here", file=file)
    code = {"fill the disk": errno.ENOSPC, "refuse": errno.EPERM}[action]
    raise OSError(code, os.strerror(code))


if "FAULT" in os.environ:
    action, event, pattern, fuse = json.loads(os.environ["FAULT"])
    sys.addaudithook(strike)
if "KILLS" in os.environ:
    armed = None
    sys.addaudithook(strike_in_rule)
