"""What the fused kernels stand on: the compiler, threads, buffers and memory order."""
