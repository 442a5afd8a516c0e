"""A saved monitor: a probe, with its calibration beside it."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from conceptgrid.errors import InputError
from conceptgrid.probes.stored import DESCRIPTION, WEIGHTS, Probe, read_probe
from conceptgrid.store.atomic import damaged, read_json, write_json
from conceptgrid.store.formats import check_format, stamp

CALIBRATION, INSIDE = "calibration.json", "monitor"
# This is only in the folder of the job that fitted it.
TRACES = "traces.parquet"


@dataclass(frozen=True)
class Calibration:
    highs: list[float]
    """The highest log-odds of each negative text that was set aside."""
    ids: list[int]
    state: list[float]
    """The state of the last of `ids`, which tells the monitor's model from any other."""

    def write(self, folder: Path) -> None:
        write_json(folder / CALIBRATION, stamp("monitor") | vars(self))


def read_monitor(folder: Path) -> tuple[Probe, Calibration]:
    """Read a monitor from its own folder, or from that of the best probe."""
    folder = folder / INSIDE if (folder / INSIDE).is_dir() else folder
    probe = read_probe(folder)
    if not (folder / CALIBRATION).exists():
        raise InputError(
            f"{folder} holds no monitor. Add `monitor: {{false_alarms: [0.05]}}` under `probes` "
            "and run again. Then name a folder in probes/best, or in the column `monitor` of "
            "monitors.tsv. It takes a causal model, and a task with two labels."
        )
    given = read_json(folder / CALIBRATION)
    try:
        check_format("monitor", given, folder)
        return probe, Calibration(list(map(float, given["highs"])), given["ids"], given["state"])
    except InputError:
        raise
    except (AttributeError, KeyError, TypeError, ValueError):
        raise damaged(folder, f"{CALIBRATION} lacks an entry or has a wrong one") from None


def copy_monitor(folder: Path, beside: Path) -> None:
    (beside / INSIDE).mkdir()
    for name in (DESCRIPTION, WEIGHTS, CALIBRATION):
        shutil.copyfile(folder / name, beside / INSIDE / name)
