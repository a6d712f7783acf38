# %% [markdown]
# # 10. The backward of convolution and pooling
#
# In this lesson you write, in plain NumPy, the backward pass of a dense layer, a convolution and a
# max pool. Each forward returns its output and a `cache` of what the backward will need. Each
# backward takes `dout`, the gradient at the output, and returns a gradient for each input, of that
# input's shape.
#
# Each exercise has a cell for you to edit, and under it a check. Run your cell, and then the check.

# %%
import numpy as np

import tinygrad_cnn as torch
from tinygrad_cnn import im2col, viz
from tinygrad_cnn.viz.lessons import exercise, expect_right, show, start

args = start()
randn = np.random.default_rng(0).standard_normal

# %% [markdown]
# ## How to know that a backward is right
#
# Move one input a tiny amount, and see how far the output moves. That measures the gradient with no
# formula. `viz.check` does it for every input, compares the result with your backward, and names
# the likely mistake. This backward has one:


# %%
def scale_forward(x, s):
    return x * s, (x, s)


def scale_backward(dout, cache):
    x, s = cache
    return dout * s, (dout * x).sum(axis=1)


report = viz.check((scale_forward, scale_backward), randn((3, 3)), randn(3))
show(report, "check")

# %% [markdown]
# ### Exercise 1: a dense layer
#
# For `out = x @ w + b`, each gradient is one product or one sum. The shapes tell you which: `x` is
# (N, D), `w` is (D, M), `b` is (M,) and `dout` is (N, M).


# %% tags=["exercise"]
def dense_forward(x, w, b):
    return x @ w + b, (x, w)


def dense_backward(dout, cache):
    x, w = cache
    raise NotImplementedError  # return dx, dw, db


# %% tags=["check"]
@exercise("dx is (N, M) @ (M, D), and dw is (D, N) @ (N, M). b was added to each of the N rows.")
def check():
    pair = dense_forward, dense_backward
    expect_right(viz.check(pair, randn((4, 3)), randn((3, 5)), randn(5)))
    db = dense_backward(randn((4, 5)), (randn((4, 3)), randn((3, 5))))[2]
    assert db.shape == (5,), f"db has shape {db.shape}, but b has (5,)."


# %% [markdown]
# ## Convolution is a dense layer on windows
#
# `im2col` ([lesson 6](06-im2col.md)) copies each k×k window of the images into a row. Images of
# shape (N, C, H, W) give a matrix of shape (N·OH·OW, C·k·k), where OH = (H + 2·pad − k) // stride +
# 1, and OW likewise.
#
# - The rows go by image, then by the window's row, then by its column.
# - The numbers in a row go by channel, then by the pixel's row in the window, then by its column.

# %%
image = np.arange(12.0).reshape(1, 1, 3, 4)
print(image[0, 0])
print(im2col(image, 2, 2, stride=1, pad=0))

# %% [markdown]
# ### Exercise 2: col2im
#
# `col2im` is the backward of `im2col`. A pixel was copied into every window that holds it, so its
# gradient is the sum over those copies. Put each window's gradient back where the window came from.
# Then cut off the padding, which was never part of the input.


# %% tags=["exercise"]
def col2im(rows, shape, k, stride, pad):
    N, C, H, W = shape
    OH, OW = (H + 2 * pad - k) // stride + 1, (W + 2 * pad - k) // stride + 1
    windows = rows.reshape(N, OH, OW, C, k, k)  # windows[:, i, j] is (N, C, k, k)
    padded = np.zeros((N, C, H + 2 * pad, W + 2 * pad))
    raise NotImplementedError  # return an array of shape (N, C, H, W)


# %% tags=["check"]
@exercise(
    "Window (i, j) starts at row i·stride and column j·stride of `padded`. Add it there with +=. "
    "Cut with pad : pad + H, because pad : -pad is empty when pad is 0."
)
def check():
    def im2col_forward(x, k, stride, pad):
        return im2col(x, k, k, stride, pad), (x.shape, k, stride, pad)

    pair = im2col_forward, lambda dout, cache: col2im(dout, *cache)
    for k, stride, pad in (3, 1, 1), (3, 2, 2), (2, 1, 0):
        case = f"k={k}, stride={stride} and pad={pad}"
        expect_right(viz.check(pair, randn((2, 2, 5, 4)), k, stride, pad), case)


