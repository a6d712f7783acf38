"""`Tensor`, and the functions that make, combine and convert tensors.

Start with `core.py`: the class, `record` and `backward`. The rest is PyTorch's surface around it:
`methods/`, `functions/`, and `aliasing/` for views and in-place edits.
"""

# fmt: off
# isort: off
from tinygrad_cnn.tensors.core import Tensor, wrap
from tinygrad_cnn.tensors.size import Size
from tinygrad_cnn.tensors.dtypes import (
    dtype, bool, uint8, int8, int16, short, int32, int, int64, long, float16, half, float32, float,
    float64, double, finfo, iinfo, promote_types, get_default_dtype, set_default_dtype,
)
from tinygrad_cnn.tensors.devices import device, get_default_device, set_default_device
from tinygrad_cnn.tensors.arguments import result_type
from tinygrad_cnn.tensors.generator import (
    Generator, default_generator, manual_seed, seed, initial_seed, get_rng_state, set_rng_state,
)
from tinygrad_cnn.tensors.functions.creation import (
    tensor, as_tensor, from_numpy, zeros, ones, full, empty, zeros_like, ones_like, full_like,
    empty_like, arange, linspace, eye,
)
from tinygrad_cnn.tensors.functions.sampling import (
    rand, randn, randint, randperm, rand_like, randn_like, randint_like, normal,
)
from tinygrad_cnn.tensors.functions.joining import cat, stack, vstack, hstack, meshgrid
from tinygrad_cnn.tensors.functions.dlpack import from_dlpack
from tinygrad_cnn.tensors.functions.measures import cdist, std_mean, var_mean
from tinygrad_cnn.tensors.functions.einsum import einsum
from tinygrad_cnn.tensors.functions.of_methods import function_of, is_tensor, split, where
from tinygrad_cnn.tensors.methods.conversion import (
    channels_last, contiguous_format, preserve_format,
)
from tinygrad_cnn.tensors.methods.printing import set_printoptions

# Arithmetic
add = function_of(Tensor.add)
sub = function_of(Tensor.sub)
mul = function_of(Tensor.mul)
div = function_of(Tensor.div)
floor_divide = function_of(Tensor.floor_divide)
remainder = function_of(Tensor.remainder)
fmod = function_of(Tensor.fmod)
atan2 = function_of(Tensor.atan2)
pow = function_of(Tensor.pow)
square = function_of(Tensor.square)
addcmul = function_of(Tensor.addcmul)
addcdiv = function_of(Tensor.addcdiv)
lerp = function_of(Tensor.lerp)
maximum = function_of(Tensor.maximum)
minimum = function_of(Tensor.minimum)
masked_fill = function_of(Tensor.masked_fill)
clamp = function_of(Tensor.clamp)
nan_to_num = function_of(Tensor.nan_to_num)

# Elementwise
neg = function_of(Tensor.neg)
abs = function_of(Tensor.abs)
sign = function_of(Tensor.sign)
relu = function_of(Tensor.relu)
relu_ = function_of(Tensor.relu_)
floor = function_of(Tensor.floor)
ceil = function_of(Tensor.ceil)
trunc = function_of(Tensor.trunc)
round = function_of(Tensor.round)
reciprocal = function_of(Tensor.reciprocal)
sqrt = function_of(Tensor.sqrt)
rsqrt = function_of(Tensor.rsqrt)
exp = function_of(Tensor.exp)
expm1 = function_of(Tensor.expm1)
log = function_of(Tensor.log)
log2 = function_of(Tensor.log2)
log10 = function_of(Tensor.log10)
log1p = function_of(Tensor.log1p)
sin = function_of(Tensor.sin)
cos = function_of(Tensor.cos)
sin_ = function_of(Tensor.sin_)
cos_ = function_of(Tensor.cos_)
tan = function_of(Tensor.tan)
asin = function_of(Tensor.asin)
acos = function_of(Tensor.acos)
atan = function_of(Tensor.atan)
sinh = function_of(Tensor.sinh)
cosh = function_of(Tensor.cosh)
tanh = function_of(Tensor.tanh)
sigmoid = function_of(Tensor.sigmoid)
erf = function_of(Tensor.erf)

