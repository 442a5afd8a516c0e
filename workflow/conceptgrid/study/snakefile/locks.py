"""What Snakemake's own lock leaves undone: it outlives a killed run, and knows no studies."""

import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

from conceptgrid.engine.execution import runs
from conceptgrid.errors import InputError
from conceptgrid.study.config import Config
from conceptgrid.study.snakefile.invocation import Invocation


def claim_study(call: Invocation, config: Config, text: str) -> None:
    """Refuse a study that another run is working on, and clear the lock that a dead one left.

    `text` is YAML for this run's jobs on a cluster, and holds the study's name as `study`.
    """
    live, dead = runs.begin(text)

    def of_this_study(run: Path) -> bool:
        with suppress(FileNotFoundError):
            return str(yaml.safe_load(run.read_text()).get("study") or "") == (config.study or "")
        return False

    for run in filter(of_this_study, live if call.locks else ()):
        raise InputError(
            f"Another run is working on this study: {runs.describe(run)}. Wait for it, or "
            f"stop it. One on another host counts as dead after {runs.SILENT_SECONDS} s."
        )
    if live and call.locks and any(map(of_this_study, dead)):
        raise InputError(
            "A killed run of this study left its lock, which cannot be cleared while another "
            f"study runs here: {runs.describe(live[0])}. Run again when that has ended."
        )
    # Snakemake can only clear all locks at once, and a module's host may have runs of its own.
    if dead and not (live or call.is_module):
        print("Clearing the lock of a run that was killed.", file=sys.stderr)
        with TemporaryDirectory() as folder:
            (empty := Path(folder, "Snakefile")).write_text("rule nothing:\n    input: []\n")
            unlock = ["-m", "snakemake", "--unlock", "--profile=none", f"--snakefile={empty}"]
            subprocess.run([sys.executable, *unlock], check=True, capture_output=True)
        for run in dead:
            run.unlink()
