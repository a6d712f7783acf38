# %% [markdown]
# # 9. Build an autograd, then read this one
#
# `backward()` is not magic. In this lesson you write it for single numbers, in about thirty lines,
# and train a neuron with it. Then you find the same ideas in this package's source.
#
# Each exercise has a cell for you to edit, and under it a check. Run your cell, and then the check.

# %%
import inspect
import math  # noqa: F401 (for exercise 1)

import numpy as np

import tinygrad_cnn as torch
from tinygrad_cnn import viz
from tinygrad_cnn.engine import op
from tinygrad_cnn.engine.backward import walk
from tinygrad_cnn.viz.lessons import exercise, expect, expect_right, show, start

args = start()

# %% [markdown]
# ## A number that remembers
#
# A `Value` holds a number, `data`. If an op made it, it also holds its `parents`: a pair for each
# input of the op. The pair is that input, and the **local derivative**, which says how fast the
# result changes with that input. For a + b, both local derivatives are 1.


# %%
class Value:
    def __init__(self, data, parents=()):
        self.data = data
        self.parents = parents  # pairs of (a Value, the local derivative as a plain number)
        self.grad = 0.0  # ∂loss / ∂this, once backward has run

    def __repr__(self):
        return f"Value({self.data:g})"


def add(a, b):
    return Value(a.data + b.data, [(a, 1.0), (b, 1.0)])


total = add(Value(2.0), Value(3.0))
print(total, total.parents)

# %% [markdown]
# ### Exercise 1: two more ops
#
# Write `mul` and `tanh` in the same way as `add`. `math.tanh` computes tanh z, and its slope is 1 −
# tanh² z.


# %% tags=["exercise"]
def mul(a, b):
    raise NotImplementedError


def tanh(a):
    raise NotImplementedError


# %% tags=["check"]
@exercise("If a grows by 1, then a·b grows by b. Use .data to get a Value's plain number.")
def check():
    a, b = Value(0.5), Value(-3.0)
    for name, make, data, slopes in [
        ("mul(a, b)", lambda: mul(a, b), -1.5, {a: -3.0, b: 0.5}),
        ("tanh(a)", lambda: tanh(a), 0.46212, {a: 0.78645}),
    ]:
        result = make()
        assert isinstance(result, Value), f"{name} must return a Value, but gave {result!r}."
        expect(f"With a = 0.5 and b = −3, {name}", result.data, data)
        pairs = result.parents
        listed = isinstance(pairs, list | tuple) and all(isinstance(p, list | tuple) for p in pairs)
        assert listed, f"The parents of {name} must be a list of pairs: [(a, slope), …]."
        found = dict(pairs)
        assert found.keys() == slopes.keys(), f"The parents of {name} must be its input Values."
        for parent, slope in slopes.items():
            assert not isinstance(found[parent], Value), "A local derivative is a plain number."
            expect(f"In {name}, the local derivative for {parent}", found[parent], slope)


# %% [markdown]
# ## The tape
#
# The chain rule says that a value's gradient is a sum over the results that use it:
#
#     value.grad = Σ  result.grad × the local derivative of that result for this value
#
# So a value must not pass its gradient on until all of its users have added theirs. We need the
# values in a list in which each one comes after its parents. That list is the **tape**, and
# backward reads it from the end.
#
# ### Exercise 2: put the values in order
#
# Return `root` and every value that it was computed from. Each must be there once, and after all of
# its parents. So `root` is the last. Remember that each item of `parents` is a pair.


# %% tags=["exercise"]
def tape(root):
    order, seen = [], set()

    def visit(value):
        raise NotImplementedError

    visit(root)
    return order


# %% tags=["check"]
@exercise("Skip a value that you have seen. Otherwise visit its parents first, then append it.")
def check():
    a = Value(1.0)
    b = add(a, a)
    c = add(b, a)
    for root in add(c, b), add(b, c):
        order, right = tape(root), [a, b, c, root]
        assert order == right, f"For b = a + a, c = b + a and b + c it gives {order}, not {right}."
    assert len(tape(add(a, Value(1.0)))) == 3, "Two Values can hold the same number. Keep both."


# %% [markdown]
# ### Exercise 3: backward
#
# Fill in the `grad` of every value on the tape. The gradient of `root` is 1, because it changes
# exactly as fast as itself.


# %% tags=["exercise"]
def backward(root):
    raise NotImplementedError


