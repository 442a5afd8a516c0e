"""Progress of long loops, as log lines that read as well in a file as in a terminal."""

import logging
import time

log = logging.getLogger(__name__)

SECONDS_BETWEEN_LINES = 15.0


class Progress:
    """Counts finished work and now and then logs how much is left."""

    def __init__(self, what: str, total: int, unit: str) -> None:
        self.what, self.total, self.unit = what, total, unit
        self.done = 0
        self._started = self._logged = time.monotonic()

    def advance(self, amount: int = 1) -> None:
        self.done += amount
        now = time.monotonic()
        if now - self._logged < SECONDS_BETWEEN_LINES or not 0 < self.done < self.total:
            return
        self._logged = now
        left = (now - self._started) * (self.total - self.done) / self.done
        speed = self.done / (now - self._started)
        rate = f"{speed:{',.0f' if speed >= 10 else '.2g'}} a second"
        done = f"{self.done:,} of {self.total:,} {self.unit}"
        log.info(f"{self.what}: {done}, {rate}, about {duration(left)} left")


def duration(seconds: float) -> str:
    if seconds > 5400:
        return f"{seconds / 3600:,.1f} h"
    return f"{seconds / 60:.0f} min" if seconds > 90 else f"{seconds:.0f} s"
