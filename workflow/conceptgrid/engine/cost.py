"""What a job is expected to take. tests/benchmarks/resources.py compares this with real runs."""

from dataclasses import dataclass

MB = 2**20

# The memory of a job that has only imported its libraries.
PLAIN = 250 * MB
WITH_TORCH = 550 * MB

# For a dry run, which may know neither the data nor the model.
USUAL_WORDS = 200_000

_PIECES_IN_A_WORD = 1.5
_BYTES_IN_A_WORD = 400
WORTH_A_GPU = 1e13


@dataclass(frozen=True)
class Cost:
    memory: float = PLAIN
    """Bytes at the peak."""
    flops: float = 0
    """Its arithmetic; for other work, as much as would take as long."""
    disk: float = 0
    """Bytes read and written."""
    gpu: bool = False
    """Whether it gains by a GPU."""
    parallel: bool = True
    """Whether it gains by threads."""


@dataclass(frozen=True)
class ModelSize:
    depth: int = 12
    width: int = 768
    block: int = 12 * 768**2
    """Parameters in one layer."""
    embeddings: int = 50_000 * 768

    @property
    def parameters(self) -> int:
        return self.depth * self.block + self.embeddings

    def forward(self, pieces: float, layer: int | None = None, held: float = 0) -> Cost:
        """A pass up to `layer`, which holds `held` bytes beside the model."""
        # Weights saved in half precision are in memory twice while they are converted.
        memory = WITH_TORCH + 6 * self.parameters + 1024 * 100 * self.width + held
        flops = 2 * pieces * self.block * (self.depth if layer is None else layer)
        return Cost(memory, flops, disk=4 * self.parameters, gpu=True)

    def training(self, pieces: float, batch: int) -> Cost:
        # Weights, gradients, Adam's two moments, and copies of them while they are saved.
        memory = WITH_TORCH + 28 * self.parameters + 150 * batch * self.width * self.depth
        flops = 6 * pieces * self.block * self.depth + 100 * self.parameters * pieces / batch
        return Cost(memory, flops, disk=40 * self.parameters, gpu=True)


def pieces_in(words: int | None) -> float:
    return _PIECES_IN_A_WORD * (USUAL_WORDS if words is None else words)


def word_bytes(words: int | None) -> int:
    """The memory of a table of words as Python objects."""
    return _BYTES_IN_A_WORD * (USUAL_WORDS if words is None else words)


def table_work(words: int | None) -> Cost:
    """A job that goes through words, or rows of a table, without a model."""
    held = word_bytes(words)
    return Cost(PLAIN + 2 * held, flops=500 * held, parallel=False)


def kmeans(rows: int, width: int, k: int, restarts: int, effort: int, backend: str) -> Cost:
    vectors, one_pass = 4 * rows * width, 2 * rows * k * width
    if backend == "scikit-learn":
        return Cost(WITH_TORCH + 3 * vectors, 300 * one_pass * restarts, vectors)
    # Rows above a gigabyte are read again for each pass; their projections stay.
    passes = 4 * effort**2 * restarts
    memory = WITH_TORCH + min(vectors, 1024 * MB) + rows * 2000 + k * width * 200
    reads = 1 if vectors < 1024 * MB else passes
    return _dense(memory, passes * one_pass, reads * vectors)


def ward(rows: int, width: int, backend: str) -> Cost:
    vectors = 4 * rows * width
    if backend == "scikit-learn":
        memory = WITH_TORCH + 8 * rows**2 + 4 * vectors
        return Cost(memory, 10 * rows**2 * width, vectors, parallel=False)
    return _dense(WITH_TORCH + 2.5 * vectors + rows * 4000, 4 * rows**2 * width, vectors)


def leaders(rows: int, width: int, groups: int, backend: str) -> Cost:
    vectors, merging = 4 * rows * width, ward(min(groups, rows), width, "conceptgrid")
    memory = merging.memory + min(vectors, 1024 * MB)
    if backend == "annoy":  # Its thousand trees take about 40 bytes a row each.
        return Cost(memory + vectors + rows * 40_000, merging.flops + 2e6 * rows * width, vectors)
    return _dense(memory, merging.flops + 12 * rows * groups * width, 10 * vectors)


def _dense(memory: float, flops: float, disk: float) -> Cost:
    return Cost(memory, flops, disk, gpu=flops >= WORTH_A_GPU)
