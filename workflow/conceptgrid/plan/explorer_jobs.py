"""Jobs that describe a clustering's concepts, and join them with probes."""

from dataclasses import dataclass
from pathlib import Path

from conceptgrid.activations.stored import layer_path
from conceptgrid.engine.cost import MB, PLAIN, USUAL_WORDS, WITH_TORCH, Cost, word_bytes
from conceptgrid.engine.job import Job
from conceptgrid.plan.clusterings import Cut, Fit, FitKMeans
from conceptgrid.plan.probe_jobs import FitProbe


@dataclass(frozen=True)
class Profile(Job):
    """All that needs a clustering's vectors. Tags, thetas and users' names play no part in it."""

    OUTPUT = "results/profiles/{job}"
    VERSION = 3
    PROTOTYPES = 8
    """How many times deeper than K a dendrogram is cut for prototypes."""
    CHECKED_WORDS = 10_000
    HELD_BYTES = 200 * MB

    clustering: FitKMeans | Cut

    @property
    def fit(self) -> Fit:
        return self.clustering.fit

    @property
    def store(self) -> Path:
        return layer_path(self.fit.extraction.output, self.fit.layer)

    @property
    def inputs(self) -> list[Path]:
        return list(dict.fromkeys([self.clustering.output, self.fit.output, self.store.parent]))

    @property
    def cost(self) -> Cost:
        job, activations = self.clustering, self.fit.extraction.activations
        k = job.clusters if isinstance(job, Cut) else job.settings["n_clusters"]
        prototypes = k * (self.PROTOTYPES if isinstance(job, Cut) else 1)
        words, width = self.fit.selection.words or USUAL_WORDS, activations.model.size.width
        held = min(4 * words * width, self.HELD_BYTES) + prototypes * (24 * width + 20_000)
        flops = 2 * width * (words * k + self.CHECKED_WORDS * prototypes)
        memory = PLAIN + 2 * word_bytes(self.fit.rows) + held
        return Cost(memory, flops, disk=12 * words * width)


@dataclass(frozen=True)
class Rely(Job):
    """Rank one clustering's concepts for each of the probes that read one store."""

    OUTPUT = "results/probes/reliance/{job}.json"
    VERSION = 2
    # The most that is used for the ranking, and again for its check.
    TEXTS = 1000
    PIECES = 40_000

    profile: Profile
    probes: tuple[FitProbe, ...]
    seed: int

    @property
    def inputs(self) -> list[Path]:
        fitted = [probe.output for probe in self.probes]
        return [self.profile.output, *self.probes[0].inputs, *fitted]

    @property
    def cost(self) -> Cost:
        examples = self.probes[0].reading.examples
        vectors = 4 * min(examples.pieces, self.PIECES) * examples.model.size.width
        flops = 5000 * vectors * len(self.probes)
        return Cost(WITH_TORCH + 4 * vectors, flops, 2 * vectors, parallel=False)
