"""Kills a run inside chosen rules, and reruns it plainly after each."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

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


def run_through(project, kills, *arguments):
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
    printed = fuses.with_suffix(".txt")
    for number in range(len(kills) + 1):
        with printed.open("w") as file:
            status = subprocess.run(
                [sys.executable, "-m", "conceptgrid", "run", *arguments, "--cores=1"],
                cwd=project.folder,
                env=os.environ | {"KILLS": str(fuses), "PYTHONPATH": path},
                stdout=file,
                stderr=file,
                start_new_session=True,
            ).returncode
        assert status == (-signal.SIGKILL if number < len(kills) else 0), printed.read_text()
