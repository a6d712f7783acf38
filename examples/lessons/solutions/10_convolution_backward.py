# %%
def dense_backward(dout, cache):
    x, w = cache
    return dout @ w.T, x.T @ dout, dout.sum(axis=0)


# %%
def col2im(rows, shape, k, stride, pad):
    N, C, H, W = shape
    OH, OW = (H + 2 * pad - k) // stride + 1, (W + 2 * pad - k) // stride + 1
    windows = rows.reshape(N, OH, OW, C, k, k)
    padded = np.zeros((N, C, H + 2 * pad, W + 2 * pad))
    for i in range(OH):
        for j in range(OW):
            top, left = i * stride, j * stride
            padded[:, :, top : top + k, left : left + k] += windows[:, i, j]
    return padded[:, :, pad : pad + H, pad : pad + W]


# %%
def conv_backward(dout, cache):
    x_shape, w, rows, stride, pad = cache
    F, _, k, _ = w.shape
    g = dout.transpose(0, 2, 3, 1).reshape(-1, F)
    dx = col2im(g @ w.reshape(F, -1), x_shape, k, stride, pad)
    return dx, (g.T @ rows).reshape(w.shape), g.sum(axis=0)


# %%
def pool_backward(dout, cache):
    (N, C, H, W), winners, k, stride = cache
    drows = np.zeros((len(winners), k * k))
    drows[np.arange(len(winners)), winners] = dout.ravel()
    return col2im(drows, (N * C, 1, H, W), k, stride, 0).reshape(N, C, H, W)


# %%
class Conv(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, w, b, stride, pad):
        arrays = [tensor.detach().numpy() for tensor in (x, w, b)]
        out, ctx.cache = conv_forward(*arrays, stride, pad)
        return torch.tensor(out)

    @staticmethod
    def backward(ctx, dout):
        dx, dw, db = conv_backward(dout.numpy(), ctx.cache)
        return torch.tensor(dx), torch.tensor(dw), torch.tensor(db), None, None
