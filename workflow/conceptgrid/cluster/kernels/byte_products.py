"""The loop that multiplies codes of bytes, for each instruction that can."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

from llvmlite import ir

from conceptgrid.cluster.kernels.byte_codes import FACTS, OFFSET, STEPS
from conceptgrid.cluster.kernels.machine_code import F32, I8, I16, I32, I64, Program, Vector, has


class Kernel(NamedTuple):
    """An instruction that multiplies bytes, and a block of pairs that fits its registers."""

    feature: str
    instruction: str
    sums: ir.IntType
    lanes: int
    rows: int


KERNELS = {  # The fastest first.
    "vnni": Kernel("avx512vnni", "llvm.x86.avx512.vpdpbusd.512", I32, lanes=16, rows=8),
    "avx2": Kernel("avx2", "llvm.x86.avx2.pmadd.ub.sw", I16, lanes=8, rows=5),
}
VECTORS = 2  # of columns, in a block


@cache
def sift(kernel: Kernel, chunks: int) -> Callable[..., None]:
    return sifting(kernel, chunks, native=has(kernel.feature)).compiled()


def sifting(kernel: Kernel, chunks: int, native: bool) -> Program:
    """Build the loop over all pairs of a row and a column.

    Its arguments are (rows, columns, found, row count, column count in vectors, floors).
    For each pair it finds the floor of its cost if `floors`, or else a bit for whether it passes.

    Rows are codes with the offset added. Columns are codes interleaved by words, `lanes` at a
    time. Unless `native`, the instruction is spelled out, so that any processor can test it.
    """
    p, lanes = Program(3, 3), kernel.lanes
    rows, columns, found, row_count, vector_count, floors = p.function.args
    words, reals, octets = Vector(I32, lanes), Vector(F32, lanes), Vector(I8, 4 * lanes)
    group = kernel.sums.width // 8  # products that the instruction adds up
    sums = Vector(kernel.sums, 4 * lanes // group)
    values = chunks * (STEPS + 1)
    length, kept = values + FACTS, p.alloca(words, kernel.rows * VECTORS)
    kept.type = found.type

    def widen(halves: Any) -> Any:
        return p.fold(p.sext(halves, Vector(I32, 2 * lanes)), 2)

    def multiply_add(total: Any, row: Any, column: Any) -> Any:
        if native and kernel.sums is I32:
            return p.use(kernel.instruction, sums, total, row, column)
        row, column = p.bitcast(row, octets), p.bitcast(column, octets)
        if native:
            return p.add(total, p.use(kernel.instruction, sums, row, column))
        wide = Vector(kernel.sums, 4 * lanes)
        return p.add(total, p.fold(p.mul(p.zext(row, wide), p.sext(column, wide)), group))

    def block(vector: Any, row: Any) -> None:
        left = [p.at(p.at(rows, I32, row, length), I32, n * length) for n in range(kernel.rows)]
        right = [
            p.at(p.at(columns, words, vector, length), words, n * length) for n in range(VECTORS)
        ]

        def step(word: Any, *totals: Any) -> list:
            loaded, totals_left = [p.read(each, words, word) for each in right], iter(totals)
            spread = (p.spread(p.read(each, I32, word), lanes) for each in left)
            return [multiply_add(next(totals_left), x, y) for x in spread for y in loaded]

        def chunk(first: Any, *dots: Any) -> list:
            last = p.add(first, I64(STEPS))
            # Starting below zero takes the offset out. Sums of 16 bits may wrap on the way.
            starts = [p.read(p.at(y, words, last), Vector(I16, 2 * lanes)) for y in right]
            starts = [widen(each) if kernel.sums is I32 else each for each in starts]
            starts = [p.mul(each, sums(-OFFSET)) for each in starts]
            totals = p.each(last, 1, step, starts * kernel.rows, start=first)
            totals = [each if kernel.sums is I32 else widen(each) for each in totals]
            return list(map(p.add, dots, totals))

        dots = p.each(I64(values), STEPS + 1, chunk, [words(None)] * (kernel.rows * VECTORS))
        for n, dot in enumerate(dots):
            p.write(dot, kept, n)
        p.each(I64(len(dots)), 1, partial(finish, vector, row))

    def finish(vector: Any, row: Any, n: Any) -> None:
        row, vector = p.add(row, p.udiv(n, I64(VECTORS))), p.add(vector, p.urem(n, I64(VECTORS)))
        x, y = p.at(rows, I32, row, length), p.at(columns, words, vector, length)
        scales, squares, errors, horizons, weights = (
            (p.spread(p.read(x, F32, place), lanes), p.read(y, reals, place))
            for place in range(values, length)
        )
        product = p.fmul(p.fmul(p.sitofp(p.read(kept, words, n), reals), scales[0]), scales[1])
        squared, zero = p.fsub(p.fadd(*squares), p.fadd(product, product)), reals(None)
        gap = p.larger(p.fsub(p.math("sqrt", p.larger(squared, zero)), p.fadd(*errors)), zero)
        squared, weight = p.fmul(gap, gap), p.fadd(*weights)
        place = p.add(p.mul(row, vector_count), vector)
        with p.if_else(p.trunc(floors, ir.IntType(1))) as (floats, bits):
            with floats:
                p.write(p.fdiv(squared, weight), found, place)
            with bits:
                passes = p.fcmp_ordered("<=", squared, p.fmul(p.larger(*horizons), weight))
                p.write(p.bitcast(passes, ir.IntType(lanes)), found, place)

    p.each(vector_count, VECTORS, lambda v: p.each(row_count, kernel.rows, partial(block, v)))
    p.ret_void()
    return p
