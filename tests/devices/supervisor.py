"""Runs parts in another process, so that one which hangs or breaks CUDA does not stop the others.

A module of parts has `start(**settings)`, which returns facts about the machine and the parts by
their names, and `recover()`, which raises an error if the process cannot go on.
"""

import gc
import json
import multiprocessing
import sys
import time
import traceback
from collections import Counter
from collections.abc import Callable, Iterator
from importlib import import_module
from textwrap import shorten
from typing import NamedTuple

# A part is ended after twice its share of the time, but not before this many seconds.
PATIENCE = 60


class Part(NamedTuple):
    run: Callable[[float], Iterator[dict]]
    """It is given its seconds, and yields rows. A row's `status` is "ok" unless it has another."""
    share: float
    """Its weight when the time that is left is divided."""


def run_parts(module, settings, seconds, out):
    """Print each row as it comes, keep all in the JSON file `out`, and say whether none failed."""
    started, rows = time.monotonic(), []
    end = started + seconds
    out.parent.mkdir(parents=True, exist_ok=True)
    try:
        worker = Worker(module, settings, end)
    except (TimeoutError, EOFError):
        print("No part could be started.", file=sys.stderr)
        return False
    about, waiting = worker.about, dict(worker.shares)
    print(_in_words(about), flush=True)

    def record(name, row):
        rows.append({"part": name, "status": "ok"} | row)
        rest = {key: value for key, value in row.items() if key != "status"}
        print(f"{rows[-1]['status']:<8} {name:<32} {_in_words(rest)}", flush=True)
        report = {"machine": about, "seconds": time.monotonic() - started, "rows": rows}
        out.write_text(json.dumps(report, indent=1) + "\n")

    for name in list(waiting):
        try:
            if time.monotonic() >= end:
                raise TimeoutError
            worker = worker or Worker(module, settings, end)
            own = (end - time.monotonic()) * waiting[name] / sum(waiting.values())
            for row in worker.run(name, own, min(end, time.monotonic() + max(2 * own, PATIENCE))):
                record(name, row)
        except (TimeoutError, EOFError, ConnectionError) as error:
            reason = "it ran out of time" if isinstance(error, TimeoutError) else "its process died"
            record(name, {"status": "failed", "reason": reason})
        if worker and not worker.is_ready:
            worker = worker.end()
        del waiting[name]
    if worker:
        worker.end()
    counts = Counter(row["status"] for row in rows)
    summary = ", ".join(f"{counts[each]} {each}" for each in ("ok", "skipped", "failed"))
    print(f"{summary} in {time.monotonic() - started:.0f} s. The results are in {out}.")
    return counts["ok"] > 0 and not counts["failed"]


class Worker:
    def __init__(self, module, settings, deadline):
        context = multiprocessing.get_context("spawn")  # CUDA does not survive a fork.
        self._line, other = context.Pipe()
        self._process = context.Process(target=_serve, args=(other, module, settings))
        self._process.start()
        other.close()
        self.is_ready = False
        self.about, self.shares = self._receive(deadline)
        self.is_ready = True

    def run(self, name, seconds, deadline):
        self.is_ready = False
        self._line.send((name, seconds))
        while isinstance(message := self._receive(deadline), dict):
            yield message
        self.is_ready = message

    def end(self):
        if self.is_ready:
            self._line.send(None)
            self._process.join(5)
        self._process.kill()
        self._process.join(5)

    def _receive(self, deadline):
        if not self._line.poll(max(0, deadline - time.monotonic())):
            self.end()
            raise TimeoutError
        return self._line.recv()


def _serve(line, name, settings):
    gc.set_threshold(100_000)  # As in a job. Importing torch makes millions of lasting objects.
    module = import_module(name)
    about, parts = module.start(**settings)
    line.send((about, {name: part.share for name, part in parts.items()}))
    for name, seconds in iter(line.recv, None):
        try:
            for row in parts[name].run(seconds):
                line.send(row)
        except Exception as error:
            line.send(row_of_error(error))
        try:
            module.recover()
        except Exception:
            return line.send(False)
        line.send(True)
    gc.freeze()  # Or it would search all of torch's objects as it exits.


def row_of_error(error):
    """A missing package is a reason to skip. Any other error is a failure, and shows its trace."""
    package = (error.name or "").partition(".")[0] if isinstance(error, ModuleNotFoundError) else ""
    if package not in ("", "conceptgrid", "tests"):
        return {"status": "skipped", "reason": f"{package} is not installed"}
    traceback.print_exception(error, file=sys.stderr)
    return {"status": "failed", "reason": shorten(f"{type(error).__name__}: {error}", 200)}


def _in_words(row):
    def shown(value):
        if isinstance(value, float):
            return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"
        return f"{value:,}" if type(value) is int else value

    return ", ".join(f"{key.replace('_', ' ')}: {shown(value)}" for key, value in row.items())
