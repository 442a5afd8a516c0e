"""Times contenders on a problem whose size is chosen to fit the time."""

import time
from collections.abc import Callable
from typing import NamedTuple

import torch

from tests.devices.supervisor import row_of_error

OURS = "conceptgrid"


class Problem(NamedTuple):
    """What contenders race on, at any size."""

    make: Callable
    """It takes a size, and gives what each contender is called with."""
    sizes: tuple[int, int]
    """The least and the greatest."""
    describe: Callable
    """It takes that and a contender's result and seconds, and gives more of its row."""
    power: float = 1
    """The time grows as this power of the size."""


def finish(device):
    """Wait for all that the device was told to do."""
    torch.zeros(1, device=device).item()


def timed(device, run, *arguments):
    finish(device)
    started = time.perf_counter()
    result = run(*arguments)
    finish(device)
    return result, time.perf_counter() - started


def size_for(trial, seconds, sizes, power=1):
    """Find a size for which `trial(size)`, which returns its time, takes up to half the seconds.

    The trials take about a third at most. Each is four times as long as the one before.
    """
    size, most = sizes
    while (took := trial(size)) < seconds / 16 and size * 4 ** (1 / power) < most:
        size = int(size * 4 ** (1 / power))
    return int(min(most, max(sizes[0], size * (seconds / 2 / took) ** (1 / power))))


def race(device, problem, contenders, seconds):
    """Yield a row for each contender, with its time as a share of the first one's that runs.

    A first small run takes the imports and compilation out of the times. A peer that fails in it is
    skipped, as that is no fault of ours.
    """
    end, given, ready = time.monotonic() + seconds, problem.make(problem.sizes[0]), {}
    for name, run in contenders.items():
        try:
            run(given)
            ready[name] = run
        except Exception as error:
            status = {} if name.startswith(OURS) else {"status": "skipped"}
            yield {"contender": name} | row_of_error(error) | status

    def trial(size):
        given, making = timed(device, problem.make, size)
        return making + sum(timed(device, run, given)[1] for run in ready.values())

    least, most = problem.sizes
    if ready and least < most:
        given = problem.make(size_for(trial, end - time.monotonic(), problem.sizes, problem.power))
    first = None
    for name, run in ready.items():
        result, took = timed(device, run, given)
        first = first or took
        row = {"contender": name, "seconds": took, "relative_time": took / first}
        yield row | problem.describe(given, result, took)
