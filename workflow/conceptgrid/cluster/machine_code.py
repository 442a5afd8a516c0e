"""Two loops that no library has, compiled for this processor when they are first used.

They are written for llvmlite, not Numba, so that compiling takes a tenth of a second and needs no
cache. `sieve.py` says what a code holds.
"""

import ctypes
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial, reduce
from os import getpid
from typing import Any, NamedTuple

import llvmlite.binding as llvm
import torch
from llvmlite import ir

STEPS = 32  # words of four values in a chunk of a code; one word of sums follows them
FACTS = 5  # float32 words that end a code: scale, square, error, horizon, weight
OFFSET = 64  # added to a row's values, since the instructions take one side unsigned

I8, I16, I32, I64 = map(ir.IntType, (8, 16, 32, 64))
F32, F64, ADDRESS, Vector = ir.FloatType(), ir.DoubleType(), ir.PointerType(), ir.VectorType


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
def has(feature: str) -> bool:
    return bool(llvm.get_host_cpu_features().get(feature))


def in_threads(
    function: Callable[[slice], Any], spans: Sequence[slice], share: bool = True
) -> list[Any]:
    """Each span's result, on as many threads as torch has. Compiled code needs no GIL."""
    run: Any = _pool(torch.get_num_threads(), getpid()).map if share and len(spans) > 1 else map
    return list(run(function, spans))


@cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    """One for each process, since threads do not survive a fork."""
    return ThreadPoolExecutor(threads)


class Program(ir.IRBuilder):
    """A function of some addresses and then some counts."""

    def __init__(self, addresses: int, counts: int) -> None:
        kind = ir.FunctionType(ir.VoidType(), [ADDRESS] * addresses + [I64] * counts)
        super().__init__(ir.Function(ir.Module(), kind, "run").append_basic_block())

    def each(self, stop: Any, step: int, body: Any, carried: Sequence = (), start: Any = 0) -> list:
        """for i in range(start, stop, step): carried = body(i, *carried)"""
        before, (test, inside, after) = self.block, (self.append_basic_block() for _ in range(3))
        first = [I64(start) if isinstance(start, int) else start, *carried]
        self.branch(test)
        self.position_at_end(test)
        now = [self.phi(value.type) for value in first]
        self.cbranch(self.icmp_signed("<", now[0], stop), inside, after)
        self.position_at_end(inside)
        then = body(*now) or []
        for phi, old, new in zip(now, first, [self.add(now[0], I64(step)), *then], strict=True):
            phi.add_incoming(old, before)
            phi.add_incoming(new, self.block)
        self.branch(test)
        self.position_at_end(after)
        return now[1:]

    def at(self, address: Any, item: ir.Type, *index: Any) -> Any:
        """`address` moved on by the product of `index` items."""
        factors = [I64(each) if isinstance(each, int) else each for each in index]
        return self.gep(address, [reduce(self.mul, factors)], source_etype=item)

    def read(self, address: Any, item: ir.Type, index: Any = 0) -> Any:
        return self.load(self.at(address, item, index), typ=item, align=1)

    def pick(self, vector: Any, places: Sequence[int]) -> Any:
        return self.shuffle_vector(vector, vector, Vector(I32, len(places))(list(places)))

    def spread(self, value: Any, count: int) -> Any:
        return self.pick(
            self.insert_element(Vector(value.type, 1)(None), value, I32(0)), [0] * count
        )

    def use(self, name: str, result: ir.Type, *arguments: Any) -> Any:
        kind = ir.FunctionType(result, [each.type for each in arguments])
        return self.call(
            self.module.globals.get(name) or ir.Function(self.module, kind, name), arguments
        )

    def fold(self, vector: Any, group: int) -> Any:
        """The sums of each `group` neighbours."""
        places = range(vector.type.count)
        return reduce(self.add, (self.pick(vector, places[n::group]) for n in range(group)))

    def compiled(self) -> Any:
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
            llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten(), jit=True
        )
        engine = llvm.create_mcjit_compiler(llvm.parse_assembly(str(self.module)), machine)
        engine.finalize_object()
        kind = ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * len(self.function.args))
        function: Any = kind(engine.get_function_address("run"))
        function.engine = engine  # It owns the code.
        return function


