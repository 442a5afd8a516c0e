"""Plans the shards of an index: one pass over a task's text for all the dictionaries of a model."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from conceptgrid.concepts.config import Concepts, Indexing
from conceptgrid.concepts.index.shard_job import IndexShard, key_of
from conceptgrid.concepts.index.stored_shard import codes_file
from conceptgrid.concepts.profiles.jobs import Profile
from conceptgrid.corpus.jobs import Corpora
from conceptgrid.corpus.streaming.sample import DividedTask
from conceptgrid.corpus.streaming.shards import ShardText, plan_shards
from conceptgrid.engine.context import Context
from conceptgrid.engine.job import RESULTS
from conceptgrid.engine.records import is_altered
from conceptgrid.fingerprint import fingerprint


class IndexPlanner:
    def __init__(
        self,
        section: Concepts,
        divided: Mapping[str, DividedTask],
        corpora: Corpora,
        context: Context,
    ) -> None:
        assert isinstance(section.index, Indexing)
        self._budget, self._unit = section.index.words, section.unit
        self._divided, self._corpora, self._context = divided, corpora, context
        self._texts: dict[str, list[ShardText]] = {}

    def shards(self, task_name: str, profiles: Sequence[Profile]) -> tuple[IndexShard, ...]:
        """Plan the shards that hold the codes of some profiles, which all have the same model."""
        own = tuple(sorted({each.name: each for each in profiles}.values(), key=key_of))
        model, text = own[0].fit.extraction.model, own[0].fit.extraction.text
        if task_name not in self._texts:
            settings = (self._budget, self._corpora, self._context)
            self._texts[task_name] = plan_shards("index", self._divided[task_name], text, *settings)
        keys, shards = [key_of(each) for each in own], []
        for each in self._texts[task_name]:
            rows = fingerprint(IndexShard.VERSION, model.fingerprint, each.key, self._unit)
            name = f"{model.slug}-{rows}-{fingerprint(rows, keys)}"
            shards.append(self._as_stored(IndexShard(name, model, each, self._unit, own)))
        return tuple(shards)

    def _as_stored(self, shard: IndexShard) -> IndexShard:
        """Return a whole shard that an earlier run made for more dictionaries, or else this one."""
        earlier = self._finished.get(shard.name.rpartition("-")[0], [])
        for name in () if shard.name in earlier else earlier:
            other = replace(shard, name=name)
            files = (other.output / codes_file(key_of(each)) for each in shard.profiles)
            if all(map(Path.exists, files)) and not is_altered(other, self._context.memo):
                return other
        return shard

    @cached_property
    def _finished(self) -> dict[str, list[str]]:
        """The names of the stored shards, by the part that says which rows they have."""
        found = defaultdict(list)
        for folder in sorted(_SHARDS.glob("[!.]*")):
            found[folder.name.rpartition("-")[0]].append(folder.name)
        return found


_SHARDS = RESULTS / IndexShard.OUTPUT.format(name="")