# Comparison
eq = function_of(Tensor.eq)
ne = function_of(Tensor.ne)
lt = function_of(Tensor.lt)
le = function_of(Tensor.le)
gt = function_of(Tensor.gt)
ge = function_of(Tensor.ge)
bitwise_and = function_of(Tensor.bitwise_and)
bitwise_or = function_of(Tensor.bitwise_or)
bitwise_xor = function_of(Tensor.bitwise_xor)
bitwise_not = function_of(Tensor.bitwise_not)
logical_and = function_of(Tensor.logical_and)
logical_or = function_of(Tensor.logical_or)
logical_xor = function_of(Tensor.logical_xor)
logical_not = function_of(Tensor.logical_not)
isnan = function_of(Tensor.isnan)
isinf = function_of(Tensor.isinf)
isfinite = function_of(Tensor.isfinite)
isclose = function_of(Tensor.isclose)
allclose = function_of(Tensor.allclose)
equal = function_of(Tensor.equal)

# Reductions and ordering
sum = function_of(Tensor.sum)
mean = function_of(Tensor.mean)
prod = function_of(Tensor.prod)
var = function_of(Tensor.var)
std = function_of(Tensor.std)
norm = function_of(Tensor.norm)
any = function_of(Tensor.any)
all = function_of(Tensor.all)
count_nonzero = function_of(Tensor.count_nonzero)
cumsum = function_of(Tensor.cumsum)
logsumexp = function_of(Tensor.logsumexp)
softmax = function_of(Tensor.softmax)
log_softmax = function_of(Tensor.log_softmax)
argmax = function_of(Tensor.argmax)
argmin = function_of(Tensor.argmin)
amax = function_of(Tensor.amax)
amin = function_of(Tensor.amin)
max = function_of(Tensor.max)
min = function_of(Tensor.min)
argsort = function_of(Tensor.argsort)
sort = function_of(Tensor.sort)
topk = function_of(Tensor.topk)
unique = function_of(Tensor.unique)
bincount = function_of(Tensor.bincount)
median = function_of(Tensor.median)
quantile = function_of(Tensor.quantile)
histogram = function_of(Tensor.histogram)
histc = function_of(Tensor.histc)
bucketize = function_of(Tensor.bucketize)

# Shapes and parts
numel = function_of(Tensor.numel)
is_floating_point = function_of(Tensor.is_floating_point)
clone = function_of(Tensor.clone)
reshape = function_of(Tensor.reshape)
flatten = function_of(Tensor.flatten)
ravel = function_of(Tensor.ravel)
unflatten = function_of(Tensor.unflatten)
squeeze = function_of(Tensor.squeeze)
unsqueeze = function_of(Tensor.unsqueeze)
permute = function_of(Tensor.permute)
transpose = function_of(Tensor.transpose)
t = function_of(Tensor.t)
movedim = function_of(Tensor.movedim)
broadcast_to = function_of(Tensor.expand)
tile = function_of(Tensor.tile)
flip = function_of(Tensor.flip)
narrow = function_of(Tensor.narrow)
select = function_of(Tensor.select)
chunk = function_of(Tensor.chunk)
unbind = function_of(Tensor.unbind)
roll = function_of(Tensor.roll)
gather = function_of(Tensor.gather)
scatter = function_of(Tensor.scatter)
scatter_add = function_of(Tensor.scatter_add)
index_select = function_of(Tensor.index_select)
masked_select = function_of(Tensor.masked_select)
repeat_interleave = function_of(Tensor.repeat_interleave)
nonzero = function_of(Tensor.nonzero)
tril = function_of(Tensor.tril)
triu = function_of(Tensor.triu)
diag = function_of(Tensor.diag)

# Products and random draws
matmul = function_of(Tensor.matmul)
mm = function_of(Tensor.mm)
bmm = function_of(Tensor.bmm)
mv = function_of(Tensor.mv)
dot = function_of(Tensor.dot)
outer = function_of(Tensor.outer)
addmm = function_of(Tensor.addmm)
inverse = function_of(Tensor.inverse)
det = function_of(Tensor.det)
bernoulli = function_of(Tensor.bernoulli)
multinomial = function_of(Tensor.multinomial)

