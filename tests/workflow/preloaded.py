"""What every command would do first, done once in the process from which the tests fork them."""

import gc
from importlib import import_module

LIBRARIES = "snakemake.cli snakemake.report smart_open nbformat joblib pyarrow.dataset"
OURS = "cli study.snakefile.study study.findings study.closing"

gc.disable()
for name in (*LIBRARIES.split(), *(f"conceptgrid.{each}" for each in OURS.split())):
    import_module(name)
import_module("snakemake.cli").get_argument_parser()  # It searches for plugins once.
gc.freeze()
gc.enable()
