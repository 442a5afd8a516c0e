"""Ctrl-C. Snakemake catches it and reports failed jobs, so the command notes it for itself."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from conceptgrid.engine.execution.script import INTERRUPTED

interrupted = threading.Event()


@contextmanager
def ending_plainly() -> Iterator[None]:
    """After Ctrl-C the block ends with one line, whatever errors followed from it."""

    def interrupt(*_: object) -> None:
        interrupted.set()
        raise KeyboardInterrupt

    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, interrupt)
    try:
        yield
    finally:
        if interrupted.is_set():
            print("\nStopped. Finished results stay: run again to go on.", file=sys.stderr)
            sys.exit(INTERRUPTED)
