"""Layers as CS231n students write them, and the slips that they make, as edits to this source."""

import inspect

import numpy as np


def affine_forward(x, w, b):
    return x.reshape(len(x), -1) @ w + b, (x, w, b)


def affine_backward(dout, cache):
    x, w, b = cache
    N = len(x)
    dx = (dout @ w.T).reshape(x.shape)
    dw = x.reshape(N, -1).T @ dout
    db = dout.sum(axis=0)
    return dx, dw, db


def relu_forward(x):
    return np.maximum(0, x), x


def relu_backward(dout, x):
    return dout * (x > 0)


def conv_forward(x, w, b, conv_param):
    stride, pad = conv_param["stride"], conv_param["pad"]
    xp = np.pad(x, ((0, 0), (0, 0), (pad, pad), (pad, pad)))
    windows = np.lib.stride_tricks.sliding_window_view(xp, w.shape[2:], (2, 3))
    out = np.einsum("ncijhw,fchw->nfij", windows[:, :, ::stride, ::stride], w)
    return out + b[:, None, None], (x, xp, w, stride, pad)


def conv_backward(dout, cache):
    x, xp, w, stride, pad = cache
    (N, _, H, W), (F, _, HH, WW), (_, _, OH, OW) = x.shape, w.shape, dout.shape
    dxp, dw = np.zeros_like(xp), np.zeros_like(w)
    for n in range(N):
        for f in range(F):
            for i in range(OH):
                for j in range(OW):
                    at = np.s_[n, :, i * stride : i * stride + HH, j * stride : j * stride + WW]
                    dxp[at] += w[f] * dout[n, f, i, j]
                    dw[f] += xp[at] * dout[n, f, i, j]
    db = dout.sum(axis=(0, 2, 3))
    dx = dxp[:, :, pad : pad + H, pad : pad + W]
    return dx, dw, db


def im2col_forward(x, w):
    k = w.shape[-1]
    windows = np.lib.stride_tricks.sliding_window_view(x, (k, k), (2, 3))
    N, _, OH, OW = windows.shape[:4]
    cols = windows.transpose(0, 2, 3, 1, 4, 5).reshape(N * OH * OW, -1)
    out = cols @ w.reshape(len(w), -1).T
    return out.reshape(N, OH, OW, -1).transpose(0, 3, 1, 2), (x, w, cols)


def im2col_backward(dout, cache):
    x, w, cols = cache
    (N, F, OH, OW), (_, C, k, _) = dout.shape, w.shape
    rows = dout.transpose(0, 2, 3, 1).reshape(-1, F)
    dw = (rows.T @ cols).reshape(w.shape)
    dcols = (rows @ w.reshape(F, -1)).reshape(N, OH, OW, C, k, k).transpose(0, 3, 1, 2, 4, 5)
    dx = np.zeros_like(x)
    for i in range(k):
        for j in range(k):
            dx[:, :, i : i + OH, j : j + OW] += dcols[..., i, j]
    return dx, dw


def max_pool_forward(x, size, stride):
    windows = np.lib.stride_tricks.sliding_window_view(x, (size, size), (2, 3))
    return windows[:, :, ::stride, ::stride].max(axis=(4, 5)), (x, size, stride)


def max_pool_backward(dout, cache):
    x, size, stride = cache
    dx = np.zeros_like(x)
    for n, c, i, j in np.ndindex(dout.shape):
        at = np.s_[n, c, i * stride : i * stride + size, j * stride : j * stride + size]
        mask = x[at] == x[at].max()
        dx[at] += mask * dout[n, c, i, j]
    return dx


def avg_pool_forward(x, size, stride):
    windows = np.lib.stride_tricks.sliding_window_view(x, (size, size), (2, 3))
    return windows[:, :, ::stride, ::stride].mean(axis=(4, 5)), (x, size, stride)


def avg_pool_backward(dout, cache):
    x, size, stride = cache
    dx = np.zeros_like(x)
    for n, c, i, j in np.ndindex(dout.shape):
        at = np.s_[n, c, i * stride : i * stride + size, j * stride : j * stride + size]
        dx[at] += dout[n, c, i, j] / size**2
    return dx


def softmax_forward(x):
    e = np.exp(x - x.max(axis=1, keepdims=True))
    p = e / e.sum(axis=1, keepdims=True)
    return p, p


def softmax_backward(dout, p):
    return p * (dout - (dout * p).sum(axis=1, keepdims=True))


def softmax_loss(x, y):
    N = len(x)
    shifted = x - x.max(axis=1, keepdims=True)
    log_p = shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))
    dx = np.exp(log_p)
    dx[np.arange(N), y] -= 1
    dx /= N
    return -log_p[np.arange(N), y].mean(), dx


