"""Functions that compiled code calls, each compiled as few times as possible.

A user waits for the compiler once, but does wait. Left alone, Numba compiles a function again for
each layout of its arrays, and LLVM optimises it again inside each of its callers.
"""

from collections.abc import Callable
from typing import Any

import numba
from llvmlite import binding
from numba import types
from numba.core import cgutils

from tinygrad_cnn.kernels.fused.runtime.compiler import OPTIONS, compiled
from tinygrad_cnn.kernels.fused.simd.emitter import Argument, Emitter, instruction

MATRIX, VECTOR = types.float32[:, :], types.float32[:]  # of any strides


def helper(function: Callable[..., Any]) -> Any:
    """Compile a small function for any layout. It must neither make nor return an array."""
    options: dict[str, Any] = OPTIONS | {"no_cpython_wrapper": True, "_nrt": False}
    dispatcher: Any = numba.njit(**options)(function)
    specialise = dispatcher.get_call_template

    def general(kind: Any) -> Any:
        floats = isinstance(kind, types.Array) and kind.dtype == types.float32
        return kind.copy(layout="A") if floats else types.unliteral(kind)

    dispatcher.get_call_template = lambda args, named: specialise(tuple(map(general, args)), named)
    return dispatcher


def shared(*parameters: Any) -> Callable[[Callable[..., None]], Any]:
    """Compile or load a large function now, for these types. Its callers link to it by name."""

    def define(function: Callable[..., None]) -> Any:
        dispatcher, name = compiled(function), f"{function.__module__}.{function.__name__}"
        dispatcher.compile(types.none(*parameters))
        code = dispatcher.overloads[parameters]
        binding.add_symbol(name, code.library.get_pointer_to_function(code.fndesc.llvm_func_name))

        @instruction(types.none)
        def call(emit: Emitter, *arguments: Argument) -> None:
            builder, convention = emit.builder, emit.context.call_conv
            values = [emit.cast(*pair) for pair in zip(arguments, parameters, strict=True)]
            signature = convention.get_function_type(types.none, parameters)
            callee = cgutils.get_or_insert_function(builder.module, signature, name)
            status, _ = convention.call_function(builder, callee, types.none, parameters, values)
            with cgutils.if_unlikely(builder, status.is_error):
                convention.return_status_propagate(builder, status)

        call.__module__, call.__doc__, call.compiled = function.__module__, function.__doc__, code
        return call

    return define
