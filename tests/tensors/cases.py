"""Expressions that must give what PyTorch gives. `T` is the library; the rest are `INPUTS`."""

# ruff: noqa: E501

import numpy as np

_random = np.random.default_rng(0)

INPUTS = {
    "x": _random.standard_normal((2, 3, 4)).astype("f4"),
    "m": _random.standard_normal((3, 4)).astype("f4"),
    "v": _random.standard_normal(4).astype("f4"),
    "p": _random.uniform(0.1, 0.9, (3, 4)).astype("f4"),  # positive
    "d": _random.standard_normal((3, 4)),  # float64
    "s": np.array(1.5, "f4"),
    "z": np.array([[0, 0, 2, 2], [-1, 0, 3, 3], [1, 1, 1, -2]], "f4"),  # zeros and ties
    "w": np.array([np.nan, -np.inf, np.inf, 0, -1000, 1000, 1], "f4"),  # wild
    "e": np.zeros((0, 4), "f4"),
    "i": np.array([[2, 0, 2, 1], [0, 1, 1, 2], [1, 2, 0, 0]], "i8"),
    "u": np.array([0, 7, 200, 255], "u1"),
    "b": np.array([True, False, True, True]),
}


def function_of(expression):
    """The expression as a function of the library and its tensors, and those tensors' values."""
    names = [name for name in compile(expression, "", "eval").co_names if name in INPUTS]
    function = eval(f"lambda T, {', '.join(names)}: ({expression})", {"np": np})
    return function, *(INPUTS[name] for name in names)


def _lines(text):
    return [case.strip() for line in text.strip().splitlines() for case in line.split(";")]


_UNARY = "neg abs sign exp expm1 log log2 log10 log1p sqrt rsqrt reciprocal square sin cos tan atan"
_UNARY += " tanh sigmoid erf relu floor ceil trunc round isnan isinf isfinite logical_not clone"
_REDUCING = "sum mean prod var std amax amin logsumexp any all argmax argmin max min"
_COMPARING = "eq ne lt le gt ge"
_EDITING = "abs neg sign exp log sqrt tanh sigmoid relu round floor"
_CONVERTING = "bool byte short int long half float double"