def batchnorm_forward(x, gamma, beta, bn_param):
    mean, std = x.mean(axis=0), np.sqrt(x.var(axis=0) + 1e-5)
    bn_param["running_mean"] = 0.9 * bn_param.get("running_mean", 0) + 0.1 * mean
    xhat = (x - mean) / std
    return gamma * xhat + beta, (x, xhat, gamma, std)


def batchnorm_backward(dout, cache):
    x, xhat, gamma, std = cache
    dbeta = dout.sum(axis=0)
    dgamma = (dout * xhat).sum(axis=0)
    dxhat = dout * gamma
    dx = (dxhat - dxhat.mean(axis=0) - xhat * (dxhat * xhat).mean(axis=0)) / std
    return dx, dgamma, dbeta


def embedding_forward(x, W):
    return W[x], (x, W)


def embedding_backward(dout, cache):
    x, W = cache
    dW = np.zeros_like(W)
    np.add.at(dW, x, dout)
    return dW


def layer(name, old="", new=""):
    """The pair called `name`, or the loss, with `old` changed to `new` in its backward."""
    backward = globals().get(f"{name}_backward", softmax_loss)
    source, names = inspect.getsource(backward), {"np": np}
    assert not old or source.count(old) == 1
    exec(source.replace(old, new), names)
    edited = names[backward.__name__]
    return edited if backward is softmax_loss else (globals()[f"{name}_forward"], edited)


def inputs(name, seed=0):
    """A name may end in a variant, as in "affine square"."""
    random = np.random.default_rng(seed)

    def normal(*shapes):
        return [random.standard_normal(shape) for shape in shapes]

    return {
        "affine": normal((4, 2, 3), (6, 5), 5),
        "affine square": normal((4, 4), (4, 4), 4),
        "relu": normal((4, 5)),
        "conv": [*normal((2, 2, 5, 4), (3, 2, 3, 3), 3), {"stride": 1, "pad": 1}],
        "conv strided": [*normal((2, 2, 5, 5), (2, 2, 3, 3), 2), {"stride": 2, "pad": 2}],
        "im2col": normal((2, 2, 5, 6), (3, 2, 3, 3)),
        "max_pool": [*normal((2, 2, 4, 6)), 2, 2],
        "max_pool overlapping": [*normal((2, 2, 7, 7)), 3, 1],
        "avg_pool": [*normal((2, 2, 4, 6)), 2, 2],
        "avg_pool overlapping": [*normal((1, 2, 5, 7)), 3, 2],
        "softmax": normal((4, 5)),
        "loss": [*normal((6, 4)), random.integers(4, size=6)],
        "batchnorm": [*normal((6, 4), 4, 4), {}],
        "batchnorm square": [*normal((5, 5), 5, 5), {}],
        "batchnorm fresh": [*normal((6, 4)), np.ones(4), np.zeros(4), {}],
        "embedding": [np.array([[0, 2, 2], [1, 2, 0]]), *normal((4, 3))],
    }[name]


NAMES = [
    "affine", "affine square", "relu", "conv", "conv strided", "im2col", "max_pool",
    "max_pool overlapping", "avg_pool", "avg_pool overlapping", "softmax", "loss", "batchnorm",
    "batchnorm square", "batchnorm fresh", "embedding",
]  # fmt: skip

DX_OF_BN = "dxhat - dxhat.mean(axis=0) - xhat * (dxhat * xhat).mean(axis=0)"
DX_OF_SOFTMAX = "(dout - (dout * p).sum(axis=1, keepdims=True))"
OVERLAPS, FACTOR = "overlaps not summed", "constant factor"

