"""PyTorch's own test samples, read from the installed package, as calls for either library."""

import copy
import functools
import operator
from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
from torch.utils._pytree import tree_leaves, tree_map

import tinygrad_cnn as tg

# These imports forbid `cudnn.benchmark = True` in the whole process. The block undoes that.
with torch.backends.__allow_nonbracketed_mutation():
    from torch.testing._internal.common_methods_invocations import op_db
    from torch.testing._internal.common_modules import module_db
    from torch.testing._internal.common_optimizers import optim_db
    from torch.testing._internal.opinfo.core import BinaryUfuncInfo, UnaryUfuncInfo

FLOATS = [torch.float32, torch.float64, torch.float16]
DTYPES = [*FLOATS, torch.int64, torch.bool]
LARGEST = 50_000  # numbers in one sample; the few larger ones would take most of the time


@dataclass
class Sample:
    """One call: `function(library, *args, **kwargs)`."""

    name: str  # such as "add", "Tensor.add_", "nn.Conv2d" or "optim.SGD"
    function: Callable
    args: tuple
    kwargs: dict
    elementwise: bool = False

    @functools.cached_property
    def tensors(self):
        return [x for x in tree_leaves((self.args, self.kwargs)) if torch.is_tensor(x)]

    @property
    def dtypes(self):
        named = [x for x in tree_leaves((self.args, self.kwargs)) if isinstance(x, torch.dtype)]
        return {*named, *(x.dtype for x in self.tensors)}

    def can_be_written_here(self):
        """False with complex numbers, bfloat16, sparse tensors and the like."""
        return (
            all(hasattr(tg, str(dtype).removeprefix("torch.")) for dtype in self.dtypes)
            and all(x.ndim <= 64 for x in self.tensors)  # NumPy's limit
            and all(x.layout == torch.strided and x.is_cpu for x in self.tensors)
            and not any(isinstance(x, complex) for x in tree_leaves((self.args, self.kwargs)))
        )

    def arguments(self, library):
        """Fresh copies of the arguments, as `library`'s objects, with the same strides."""

        @functools.cache  # a tensor that is passed twice stays one tensor
        def copied(x):
            array = copy.deepcopy(x.detach()).numpy()
            return library.from_numpy(array).requires_grad_(x.requires_grad)

        def translate(x):
            if torch.is_tensor(x):
                return copied(x)
            if isinstance(x, torch.dtype | torch.memory_format):
                return getattr(library, str(x).removeprefix("torch."), x)
            return library.device(str(x)) if isinstance(x, torch.device) else x

        return tree_map(translate, (self.args, self.kwargs), is_leaf=is_size)

    def in_float64(self):
        def widen(x):
            if torch.is_tensor(x) and x.is_floating_point():
                return x.detach().double().requires_grad_(x.requires_grad)
            return torch.float64 if isinstance(x, torch.dtype) and x in FLOATS else x

        args, kwargs = tree_map(widen, (self.args, self.kwargs), is_leaf=is_size)
        return replace(self, args=args, kwargs=kwargs)

    def __str__(self):
        def brief(x):
            if not torch.is_tensor(x):
                return x
            values = x.tolist() if 0 < x.numel() <= 4 else f"shape {tuple(x.shape)}"
            return f"<{str(x.dtype).removeprefix('torch.')} {values}>"

        args, kwargs = tree_map(brief, (self.args, self.kwargs), is_leaf=is_size)
        words = [*map(repr, args), *(f"{key}={value!r}" for key, value in kwargs.items())]
        return f"{self.name}({', '.join(words)})".replace("'<", "<").replace(">'", ">")


def is_size(x):
    return isinstance(x, torch.Size)


def find(library, name):
    return operator.attrgetter(name)(library)


def both_have(name):
    try:
        return all(find(library, name) is not None for library in (torch, tg))
    except AttributeError:
        return False


# Ops

REORDERED = {  # a sample's first argument is always the one to differentiate by
    "einsum": lambda tensors, equation: (equation, tensors),
    "where": lambda x, condition, other: (condition, x, other),
    "nn.functional.embedding": lambda weight, indices: (indices, weight),
}
OPERATORS = {
    "add": "add", "sub": "sub", "mul": "mul", "true_divide": "truediv", "remainder": "mod",
    "floor_divide": "floordiv", "pow": "pow", "matmul": "matmul", "neg": "neg", "abs": "abs",
    "eq": "eq", "ne": "ne", "lt": "lt", "le": "le", "gt": "gt", "ge": "ge",
    "bitwise_and": "and", "bitwise_or": "or", "bitwise_xor": "xor", "bitwise_not": "invert",
}  # fmt: skip


def spellings(op):
    """The op's names that both libraries have: functions, methods, in-place forms and operators."""
    names = [op.name, *(alias.name for alias in op.aliases)]
    forms = [form.format(n) for n in names for form in ("{}", "{}_", "Tensor.{}", "Tensor.{}_")]
    if op.name in OPERATORS and not op.variant_test_name:
        forms += [f"Tensor.__{i}{OPERATORS[op.name]}__" for i in ("", "i")]
    if op.name == "normal":  # its samples suit either the function or the method
        forms = ["Tensor.normal_" if op.variant_test_name == "in_place" else "normal"]
    return [
        name for name in forms if both_have(name) and not isinstance(find(torch, name), torch.dtype)
    ]