ACCEPTED = [
    *(f"T.{name}({x})" for name in _UNARY.split() for x in "pdzsei"),
    *(f"w.{name}()" for name in ["relu", "sigmoid", "tanh", "exp", "erf", "sign", "isinf"]),
    *(
        f"{x}.{name}({how})"
        for name in _REDUCING.split()
        for x, how in [("x", "1"), ("x", "-1, keepdim=True"), ("z", "1"), ("s", "0"), ("e", "1")]
        if (x, name) not in [("s", "var"), ("s", "std")]
    ),
    *(f"{x}.{name}()" for name in _REDUCING.split() if name != "logsumexp" for x in "xzd"),
    *(f"T.{name}(z, i), z.{name}(1), w[:, None].{name}(w)" for name in _COMPARING.split()),
    *(f"T.{name}(w[:, None], w)" for name in ["add", "sub", "mul", "div", "maximum", "minimum"]),
    *(f"(m * 2).{name}_()" for name in _EDITING.split()),
    *(f"(p * 3).{name}(memory_format=T.contiguous_format)" for name in _CONVERTING.split()),
    *(f"(p * 3).{name}()" for name in _CONVERTING.split()),
    *(f"T.bitwise_{name}(i, i.flip(0)), (i + 1).__r{name}__(5)" for name in ["and", "or", "xor"]),
    *(f"T.{name}(m.data, p.data, out=m.new_empty(3, 4))" for name in ["add", "sub", "div"]),
    *(f"(m * 2).__i{name}__(p)" for name in ["add", "sub", "mul", "truediv", "mod"]),
    *(f"(i + 5).__i{name}__(i + 1)" for name in ["floordiv", "pow", "and", "or", "xor"]),
    *_lines("""
    x + m; x - v; x * s; m / p; p ** m; m.data // p.data; m.div(p, rounding_mode="floor"); m % p; 2 - m; 2 / p; 2 ** m; 5 % p.data; -m; +m; abs(z)
    z ** 0; z ** 1; z ** 2; z.abs() ** 0.5; z.abs() ** z.abs(); i ** 2; i / 2; (i - 1) // 2; -i % 2
    m + d; m * i; i * 0.5; i * s; u + 1; u * i; u / 255; b + b; b * 2; b * 0.5; m * s.double()
    m / np.sqrt(2); np.float64(3) * m; np.int64(2) + i; T.add(m, v, alpha=2); T.sub(m, 1, alpha=3)
    T.div(i - 1, 2, rounding_mode="trunc"); T.mul(2, m)
    T.div(m, p, rounding_mode="trunc"); m.addcmul(p, z, value=2); m.addcdiv(z, p); m.lerp(p, 0.3)
    m > 0; 0 >= z; z == i; z != 1; z <= v; T.eq(i, 2); b & (v > 0); b | False; b ^ b; ~b; i & 1; ~i
    T.logical_and(z, i); T.logical_or(z, b); T.logical_xor(z, i); m == None; 2 in i; u > 100.5
    T.equal(m, m); T.equal(m, v); T.allclose(m, m + 1e-9); T.isclose(w, w, equal_nan=True)
    T.maximum(z, z.flip(0)); T.minimum(z, v); T.max(m, v); T.min(z, z); T.maximum(w, w.flip(0))
    z.clamp(0, 2); z.clamp(min=1); m.clip(max=0); i.clamp(1, 5); i.clamp(0.5); m.clamp(v, v + 1)
    w.clamp(-1, 1); T.where(z > 0, m, v); T.where(b, 1.0, 0.0); T.where(b, 1, v); T.where(z > 0)
    m.masked_fill(b, -np.inf); i.masked_fill(b, 7); m.masked_fill(b, s); m.where(b, p)
    w.nan_to_num(); m.round(decimals=1); T.round(z / 2); w.max(); w.min(0); w.argmax(); w.sort()
    x.sum((0, -1)); x.sum([1], True); x.sum(axis=0, keepdims=True); b.sum(); u.sum(); e.sum()
    i.sum(dtype=T.float32); i.mean(dtype=T.float64); e.mean(); e.sum(0); x.mean((1, 2)); i.prod(0)
    x.var(unbiased=False); x.var(False); x.std((0, 2), correction=0); x.std(1, False, True)
    z[2, :3].std(); x.amax((0, 2)); x.argmax(keepdim=True); i.max(0); b.any(); i.count_nonzero()
    x.norm(); x.norm(1); x.norm(3, 1); z.norm(np.inf); (z * 0).norm(); x.norm(dim=2, keepdim=True)
    T.norm(m, "fro"); z.norm(0.5); T.linalg.norm(m); T.linalg.vector_norm(m, 1, 0)
    x.cumsum(1); i.cumsum(-1); b.cumsum(0); s.cumsum(0); x.softmax(1); x.log_softmax(-1); e.softmax(1)
    w[3:].softmax(0); w[3:].log_softmax(0); w[3:].logsumexp(0); x.logsumexp((0, 1)); s.softmax(0)
    x.sort(1); z.sort(descending=True, stable=True); x.argsort(0); x.topk(2); x.topk(1, 1, False)
    (x.view(-1, 1) + v).view(48, 2).topk(3, 0); (x.view(-1, 1) * v).flatten().topk(4, largest=False)
    T.cat([w, p.repeat(3, 1).flatten()]).topk(3); T.cat([w[::2], p.repeat(3, 1).flatten()]).topk(3); m[[-1, 0, -1]]; m.t().gather(1, i.t()); u.sign()
    w.topk(2); x.max(1).values; x.min(1).indices; i.unique(); i.unique(return_counts=True)
    T.bincount(i[0], minlength=5); z.nonzero(); z.nonzero(as_tuple=True)
    x.view(-1); x.view(x.size(0), -1); x.view((4, 6)); x.reshape([-1, 2]); x.mT.reshape(-1)
    T.reshape(x, shape=(6, 4)); e.view(-1, 2); m.view_as(p.t()); x.flatten(1); s.flatten(); x.ravel()
    x.unflatten(2, (2, -1)); x[:1].squeeze(); x[:1].squeeze(1); s.squeeze(0); x.unsqueeze(-1)
    x.permute(2, 0, 1); x.permute([-1, 0, 1]); s.permute(()); x.transpose(0, -1); m.t(); v.t(); m.T
    x.movedim(0, -1); s.movedim(0, -1); v.expand(3, -1); s.expand(2, 2); v.expand_as(x); v.expand(1, 4); m.repeat(2, 1, 2)
    m.tile(2); m.repeat_interleave(2, 1); v.repeat_interleave(i[0]); x.flip(0, 2); T.flip(x, dims=[1])
    x.narrow(2, -3, 2); x.select(1, -1); x.roll(1, 2); x.roll((1, -1), (1, 2)); m.roll(5)
    m.t().contiguous(); m.t().is_contiguous(); x[:, 1].stride(); x.stride(0); x.size(-1); len(x)
    T.cat([m, p]); T.cat((m, d, i), -1); T.cat([T.tensor([]), m]); T.cat([e, m]); T.cat([m, m], axis=1)
    T.stack([m, p], -1); T.stack([s, s]); T.vstack([v, m]); T.hstack([m, p]); T.hstack([v, s])
    x.split(3, 2); x.split([1, 2], 1); x.chunk(2, 1); x.chunk(3, 2); x.unbind(1); list(m); sum(m)
    T.meshgrid(v, v[:2], indexing="ij"); T.meshgrid(v, v[:2], indexing="xy"); reversed(m)
    x[1]; x[-1, 2, 0]; x[:, 1:, ::2]; x[..., None, 1]; x[()]; s[None]; m[[2, 0, 2, 2]]; m[i]; m[[]]
    m[:, b]; m[m > 0]; x[0, :, i[0]]; x[:, i, i]; x[[0, 1], :, [1, 2]]; m[range(3), i[:, 0]]
    x[1, m > 0]; m[np.array([1, 1])]; m[np.int64(1)]; m[i[0, 0]]; m[i[0, 3] :]; v[[True, False] * 2]
    x[None, 1, ..., [0, 0]]; m[True]; m.gather(0, i); m.gather(1, i[:2, :2]); m.index_select(0, i[0])
    m.scatter(1, i[:, :2], p[:, :2]); m.data.scatter(1, i[:, :2], p.data); m.scatter(0, i[:1], 2.0); m.scatter_add(0, i, p); m.masked_select(b)
    T.zeros(3, 4).to(i.device).scatter_(1, i[:, :1], value=1); m.tril(); x.triu(1); m.diag(); v.diag()
    m @ p.T; v @ v; m @ v; v @ m.T; x @ m.T; m.T @ x; x @ x.mT; x @ v; v @ x.mT; e @ v; i @ i.T
    x[:, None] @ x.mT; m.mm(p.T); x.bmm(x.mT); m.mv(v); v.dot(v); v.outer(v); v.addmm(m.T, p)
    T.inverse(d @ d.T); T.einsum("ij,kj->ik", m, p); T.einsum("bij,ij", x, m); T.einsum("ij->j", m)
    T.einsum("ii->i", m[:, :3]); T.einsum("...j,j", x, v); T.einsum("i,j,kj->ki", v, v, m)
    T.einsum("bij,bkj->bik", [x, x]); T.einsum("ij,ij->ij", m, p[:1]); T.einsum("ii", m[:, :3])
    m.double(); d.float(); m.long(); m.bool(); i.float(); u.int(); m.to(d); m.type_as(i); m.to(int)
    m.cpu().type(T.LongTensor); m.type(T.float64); m.cpu().type("torch.DoubleTensor"); m.cpu().type()
    m.detach(); m.data; s.item(); i.tolist(); float(s); int(s); f"{s:.3f}"; "abc"[i[0, 0]]; bool(s)
    T.tensor([1, 2.5]); T.tensor([[1], [True]]); T.tensor([]); T.tensor(3); T.tensor(np.ones(2))
    T.tensor(np.ones((2, 3)).T).is_contiguous(); T.ones(70000).half().mean()
    T.tensor([s, s]); T.tensor([np.float64(1), 2.0]); T.tensor(range(3)); T.tensor([1.7], dtype=int)
    T.tensor([np.ones(2, "u1")] * 2); T.as_tensor([1, 2]); T.as_tensor(m, dtype=T.float64)
    T.Tensor([1, 2]); T.Tensor(2, 3).shape; T.Tensor(); T.LongTensor([1, 2]); T.FloatTensor(np.ones(2))
    T.zeros(2, 3); T.ones((2,), dtype=T.int32); T.ones(size=(1, 2)); T.full((2,), 3); T.full([1], 0.5)
    T.zeros(()); T.zeros_like(i); T.ones_like(m, dtype=T.bool); T.full_like(d, 2); m.new_zeros(2)
    T.arange(5); T.arange(1, 2, 0.25); T.arange(5, 0, -2); T.arange(3.0); T.arange(end=3); T.eye(2, 3)
    T.arange(0, 1, 0.1); T.linspace(-1, 1, 7); T.linspace(0, 1, steps=1); i.new_tensor([1.5]); m.new(2).shape
    m.clone().add_(v, alpha=2).mul_(p).div_(2).relu_(); m.clone().clamp_(0, 1).pow_(2); m.clone().add_(d)
    m.clone().copy_(v); m.clone().fill_(2); m.clone().zero_(); m.clone().masked_fill_(b, 0)
    m.clone().unsqueeze_(0).mul_(2); m[:1].detach().squeeze_(); T.result_type(i, 1.0) == T.float32
    T.mul(i, i, out=T.zeros_like(i)); T.matmul(m.data, v.data, out=m.new_empty(0))
    v.gather(0, i[0, 0]); s.gather(0, i[0, 1]); v.scatter(0, i[0, 0], s); v.scatter_add(0, i[0, 0], s)
    v.new_zeros(10).scatter_(dim=0, index=i[0, 0], value=1); s.scatter(0, i[0, 1], 2.0)
    m[[[0, 1], [1, 2]]]; m[[i[0], i[1]]]; x[[slice(None), 1]]; m[[i[0, 0], i[0, 1]]]; m[[[0, 1]] * 32]
    T.tensor([v[:1], v[1:2]]); T.tensor([[m[:1, :1]], [s]]); T.tensor([255, -1], dtype=T.uint8)
    T.Tensor(m); T.FloatTensor(m.cpu()); m.new(p); T.autograd.Variable(m * 2); T.nn.Parameter(m * 2, False)
    i.prod(dtype=T.int32); (m.data.half() * 300).norm(); (z.data.half() * 100).var(); T.finfo(T.float32).eps
    m.count_nonzero(axis=0); m.repeat_interleave(2, axis=0); T.linalg.norm(m, axis=1); m[None].stride()
    m.data.clone().resize_(2, 6); m.data.clone().resize_((2, 2)); v.data.clone().resize_(2, 3)[0]; m.is_xpu
    m.lerp(z, p); T.lerp(v, m, 1.5); m.clone().lerp_(p, 0.3); m.addcdiv(z, p, value=3); m.clone().sub_(v, alpha=2)
    m.clone().addcmul_(p, z, value=2); m.clone().addcdiv_(z, p, value=3); m.clone().clip_(max=0.5); m.clone().scatter_add_(0, i, p)
    m.clone().div_(p, rounding_mode="floor"); T.floor_divide(m.data, p.data); 7 // (i + 1); T.remainder(m, -p); T.pow(p, m); T.true_divide(i, 2)
    T.multiply(m, v); T.concat([m, p], 1); T.concatenate([m, p]); T.bitwise_not(i); x.swapaxes(0, 2); v.broadcast_to((2, 4)); m.reshape_as(p.t())
    T.isclose(m, p, rtol=0.9); T.isclose(m, p, atol=0.9); T.isclose(w, w); T.allclose(m, m + 0.1, atol=0.2); T.allclose(p, p * 1.1, 0.2)
    T.allclose(w, w); T.allclose(w, w, equal_nan=True); w.nan_to_num(1, 2, 3); z.argsort(dim=1, descending=True, stable=True)
    m.tril(1); m.tril(-1); m.triu(-1); (3 - i).unique(return_inverse=True, return_counts=True); T.bincount(i[0], p.data[0]); x.topk(2, 1, False)
    T.linalg.norm(m, 1, 1, True); T.linalg.norm(v, 3); T.linalg.vector_norm(x, 3, (0, 2), True); T.linalg.inv(d @ d.T); x.norm(-np.inf, 1)
    m.addmm(m @ p.T, p); T.mm(m.data, p.data.T, out=m.new_empty(3, 3)); x.permute(dims=(1, 2, 0)); x[:1, :1].clone().squeeze_(1); (m * 2).detach_()
    x.dim(), x.ndim, x.ndimension(), x.numel(), x.nelement(), T.numel(x), x.element_size(); m.is_leaf, (m * 2).is_leaf
    T.is_tensor(m), T.is_tensor(2), m.is_floating_point(), T.is_floating_point(i); T.iinfo(T.int16).min, T.iinfo(T.int8).max
    str(T.promote_types(T.uint8, T.int8)); T.empty_like(m).shape; m.new_ones(2, 1); i.new_full((2,), 7); i.to(T.int8, copy=True)
    T.IntTensor([1, 2]); T.ByteTensor([1, 2]); T.BoolTensor([1, 0]); T.DoubleTensor([1, 2]); T.eye(3); T.Size([2, 3]).numel()
    m.clamp(w[:4]); m.clamp(max=w[:4]); w.data.rsqrt(); (-z.data).rsqrt(); T.div(m, z, rounding_mode="trunc"); T.ones(()) % (s - 1.5 + 0.1)
    x[:1].squeeze(()); T.bincount(i[0], i[1]); T.arange(0, 2.5, dtype=T.int64); T.linspace(4.3, -3, 50, dtype=T.int64)
    p.asin(); p.acos(); i.clamp(max=1).acos(); m.atan2(v); T.atan2(i, i - 1); T.atan2(z, z.flip(0)); m.fmod(p); (i - 2).fmod(2); (m * 2).sin_().cos_()
    m.diag(1); m.diag(-2); m.diag(5); v.diag(-1); i.t().diag(1); i.unique(dim=1); T.range(1, 4); T.range(0, 1, 0.25); T.range(5, 0, -2, dtype=T.int64)
    z.median(); z.median(1); z.median(0, True); w.median(); w.median(0); i.median(); x.median(-2); e.median(); s.median(0); T.std_mean(x, (0, 2)); T.var_mean(m, False)
    m.quantile(0.3); x.quantile(p[0], 1, True); w.data.quantile(0.5); m.data.quantile(0.5, 0, interpolation="nearest"); m.quantile(0.4, 1, interpolation="midpoint")
    z.data.histc(5); z.data.histc(2, 0, 2); T.histogram(z.data.cpu(), 3, density=True); T.bucketize(z, i[0].sort().values); T.bucketize(1, z[0], right=True)
    T.cdist(x, m); T.cdist(m, p, 1); T.cdist(m, m); T.cdist(m.repeat(9, 1), p); m[:, :3].det(); T.linalg.cross(m, p, dim=0); T.linalg.matmul(m, v); T.svd(m).S
    T.distributions.Normal(m, p).log_prob(v); T.distributions.Normal(0, p).cdf(m); T.distributions.Normal(v, p).entropy(); T.distributions.Normal(v, 2).variance
    T.distributions.kl_divergence(T.distributions.Normal(m, p), T.distributions.Normal(v, 2)); T.distributions.Categorical(logits=m).log_prob(i.t()); T.distributions.Categorical(p).entropy()
    T.distributions.Multinomial(5, p).log_prob(i.float()); T.distributions.Multinomial(5, logits=m).variance
    x.movedim((0, 1), (2, 0)); i.unique(dim=None); T.normal(m, 0.0); T.bernoulli(p.round()); m.to(T.float64, True, True)
    """),
]

