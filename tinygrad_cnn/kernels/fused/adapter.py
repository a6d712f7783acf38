"""All that the kernels take from Numba beyond its public names.

Any release of Numba may change these, and then only this file needs to follow. Until it does, the
fused kernels fail to load and the definitions run instead.
"""

import pickle
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import numba
from llvmlite import binding, ir
from numba import types
from numba.core import caching, cgutils, codegen, compiler, serialize, targetconfig
from numba.core.runtime import rtsys
from numba.core.typing import templates
from numba.extending import lower_builtin
from numba.np.arrayobj import populate_array

from tinygrad_cnn.kernels.loading import compiling

CHECKS_BOUNDS = bool(vars(numba.config)["BOUNDSCHECK"])  # NUMBA_BOUNDSCHECK
_ASKED = vars(numba.config)["CPU_FEATURES"]  # NUMBA_CPU_FEATURES
FEATURES: str = codegen.get_host_cpu_features() if _ASKED is None else _ASKED


class _Library(codegen.JITCodeLibrary):
    """Numba optimises each function, and then the whole module. The second pass is enough."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout


class _Compiler(compiler.Compiler):
    """Numba's compiler, writing into a `_Library`."""

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        self.state.library = _Library(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)


OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",  # It divides by zero as floats do. Python's would test every divisor.
    "no_cfunc_wrapper": True,
    "pipeline_class": _Compiler,
}
_INNER: dict[str, Any] = OPTIONS | {"no_cpython_wrapper": True, "_nrt": False}  # no counting


class Cache(caching.NullCache):
    """Turns compiled code into bytes, and back. A subclass keeps the bytes."""

    def read(self, key: str) -> bytes | None:
        """Return what was written for `key`, which names a signature and a processor."""
        raise NotImplementedError

    def write(self, key: str, code: bytes) -> None:
        """Keep `code` for a later process."""
        raise NotImplementedError

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba calls this before it compiles."""
        if code := self.read(f"{signature}{context.codegen().magic_tuple()}"):
            rtsys.initialize(context)
            return compiler.CompileResult._rebuild(context, *pickle.loads(code))
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        """Numba calls this after it has compiled."""
        self.write(f"{signature}{result.codegen.magic_tuple()}", serialize.dumps(result._reduce()))


def cache_folder(function: Callable[..., Any]) -> str:
    """Return NUMBA_CACHE_DIR, else __pycache__, else (for a read-only install) the user's cache."""
    try:
        return str(caching.FunctionCache(function).cache_path)
    except RuntimeError as error:
        raise OSError("no folder for compiled kernels is writable") from error


def jit(function: Callable[..., Any], cache: Cache, inner: bool) -> Any:
    """`numba.njit`, with a cache of our own, and with `loading.compiling` around its work.

    An `inner` function is called only by compiled code. It must neither make nor return an array.
    """
    options = _INNER if inner else OPTIONS
    dispatcher: Any = numba.njit(**options)(function)
    dispatcher._cache = cache
    dispatcher._compile_for_args = compiling()(dispatcher._compile_for_args)
    return dispatcher


def helper(function: Callable[..., Any]) -> Any:
    """Compile a small function once for all layouts. It must neither make nor return an array."""
    dispatcher: Any = numba.njit(**_INNER)(function)
    specialise = dispatcher.get_call_template

    def general(kind: Any) -> Any:
        matrix = isinstance(kind, types.Array) and kind.dtype == types.float32 and kind.ndim > 1
        return kind.copy(layout="A") if matrix else types.unliteral(kind)

    dispatcher.get_call_template = lambda args, named: specialise(tuple(map(general, args)), named)
    return dispatcher


def type_of(value: Any) -> Any:
    """Numba's type for values like this one."""
    return numba.typeof(value)


def export(dispatcher: Any, signature: Any, name: str) -> None:
    """Compile a function now, and let `Lowering.call_exported` find it by name."""
    dispatcher.compile(signature)
    code = dispatcher.overloads[signature.args]
    binding.add_symbol(name, code.library.get_pointer_to_function(code.fndesc.llvm_func_name))
    _EXPORTED.append(dispatcher)


_EXPORTED: list[Any] = []  # Their machine code must outlive all its callers.


class Argument(NamedTuple):
    """An argument of an `instruction`: its Numba type and its LLVM value."""

    type: Any
    value: Any