# The layer, the right text, the slip, the wrong arguments, and the mistake that is to be named.
SLIPS = [
    ("affine", "x.reshape(N, -1).T @ dout", "dout.T @ x.reshape(N, -1)", "w", "transposed"),
    ("affine square", "x.reshape(N, -1).T @ dout", "dout.T @ x", "w", "transposed"),
    ("affine square", "dout @ w.T", "dout @ w", "x", "transposed"),
    ("affine square", "x.reshape(N, -1).T @", "x @", "w", "transposed"),
    ("affine", ".T @ dout", ".T @ dout / N", "w", FACTOR),
    ("affine", "dout.sum(axis=0)", "dout.mean(axis=0)", "b", FACTOR),
    ("affine", "sum(axis=0)", "sum(axis=1)", "b", "wrong axis"),
    ("affine square", "sum(axis=0)", "sum(axis=1)", "b", "wrong axis"),
    ("affine", "sum(axis=0)", "sum()", "b", "wrong axis"),
    ("affine", "dout.sum(axis=0)", "dout", "b", "wrong axis"),
    ("affine", "dout.sum(axis=0)", "np.ones_like(b)", "b", "upstream ignored"),
    ("affine", ".reshape(x.shape)", "", "x", "wrong shape"),
    ("affine", "return dx, dw", "return dw, dx", "x w", "wrong order"),
    ("affine", ".T @ dout", ".T @ dout + 0.1 * w", "w", "not linear"),
    ("relu", "dout * (x > 0)", "1.0 * (x > 0)", "x", "upstream ignored"),
    ("relu", "(x > 0)", "(dout > 0)", "x", "not linear"),
    ("relu", "(x > 0)", "np.maximum(x, 0)", "x", None),
    ("relu", "(x > 0)", "(x < 0)", "x", None),
    ("relu", " * (x > 0)", "", "x", "mask missing"),
    ("relu", "(x > 0)", "(x > -0.5)", "x", None),
    ("conv", "+= w[f] *", "+= w[f, :, ::-1, ::-1] *", "x", "flipped"),
    ("conv", "+= w[f] *", "+= w[f].transpose(0, 2, 1) *", "x", "transposed"),
    ("conv", "return dx, dw", "return dx, dw[:, :, ::-1, ::-1]", "w", "flipped"),
    ("conv", "dxp[at] +=", "dxp[at] =", "x", OVERLAPS),
    ("conv strided", "dxp[at] +=", "dxp[at] =", "x", OVERLAPS),
    ("conv", "dw[f] +=", "dw[f] =", "w", OVERLAPS),
    ("conv", "pad : pad + H, pad : pad + W", ":H, :W", "x", "shifted"),
    ("conv strided", "pad : pad + H, pad : pad + W", "1 : 1 + H, 1 : 1 + W", "x", "shifted"),
    ("conv", "dxp[:, :, pad : pad + H, pad : pad + W]", "dxp", "x", "padding kept"),
    ("conv", "axis=(0, 2, 3)", "axis=(1, 2, 3)", "b", "wrong axis"),
    ("conv", "axis=(0, 2, 3)", "axis=0", "b", "wrong axis"),
    ("conv", "xp[at] * dout[n, f, i, j]", "xp[at]", "w", "upstream ignored"),
    ("conv", "range(OH)", "range(OH - 1)", "x w", None),
    ("conv", "range(N)", "range(N - 1)", "x w", None),
    ("conv strided", "i * stride : i * stride + HH", "i : i + HH", "x w", None),
    ("im2col", "+= dcols", "= dcols", "x", OVERLAPS),
    ("im2col", "rows.T @ cols", "cols.T @ rows", "w", "transposed"),
    ("im2col", "dout.transpose(0, 2, 3, 1)", "dout", "x w", "transposed"),
    ("im2col", "dcols[..., i, j]", "dcols[..., j, i]", "x", "transposed"),
    ("im2col", "dcols[..., i, j]", "dcols[..., -1 - i, -1 - j]", "x", "flipped"),
    ("max_pool overlapping", "dx[at] +=", "dx[at] =", "x", OVERLAPS),
    ("max_pool", "mask * dout[n, c, i, j]", "mask", "x", "upstream ignored"),
    ("max_pool", "mask * dout", "dout", "x", "mask missing"),
    ("max_pool", "x[at].max()", "x[n, c].max()", "x", None),
    ("avg_pool", " / size**2", "", "x", FACTOR),
    ("avg_pool", "size**2", "size", "x", FACTOR),
    ("avg_pool overlapping", "dx[at] +=", "dx[at] =", "x", OVERLAPS),
    ("softmax", "axis=1", "axis=0", "x", "wrong axis"),
    ("softmax", DX_OF_SOFTMAX, "(1 - p) * dout", "x", "missing paths"),
    ("softmax", "return p", "return -p", "x", "wrong sign"),
    ("softmax", "dout - (", "dout + (", "x", None),
    ("loss", "dx /= N", "pass", "x", FACTOR),
    ("loss", "dx /= N", "dx /= -N", "x", "wrong sign"),
    ("loss", "-= 1", "+= 1", "x", None),
    ("loss", "dx[np.arange(N), y]", "dx[:, y]", "x", None),
    ("batchnorm", DX_OF_BN, "dxhat", "x", "missing paths"),
    ("batchnorm", " - xhat * (dxhat * xhat).mean(axis=0)", "", "x", None),
    ("batchnorm", "dxhat.mean(axis=0)", "dxhat.sum(axis=0)", "x", None),
    ("batchnorm", "dxhat.mean(axis=0)", "dxhat.mean(axis=1, keepdims=True)", "x", "wrong axis"),
    ("batchnorm", "/ std", "/ std**2", "x", None),
    ("batchnorm", "/ std", "/ std * len(x)", "x", FACTOR),
    ("batchnorm", "dout * xhat", "dout * x", "gamma", None),
    ("batchnorm fresh", "dout * gamma", "dout", "x", None),
    ("batchnorm square", "xhat).sum(axis=0)", "xhat).sum(axis=1)", "gamma", "wrong axis"),
    ("batchnorm", "dx, dgamma, dbeta", "dx, dbeta, dgamma", "gamma beta", "wrong order"),
    ("embedding", "np.add.at(dW, x, dout)", "dW[x] += dout", "W", OVERLAPS),
]  # fmt: skip