REFUSED = _lines("""
    m + m.T; m @ m; m @ d.T; m @ s; m.mm(v); v.dot(m); x.bmm(m); m.view(5); m.view(-1, -1); e.view(0, -1)
    m.t().view(-1); m.sum(2); m.sum((0, 0)); x.permute(0, 1); x.permute(0, 0, 1); x.t(); m.expand(4, 4)
    m.repeat(2); m.flatten(1, 0); m.unsqueeze(3); m.narrow(0, 2, 2); m.split([1, 1]); m.chunk(0)
    i.mean(); i.var(); i.softmax(0); i.norm(); e.max(); e.argmax(); e.max(0); v.topk(5); m.clamp()
    m[3]; m[0, 0, 0]; m[::-1]; m[v]; m[b]; m[[0, 5]]; x[..., i + 2]; x[None, 0, -i - 2]; m[1.5]; m.gather(0, -i); m.gather(0, i + 1)
    m.gather(0, i[0]); m.index_select(0, i); m.scatter(0, i + 1, 1.0); T.where(i, m, m); i // 0; i % (i * 0)
    T.cat([]); T.cat([m, v]); T.cat([s, s]); T.cat([m, m.T]); T.stack([m, v]); T.cat(m); b - b; m & m; ~m
    m.item(); bool(m); len(s); list(s); "abc"[s]; m.numpy(); np.exp(m); m + "a"; m + [1]; i ** -1
    m.add_(1); m[0].zero_(); i.div_(2); i.add_(0.5); v.data.add_(m); v.data.expand(2, 4).add_(1)
    i.requires_grad_(); (m * 2).requires_grad_(False); m.backward(); i.sum().backward(); T.mul(m, m, out=p.data)
    T.tensor([[1], [1, 2]]); T.tensor("a"); T.tensor(None); T.zeros(-1); T.zeros(2.5); T.zeros(2, color=1)
    T.arange(0, 1, 0); T.arange(1, 0); T.randint(2, 2, (1,)); T.rand(2, dtype=T.int64); T.normal(0, -1, (1,))
    T.bernoulli(m); T.multinomial(m, 1); T.multinomial(p, 5); T.device("gpu"); T.zeros(1, device="mps")
    T.einsum("ij,jk", m, m); T.einsum("i", m); T.einsum("ij->k", m); T.inverse(z[:2, :2]); m.backward(v)
    T.tensor([m, m]); T.tensor([300], dtype=T.uint8); T.tensor(2**63); T.where(b, u, 300); u.clamp(0, 300)
    m.masked_select(i * 0); m.scatter(1, i, p[:1]); m.scatter(1, i, v); v[[i[0, 0], i[0, 1]]]; s.size(0)
    T.mean([1.0]); T.argmax(np.ones(2)); T.where(True, m, m); T.full(2, 1); m.resize_(12)
    m.quantile(2); i.quantile(0.5); e.quantile(0.5); e.median(0); m.det(); i[:, :3].det(); T.cdist(m, m.T); T.linalg.cross(m, m); T.svd(v); T.range(1, 0); w.histc(); i.fmod(0)
    s.backward(1.0); s.backward(inputs=[]); T.logical_or(b, 1); T.isclose(m, 1); m.roll((1, 2), 0); x.movedim((0, 0), (1, 2))
""")
