"""The `conceptgrid` command in a process of its own, which has Snakemake imported already.

Those imports would be half of a small run. Tests of kills and of the release start afresh.
"""

import atexit
import multiprocessing
import os
import runpy
import sys
from tempfile import NamedTemporaryFile

_IMPORTS = (
    "snakemake.cli snakemake_executor_plugin_slurm nbformat conceptgrid.cli "
    "conceptgrid.study.snakefile.study conceptgrid.study.findings conceptgrid.study.closing"
)
_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(_IMPORTS.split())


def command(arguments, folder, environment, module="conceptgrid"):
    """Its exit status, and all that it printed."""
    with NamedTemporaryFile("r") as printed:
        given = module, arguments, folder, environment, printed.name
        (process := _FORKS.Process(target=_main, args=given)).start()
        process.join()
        return process.exitcode, printed.read()


def _main(module, arguments, folder, environment, printed):
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    for stream in (1, 2):
        os.dup2(os.open(printed, os.O_WRONLY | os.O_APPEND), stream)
    sys.argv[1:] = arguments
    try:
        runpy.run_module(module, run_name="__main__")
    finally:
        atexit._run_exitfuncs()  # multiprocessing would leave them out.
