"""Plans the concepts' passes so that they take what states they can from those of the probes."""

from dataclasses import replace

from conceptgrid.activations.jobs import Extract
from conceptgrid.activations.passes import P, Passes, passes_for
from conceptgrid.activations.text_jobs import ContextRequest, PieceStates
from conceptgrid.engine.records import record_path

# The words of about half of the texts are this share of the bound on their pieces.
_MANY = 0.3


class SharingPasses(Passes[Extract]):
    """No fingerprint depends on the sharing, so adding probes to a study reruns no concepts.

    The probes must make all their calls of `want` before the first call of `holding` here, and
    all their calls of `holding` after it.
    """

    def __init__(self, probes: Passes[PieceStates]) -> None:
        super().__init__()
        self._probes, self._is_linked = probes, False

    def holding(self, name: str, layer: int) -> Extract:
        if not self._is_linked:
            self._link()
            self._is_linked = True
        return super().holding(name, layer)

    def _link(self) -> None:
        pairs = [(job, name) for job in self.wanted.values() if (name := self._source_for(job))]
        for name in dict.fromkeys(name for _, name in pairs):
            self._add_layers(self._probes.wanted[name], [job for job, own in pairs if own == name])
        for job, name in pairs:
            if job.text.excerpt.roles and "reply" in job.text.forms:
                self._request_context(job, self._probes.wanted[name])
        for job, name in pairs:
            passes = [self._probes.holding(name, n) for n in self._probes.wanted[name].layers]
            kept = {each.output: each for each in passes if not _was_removed(each)}
            self.want(replace(job, probe_passes=tuple(kept.values())))

    def _source_for(self, job: Extract) -> str | None:
        """Return the name of the probes' pass that is likely to hold most of the job's rows."""
        if not job.text.forms:  # Sentences that came as words are tokenised word by word.
            return None
        candidates = [
            each
            for each in self._probes.wanted.values()
            if each.examples.model.fingerprint == job.model.fingerprint
            and each.examples.source.content == job.text.excerpt.task
            and (job.text.excerpt.split == "test" or not each.examples.source.test_only)
        ]

        def merit(each: PieceStates) -> tuple[int, int]:
            return len(set(each.layers) & set(job.layers)), each.examples.pieces

        return max(candidates, key=merit).name if candidates else None

    def _add_layers(self, source: PieceStates, jobs: list[Extract]) -> None:
        """Have a pass that is still to run also store the layers that only the concepts want.

        It stores them for all its texts. So that must save much work, and at most double the store.
        """
        due = [each for job in jobs for each in _passes_of(job) if not each.output.exists()]
        more = {layer for each in due for layer in each.layers} - set(source.layers)
        rows = sum({each.text.name: each.text.words or 0 for each in due}.values())
        is_worth_it = len(more) <= len(source.layers) and rows >= _MANY * source.examples.pieces
        if is_worth_it and not all(each.output.exists() for each in _passes_of(source)):
            self._probes.want(replace(source, layers=tuple(more)))

    def _request_context(self, job: Extract, source: PieceStates) -> None:
        requests = [
            ContextRequest(job.text, each.layers, each.output)
            for each in _passes_of(job)
            if set(each.layers) <= set(source.layers)
        ]
        self._probes.want(replace(source, requests=(*source.requests, *requests)))


def _passes_of(wanted: P) -> list[P]:
    """List the passes, finished or not, that hold the wanted layers."""
    passes = passes_for(wanted)
    return list({passes[layer].output: passes[layer] for layer in wanted.layers}.values())


def _was_removed(job: PieceStates) -> bool:
    """Whether the store was deleted.

    To make it again could cost far more than the concepts' sample.
    """
    return record_path(job).exists() and not job.output.exists()