class Lowering:
    """A place in a function that is being compiled. `builder` writes LLVM instructions there."""

    def __init__(self, context: Any, builder: Any) -> None:
        self.context, self.builder = context, builder
        self.checks_bounds: bool = context.enable_boundscheck

    @classmethod
    def instruction(cls, returns: Any) -> Callable[[Callable[..., Any]], Any]:
        """Make `emit(place, *arguments)` callable from compiled code, without its first parameter.

        `returns` is the result's Numba type, or a function from the arguments' types to it.
        """

        def define(emit: Callable[..., Any]) -> Any:
            class Template(templates.AbstractTemplate):
                key = emit

                def generic(self, args: tuple[Any, ...], keywords: Any) -> Any:
                    result = returns if isinstance(returns, types.Type) else returns(*args)
                    return templates.signature(result, *args)

            templates.infer_global(emit, types.Function(Template))

            @lower_builtin(emit, types.VarArg(types.Any))
            def lower(context: Any, builder: Any, called: Any, values: Any) -> Any:
                result = emit(cls(context, builder), *map(Argument, called.args, values))
                return context.get_dummy_value() if result is None else result

            return emit

        return define

    def cast(self, arg: Argument, to: Any) -> Any:
        """The argument's value, converted to the Numba type `to`."""
        return self.context.cast(self.builder, arg.value, arg.type, to)

    def members(self, value: Any) -> list[Any]:
        """The values in a tuple."""
        return list(cgutils.unpack_tuple(self.builder, value))

    def parts(self, arg: Argument) -> list[Argument]:
        """The arguments in a tuple."""
        return list(map(Argument, arg.type, self.members(arg.value)))

    def field(self, array: Argument, name: str) -> Any:
        """One field of Numba's record of an array: its data, shape or strides."""
        if isinstance(array.value, dict):  # a view that was made while compiling
            return array.value[name]
        position = self.context.data_model_manager[array.type].get_field_position(name)
        return self.builder.extract_value(array.value, position)

    def variable(self, value: Any) -> Any:
        """The address of a new local variable that holds `value`."""
        return cgutils.alloca_once_value(self.builder, value)

    def counting(self, stop: Any, step: int) -> AbstractContextManager[Any]:
        """Repeat what the block emits over range(0, stop, step). It gets (index, turn)."""
        return cgutils.for_range_slice(self.builder, stop.type(0), stop, stop.type(step))

    def check_index(self, index: Any, size: Any) -> None:
        """Raise IndexError unless 0 <= index < size."""
        cgutils.do_boundscheck(self.context, self.builder, index, size)

    def allocate(self, kind: Any, shape: list[Any], strides: list[Any], alignment: int) -> Any:
        """A new array. `strides` are in bytes, and start with that of the whole array."""
        memory = self.context.nrt.meminfo_alloc_aligned(self.builder, strides[0], alignment)
        array = self.context.make_array(kind)(self.context, self.builder)
        data = self.context.nrt.meminfo_data(self.builder, memory)
        data = self.builder.bitcast(data, array.data.type)
        populate_array(array, data, shape, strides[1:], strides[-1], memory)
        return array._getvalue()

    def item_size(self, array_type: Any) -> int:
        """The bytes in one element of an array."""
        return int(self.context.get_abi_sizeof(self.context.get_data_type(array_type.dtype)))

    def call_exported(self, name: str, signature: Any, values: list[Any]) -> Any:
        """Call a function that `export` named, and pass on any exception."""
        builder, convention = self.builder, self.context.call_conv
        kinds = signature.return_type, signature.args
        llvm_type = convention.get_function_type(*kinds)
        callee = cgutils.get_or_insert_function(builder.module, llvm_type, name)
        status, result = convention.call_function(builder, callee, *kinds, values)
        with builder.if_then(status.is_error, likely=False):
            convention.return_status_propagate(builder, status)
        return result

    def try_call(self, builder: Any, body: Callable[..., None], arguments: list[Argument]) -> Any:
        """Compile `body` and call it where `builder` stands. Return whether it raised.

        It joins the library that is being built: in its own, LLVM would optimise it twice. Its
        arrays have no owner, or else each view that it took would count a shared reference.
        """
        context, flags = self.context, targetconfig.ConfigStack().top().copy()
        flags.no_compile = flags.no_cpython_wrapper = True
        kinds, library = tuple(kind for kind, _ in arguments), context.active_code_library
        code = compiler.compile_internal(
            context.typing_context, context, library, body, kinds, types.none, flags, {}
        )
        values = [_ownerless(builder, *argument) for argument in arguments]
        status, _ = context.call_internal_no_propagate(builder, code.fndesc, code.signature, values)
        return status.is_error


def _ownerless(builder: Any, kind: Any, value: Any) -> Any:
    """An array with no owner, or a tuple of which that holds for every array inside."""
    if isinstance(kind, types.Array):
        return builder.insert_value(value, ir.Constant(value.type.elements[0], None), 0)
    members: Any = kind if isinstance(kind, types.BaseTuple) else ()
    for i, member in enumerate(members):
        part = _ownerless(builder, member, builder.extract_value(value, i))
        value = builder.insert_value(value, part, i)
    return value