@cache
def differences(bits: int) -> Callable[..., None]:
    """(x, y, i, j, found, pairs, width): found = |x[i] - y[j]|², in float64."""
    p, item, lanes = Program(5, 2), {32: F32, 64: F64}[bits], 16
    x, y, i, j, found, pairs, width = p.function.args
    whole = p.and_(width, I64(-lanes))

    def pair(n: Any) -> None:
        rows = [p.at(matrix, item, p.read(row, I64, n), width) for matrix, row in ((x, i), (y, j))]

        def add(column: Any, total: Any) -> list:
            kind = Vector(item, total.type.count)
            ends = (p.fpext(p.read(p.at(row, item, column), kind), total.type) for row in rows)
            difference = p.fsub(*ends)
            return [p.fadd(total, p.fmul(difference, difference))]

        (total,) = p.each(whole, lanes, add, [Vector(F64, lanes)(None)])
        while (half := total.type.count // 2) > 0:
            total = p.fadd(p.pick(total, range(half)), p.pick(total, range(half, 2 * half)))
        (total,) = p.each(width, 1, add, [total], start=whole)
        p.store(total, p.at(found, F64, n), align=1)

    p.each(pairs, 1, pair)
    p.ret_void()
    return p.compiled()


@cache
def sift(kernel: Kernel, chunks: int) -> Callable[..., None]:
    return sifting(kernel, chunks, native=has(kernel.feature)).compiled()


def sifting(kernel: Kernel, chunks: int, native: bool) -> Program:
    """(rows, columns, marks, row count, column count in vectors): a bit for each pair.

    Rows are codes with the offset added. Columns are codes interleaved by words, `lanes` at a
    time. Unless `native`, the instruction is spelled out, so that any processor can test it.
    """
    p, lanes = Program(3, 2), kernel.lanes
    rows, columns, marks, row_count, vector_count = p.function.args
    words, reals, octets = Vector(I32, lanes), Vector(F32, lanes), Vector(I8, 4 * lanes)
    group = kernel.sums.width // 8  # products that the instruction adds up
    sums = Vector(kernel.sums, 4 * lanes // group)
    values = chunks * (STEPS + 1)
    length = values + FACTS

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

        dots = iter(p.each(I64(values), STEPS + 1, chunk, [words(None)] * (kernel.rows * VECTORS)))
        places = range(values, length)
        for m, x in enumerate(left):
            own = [p.spread(p.read(x, F32, place), lanes) for place in places]
            line = p.at(marks, ir.IntType(lanes), p.add(row, I64(m)), vector_count)
            for n, y in enumerate(right):
                bits = within_reach(next(dots), own, [p.read(y, reals, place) for place in places])
                p.store(bits, p.at(line, bits.type, p.add(vector, I64(n))), align=1)

    def within_reach(dot: Any, x: list, y: list) -> Any:
        scales, squares, errors, horizons, weights = zip(x, y, strict=True)
        product = p.fmul(p.fmul(p.sitofp(dot, reals), scales[0]), scales[1])
        squared = p.fsub(p.fadd(*squares), p.fadd(product, product))
        horizon = p.select(p.fcmp_ordered(">", *horizons), *horizons)
        radius = p.use(f"llvm.sqrt.v{lanes}f32", reals, p.fmul(horizon, p.fadd(*weights)))
        reach = p.fadd(radius, p.fadd(*errors))
        return p.bitcast(p.fcmp_ordered("<", squared, p.fmul(reach, reach)), ir.IntType(lanes))

    p.each(vector_count, VECTORS, lambda v: p.each(row_count, kernel.rows, partial(block, v)))
    p.ret_void()
    return p
