"""Checks every GPU path against the CPU, and measures the main ones beside their peers.

Run `python -m tests.devices` in the repository's root. It needs no network, and conceptgrid need
not be installed. It skips what needs a package that is missing, and exits with 1 if a part fails.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from tests.devices.supervisor import run_parts


def main():
    parser = argparse.ArgumentParser("python -m tests.devices", description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("results/.bench/gpu.json"))
    parser.add_argument("--minutes", type=float, default=9, help="for all parts together")
    parser.add_argument("--only", nargs="+", default=[], help="the parts whose names start so")
    parser.add_argument("--pretend", action="store_true", help="on pretend GPUs, at a tiny size")
    given = parser.parse_args()
    sys.path.insert(0, str(Path(__file__).parents[2] / "workflow"))
    os.environ |= {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_PROGRESS_BARS": "1"}
    with tempfile.TemporaryDirectory() as folder:
        settings = {"folder": Path(folder), "pretend": given.pretend, "only": tuple(given.only)}
        passed = run_parts("tests.devices.parts", settings, 60 * given.minutes, given.out)
    sys.exit(0 if passed else 1)


if __name__ == "__main__":
    main()