clip, concat, concatenate = clamp, cat, cat
multiply, true_divide, swapaxes = mul, div, transpose

__all__ = [
    "Generator",
    "Size",
    "Tensor",
    "abs",
    "acos",
    "add",
    "addcdiv",
    "addcmul",
    "addmm",
    "all",
    "allclose",
    "amax",
    "amin",
    "any",
    "arange",
    "argmax",
    "argmin",
    "argsort",
    "as_tensor",
    "asin",
    "atan",
    "atan2",
    "bernoulli",
    "bincount",
    "bitwise_and",
    "bitwise_not",
    "bitwise_or",
    "bitwise_xor",
    "bmm",
    "bool",
    "broadcast_to",
    "bucketize",
    "cat",
    "cdist",
    "ceil",
    "channels_last",
    "chunk",
    "clamp",
    "clip",
    "clone",
    "concat",
    "concatenate",
    "contiguous_format",
    "cos",
    "cos_",
    "cosh",
    "count_nonzero",
    "cumsum",
    "default_generator",
    "det",
    "device",
    "diag",
    "div",
    "dot",
    "double",
    "dtype",
    "einsum",
    "empty",
    "empty_like",
    "eq",
    "equal",
    "erf",
    "exp",
    "expm1",
    "eye",
    "finfo",
    "flatten",
    "flip",
    "float",
    "float16",
    "float32",
    "float64",
    "floor",
    "floor_divide",
    "fmod",
    "from_dlpack",
    "from_numpy",
    "full",
    "full_like",
    "gather",
    "ge",
    "get_default_device",
    "get_default_dtype",
    "get_rng_state",
    "gt",
    "half",
    "histc",
    "histogram",
    "hstack",
    "iinfo",
    "index_select",
    "initial_seed",
    "int",
    "int8",
    "int16",
    "int32",
    "int64",
    "inverse",
    "is_floating_point",
    "is_tensor",
    "isclose",
    "isfinite",
    "isinf",
    "isnan",
    "le",
    "lerp",
    "linspace",
    "log",
    "log1p",
    "log2",
    "log10",
    "log_softmax",
    "logical_and",
    "logical_not",
    "logical_or",
    "logical_xor",
    "logsumexp",
    "long",
    "lt",
    "manual_seed",
    "masked_fill",
    "masked_select",
    "matmul",
    "max",
    "maximum",
    "mean",
    "median",
    "meshgrid",
    "min",
    "minimum",
    "mm",
    "movedim",
    "mul",
    "multinomial",
    "multiply",
    "mv",
    "nan_to_num",
    "narrow",
    "ne",
    "neg",
    "nonzero",
    "norm",
    "normal",
    "numel",
    "ones",
    "ones_like",
    "outer",
    "permute",
    "pow",
    "preserve_format",
    "prod",
    "promote_types",
    "quantile",
    "rand",
    "rand_like",
    "randint",
    "randint_like",
    "randn",
    "randn_like",
    "randperm",
    "ravel",
    "reciprocal",
    "relu",
    "relu_",
    "remainder",
    "repeat_interleave",
    "reshape",
    "result_type",
    "roll",
    "round",
    "rsqrt",
    "scatter",
    "scatter_add",
    "seed",
    "select",
    "set_default_device",
    "set_default_dtype",
    "set_printoptions",
    "set_rng_state",
    "short",
    "sigmoid",
    "sign",
    "sin",
    "sin_",
    "sinh",
    "softmax",
    "sort",
    "split",
    "sqrt",
    "square",
    "squeeze",
    "stack",
    "std",
    "std_mean",
    "sub",
    "sum",
    "swapaxes",
    "t",
    "tan",
    "tanh",
    "tensor",
    "tile",
    "topk",
    "transpose",
    "tril",
    "triu",
    "true_divide",
    "trunc",
    "uint8",
    "unbind",
    "unflatten",
    "unique",
    "unsqueeze",
    "var",
    "var_mean",
    "vstack",
    "where",
    "wrap",
    "zeros",
    "zeros_like",
]
