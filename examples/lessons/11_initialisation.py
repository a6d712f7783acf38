# %% [markdown]
# # 11. Initialisation and batch norm
#
# Each layer multiplies the size of the activations by some factor, and does the same to the
# gradient on its way back. After ten layers, a factor of ½ has become a thousandth. So the first
# weights matter.

# %%
import numpy as np

import tinygrad_cnn as torch
import tinygrad_cnn.nn.functional as F
from tinygrad_cnn import nn, optim, viz
from tinygrad_cnn.viz.lessons import exercise, expect, expect_right, load_digits, show, start

args = start(data=None)
images, labels = load_digits(args.data, 6000)
images = images.flatten(1)


def network(std, norm=False):
    """Eight hidden layers. `std(n)` is the spread of the weights of a layer with n inputs."""
    layers = []
    for inputs in [784] + [64] * 7:
        linear = nn.Linear(inputs, 64, bias=False)
        nn.init.normal_(linear.weight, std=std(inputs))
        layers += [linear, nn.BatchNorm1d(64), nn.ReLU()] if norm else [linear, nn.ReLU()]
    return nn.Sequential(*layers, nn.Linear(64, 10))


def train(model):
    optimizer = optim.SGD(model.parameters(), lr=0.02, momentum=0.9)
    with viz.watch() as watch:
        for _ in range(2):
            for batch in torch.randperm(5000).split(50):
                optimizer.zero_grad()
                F.cross_entropy(model(images[batch]), labels[batch]).backward()
                optimizer.step()
    with torch.no_grad():
        right = model.eval()(images[5000:]).argmax(1) == labels[5000:]
    return watch, right.float().mean().item()


# %% [markdown]
# ## Three starts
#
# A unit adds up n products. If the weights have variance s², the sum has n·s² times the mean square
# of the inputs. ReLU then sets half of the sums to 0. So the size stays the same if n·s² / 2 = 1.
# That is **He initialisation**: s = √(2 / n).
#
# **Batch norm** is the other cure. It subtracts each unit's mean over the batch, and divides by its
# standard deviation. Then the size of the weights before it hardly matters.

# %%
models = {
    "small weights": network(lambda n: 0.03),
    "He": network(lambda n: (2 / n) ** 0.5),
    "small weights, batch norm": network(lambda n: 0.03, norm=True),
}
watches, accuracies = {}, {}
for name, model in models.items():
    watches[name], accuracies[name] = train(model)
    print(f"{name}: {accuracies[name]:.1%} right")
show(viz.compare(watches), "initialisation")

# %% [markdown]
# Look at the activations first. With small weights they shrink at every layer, so almost nothing
# reaches the end, and the loss stays at ln 10 = 2.3. With He's weights all the layers are of a
# similar size. Batch norm starts from the same small weights as the first network, and learns well.
#
# ### Exercise 1: the right spread for another activation
#
# A leaky ReLU keeps the positive half of the sums, and multiplies the other half by `slope`. Which
# standard deviation keeps the mean square the same, for a layer with n inputs?


# %% tags=["exercise"]
def leaky_std(n, slope):
    raise NotImplementedError


# %% tags=["check"]
@exercise("The activation multiplies the mean square by (1 + slope²) / 2. Undo that, and n.")
def check():
    for n, slope in (50, 0), (100, 1), (8, 0.5):
        right = nn.init.calculate_gain("leaky_relu", slope) / n**0.5
        expect(f"leaky_std({n}, {slope})", leaky_std(n, slope), right)


# %% [markdown]
# ### Exercise 2: the backward of batch norm
#
# An input changes its own output. It also changes the mean and the variance, and through them every
# output of its column. With `d` for the gradient at `xhat`, and means over the batch, the three
# paths add up to:
#
#     dx = (d − mean(d) − xhat · mean(d · xhat)) / std
#
# Work out `d`, `dgamma` and `dbeta` from the forward's last line. Leave a path out once, to see
# what the check says.


# %% tags=["exercise"]
def batchnorm_forward(x, gamma, beta):  # x is (N, D); gamma and beta are (D,)
    std = np.sqrt(x.var(axis=0) + 1e-5)
    xhat = (x - x.mean(axis=0)) / std
    return gamma * xhat + beta, (xhat, gamma, std)


def batchnorm_backward(dout, cache):
    xhat, gamma, std = cache
    raise NotImplementedError  # return dx, dgamma, dbeta


# %% tags=["check"]
@exercise("d is dout × gamma. gamma and beta serve every row, so their gradients sum over axis 0.")
def check():
    randn = np.random.default_rng(0).standard_normal
    pair = batchnorm_forward, batchnorm_backward
    expect_right(viz.check(pair, randn((6, 4)), randn(4), randn(4)))


# %% [markdown]
# ## Try it
#
# - Use a spread of 0.5, with and without batch norm.
# - Remove `.eval()`, and score two digits at a time. Why does batch norm need a mode for testing?
#
# Next: [12. Repair five broken training runs](12-broken-runs.md)
