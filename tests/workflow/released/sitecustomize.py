"""Puts the code in RELEASE in the place of today's, and spares its jobs their libraries' imports.

Python imports this file by its name at start-up, when its folder is on PYTHONPATH.
"""

import os
import sys
from functools import partial

JOB = """
import os, runpy, sys, torch
for name in [name for name in sys.modules if name.startswith("conceptgrid")]:
    del sys.modules[name]
sys.path.insert(0, release)
torch.set_num_threads(1)
del os.environ["CONCEPTGRID_WARM"]  # Or it would hand its job back to today's code.
try:
    runpy.run_path(script, run_name="__main__")
except SystemExit as end:
    assert not end.code
"""

release, script = os.environ["RELEASE"], sys.orig_argv[-1]
if "/.snakemake/scripts/" in script:
    from conceptgrid.engine import job
    from conceptgrid.engine.execution import warm

    names = {"release": release, "script": script, "JOB": JOB}
    status = warm.call(partial(eval, "exec(JOB) or 0", names), job.MODELS)
    os._exit(int(status != 0))
sys.path.insert(0, release)
