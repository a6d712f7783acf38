"""How an operation that Numba lacks is added to compiled code.

An `instruction` is a Python function that runs while compiling, and writes a few LLVM
instructions through an `Emitter`. All of them are portable: only the width of a vector and the
number of registers depend on the processor.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import reduce
from typing import Any

from llvmlite import ir
from numba import types

from tinygrad_cnn.kernels.fused.adapter import Argument, Lowering
from tinygrad_cnn.kernels.fused.simd.target import BYTES, FLOATS, INT, LANES, WORD, Vector


class Emitter(Lowering):
    """Writes LLVM instructions at the place where compiled code calls an `instruction`."""

    def call(self, name: str, returns: Any, *args: Any, **options: Any) -> Any:
        """Call one of LLVM's built-in functions."""
        module, signature = self.builder.module, ir.FunctionType(returns, [a.type for a in args])
        function = module.globals.get(name) or ir.Function(module, signature, name)
        return self.builder.call(function, args, **options)

    def shuffle(self, a: Any, b: Any, lanes: list[int]) -> Any:
        """Pick `lanes` out of a's lanes followed by b's."""
        return self.builder.shuffle_vector(a, b, ir.VectorType(INT, len(lanes))(lanes))

    def splat(self, scalar: Any) -> Any:
        """Copy a scalar into every lane."""
        one = self.builder.insert_element(ir.VectorType(scalar.type, 1)(None), scalar, INT(0))
        return self.shuffle(one, one, [0] * LANES)

    def constant(self, number: float) -> Any:
        """A vector of copies of a number known while compiling."""
        return FLOATS([float(number)] * LANES)

    def fma(self, a: Any, b: Any, c: Any) -> Any:
        """a * b + c, as one instruction where the processor has it."""
        return self.call(f"llvm.fmuladd.v{LANES}f32", FLOATS, a, b, c)

    def vector(self, arg: Argument) -> Any:
        """The argument as a vector: itself, or copies of a number."""
        return arg.value if arg.type == Vector else self.splat(self.cast(arg, types.float32))

    def indices(self, index: Argument) -> list[Any]:
        """An int, or a tuple of ints, as a list of machine integers."""
        if isinstance(index.type, types.Integer):
            return [self.cast(index, types.intp)]
        return [self.cast(part, types.intp) for part in self.parts(index)]

    def shape(self, array: Argument) -> list[Any]:
        """The array's shape."""
        return self.members(self.field(array, "shape"))

    def address(self, array: Argument, indices: list[Any], count: Any = None) -> Any:
        """The address of array[indices]; with `count`, of so many neighbours on the last axis.

        Under NUMBA_BOUNDSCHECK=1, the first and the last of those elements are checked.
        """
        if self.checks_bounds:
            self._check_bounds(array, indices, WORD(1) if count is None else count)
        return self.offset(array, indices, count is not None)

    def offset(self, array: Argument, indices: list[Any], contiguous: bool) -> Any:
        """The same address, unchecked."""
        builder, data = self.builder, self.field(array, "data")
        if not (contiguous or array.type.layout == "C"):
            indices = [*indices, WORD(0)]
        if outer := indices[:-1]:
            strides = self.members(self.field(array, "strides"))
            steps = [builder.mul(*pair) for pair in zip(outer, strides, strict=False)]
            start = builder.gep(builder.bitcast(data, BYTES), [reduce(builder.add, steps)])
            data = builder.bitcast(start, data.type)
        return builder.gep(data, indices[-1:])

    def rest(self, array: Argument, start: Any) -> Argument:
        """array[start:], for a flat array. LLVM keeps such an address in one register."""
        fields = {"data": self.offset(array, [start], True)}
        if self.checks_bounds:
            length = self.builder.sub(self.shape(array)[0], start)
            fields["shape"] = self.builder.insert_value(ir.ArrayType(WORD, 1)(None), length, 0)
        return Argument(array.type, fields)

    def _check_bounds(self, array: Argument, indices: list[Any], count: Any) -> None:
        builder, sizes = self.builder, self.shape(array)
        last = builder.add(indices[-1], builder.sub(count, count.type(1)))
        with builder.if_then(builder.icmp_signed(">", count, count.type(0))):
            for index, size in zip([*indices, last], [*sizes, sizes[-1]], strict=True):
                self.check_index(index, size)

    def steps(self, start: Any, count: int, step: int = 1) -> list[Any]:
        """start, start + step, ... `count` in all."""
        return [self.builder.add(start, start.type(i * step)) for i in range(count)]

    @contextmanager
    def loop(self, stop: Any, step: int = 1) -> Iterator[Any]:
        """Repeat what the block emits `for index in range(0, stop, step)`."""
        with self.counting(stop, step) as (index, _):
            self.keep_rolled()
            yield index

    def item(self, array: Argument, indices: list[Any]) -> Any:
        """Read one element of an array of any strides."""
        return self.builder.load(self.address(array, indices))

    def pointer(self, array: Argument, indices: list[Any], count: Any, lanes: int = LANES) -> Any:
        """The address of `count` elements, as that of a vector of `lanes` elements."""
        address = self.address(array, indices, count)
        return self.builder.bitcast(address, _vector_of(array, lanes).as_pointer())

    def load(self, array: Argument, indices: list[Any], lanes: int = LANES) -> Any:
        """Read a vector of `lanes` elements."""
        return self.builder.load(self.pointer(array, indices, WORD(lanes), lanes), align=1)

    def store(self, array: Argument, indices: list[Any], vector: Any) -> None:
        """Write a whole vector."""
        lanes = vector.type.count
        self.builder.store(vector, self.pointer(array, indices, WORD(lanes), lanes), align=1)

    def load_masked(self, array: Argument, indices: list[Any], count: Any) -> Any:
        """Read `count` elements, at most LANES, and zeros for the other lanes."""
        kind = _vector_of(array)
        args = self.pointer(array, indices, count), INT(1), self.first_lanes(count), kind(None)
        return self.call(f"llvm.masked.load.v{LANES}{kind.element.intrinsic_name}.p0", kind, *args)

    def store_masked(self, array: Argument, indices: list[Any], vector: Any, count: Any) -> None:
        """Write `count` elements, at most LANES."""
        name = f"llvm.masked.store.v{LANES}{vector.type.element.intrinsic_name}.p0"
        args = vector, self.pointer(array, indices, count), INT(1), self.first_lanes(count)
        self.call(name, ir.VoidType(), *args)

    def prefetch(self, array: Argument, indices: list[Any]) -> None:
        """Start to bring array[indices] into the cache."""
        address = self.builder.bitcast(self.offset(array, indices, True), BYTES)
        self.call("llvm.prefetch.p0", ir.VoidType(), address, INT(0), INT(3), INT(1))

    def first_lanes(self, count: Any) -> Any:
        """A mask of the first `count` lanes."""
        numbers = ir.VectorType(INT, LANES)(list(range(LANES)))
        return self.builder.icmp_signed("<", numbers, self.splat(self.builder.trunc(count, INT)))

    def load_first(self, array: Argument, indices: list[Any], count: Any) -> Any:
        """Read min(count, LANES) elements, and zeros for the other lanes."""
        builder, result = self.builder, self.variable(_vector_of(array)(None))
        with builder.if_else(self._is_whole(count), likely=True) as (whole, part):
            with whole:
                builder.store(self.load(array, indices), result)
            with part:
                self.keep_rolled()
                builder.store(self.load_masked(array, indices, count), result)
        return builder.load(result)

    def store_first(self, array: Argument, indices: list[Any], vector: Any, count: Any) -> None:
        """Write min(count, LANES) elements."""
        with self.builder.if_else(self._is_whole(count), likely=True) as (whole, part):
            with whole:
                self.store(array, indices, vector)
            with part:
                self.keep_rolled()
                self.store_masked(array, indices, vector, count)

    def keep_rolled(self) -> None:
        """Stop LLVM unrolling the enclosing loop, with an empty statement that it cannot see into.

        Unrolling a loop of whole vectors gains nothing, and slows compiling and short loops.
        """
        self.builder.asm(ir.FunctionType(ir.VoidType(), []), "", "", [], side_effect=True)

    def _is_whole(self, count: Any) -> Any:
        # Some processors have no masked access, or a slow one, so whole vectors go round it.
        return self.builder.icmp_signed(">=", count, count.type(LANES))


def _vector_of(array: Argument, lanes: int = LANES) -> Any:
    """LLVM's type for so many elements of an array of float32 or of integers."""
    dtype = array.type.dtype
    element = FLOATS.element if dtype == types.float32 else ir.IntType(dtype.bitwidth)
    return ir.VectorType(element, lanes)


instruction = Emitter.instruction
