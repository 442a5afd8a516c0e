"""The loop that turns rows of floats into codes of bytes. `sieve.py` says why.

A code is a row of 32-bit words: for each chunk, STEPS words of four values and one of their two
sums; then FACTS floats. A *half* of a chunk is the first two of every four values, or the last two.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from torch import Tensor

from conceptgrid.cluster.kernels.machine_code import (
    F32,
    F64,
    I8,
    I16,
    I32,
    I64,
    Program,
    Vector,
    constants,
)

STEPS, CHUNK = 32, 128
FACTS = 5  # scale, square, error, horizon, weight
OFFSET = 64  # added to a row's values, since the instructions take one side unsigned
# AVX2 sums a half's products in 16 bits. By Cauchy-Schwarz they fit if both halves' norms are at
# most 181, and rounding adds at most 4 to a norm.
HALF_NORM = 177
ROUNDING = 2**-12  # above what float32 loses, as a share of a row's norm or its square
TINY = 1e-18  # its square does not underflow


def words_of(width: int) -> int:
    return -(-width // CHUNK) * (STEPS + 1) + FACTS


def encoder(matrix: Tensor) -> Callable[..., np.ndarray]:
    """Return a function from row numbers, horizons and weights to (rows, words) int32 codes."""
    x, width = np.ascontiguousarray(matrix.numpy()), matrix.shape[1]
    run, (signs, turns) = _encoding(8 * x.itemsize), _rotation(width)

    def encode(rows: np.ndarray, horizon: Any = 0, weight: Any = 0.5) -> np.ndarray:
        codes, rows = np.empty((len(rows), words_of(width)), np.int32), rows.astype(np.int64)
        scratch = np.zeros((3, len(signs)), np.float32)
        run(x, rows, signs, turns, *scratch, codes, len(rows), width, len(turns))
        facts = codes[:, -FACTS:].view(np.float32)
        scale, norm, error = facts[:, 0], *np.sqrt(facts[:, 1:3].T)
        facts[:, 1] = (norm * scale) ** 2 * (1 - ROUNDING)
        facts[:, 2] = (error + ROUNDING * (norm + error)) * scale + TINY
        facts[:, 3], facts[:, 4] = horizon * (1 + ROUNDING), weight
        return codes

    return encode


@cache
def _rotation(width: int) -> tuple[np.ndarray, np.ndarray]:
    """Return a random sign for each column, and the cosines and sines that mix the chunks."""
    chunks = -(-width // CHUNK)
    signs = np.random.default_rng(0).choice([-1, 1], chunks * CHUNK) / np.sqrt(CHUNK)
    turns = np.fft.fft(np.eye(chunks), norm="ortho")
    return signs.astype(np.float32), np.ascontiguousarray(turns, np.complex64)


@cache
def _encoding(bits: int) -> Callable[..., None]:
    """Compile the loop that rotates and rounds rows of floats with this many bits.

    The rotation is Hadamard's transform within each chunk, and Fourier's across the chunks.
    The first three facts are left as the scale, and the squared norms of the whole numbers and of
    what rounding changed.
    """
    p, item, reals = Program(8, 3), {32: F32, 64: F64}[bits], Vector(F32, CHUNK)
    x, rows, signs, turns, padded, mixed, turned, codes, count, width, chunks = p.function.args
    whole, values, few = p.and_(width, I64(-16)), p.mul(chunks, I64(STEPS + 1)), Vector(F32, 16)

    def across(vector: Any, bit: int) -> Any:
        return p.pick(vector, [n ^ bit for n in range(vector.type.count)])

    def flip(vector: Any, bit: int) -> Any:
        return p.fmul(vector, constants(F32, *(-1 if n & bit else 1 for n in range(CHUNK))))

    def halves(vector: Any) -> Any:
        four = p.halve(vector, p.fadd, until=4)
        return p.fadd(p.pick(four, [0, 2]), p.pick(four, [1, 3]))

    def hadamard(chunk: Any) -> None:
        v = p.fmul(p.read(padded, reals, chunk), p.read(signs, reals, chunk))
        for bit in (1, 2, 4, 8, 16, 32, 64):
            v = p.fadd(flip(v, bit), across(v, bit))
        p.write(v, mixed, chunk)

    def fourier(chunk: Any, peak: Any, widest: Any) -> list:
        def add(other: Any, *totals: Any) -> list:
            v, turn = p.read(mixed, reals, other), p.at(p.at(turns, I64, chunk, chunks), I64, other)
            factors = (p.spread(p.read(turn, F32, n), CHUNK) for n in (0, 1))
            return [p.fadd(t, p.fmul(v, f)) for t, f in zip(totals, factors, strict=True)]

        cosines, sines = p.each(chunks, 1, add, [reals(None)] * 2)
        v = p.fadd(cosines, flip(across(sines, 1), 1))
        p.write(v, turned, chunk)
        high = p.halve(p.math("fabs", v), p.larger, until=16)
        return [p.larger(peak, high), p.larger(widest, halves(p.fmul(v, v)))]

    def row(n: Any) -> None:
        source = p.at(x, item, p.read(rows, I64, n), width)
        code = p.at(codes, I32, n, p.add(values, I64(FACTS)))

        def copy(lanes: int) -> Any:
            def some(column: Any) -> None:
                v = p.read(p.at(source, item, column), Vector(item, lanes))
                p.write(p.fptrunc(v, Vector(F32, lanes)), p.at(padded, F32, column))

            return some

        def quantise(chunk: Any, *totals: Any) -> list:
            v = p.fmul(p.read(turned, reals, chunk), p.pick(inverse, [0] * CHUNK))
            rounded, at = p.math("rint", v), p.at(code, I32, chunk, STEPS + 1)
            p.write(p.trunc(p.fptosi(rounded, Vector(I32, CHUNK)), Vector(I8, CHUNK)), at)
            p.write(p.fptosi(halves(rounded), Vector(I16, 2)), at, STEPS)
            parts = (p.halve(p.fmul(e, e), p.fadd, 16) for e in (rounded, p.fsub(v, rounded)))
            return list(map(p.fadd, totals, parts))

        p.each(whole, 16, copy(16))
        p.each(width, 1, copy(1), start=whole)
        p.each(chunks, 1, hadamard)
        peaks = p.each(chunks, 1, fourier, [few(None), Vector(F32, 2)(None)])
        (peak, widest), one = (p.halve(each, p.larger) for each in peaks), Vector(F32, 1)
        widest = p.fdiv(p.math("sqrt", widest), one([HALF_NORM]))
        scale = p.larger(p.larger(p.fdiv(peak, one([OFFSET - 1])), widest), one([TINY]))
        inverse = p.fdiv(one([1]), scale)
        squares = p.each(chunks, 1, quantise, [few(None)] * 2)
        for place, fact in enumerate([scale, *(p.halve(each, p.fadd) for each in squares)]):
            p.write(fact, p.at(code, I32, values), place)

    p.each(count, 1, row)
    p.ret_void()
    return p.compiled()
