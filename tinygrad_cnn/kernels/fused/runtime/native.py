"""What the thread pool needs and Python cannot say: atomic counters, and calls by address."""

import sys
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types

from tinygrad_cnn.kernels.fused.simd.emitter import Argument, Emitter, instruction
from tinygrad_cnn.kernels.fused.simd.target import ARM, INT, WORD, X86

# The form in which one thread hands work to another: failed = entry(task, address of arguments).
ENTRY = ir.FunctionType(WORD, [WORD, WORD])

# Offers the processor to any other thread that wants it, and otherwise returns at once.
give_way = types.ExternalFunction(
    "SwitchToThread" if sys.platform == "win32" else "sched_yield", types.int32()
)


@instruction(types.none)
def pause(emit: Emitter) -> None:
    """Rest the processor for some tens of nanoseconds, with no call to the system."""
    if X86:
        emit.call("llvm.x86.sse2.pause", ir.VoidType())
    elif ARM:
        emit.call("llvm.aarch64.isb", ir.VoidType(), INT(15))


@instruction(types.int64)
def read(emit: Emitter, counters: Argument, index: Argument) -> Any:
    """Return `counters[index]` as all threads see it now."""
    return emit.builder.load_atomic(emit.address(counters, emit.indices(index)), "seq_cst", 8)


@instruction(types.int64)
def fetch_add(emit: Emitter, counters: Argument, index: Argument, amount: Argument) -> Any:
    """Add `amount` to `counters[index]` in one indivisible step, and return what was there."""
    counter = emit.address(counters, emit.indices(index))
    return emit.builder.atomic_rmw("add", counter, emit.cast(amount, types.int64), "seq_cst")


@instruction(types.int64)
def call(emit: Emitter, entry: Argument, task: Argument, arguments: Argument) -> Any:
    """Run one task through the addresses that `binder` gave. Return 1 if it raised, else 0."""
    function = emit.builder.inttoptr(entry.value, ENTRY.as_pointer())
    return emit.builder.call(function, [task.value, arguments.value])


def binder(body: Callable[..., None]) -> Any:
    """Return `bind(arguments)`, which gives the two addresses that `call` needs.

    The first is that of an `ENTRY` that runs `body(task, *arguments)`. The second is that of the
    arguments, on the caller's stack: it holds until the caller returns.
    """

    @instruction(types.UniTuple(types.int64, 2))
    def bind(emit: Emitter, arguments: Argument) -> Any:
        builder, kept = emit.builder, emit.variable(arguments.value)
        entry = ir.Function(builder.module, ENTRY, builder.module.get_unique_name("entry"))
        entry.linkage = "internal"
        inside, (task, address) = ir.IRBuilder(entry.append_basic_block()), entry.args
        packed = inside.load(inside.inttoptr(address, kept.type))
        given = [Argument(t, inside.extract_value(packed, i)) for i, t in enumerate(arguments.type)]
        failed = emit.try_call(inside, body, [Argument(types.int64, task), *given])
        inside.ret(inside.zext(failed, WORD))
        pair = builder.insert_value(ir.ArrayType(WORD, 2)(None), builder.ptrtoint(entry, WORD), 0)
        return builder.insert_value(pair, builder.ptrtoint(kept, WORD), 1)

    return bind
