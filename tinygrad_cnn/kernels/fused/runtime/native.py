"""What the thread pool needs and Python cannot say: atomic counters, and calls by address."""

import sys
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils, compiler, targetconfig

# An intrinsic's callers leave out its first parameter, which a type checker cannot know.
intrinsic: Any = extending.intrinsic

WORD = ir.IntType(64)
# The form in which one thread hands work to another: failed = entry(task, address of arguments).
ENTRY = ir.FunctionType(WORD, [WORD, WORD])

# Offers the processor to any other thread that wants it, and otherwise returns at once.
give_way = types.ExternalFunction(
    "SwitchToThread" if sys.platform == "win32" else "sched_yield", types.int32()
)


def _counter(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    counters = context.make_array(signature.args[0])(context, builder, args[0])
    return builder.gep(counters.data, [args[1]])


@intrinsic
def read(_: Any, counters: Any, index: Any) -> Any:
    """Return `counters[index]` as all threads see it now."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load_atomic(_counter(context, builder, signature, args), "seq_cst", 8)

    return types.int64(counters, types.int64), emit


@intrinsic
def fetch_add(_: Any, counters: Any, index: Any, amount: Any) -> Any:
    """Add `amount` to `counters[index]` in one indivisible step, and return what was there."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        counter = _counter(context, builder, signature, args)
        return builder.atomic_rmw("add", counter, args[2], "seq_cst")

    return types.int64(counters, types.int64, types.int64), emit


@intrinsic
def call(_: Any, entry: Any, task: Any, arguments: Any) -> Any:
    """Run one task through the addresses that `binder` gave. Return 1 if it raised, else 0."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.call(builder.inttoptr(args[0], ENTRY.as_pointer()), args[1:])

    return types.int64(types.int64, types.int64, types.int64), emit


def binder(body: Callable[..., None]) -> Any:
    """Return `bind(arguments)`, which gives the two addresses that `call` needs.

    The first is that of an `ENTRY` that runs `body(task, *arguments)`. The second is that of the
    arguments, on the caller's stack: it holds until the caller returns.
    """

    @intrinsic
    def bind(_: Any, arguments: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            kept = cgutils.alloca_once_value(builder, args[0])
            entry = ir.Function(builder.module, ENTRY, builder.module.get_unique_name("entry"))
            entry.linkage = "internal"
            inside = ir.IRBuilder(entry.append_basic_block())
            task, address = entry.args
            values = cgutils.unpack_tuple(inside, inside.load(inside.inttoptr(address, kept.type)))
            values = [_borrowed(inside, *pair) for pair in zip(arguments, values, strict=True)]
            compiled = _compile_here(context, body, (types.int64, *arguments))
            status, _ = context.call_internal_no_propagate(
                inside, compiled.fndesc, compiled.signature, [task, *values]
            )
            inside.ret(inside.zext(status.is_error, WORD))
            addresses = [builder.ptrtoint(pointer, WORD) for pointer in (entry, kept)]
            return context.make_tuple(builder, signature.return_type, addresses)

        return types.UniTuple(types.int64, 2)(arguments), emit

    return bind


def _borrowed(builder: Any, kind: Any, value: Any) -> Any:
    """An array with no owner, or else each view that a task took would count a shared reference."""
    if isinstance(kind, types.Array):
        return builder.insert_value(value, value.type.elements[0](None), 0)
    return value


def _compile_here(context: Any, body: Callable[..., None], argument_types: Any) -> Any:
    """Add `body` to the library being built. In its own, LLVM would optimise it twice."""
    flags = targetconfig.ConfigStack().top().copy()
    flags.no_compile = flags.no_cpython_wrapper = True
    library = context.active_code_library
    return compiler.compile_internal(
        context.typing_context, context, library, body, argument_types, types.none, flags, {}
    )
