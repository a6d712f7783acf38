"""What a vector is on this processor, to LLVM and to Numba."""

from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.extending import models, register_model

from tinygrad_cnn.kernels.fused.adapter import FEATURES

# Arm is known by its name, since Apple's processors list no features.
X86 = binding.get_process_triple().startswith("x86_64")
ARM = binding.get_process_triple().startswith(("aarch64", "arm64"))
LANES = 16 if "+avx512f" in FEATURES else 8 if "+avx" in FEATURES else 4
REGISTERS = 32 if "+avx512f" in FEATURES or ARM else 16
# The instruction that picks lanes by number, which LLVM has no portable name for.
PERMUTE = {16: "llvm.x86.avx512.permvar.sf.512", 8: "llvm.x86.avx2.permps"}.get(LANES)
PERMUTE = PERMUTE if "+avx2" in FEATURES else None

INT, WORD, BYTES = ir.IntType(32), ir.IntType(64), ir.IntType(8).as_pointer()
FLOATS = ir.VectorType(ir.FloatType(), LANES)
INTEGERS = ir.VectorType(INT, LANES)
BITS = ir.VectorType(ir.IntType(1), LANES)
ZEROS = ir.Constant(FLOATS, None)


class LanesType(types.Type):
    """Numba's name for one of LLVM's vector types."""


Vector, Mask = LanesType("Vector"), LanesType("Mask")


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: LanesType) -> None:
        super().__init__(manager, numba_type, FLOATS if numba_type == Vector else BITS)
