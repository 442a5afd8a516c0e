"""Strikes once, in whichever process of a run first raises an audit event on a matching path.

Python imports this file by its name at start-up, when its folder is on PYTHONPATH.
"""

import errno
import json
import os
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
    if action == "kill the run":  # The test starts the run as a process group of its own.
        os.killpg(0, signal.SIGKILL)
    if action == "kill Snakemake":  # It leads that group, and the job goes on.
        return os.kill(os.getpgrp(), signal.SIGKILL)
    if action == "kill the job":
        os.kill(os.getpid(), signal.SIGKILL)
    code = {"fill the disk": errno.ENOSPC, "refuse": errno.EPERM}[action]
    raise OSError(code, os.strerror(code))


if "FAULT" in os.environ:
    action, event, pattern, fuse = json.loads(os.environ["FAULT"])
    sys.addaudithook(strike)
