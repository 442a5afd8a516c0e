"""Scatters files through results/, gives random commands, and checks that none of them is lost."""

import argparse
import random
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.workflow.project import Project
from tests.workflow.scattering import COMMANDS, play


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--commands", type=int, default=8)
    arguments = parser.parse_args()
    with TemporaryDirectory() as folder:
        original = Project.create(Path(folder, "original")).add_probes()
        original.run()
        for seed in range(arguments.seeds):
            commands = random.Random(seed).choices(COMMANDS, k=arguments.commands)
            count = play(original.copy(Path(folder, str(seed))), seed, commands)
            print(f"Seed {seed}: all {count} writes outlived {len(commands)} commands", flush=True)


if __name__ == "__main__":
    main()
