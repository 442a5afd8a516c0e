"""The `conceptgrid` command, on a disk that has 10 kB free."""

import runpy
import shutil
from types import SimpleNamespace

if __name__ == "__main__":
    shutil.disk_usage = lambda _: SimpleNamespace(free=10_000)
    runpy.run_module("conceptgrid", run_name="__main__")
