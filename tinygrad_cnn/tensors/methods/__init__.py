"""PyTorch's many methods, a mixin class for each family. `Tensor` inherits them all.

Most check their arguments, settle dtypes and then call an op, which records itself.
"""
