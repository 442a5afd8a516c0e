"""The job that scores the concepts of a whole index against a label set."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from conceptgrid.concepts.alignment.jobs import Align, is_complete, require_judged
from conceptgrid.concepts.alignment.stored import (
    CONCEPTS_FILE,
    DETAIL_FILES,
    SCORES_FILE,
    SOURCES_FILE,
    TAGS_FILE,
)
from conceptgrid.concepts.index.merge_job import MergeIndex
from conceptgrid.concepts.index.stored_index import StoredIndex
from conceptgrid.corpus.jobs import Corpus
from conceptgrid.corpus.streaming.shard_tags import ShardTags, column_of
from conceptgrid.engine.cost import PLAIN, Cost
from conceptgrid.engine.job import ARRAYS, Job
from conceptgrid.fingerprint import fingerprint
from conceptgrid.store.atomic import atomic, remove, write_json

if TYPE_CHECKING:
    from conceptgrid.concepts.index.alignment.sums import AlignedIndex
    from conceptgrid.concepts.index.alignment.tagged_index import TaggedShard

# Estimates take a labelled text for so many rows, whose sums are made with so many labellings.
_TEXT_ROWS, _TEXT_DRAWS = 30, 21
_MORE_TAGS = "Raise `concepts.index.words` if you set it, or lower `concepts.clusters`."
_HELD_ENTRIES = 3e6


@dataclass(frozen=True)
class AlignIndex(Align):
    """Writes what `Align` does, from all the indexed rows. Its `tags` are those of the sample."""

    RULE, OUTPUT = "align_index", "index/alignments/{name}"
    VERSION = 1
    IMPORTS = (*ARRAYS, "scipy.sparse")

    index: MergeIndex = field(kw_only=True)
    shard_tags: tuple[ShardTags, ...] = field(kw_only=True)
    """The tags of each shard. There are none if it has neither labels nor sources."""
    sources: Corpus | None = field(kw_only=True)
    """The sample's train split, tagged with the names of its sources, if the task names those."""

    @classmethod
    def over(
        cls,
        fitted: Align,
        index: MergeIndex,
        shard_tags: tuple[ShardTags, ...],
        sources: Corpus | None,
    ) -> Self:
        """Plan in the index what `fitted` would do on the fitted rows."""
        column = _column(fitted) if has_labels(fitted) else None
        labels = (ShardTags.VERSION, column, sources and sources.name)
        key = fingerprint(cls.RULE, cls.VERSION, fitted.name, index.name, labels)
        settings = (fitted.clustering, fitted.tags, fitted.thetas, fitted.seed, fitted.groups)
        read = shard_tags if sources or has_labels(fitted) else ()
        name = fitted.derived_name(key)
        return cls(name, *settings, index=index, shard_tags=read, sources=sources)

    @property
    def needs(self) -> list[Job]:
        # The table of scores names the clustering and the sample's tags, for `load` to open.
        own: list[Job] = [self.clustering, self.tags, self.index]
        return [*own, *self.index.shards, *self.shard_tags] if self.shard_tags else own

    @property
    def cost(self) -> Cost:
        units, active = self.clustering.units, self.clustering.fit.active
        memory, flops = PLAIN + 3e3 * units, 2e6 * units
        if not self.shard_tags:
            return Cost(memory, flops, parallel=False)
        rows, largest = self.index.rows, max(each.rows for each in self.index.shards)
        draws = _TEXT_DRAWS if self.by_text_labels else 2
        tags = (self.tags.tags if isinstance(self.tags, Corpus) else 4) or 1
        memory += (
            200 * largest
            + 90 * min(largest * active, _HELD_ENTRIES)
            + self.index.types * (60 + 12 * draws)
        )
        memory += 24 * draws * min(units * tags, rows * active)
        if self.by_text_labels:
            memory += 120 * rows / _TEXT_ROWS
        flops += rows * (40_000 + 4000 * draws) + rows * active * (6000 + 50 * draws * (10 + tags))
        return Cost(memory, flops, disk=rows * (20 + 4 * active), parallel=False)

    @property
    def stored(self) -> float:
        return 2000 + 400 * self.clustering.units

    def run(self) -> None:
        from conceptgrid.concepts.alignment.chance import score_rows
        from conceptgrid.concepts.alignment.phrases import polarity
        from conceptgrid.concepts.alignment.summary import top_tags, with_tags

        index = StoredIndex(self.index.output)
        summaries = index.summaries()
        with atomic(self.output) as folder:
            found, shuffles, members = self._align(index, scratch := folder / "types")
            remove(scratch)
            require_judged(found, f"{len(index):,} indexed words", _MORE_TAGS)
            files: dict[str, Any] = {
                SCORES_FILE: score_rows(found, shuffles, self.thetas, len(index)),
                CONCEPTS_FILE: with_tags(summaries, found, self.thetas[0]),
                TAGS_FILE: top_tags(members, found.tag_names),
            }
            if self.by_text_labels:
                files[DETAIL_FILES["polarity"]] = polarity(found, members)
            if self.sources:
                files[SOURCES_FILE] = self._by_source(index, found.concepts, self.sources)
            for name, value in files.items():
                write_json(folder / name, value)

    def _align(self, index: StoredIndex, scratch: Path) -> "AlignedIndex":
        from conceptgrid.concepts.alignment.overlap import Alignment, UnitSums
        from conceptgrid.concepts.index.alignment.sums import AlignedIndex, align_index
        from conceptgrid.concepts.index.alignment.tagged_index import TaggedIndex

        units = index.units()
        concepts, sizes, types = (units[name].to_numpy() for name in ("unit", "size", "types"))
        if not has_labels(self):
            sums = UnitSums.without_tags(sizes, types)
            found = Alignment(concepts, sums, [], np.zeros(0, bool))
            return AlignedIndex(found, [], sums.matches["token"])
        tagged = TaggedIndex(self._shards(index), _column(self), is_complete(self.tags), scratch)
        return align_index(tagged, index.key, concepts, self.seed)

    def _by_source(
        self, index: StoredIndex, concepts: np.ndarray, sources: Corpus
    ) -> dict[str, Any]:
        from conceptgrid.concepts.index.alignment.sums import count_sources

        names = list(dict.fromkeys(sources.excerpt.task.source_names))
        members, rows = count_sources(self._shards(index), index.key, concepts, names)
        return {"sources": names, "rows": rows.tolist(), "members": members.tolist()}

    def _shards(self, index: StoredIndex) -> "list[TaggedShard]":
        from conceptgrid.concepts.index.alignment.tagged_index import TaggedShard

        pairs = zip(index.shards(), self.shard_tags, strict=True)
        return [TaggedShard(stored, tags.output) for stored, tags in pairs]


def has_labels(align: Align) -> bool:
    return not isinstance(align.tags, Corpus) or align.tags.excerpt.tags is not None


def _column(align: Align) -> str | None:
    """Return the column of the shards' tags that it reads. The numbers of pieces are in none."""
    return column_of(align.tags.excerpt) if isinstance(align.tags, Corpus) else None
