"""How many groups and how much memory a clustering may use. Planning imports this without torch."""

import os

from conceptgrid.errors import InputError

MB = 2**20
DEFAULT_MEMORY_MB = 2048
MOST_DEFAULT_GROUPS = 50_000
FULL_ENOUGH = 0.97  # Leaders' search ends when the groups fill this share of their budget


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
