"""What a job is expected to take. tests/benchmarks/resources.py compares this with real runs."""

from dataclasses import dataclass

MB = 2**20

# The memory of a job that has only imported its libraries.
PLAIN = 250 * MB
WITH_TORCH = 550 * MB

# A dry run may know neither the data nor the model, and then assumes this many words.
USUAL_WORDS = 200_000

_PIECES_IN_A_WORD = 1.5
_BYTES_IN_A_WORD = 400
WORTH_A_GPU = 1e13


@dataclass(frozen=True)
class Cost:
    """An estimate of one job's needs, from which its requests to the scheduler follow."""

    memory: float = PLAIN
    """The bytes that it holds at its peak."""
    flops: float = 0
    """Its floating-point operations. Other work counts as the arithmetic that takes as long."""
    disk: float = 0
    """The bytes that it reads and writes."""
    gpu: int = 0
    """How many GPUs it gains by."""
    parallel: bool = True
    """Whether it gains by threads."""
    movable: float = 0
    """Of its memory, the bytes that lie on its GPUs if it gets any."""


def pieces_in(words: int | None) -> float:
    return _PIECES_IN_A_WORD * (USUAL_WORDS if words is None else words)


def word_bytes(words: int | None) -> int:
    """Estimate the memory of a table of words as Python objects."""
    return _BYTES_IN_A_WORD * (USUAL_WORDS if words is None else words)


def table_work(words: int | None) -> Cost:
    """Estimate a job that goes through words, or the rows of a table, without a model."""
    held = word_bytes(words)
    return Cost(PLAIN + 2 * held, flops=500 * held, parallel=False)