# %% tags=["check"]
@exercise(
    "Set root.grad to 1. Then go through reversed(tape(root)), and give each parent value.grad × "
    "its local derivative. A value that is used twice gets two gradients: use +=."
)
def check():
    x, w = Value(3.0), Value(2.0)
    backward(tanh(mul(x, Value(0.1))))
    expect("For tanh(0.1·x) at x = 3, x.grad", x.grad, 0.091514)
    h = mul(w, w)
    backward(add(mul(h, h), h))
    expect("For h = w·w and h·h + h at w = 2, w.grad", w.grad, 36.0)


# %% [markdown]
# ### Exercise 4: train a neuron
#
# The neuron is tanh(w·x + b), and `loss_of` is its squared error on four points. Write one step of
# gradient descent. Run `backward` on the loss, and move each parameter's `data` by `rate` times its
# gradient, downhill. Leave the gradients at 0 for the next step.


# %% tags=["exercise"]
def loss_of(w, b):
    loss = Value(0.0)
    for x, target in (-2, -0.9), (-1, -0.5), (1, 0.9), (2, 0.99):
        error = add(tanh(add(mul(w, Value(x)), b)), Value(-target))
        loss = add(loss, mul(error, error))
    return loss


def step(w, b, rate):
    raise NotImplementedError


# %% tags=["check"]
@exercise("Subtract rate × grad from data. backward adds to grad, so set it to 0 after each step.")
def check():
    w, b = Value(0.0), Value(0.0)
    step(w, b, 0.05)
    expect("After one step from (0, 0), (w, b)", (w.data, b.data), (0.518, 0.049))
    expect("After a step, (w.grad, b.grad)", (w.grad, b.grad), (0, 0))
    for _ in range(200):
        step(w, b, 0.05)
    loss = loss_of(w, b).data
    assert loss < 0.01, f"After 200 more steps the loss is still {loss:.3g}."
    print(f"It learned tanh({w.data:.2f} x + {b.data:.2f}), with a loss of {loss:.4f}.")


# %% [markdown]
# ## Now read this one
#
# Here is h·h + h, with h = w·w and w = 2, in this package. Blue arrows carry values forward, and
# orange arrows carry gradients back.

# %%
w = torch.tensor(2.0, requires_grad=True)
with viz.trace() as t:
    h = w * w
    loss = h * h + h
    loss.backward()
show(t, "scalar_trace")

# %% [markdown]
# A `Tensor` holds an array in place of one number. The rest is what you wrote:
#
# | Yours | Here | In `tinygrad_cnn/` |
# |---|---|---|
# | `Value.data`, `Value.parents` | `Tensor.array`, `Node.parents` | `tensors/core.py`, `engine/node.py` |
# | A local derivative | A **rule** | `ops/` |
# | `tape(root)` | `reachable(roots)` | `engine/node.py` |
# | `backward(root)` | `walk(seeds)` | `engine/backward.py` |
#
# Find your own three lines in `walk`: the loop over the tape, the chain rule, and the sum. Skip the
# hooks and observers, which only let other code look on.

# %%
print(inspect.getsource(walk))

# %% [markdown]
# One thing is new. For arrays, the local derivatives of an op would fill a huge matrix, so it is
# never made. An op has a rule for each input instead. The rule takes `g`, the gradient at the op's
# result, and returns the gradient at that input. This is the whole of multiplication:
#
#     @op(a=lambda g, b: g * b, b=lambda g, a: g * a)
#     def mul(a, b):
#         return a * b
#
# A rule gets what it names after `g`: any input of the op, or `out` for the result.
#
# ### Exercise 5: add an op to this package
#
# Softplus, log(1 + eˣ), is a smooth ReLU. Its slope is 1 / (1 + e⁻ˣ). Write its rule, on NumPy
# arrays. The check is `viz.check`, which compares your rule with the measured slope.


# %% tags=["exercise"]
def softplus_rule(g, x):
    raise NotImplementedError


@op(x=softplus_rule)
def softplus(x):
    return np.log(1 + np.exp(x))


# %% tags=["check"]
@exercise("The chain rule is g × the slope. Use np.exp, as x is an array.")
def check():
    expect_right(viz.check(softplus, torch.randn(2, 3)))


# %% [markdown]
# [Reading the core](../core.md) goes through the rest of the source in the same way.
#
# Next: [10. The backward of convolution and pooling](10-convolution-backward.md)