def edits_in_place(name):
    if name.endswith("__"):
        return name.startswith("Tensor.__i") and name != "Tensor.__invert__"
    return name.endswith("_")


def call_op(name, library, /, *args, **kwargs):
    if edits_in_place(name) or kwargs.get("inplace"):
        args = (args[0].clone() if args[0].requires_grad else args[0], *args[1:])
    if name in REORDERED:
        args = REORDERED[name](*args)
    if name in ("Tensor.T", "Tensor.mT"):
        return getattr(args[0], name.removeprefix("Tensor."))
    result = find(library, name)(*args, **kwargs)
    if name.endswith("svd"):  # The vectors' signs are not defined, nor are those past the k-th.
        (U, S, V), k = result, min(args[0].shape[-2:])
        return U[..., :k] ** 2, S, (V if name == "svd" else V.mT)[..., :k] ** 2, *U.shape, *V.shape
    return result


def op_samples(op):
    names = spellings(op)
    elementwise = isinstance(op, UnaryUfuncInfo | BinaryUfuncInfo)

    def spelt(given, names):
        for name in names:
            is_method = name.startswith("Tensor.")
            if is_method and (not torch.is_tensor(given.input) or "out" in given.kwargs):
                continue
            if name.endswith("__") and given.kwargs:
                continue
            args = (given.input, *given.args)
            yield Sample(name, functools.partial(call_op, name), args, given.kwargs, elementwise)

    for dtype in DTYPES:
        if op.supports_dtype(dtype, "cpu"):
            tracked = dtype in FLOATS and op.supports_autograd
            for given in op.sample_inputs("cpu", dtype, requires_grad=tracked):
                yield from spelt(given, names)
            if op.reference_inputs_func:
                for given in op.reference_inputs("cpu", dtype):  # more layouts, extreme values
                    for sample in spelt(given, names[:1]):
                        for x in sample.tensors:
                            x.requires_grad_(tracked and x.is_floating_point())
                        yield sample
    if op.error_inputs_func:
        for error in op.error_inputs("cpu"):
            yield from spelt(error.sample_input, names)


# Layers


def call_layer(name, library, settings, options, *args, training, dtype, **kwargs):
    layer = find(library, name)(*settings, **options).to(dtype).train(training)
    if options.get("inplace"):
        args = [x.clone() for x in args]
    return layer(*args, **kwargs), dict(layer.named_parameters()), layer.state_dict()


def layer_samples(layer):
    def sample(given, dtype, training):
        built, called = given.constructor_input, given.forward_input
        args = (built.args, built.kwargs, *(called.args if called else ()))
        kwargs = {**(called.kwargs if called else {}), "training": training, "dtype": dtype}
        return Sample(layer.name, functools.partial(call_layer, layer.name), args, kwargs)

    for dtype in FLOATS:
        for training in [True, False] if layer.train_and_eval_differ else [True]:
            how = {"device": "cpu", "dtype": dtype, "requires_grad": True, "training": training}
            for given in layer.module_inputs_func(layer, **how):
                yield sample(given, dtype, training)
            if layer.module_error_inputs_func:
                for error in layer.module_error_inputs_func(layer, **how):
                    yield sample(error.module_error_input, dtype, training)


# Optimizers


def call_optimizer(name, library, params, gradients, **settings):
    optimizer = find(library, name)(params, **settings)
    weights = [weight for group in optimizer.param_groups for weight in group["params"]]
    for step in gradients:
        for weight, gradient in zip(weights, step, strict=False):
            weight.grad = gradient
        optimizer.step()
    return [(w.detach(), dict(sorted(optimizer.state[w].items()))) for w in weights]


def optimizer_samples(optimizer):
    name = f"optim.{optimizer.name}"
    function = functools.partial(call_optimizer, name)
    for dtype in FLOATS[:2]:
        shapes = [(2, 3), (), (5,)]
        weights = [torch.randn(shape, dtype=dtype, requires_grad=True) for shape in shapes]
        gradients = [[torch.randn_like(weight) for weight in weights] for _ in range(5)]
        for given in optimizer.optim_inputs_func(device="cpu", dtype=dtype):
            yield Sample(name, function, (weights, gradients), given.kwargs)
        for error in optimizer.optim_error_inputs_func(device="cpu", dtype=dtype):
            given = error.optimizer_error_input
            params = weights if given.params is None else given.params
            yield Sample(name, function, (params, []), given.kwargs)


SOURCES = {
    **{op.full_name: functools.partial(op_samples, op) for op in op_db if spellings(op)},
    **{m.name: functools.partial(layer_samples, m) for m in module_db if both_have(m.name)},
    **{
        f"optim.{o.name}": functools.partial(optimizer_samples, o)
        for o in optim_db
        if both_have(f"optim.{o.name}")
    },
}


def samples_of(source):
    torch.manual_seed(0)
    found = list(SOURCES[source]())
    small = [s for s in found if sum(x.numel() for x in s.tensors) <= LARGEST]
    return [sample for sample in small if sample.can_be_written_here()]
