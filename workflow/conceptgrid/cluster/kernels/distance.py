"""The distance kernel that every algorithm shares.

|x - y|² = |x|² + |y|² - 2 x·y turns a tile of distances into one matrix product, but loses small
distances between large vectors. So products only ever give a *floor*: the computed value less its
worst rounding error. A decision that the floor leaves open is made by `exact`, from differences
in float64. That always runs on the CPU, since MPS has no float64.
"""

import warnings
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from conceptgrid.cluster.kernels.machine_code import differences, in_threads
from conceptgrid.cluster.kernels.switch import machine_code_is_on
from conceptgrid.errors import InputError
from conceptgrid.models.devices import pick_device
from conceptgrid.models.products import linear

PAIRS_IN_CACHE, PAIRS_IN_A_COPY = 32, 4096
_PLAIN_PAIRS = 128  # Few enough that their float64 copies stay in the processor's cache.


def choose_device(name: str) -> torch.device:
    """Return the named device, or for "auto" the machine's accelerator if it has one."""
    if name == "auto":
        return pick_device()
    try:
        device = torch.device(name)
        torch.empty(0, device=device)
    except (RuntimeError, AssertionError, TypeError, ImportError) as error:
        raise InputError(
            f"The device {name!r} is not available. Use auto, cpu, or one that torch can see."
        ) from error
    return device


def tile_rows(device: torch.device) -> int:
    """Return the side of a tile. It ignores memory budgets, as a shape can change the rounding."""
    return 1024 if device.type == "cpu" else 8192


def spans(stop: int, step: int) -> Iterator[slice]:
    """Yield slices of `step` items that cover range(stop)."""
    return (slice(start, min(start + step, stop)) for start in range(0, stop, step))


def squares(x: Tensor) -> Tensor:
    """Return the (n,) squared norms of (n, width) rows."""
    return torch.linalg.vector_norm(x, dim=1).square_()


def rounding(x: Tensor) -> float:
    """Bound the error of a squared distance that comes from products, as a share of |x|² + |y|²."""
    return (x.shape[1] + 16) * torch.finfo(x.dtype).eps


def slack(x: Tensor, squared_norms: Tensor) -> Tensor:
    """Bound how far a floor can lie below the true squared distance, given |x|² + |y|²."""
    return 2 * (rounding(x) * squared_norms + _underflow(x))


def _underflow(x: Tensor) -> float:
    return 4 * x.shape[1] * torch.finfo(x.dtype).tiny


def floors(x: Tensor, y: Tensor, y_squares: Tensor | None = None) -> Tensor:
    """Return (len(x), len(y)) lower bounds of the squared distances, at most `slack` too low."""
    kept = 1 - rounding(x)
    y_squares = squares(y) if y_squares is None else y_squares
    tile = _less_twice_the_products(y_squares * kept - _underflow(x), x, y)
    return tile.add_(squares(x)[:, None], alpha=kept)


