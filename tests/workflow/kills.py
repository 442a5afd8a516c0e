"""Kills a run inside chosen rules, and reruns it plainly after each."""

import json
import os
import signal
from pathlib import Path

from tests.workflow import forked

MOMENTS = ("start", "middle", "end")
VICTIMS = ("kill Snakemake", "kill the run")


def edit(project):
    """Change one word of each corpus."""
    for name, old, new in (
        ("corpus.conllu", "\tcat\t", "\tcow\t"),
        ("texts.txt", " dog ", " tree "),
    ):
        if (path := project.folder / name).exists():
            assert old in path.read_text()
            path.write_text(path.read_text().replace(old, new, 1))


def run_through(project, kills, command=forked.command):
    """Run until a run ends well. `kills` gives some rules a victim and a moment; each strikes once.

    A rerun starts at once, while a job that has outlived Snakemake may still be working.
    """
    fuses = project.folder.with_name(f"{project.folder.name}-kills")
    fuses.mkdir()
    for rule, kill in kills.items():
        (fuses / rule).write_text(json.dumps(kill))
    path = os.pathsep.join(
        [str(Path(__file__).with_name("faults")), os.environ.get("PYTHONPATH", "")]
    )
    environment = os.environ | {"KILLS": str(fuses), "PYTHONPATH": path}
    for number in range(len(kills) + 1):
        status, printed = command(["run", "--cores=1"], project.folder, environment)
        assert status == (-signal.SIGKILL if number < len(kills) else 0), printed
