"""How an operation that Numba lacks is added to compiled code.

An `instruction` is a Python function that runs while compiling, and writes a few LLVM
instructions through an `Emitter`. All of them are portable: only the width of a vector and the
number of registers depend on the processor.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import reduce
from typing import Any, NamedTuple

from llvmlite import ir
from numba import config, types
from numba.core import cgutils, codegen
from numba.core.typing.templates import AbstractTemplate, infer_global, signature
from numba.extending import lower_builtin, models, register_model

_ASKED = vars(config)["CPU_FEATURES"]  # NUMBA_CPU_FEATURES
_FEATURES = codegen.get_host_cpu_features() if _ASKED is None else _ASKED
LANES = 16 if "+avx512f" in _FEATURES else 8 if "+avx" in _FEATURES else 4
REGISTERS = 32 if "+avx512f" in _FEATURES or "+neon" in _FEATURES else 16

INT = ir.IntType(32)
FLOATS = ir.VectorType(ir.FloatType(), LANES)
BITS = ir.VectorType(ir.IntType(1), LANES)
ZEROS = ir.Constant(FLOATS, None)


class LanesType(types.Type):
    """Numba's name for one of LLVM's vector types."""

    def __init__(self, name: str) -> None:
        super().__init__(name)


Vector, Mask = LanesType("Vector"), LanesType("Mask")


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: LanesType) -> None:
        super().__init__(manager, numba_type, FLOATS if numba_type == Vector else BITS)


class Argument(NamedTuple):
    """An argument of an `instruction`: its Numba type and its LLVM value."""

    type: Any
    value: Any


class Emitter:
    """Writes LLVM instructions at the place where compiled code calls an `instruction`."""

    def __init__(self, context: Any, builder: Any) -> None:
        self.context, self.builder = context, builder

    def call(self, name: str, returns: Any, *args: Any, **options: Any) -> Any:
        """Call one of LLVM's built-in functions."""
        signature = ir.FunctionType(returns, [arg.type for arg in args])
        function = cgutils.get_or_insert_function(self.builder.module, signature, name)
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

    def cast(self, arg: Argument, to: Any) -> Any:
        """The argument's value, converted to the Numba type `to`."""
        return self.context.cast(self.builder, arg.value, arg.type, to)

    def indices(self, index: Argument) -> list[Any]:
        """An int, or a tuple of ints, as a list of machine integers."""
        if isinstance(index.type, types.Integer):
            return [self.cast(index, types.intp)]
        values = cgutils.unpack_tuple(self.builder, index.value)
        return [self.cast(Argument(*i), types.intp) for i in zip(index.type, values, strict=True)]

    def field(self, array: Argument, name: str) -> Any:
        """One field of Numba's record of an array: its data, shape or strides."""
        position = self.context.data_model_manager[array.type].get_field_position(name)
        return self.builder.extract_value(array.value, position)

    def shape(self, array: Argument) -> list[Any]:
        """The array's shape."""
        return list(cgutils.unpack_tuple(self.builder, self.field(array, "shape")))

    def address(self, array: Argument, indices: list[Any], count: Any = None) -> Any:
        """The address of array[indices]; with `count`, of so many neighbours on the last axis.

        Under NUMBA_BOUNDSCHECK=1, the first and the last of those elements are checked.
        """
        if self.context.enable_boundscheck:
            self._check_bounds(array, indices, cgutils.intp_t(1) if count is None else count)
        return self.offset(array, indices, count is not None)

    def offset(self, array: Argument, indices: list[Any], contiguous: bool) -> Any:
        """The same address, unchecked."""
        builder, data = self.builder, self.field(array, "data")
        strides = cgutils.unpack_tuple(builder, self.field(array, "strides"))
        if contiguous:
            strides[-1] = cgutils.intp_t(self.context.get_abi_sizeof(data.type.pointee))
        steps = [builder.mul(*pair) for pair in zip(indices, strides, strict=True)]
        start = builder.bitcast(data, cgutils.voidptr_t)
        return builder.bitcast(builder.gep(start, [reduce(builder.add, steps)]), data.type)

    def _check_bounds(self, array: Argument, indices: list[Any], count: Any) -> None:
        builder, sizes = self.builder, self.shape(array)
        last = builder.add(indices[-1], builder.sub(count, count.type(1)))
        with builder.if_then(builder.icmp_signed(">", count, count.type(0))):
            for index, size in zip([*indices, last], [*sizes, sizes[-1]], strict=True):
                cgutils.do_boundscheck(self.context, builder, index, size)

    def steps(self, start: Any, count: int, step: int = 1) -> list[Any]:
        """start, start + step, ... `count` in all."""
        return [self.builder.add(start, start.type(i * step)) for i in range(count)]

    @contextmanager
    def loop(self, stop: Any, step: int = 1) -> Iterator[Any]:
        """Repeat what the block emits `for index in range(0, stop, step)`."""
        with cgutils.for_range_slice(self.builder, stop.type(0), stop, stop.type(step)) as counters:
            self.keep_rolled()
            yield counters[0]

    def item(self, array: Argument, indices: list[Any]) -> Any:
        """Read one element of an array of any strides."""
        return self.builder.load(self.address(array, indices))

    def load(self, array: Argument, indices: list[Any], lanes: int = LANES) -> Any:
        """Read a vector of `lanes` elements."""
        address = self.address(array, indices, cgutils.intp_t(lanes))
        pointer = ir.VectorType(FLOATS.element, lanes).as_pointer()
        return self.builder.load(self.builder.bitcast(address, pointer), align=4)

    def store(self, array: Argument, indices: list[Any], vector: Any) -> None:
        """Write a whole vector."""
        address = self.address(array, indices, cgutils.intp_t(vector.type.count))
        self.builder.store(vector, self.builder.bitcast(address, vector.type.as_pointer()), align=4)

    def load_masked(self, array: Argument, indices: list[Any], count: Any) -> Any:
        """Read `count` elements, at most LANES, and zeros for the other lanes."""
        args = self.address(array, indices, count), INT(4), self.first_lanes(count), ZEROS
        return self.call(f"llvm.masked.load.v{LANES}f32.p0", FLOATS, *args)

    def store_masked(self, array: Argument, indices: list[Any], vector: Any, count: Any) -> None:
        """Write `count` elements, at most LANES."""
        args = vector, self.address(array, indices, count), INT(4), self.first_lanes(count)
        self.call(f"llvm.masked.store.v{LANES}f32.p0", ir.VoidType(), *args)

    def first_lanes(self, count: Any) -> Any:
        """A mask of the first `count` lanes."""
        numbers = ir.VectorType(INT, LANES)(list(range(LANES)))
        return self.builder.icmp_signed("<", numbers, self.splat(self.builder.trunc(count, INT)))

    def load_first(self, array: Argument, indices: list[Any], count: Any) -> Any:
        """Read min(count, LANES) elements, and zeros for the other lanes."""
        builder, result = self.builder, cgutils.alloca_once(self.builder, FLOATS)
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


def instruction(returns: Any) -> Callable[[Callable[..., Any]], Any]:
    """Make `emit(emitter, *arguments)` callable from compiled code, without its first parameter.

    `returns` is the result's Numba type, or a function from the arguments' types to it.
    """

    def define(emit: Callable[..., Any]) -> Any:
        class Template(AbstractTemplate):
            key = emit

            def generic(self, args: tuple[Any, ...], keywords: Any) -> Any:
                result = returns if isinstance(returns, types.Type) else returns(*args)
                return signature(result, *args)

        infer_global(emit, types.Function(Template))

        @lower_builtin(emit, types.VarArg(types.Any))
        def lower(context: Any, builder: Any, called: Any, values: Any) -> Any:
            result = emit(Emitter(context, builder), *map(Argument, called.args, values))
            return context.get_dummy_value() if result is None else result

        return emit

    return define
