"""The example of release 0.2.0, then and now: python -m tests.benchmarks.earlier_example

That release's code and today's each run its config on its data, in a new folder. Both models must
have been downloaded. Today's code does more for this config. With --same-work it leaves out what
can be switched off of that: the tables of changes, and the search for each steering strength.
"""

import argparse
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

from tests.benchmarks.whole_runs import ROOT, check_out, show_rules, timed_run

RELEASE = "9c88e73"
# That release steered at this one strength.
STRENGTH = 0.5


def write_study(folder, release, same_work=False):
    config = yaml.safe_load((release / "config/config.yaml").read_text())
    if same_work:
        config["changes"] = False
        config["interventions"]["steer"]["strengths"] = [STRENGTH]
    shutil.copytree(release / "resources", folder / "resources")
    (folder / "config.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
    return folder


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--same-work", action="store_true")
    same_work = parser.parse_args().same_work
    with TemporaryDirectory() as name:
        release = check_out(RELEASE, Path(name, "release"))
        earlier = write_study(Path(name, "then"), release)
        later = write_study(Path(name, "now"), release, same_work)
        then, now = timed_run(release, earlier), timed_run(ROOT, later)
        show_rules({"then": earlier, "now": later})
        print(f"{then:.0f} s then, and {now:.0f} s now: {now / then:.2f} of the time")


if __name__ == "__main__":
    main()
