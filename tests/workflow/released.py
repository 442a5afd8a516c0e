"""The command of an earlier release, in a copy of the tests' job server, which has its libraries.

Each job has a process of its own, as it had in the release, but does not import the release anew.
"""

import atexit
import multiprocessing
import os
import pkgutil
import runpy
import sys
from functools import partial
from importlib import import_module

from conceptgrid.engine.execution import warm
from conceptgrid.engine.job import MODELS

IMPORTS = "transformers.models.gpt2.modeling_gpt2 sklearn.ensemble sklearn.manifold torch._dynamo "
IMPORTS += "matplotlib.figure matplotlib.backends.backend_pdf pyarrow.dataset"


def command(release, *arguments):
    """Run it in the current folder, and return its exit status. `release` holds its package."""
    return warm.call(partial(_main, str(release), arguments), [*MODELS, *IMPORTS.split()])


def _main(release, arguments):
    for name in [name for name in sys.modules if name.startswith("conceptgrid")]:
        del sys.modules[name]
    sys.path.insert(0, release)
    import_module("torch").set_num_threads(1)
    if arguments[0] == "run":
        _fork_scripts(f"{release}/conceptgrid")
        os.execv = lambda _, typed: _run_module(*typed[2:])  # So 0.1.0 starts Snakemake.
    try:
        _run_module("conceptgrid", *arguments)
    except SystemExit as end:
        return int(bool(end.code))
    finally:
        atexit._run_exitfuncs()
    return 0


def _run_module(name, *arguments):
    sys.argv = [name, *arguments]
    runpy.run_module(name, run_name="__main__", alter_sys=True)


def _fork_scripts(package):
    """Have Snakemake send its scripts to a process that, unlike its own, has no threads."""
    from snakemake.benchmark import benchmarked
    from snakemake.script import PythonScript

    for module in pkgutil.walk_packages([package], "conceptgrid."):
        if module.name != "conceptgrid.__main__":
            import_module(module.name)
    ours, theirs = multiprocessing.Pipe()
    if not os.fork():
        ours.close()
        _serve(theirs)
    theirs.close()

    def execute(script, path, edit=False):
        with benchmarked(benchmark_record=script.bench_record):
            ours.send((path, dict(os.environ)))
            assert ours.recv() == 0

    PythonScript.execute_script = execute


def _serve(line):
    try:
        while True:  # Until the run ends, and its line with it.
            path, environment = line.recv()
            os.environ.update(environment)
            del os.environ[warm._VARIABLE]  # Or a script would hand its job to today's code.
            script = partial(runpy.run_path, path, run_name="__main__")
            (job := multiprocessing.get_context("fork").Process(target=script)).start()
            job.join()
            line.send(job.exitcode)
    finally:
        os._exit(0)
