"""The kernels again, compiled by Numba, for large float32 arrays.

Nothing here is needed to understand the framework: each public function computes what its
namesake one folder up defines, and is tested against it. `runtime/` and `simd/` are what
the kernels stand on, and `adapter` holds all use of Numba's private names.
"""