# %% [markdown]
# ### Exercise 3: convolution
#
# The forward has three steps: `im2col`, a dense layer, and a rearrangement of its rows into images.
# Undo them in the opposite order. The weight `w` is (F, C, k, k) for F filters, and `dout` is (N,
# F, OH, OW).


# %% tags=["exercise"]
def conv_forward(x, w, b, stride, pad):
    (N, _, H, _), (F, _, k, _) = x.shape, w.shape
    OH = (H + 2 * pad - k) // stride + 1
    rows = im2col(x, k, k, stride, pad)  # (N·OH·OW, C·k·k)
    out = rows @ w.reshape(F, -1).T + b  # (N·OH·OW, F)
    out = out.reshape(N, OH, -1, F).transpose(0, 3, 1, 2)  # (N, F, OH, OW)
    return out, (x.shape, w, rows, stride, pad)


def conv_backward(dout, cache):
    x_shape, w, rows, stride, pad = cache
    F, _, k, _ = w.shape
    raise NotImplementedError  # return dx, dw, db


# %% tags=["check"]
@exercise(
    "Move the F axis of dout to the end, and only then reshape it to (N·OH·OW, F). From there it "
    "is exercise 1, with the weight transposed. The gradient of `rows` goes through your col2im."
)
def check():
    for stride, pad in (1, 1), (2, 0):
        inputs = randn((2, 2, 5, 6)), randn((3, 2, 3, 3)), randn(3), stride, pad
        case = f"stride={stride} and pad={pad}"
        expect_right(viz.check((conv_forward, conv_backward), *inputs), case)


# %% [markdown]
# ### Exercise 4: max pooling
#
# Pooling treats each channel as an image of its own, and keeps the largest number of each row. A
# small change to any other number changes nothing. So in each row the winner gets all of the
# gradient, and the others get 0.


# %% tags=["exercise"]
def pool_forward(x, k, stride):
    N, C, H, W = x.shape
    rows = im2col(x.reshape(N * C, 1, H, W), k, k, stride)  # (N·C·OH·OW, k·k)
    winners = rows.argmax(axis=1)  # for each row, the column of its largest number
    out = rows.max(axis=1).reshape(N, C, (H - k) // stride + 1, -1)  # (N, C, OH, OW)
    return out, (x.shape, winners, k, stride)


def pool_backward(dout, cache):
    (N, C, H, W), winners, k, stride = cache
    raise NotImplementedError  # return dx


# %% tags=["check"]
@exercise(
    "Make zeros of the shape of `rows`. Put dout.ravel() at [np.arange(len(winners)), winners]. "
    "Then call col2im with the shape that im2col was given, and reshape."
)
def check():
    for k, stride in (2, 2), (3, 1):
        report = viz.check((pool_forward, pool_backward), randn((2, 3, 4, 6)), k, stride)
        expect_right(report, f"k={k} and stride={stride}")


# %% [markdown]
# ### Exercise 5: put it on the tape
#
# An `autograd.Function` makes your pair a step of the tape, so that it can be part of any network.
# Its `forward` and `backward` take and return tensors, and `ctx` carries the cache from one to the
# other. `backward` must return one thing for each input of `forward`: a gradient, or `None` for a
# setting. The pool is done for you. Finish the convolution.


# %% tags=["exercise"]
class Pool(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, k, stride):
        out, ctx.cache = pool_forward(x.detach().numpy(), k, stride)
        return torch.tensor(out)

    @staticmethod
    def backward(ctx, dout):
        return torch.tensor(pool_backward(dout.numpy(), ctx.cache)), None, None


class Conv(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, w, b, stride, pad):
        arrays = [tensor.detach().numpy() for tensor in (x, w, b)]
        out, ctx.cache = conv_forward(*arrays, stride, pad)
        return torch.tensor(out)

    @staticmethod
    def backward(ctx, dout):
        raise NotImplementedError


# %% tags=["check"]
@exercise("forward has five inputs after ctx, so return three tensors and then None twice.")
def check():
    def network(x, w, b):
        return Pool.apply(Conv.apply(x, w, b, 1, 1).tanh(), 2, 2)

    expect_right(viz.check(network, randn((2, 1, 4, 4)), randn((2, 1, 3, 3)) / 3, randn(2)))


# %% [markdown]
# This package's own `Conv2d` is defined just as you wrote it, in
# `tinygrad_cnn/kernels/convolution.py`. If a network of your own layers does not learn, `t.check()`
# finds the wrong one; see [Is my backward right?](../checking.md)
#
# Next: [11. Initialisation and batch norm](11-initialisation.md)
