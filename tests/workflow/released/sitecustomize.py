"""Puts the code in RELEASE in the place of today's, and spares it its libraries' imports.

Python imports this file by its name at start-up, when its folder is on PYTHONPATH.
"""

import os
import sys
from functools import partial

IMPORTS = "snakemake.iocontainers transformers.models.gpt2.modeling_gpt2 sklearn.ensemble "
IMPORTS += "sklearn.manifold matplotlib.figure matplotlib.backends.backend_pdf pyarrow.dataset"
SCRIPT = """
import os, runpy, sys, torch
for name in [name for name in sys.modules if name.startswith("conceptgrid")]:
    del sys.modules[name]
sys.path.insert(0, release)
torch.set_num_threads(1)
del os.environ["CONCEPTGRID_WARM"]  # Or it would hand its job back to today's code.
sys.argv = arguments
try:
    runpy.run_path(arguments[0], run_name="__main__")
except SystemExit as end:
    assert not end.code
"""


def hand_over(*arguments):
    """Run a script in a copy of the tests' job server, in the place of this process."""
    from conceptgrid.engine import job
    from conceptgrid.engine.execution import warm

    names = {"release": release, "arguments": list(arguments), "SCRIPT": SCRIPT}
    imports = [*job.MODELS, *IMPORTS.split()]
    os._exit(int(warm.call(partial(eval, "exec(SCRIPT) or 0", names), imports) != 0))


release, typed = os.environ["RELEASE"], sys.orig_argv
if "/.snakemake/scripts/" in typed[-1]:
    hand_over(typed[-1])
if typed[1:3] == ["-m", "conceptgrid"] and typed[3] != "run":
    hand_over(f"{release}/conceptgrid/__main__.py", *typed[3:])
sys.path.insert(0, release)
