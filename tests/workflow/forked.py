"""Commands in processes of their own, which have their imports done and share one job server.

Imports would be most of a small run. `afresh` starts a command as a user does.
"""

import atexit
import multiprocessing
import os
import runpy
import subprocess
import sys
from functools import cache, partial
from importlib import import_module
from multiprocessing import forkserver
from multiprocessing.connection import Connection
from pathlib import Path
from tempfile import TemporaryFile
from unittest.mock import patch

from conceptgrid.engine.execution import warm

_USUAL = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}


def command(arguments, folder, environment, module="conceptgrid"):
    """Its exit status, and all that it printed."""
    with TemporaryFile("a+") as printed:
        (process := start(arguments, folder, environment, printed.fileno(), module)).join()
        printed.seek(0)
        return process.exitcode, printed.read()


def afresh(arguments, folder, environment):
    """As `command`, but in a new Python, with its own session and its own job server."""
    with TemporaryFile("a+") as printed:
        typed = [sys.executable, "-m", "conceptgrid", *arguments]
        given = {"cwd": folder, "env": environment, "stdout": printed, "stderr": printed}
        done = subprocess.run(typed, start_new_session=True, **given)
        printed.seek(0)
        return done.returncode, printed.read()


def start(arguments, folder, environment, descriptor, module="conceptgrid"):
    """Return the process of a command that prints to this file descriptor."""
    environment = {**environment, warm._VARIABLE: server(environment)}
    with Connection(os.dup(descriptor)) as output:  # In this form it can be handed over.
        given = module, list(map(str, arguments)), folder, environment, output
        (process := _forks().Process(target=_main, args=given)).start()
    return process


def server(environment):
    """The folder of a job server. The hub's library reads its variables as it is imported."""
    return _server(frozenset(each for each in environment.items() if each[0].startswith("HF_")))


@cache
def _server(of_hub):
    others = {name: value for name, value in _USUAL.items() if not name.startswith("HF_")}
    with patch.dict(os.environ, others | dict(of_hub), clear=True):
        warm.start()
        return os.environ.get(warm._VARIABLE, "")


@cache
def _forks():
    forkserver.set_forkserver_preload([__name__, "tests.workflow.preloaded"])
    with patch.dict(os.environ, _USUAL, clear=True):
        forkserver.ensure_running()
    return multiprocessing.get_context("forkserver")


def _main(module, arguments, folder, environment, output):
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    for stream in (1, 2):
        os.dup2(output.fileno(), stream)
    output.close()
    if {"FAULT", "KILLS"} & environment.keys():
        _arm_fault()
    sys.argv[1:] = arguments
    try:
        runpy.run_module(module, run_name="__main__", alter_sys=True)
    finally:
        atexit._run_exitfuncs()  # multiprocessing would leave them out.


def _arm_fault():
    """A fault may kill a run's process group. So the command leads one, which its jobs join."""
    address, call, group = warm._address(os.environ[warm._VARIABLE]), warm.call, os.getpid()
    warm._address = lambda _: address  # It would change with the group.
    warm.call = lambda work, *more: call(partial(_armed, group, work), *more)
    _armed(group, lambda: None)


def _armed(group, work):
    os.setpgid(0, group)
    import_module("tests.workflow.faults.sitecustomize")
    return work()