def _less_twice_the_products(start: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """Compute start - 2 x·y. The smaller operand takes the factor, since oneDNN cannot."""
    return linear(-2 * x, y, start) if len(x) < len(y) else linear(x, -2 * y, start)


def exact(x: Tensor, y: Tensor, i: np.ndarray, j: np.ndarray) -> np.ndarray:
    """Return the (pairs,) squared distances between x[i] and y[j], computed in float64."""
    assert (x.dtype, x.shape[1], len(i)) == (y.dtype, y.shape[1], len(j))
    return (_exact_compiled if machine_code_is_on() else _exact_plain)(x, y, i, j)


def _exact_plain(x: Tensor, y: Tensor, i: np.ndarray, j: np.ndarray) -> np.ndarray:
    found = np.empty(len(i))
    for span in spans(len(i), _PLAIN_PAIRS if x.is_cpu else PAIRS_IN_A_COPY):
        left, right = x[torch.tensor(i[span])].cpu(), y[torch.tensor(j[span])].cpu()
        found[span] = (left.double() - right.double()).square_().sum(dim=1).numpy()
    return found


def _exact_compiled(x: Tensor, y: Tensor, i: np.ndarray, j: np.ndarray) -> np.ndarray:
    def on_host(matrix: Tensor, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return an array with these rows, and their places in it. Each copy makes a GPU wait."""
        if not matrix.is_cpu:
            distinct, rows = np.unique(rows, return_inverse=True)
            matrix = matrix[distinct].cpu()
        return np.ascontiguousarray(matrix.numpy()), np.ascontiguousarray(rows, np.int64)

    def fill(span: slice) -> None:
        (left, a), (right, b) = on_host(x, i[span]), on_host(y, j[span])
        compiled(left, right, a, b, found[span], len(a), x.shape[1])

    found, compiled = np.empty(len(i)), differences(8 * x.element_size())
    in_threads(fill, list(spans(len(i), PAIRS_IN_A_COPY)), share=x.is_cpu)
    return found


def smallest(tile: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """Return the (rows, k) values and columns of each row's least entries. It may change `tile`."""
    if not tile.is_cpu or k > 12:
        return tile.topk(k, largest=False)
    # NumPy's argmin is vectorised and torch's is not: a dozen of these beat one topk.
    entries, rows = tile.numpy(), np.arange(len(tile))
    values, columns = np.empty((len(tile), k), entries.dtype), np.empty((len(tile), k), np.int64)
    for rank in range(k):
        columns[:, rank] = column = entries.argmin(axis=1)
        values[:, rank] = entries[rows, column]
        entries[rows, column] = np.inf
    return torch.from_numpy(values), torch.from_numpy(columns)


def below(tile: Tensor, limit: Tensor) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the rows, columns and values of the entries under `limit`, in row-major order."""
    if tile.is_cpu:
        # As with argmin, NumPy is several times as fast here.
        flat = torch.from_numpy(np.flatnonzero(tile.numpy() < limit.numpy()))
    else:
        flat = (tile < limit).flatten().nonzero()[:, 0]
    rows, columns = np.divmod(flat.cpu().numpy(), tile.shape[1])
    return rows, columns, tile.flatten()[flat].cpu().numpy()


def nearest(x: Tensor, y: Tensor) -> tuple[np.ndarray, np.ndarray]:
    """Find for each row of `x` exactly the nearest row of `y`, and the squared distance to it."""
    y_squares = squares(y)
    tile = floors(x, y, y_squares)
    floor, column = (found[:, 0] for found in smallest(tile, 1))
    ceiling = floor + slack(x, squares(x) + y_squares[column])
    i, j, _ = below(tile, ceiling[:, None])
    winner = column.cpu().numpy().copy()
    i, j = i[j != winner[i]], j[j != winner[i]]
    if len(i):
        contested = np.unique(i)
        i, j = np.concatenate([i, contested]), np.concatenate([j, winner[contested]])
        order = np.lexsort((j, exact(x, y, i, j), i))
        winner[contested] = j[order[np.searchsorted(i[order], contested)]]
    difference = y.index_select(0, torch.from_numpy(winner).to(y.device)).sub_(x)
    return winner, squares(difference).cpu().numpy().astype(np.float64)


def within(x: Tensor, y: Tensor, radius: float) -> tuple[np.ndarray, np.ndarray]:
    """Find exactly the pairs (i, j) with |x[i] - y[j]| <= radius, in row-major order."""
    y_squares = squares(y)
    limit = x.new_tensor(radius**2 * (1 + rounding(x)))
    i, j, floor = below(floors(x, y, y_squares), limit)
    inside = floor + slack(x, squares(x)[i] + y_squares[j]).cpu().numpy() < radius**2
    unsure = np.flatnonzero(~inside)
    inside[unsure] = exact(x, y, i[unsure], j[unsure]) <= radius**2
    return i[inside], j[inside]


def least_scores(x: Tensor, y: Tensor, y_squares: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """Return the (len(x), k) least `scores` of each row, and their columns."""
    # Small results kept from each tile would lodge in its freed memory, and the heap would grow.
    values, columns = x.new_empty((len(x), k)), x.new_empty((len(x), k), dtype=torch.int64)
    for span in _score_spans(x, y):
        values[span], columns[span] = smallest(scores(x[span], y, y_squares), k)
    return values, columns


def _score_spans(x: Tensor, y: Tensor) -> Iterator[slice]:
    """Cut the rows of `x` so that their scores fill at most four tiles, or are 256 rows."""
    return spans(len(x), max(256, 4 * tile_rows(x.device) ** 2 // len(y)))


def scores(x: Tensor, y: Tensor, y_squares: Tensor, columns: Tensor | None = None) -> Tensor:
    """Compute |y|² - 2 x·y, which ranks the rows of `y` by distance, up to rounding.

    With `columns` (len(x), k), row i is scored against y[columns[i]] only.
    """
    if columns is None:
        return _less_twice_the_products(y_squares, x, y)
    if not x.is_cpu:
        parts = _score_spans(x, y)
        return torch.cat([scores(x[span], y, y_squares).gather(1, columns[span]) for span in parts])
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sparse")  # torch calls its CSR tensors beta
        wanted = torch.sparse_csr_tensor(
            torch.arange(len(x) + 1) * columns.shape[1],
            columns.flatten(),
            y_squares[columns.flatten()],
            (len(x), len(y)),
            check_invariants=False,
        )
        return torch.sparse.sampled_addmm(wanted, x, y.T, alpha=-2).values().view(columns.shape)
