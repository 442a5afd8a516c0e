"""What `conceptgrid run` shows in place of Snakemake's own account."""

import atexit
import os
import sys
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from conceptgrid.activations.jobs import Extract
from conceptgrid.concepts.index.shard_job import IndexShard
from conceptgrid.engine.config import Compute
from conceptgrid.engine.execution import runs
from conceptgrid.engine.execution.script import FAILURE
from conceptgrid.engine.job import Job, Stage
from conceptgrid.engine.records import log_path, read_record, record_path
from conceptgrid.errors import brief, printable
from conceptgrid.progress import duration
from conceptgrid.study.progress.interruption import interrupted
from conceptgrid.study.progress.stages import by_stage, expected_seconds, log_lines

_LAST_LINES, _FIRST_NEWS_SECONDS = 25, 30
_LOCKED = (
    f"{FAILURE}Another run in this folder has locked results that this one needs. Wait for it. If "
    "none is running, clear the lock with `conceptgrid run --unlock`."
)


class DivertedOutput:
    """Leads what Snakemake and the jobs write to standard error's descriptor into a file.

    `sys.stderr` still reaches the user. Unless the end of the run was `explained`, they also get
    the end of that file.
    """

    def __init__(self, study: str | None) -> None:
        self.path = Path(".snakemake", "log", f"conceptgrid-{study or 'run'}.log")
        self.explained = False
        self.path.parent.mkdir(parents=True, exist_ok=True)
        sys.stderr.flush()
        sys.stderr = os.fdopen(os.dup(2), "w", 1, sys.stderr.encoding, "backslashreplace")
        self.path.unlink(missing_ok=True)
        with self.path.open("a") as file:
            os.dup2(file.fileno(), 2)
        atexit.register(self._show_the_end)

    def _show_the_end(self) -> None:
        if self.explained or interrupted.is_set():
            return
        text = self.path.read_text("utf-8", "replace")
        lines = [_LOCKED] if "LockException" in text else list(filter(None, text.splitlines()))
        lines = [line for line in lines if line.startswith("Nothing to be done")] or lines
        for line in lines[-_LAST_LINES:]:
            print(brief(line.expandtabs()), file=sys.stderr)


class Display:
    """Shows a run's progress by stage. It reads the jobs' files, so it sees a cluster's too."""

    def __init__(self, jobs: Sequence[Job], compute: Compute) -> None:
        self._stages, self._started = by_stage(jobs), time.time()
        self._expected = {job.output: expected_seconds([job], compute) for job in jobs}
        self._earlier = {job.output: _changed(record_path(job)) for job in jobs}
        self._left, self._running = {job.output: job for job in jobs}, list[Job]()
        self._words, self._word_seconds = Counter[str](), defaultdict[str, float](float)
        self._console = Console(file=sys.stderr, markup=False, highlight=False, emoji=False)
        self._ended, self._thread = threading.Event(), threading.Thread(target=self._show)
        self._thread.daemon = True
        self._thread.start()

    def stop(self) -> None:
        self._ended.set()
        self._thread.join()

    def _show(self) -> None:
        if self._console.is_terminal and not self._console.is_dumb_terminal:
            with Live(console=self._console, auto_refresh=False, redirect_stdout=False) as live:
                atexit.register(live.stop)  # Or an interrupted run would leave no cursor.
                while self._poll():
                    live.update(self._table(), refresh=True)
                live.update(self._table(), refresh=True)
            return
        # A file gets a line when a stage ends. Other lines come ever more seldom.
        print(self._overall(), file=sys.stderr)
        open_stages, news, going = list(self._stages), _FIRST_NEWS_SECONDS, True
        while going:
            going, elapsed = self._poll(), time.time() - self._started
            for stage in [each for each in open_stages if not self._count_left(each)]:
                open_stages.remove(stage)
                print(f"{self._stage(stage)}, after {duration(elapsed)}", file=sys.stderr)
            if going and elapsed > news:
                news *= 2
                busy = [self._stage(each) for each in by_stage(self._running)]
                print("; ".join([self._overall(), *busy]), file=sys.stderr)

    def _poll(self) -> bool:
        """Wait a moment, and note which jobs have ended. Return whether the run goes on."""
        # A large study on a slow file system is looked at less often.
        ended = self._ended.wait(0.5 + len(self._left) / 500)
        for job in list(self._left.values()):
            changed = _changed(record_path(job)) != self._earlier[job.output]
            if changed and (seconds := read_record(job).get("seconds")):
                del self._left[job.output]
                if words := _words_read(job):
                    self._words[job.STAGE] += words
                    self._word_seconds[job.STAGE] += seconds
        logs = runs.running()
        self._running = [job for job in self._left.values() if log_path(job) in logs]
        return not ended

    def _count_left(self, stage: str) -> int:
        return sum(job.output in self._left for job in self._stages[stage])

    def _detail(self, stage: str) -> str:
        own = [job for job in self._running if stage == job.STAGE]
        words = self._words[stage]
        speed = f"{words / self._word_seconds[stage]:,.0f} words a second" if words else ""
        if stage == Stage.INDEXING and words:  # One shard's own progress would say little.
            return f"{words:,} of {sum(map(_words_read, self._stages[stage])):,} words, {speed}"
        for line in (line for job in own for line in log_lines(job)[-1:]):
            if line.endswith(" left"):
                return printable(line)
        if speed:
            return speed
        return f"{len(own)} running" if own else ""

    def _stage(self, stage: str) -> str:
        count = len(self._stages[stage])
        jobs = f"{stage}: {count - self._count_left(stage):,} of {count:,} jobs"
        return ", ".join(filter(None, [jobs, self._detail(stage)]))

    def _overall(self) -> str:
        elapsed, total = time.time() - self._started, sum(self._expected.values())
        done = f"{len(self._expected) - len(self._left):,} of {len(self._expected):,} jobs"
        if not self._left or self._ended.is_set():
            return f"{done} in {duration(elapsed)}"
        # The estimate gives way to the pace so far. A job at work counts as half done.
        left = sum(self._expected[output] for output in self._left)
        left -= min(elapsed, sum(self._expected[job.output] for job in self._running) / 2)
        pace = (elapsed + total / 5) / (total - left + total / 5)
        return f"{done}, about {duration(max(1, left * pace))} left"

    def _table(self) -> Group:
        table = Table.grid(padding=(0, 2))
        for stage, jobs in self._stages.items():
            done = len(jobs) - self._count_left(stage)
            detail = Text(self._detail(stage), "dim", no_wrap=True, overflow="ellipsis")
            table.add_row(stage, ProgressBar(len(jobs), done, 16), f"{done}/{len(jobs)}", detail)
        return Group(table, Text(self._overall(), "bold"))


def _words_read(job: Job) -> int:
    """Return about how many words a job gives to the model, if it is a pass over a text."""
    if isinstance(job, IndexShard):
        return job.text.size
    return job.text.words or 0 if isinstance(job, Extract) and not job.shards else 0


def _changed(path: Path) -> int | None:
    try:
        return path.stat().st_mtime_ns
    except OSError:
        return None
