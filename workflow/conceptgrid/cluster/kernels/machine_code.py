"""Loops that no library has, compiled for this processor when they are first used.

They are written for llvmlite, not Numba, so that compiling takes hundredths of a second and needs
no cache.
"""

import ctypes
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache, reduce
from os import getpid
from threading import current_thread
from typing import Any, TypeVar

import llvmlite.binding as llvm
import torch
from llvmlite import ir

I8, I16, I32, I64 = map(ir.IntType, (8, 16, 32, 64))
F32, F64, ADDRESS, Vector = ir.FloatType(), ir.DoubleType(), ir.PointerType(), ir.VectorType
Part = TypeVar("Part")


@cache
def constants(kind: ir.Type, *values: float) -> Any:
    """Return a constant vector. It is cached, as making these would be most of the compiling."""
    items = [constants(kind, each).constant[0] for each in values] if len(values) > 1 else values
    return Vector(kind, len(values))(list(items))


@cache
def has(feature: str) -> bool:
    return bool(llvm.get_host_cpu_features().get(feature))


def in_threads(function: Callable[[Part], Any], parts: Sequence[Part], share: bool = True) -> list:
    """Call the function on each part, in as many threads as torch has. Our loops need no GIL."""
    threads, begun = torch.get_num_threads(), []
    if share and min(threads, len(parts)) > 1 and not current_thread().name.startswith(__name__):
        with suppress(RuntimeError):  # The pool closes when the main thread ends.
            for part in parts:
                begun.append(_pool(threads, getpid()).submit(function, part))
    return [each.result() for each in begun] + list(map(function, parts[len(begun) :]))


@cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    """Return this process's own pool, since threads do not survive a fork."""
    return ThreadPoolExecutor(threads, __name__)


class Program(ir.IRBuilder):
    """Builds a function whose arguments are some addresses and then some counts."""

    def __init__(self, addresses: int, counts: int) -> None:
        kind = ir.FunctionType(ir.VoidType(), [ADDRESS] * addresses + [I64] * counts)
        super().__init__(ir.Function(ir.Module(), kind, "run").append_basic_block())

    def each(self, stop: Any, step: int, body: Any, carried: Sequence = (), start: Any = 0) -> list:
        """Emit the loop `for i in range(start, stop, step): carried = body(i, *carried)`."""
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
        """Return `address`, moved on by the product of `index` items."""
        factors = [I64(each) if isinstance(each, int) else each for each in index]
        return self.gep(address, [reduce(self.mul, factors)], source_etype=item)

    def read(self, address: Any, item: ir.Type, index: Any = 0) -> Any:
        return self.load(self.at(address, item, index), typ=item, align=1)

    def write(self, value: Any, address: Any, index: Any = 0) -> None:
        self.store(value, self.at(address, value.type, index), align=1)

    def pick(self, vector: Any, places: Sequence[int]) -> Any:
        return self.shuffle_vector(vector, vector, constants(I32, *places))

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
        """Add up each run of `group` neighbouring lanes."""
        places = range(vector.type.count)
        return reduce(self.add, (self.pick(vector, places[n::group]) for n in range(group)))

    def math(self, name: str, x: Any) -> Any:
        return self.use(f"llvm.{name}.v{x.type.count}f32", x.type, x)

    def larger(self, x: Any, y: Any) -> Any:
        return self.select(self.fcmp_ordered(">", x, y), x, y)

    def halve(self, vector: Any, join: Any, until: int = 1) -> Any:
        """Join the vector's two halves again and again, until `until` lanes are left."""
        while (half := vector.type.count // 2) >= until:
            vector = join(self.pick(vector, range(half)), self.pick(vector, range(half, 2 * half)))
        return vector

    def compiled(self) -> Callable[..., None]:
        """Compile it into a Python function, which takes NumPy arrays for the addresses."""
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
        return lambda *given: function(*(x if type(x) is int else x.ctypes.data for x in given))


@cache
def differences(bits: int) -> Callable[..., None]:
    """Compile the loop that sets found = |x[i] - y[j]|² in float64, for floats of this many bits.

    Its arguments are (x, y, i, j, found, pairs, width).
    """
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
        (total,) = p.each(width, 1, add, [p.halve(total, p.fadd)], start=whole)
        p.write(total, found, n)

    p.each(pairs, 1, pair)
    p.ret_void()
    return p.compiled()
