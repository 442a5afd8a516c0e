"""How many groups and how much memory a clustering may use. Planning imports this without torch."""

import os

from conceptgrid.errors import InputError

MB = 2**20
DEFAULT_MEMORY_MB = 2048
MOST_DEFAULT_GROUPS = 50_000
FULL_ENOUGH = 0.97  # Leaders' search ends when the groups fill this share of their budget
BUFFER_ROWS, BUFFER_BYTES = 65_536, 1024 * MB
ENOUGH_STEPS = 2000  # A stream gets larger batches as long as this many steps are left.


def default_groups(words: int, n_clusters: int) -> int:
    """Give Leaders a quarter of the words as groups, but at most 50,000 and at least twice K."""
    return max(min(words // 4, MOST_DEFAULT_GROUPS), 2 * n_clusters)


def require_memory(needed_bytes: int, memory_mb: float | None, what: str) -> None:
    """Refuse a job that cannot fit in `memory_mb`, or in this machine if there is no budget."""
    if memory_mb is None:
        memory_mb = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / MB
    if needed_bytes > memory_mb * MB:
        raise InputError(
            f"{what} needs about {needed_bytes / MB:,.0f} MB, but has {memory_mb:,.0f} MB. "
            "Use the conceptgrid backend, cluster fewer words, or give it more memory."
        )


def stream_batch(rows: int) -> int:
    """Return the rows in a batch of an autoencoder that trains on a stream of this many."""
    return next((size for size in (4096, 2048, 1024) if rows >= ENOUGH_STEPS * size), 512)


def buffer_rows(rows: int, width: int) -> int:
    """Return how many rows of a stream are mixed at a time. They are whole batches."""
    batch, most = stream_batch(rows), min(rows, BUFFER_ROWS, BUFFER_BYTES // (4 * width))
    return batch * max(1, most // batch)
