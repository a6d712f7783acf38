"""PyTorch's many methods, a mixin class for each family. `Tensor` inherits them all.

Most check their arguments, settle dtypes and then call an op, which records itself.
"""

from tinygrad_cnn.tensors.copying import Copying
from tinygrad_cnn.tensors.methods.filling import Filling
from tinygrad_cnn.tensors.methods.operators import Operators
from tinygrad_cnn.tensors.methods.printing import Printing
from tinygrad_cnn.tensors.methods.statistics import Statistics
from tinygrad_cnn.tensors.state import TensorT


class PyTorchMethods(
    Printing[TensorT], Operators[TensorT], Filling[TensorT], Statistics[TensorT], Copying[TensorT]
):
    """All the families. These five inherit the others, each from those that it builds on.

    The first has the fewest ancestors, as Python goes through those whenever it frees a tensor.
    """
