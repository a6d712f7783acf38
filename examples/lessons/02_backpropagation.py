# %% [markdown]
# # 2. Backpropagation
#
# No line separates XOR's ones from its zeros. Two linear layers with a bend between them can. The
# bend here is the sigmoid σ(z) = 1 / (1 + e⁻ᶻ), whose slope is σ(1 − σ).

# %%
import numpy as np

import tinygrad_cnn as torch
import tinygrad_cnn.nn.functional as F
from tinygrad_cnn import nn, viz
from tinygrad_cnn.viz.lessons import BLUE, ORANGE, exercise, expect_right, new_figure, show, start

args = start()

x = torch.tensor([[0.0, 0.0], [0.0, 1.0], [1.0, 0.0], [1.0, 1.0]])
target = torch.tensor([[0.0], [1.0], [1.0], [0.0]])
shapes = {"W1": (2, 3), "b1": (3,), "W2": (3, 1), "b2": (1,)}
weights = {name: torch.randn(shape, requires_grad=True) for name, shape in shapes.items()}
W1, b1, W2, b2 = weights.values()


def forward(x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    h = torch.sigmoid(x @ W1 + b1)
    return h, torch.sigmoid(h @ W2 + b2)


def loss_of(y: torch.Tensor) -> torch.Tensor:
    return ((y - target) ** 2).sum() / 2


# %% [markdown]
# ## By hand, and by the tape
#
# Backpropagation is the chain rule, applied from the loss backwards so that each layer reuses the
# work of the one after it. δ is the gradient at a layer's z, and ⊙ multiplies element by element.
#
# | Forward, read downwards | Backward, read upwards | The weights' gradients |
# |---|---|---|
# | h = σ(x W₁ + b₁) | δ₁ = (δ₂ W₂ᵀ) ⊙ h ⊙ (1 − h) | xᵀ δ₁ and Σ δ₁ |
# | y = σ(h W₂ + b₂) | δ₂ = (y − t) ⊙ y ⊙ (1 − y) | hᵀ δ₂ and Σ δ₂ |
# | L = Σ (y − t)² / 2 | y − t | |
#
# A tensor records each op on a tape, and `backward()` does this same arithmetic from the record.
# `print(loss.tape())` lists the steps with their rules.


# %%
@torch.no_grad()
def gradients_by_hand() -> dict[str, torch.Tensor]:
    """The chain rule, from the loss back to the first layer. σ′ = σ(1 − σ)."""
    h, y = forward(x)
    delta2 = (y - target) * y * (1 - y)
    delta1 = (delta2 @ W2.T) * h * (1 - h)
    return {"W1": x.T @ delta1, "b1": delta1.sum(0), "W2": h.T @ delta2, "b2": delta2.sum(0)}


loss = loss_of(forward(x)[1])
print(loss.tape())
loss.backward()
by_tape = torch.cat([weight.grad.flatten() for weight in weights.values()])
by_hand = torch.cat([gradient.flatten() for gradient in gradients_by_hand().values()])
print(f"largest difference between hand and tape: {(by_hand - by_tape).abs().max():.1e}")

# %% [markdown]
# The gradients by hand are enough to learn XOR.

# %%
losses = []
with torch.no_grad():
    for _ in range(1000):
        for name, gradient in gradients_by_hand().items():
            weights[name] -= 3 * gradient
        losses.append(loss_of(forward(x)[1]).item())
print("XOR, learned with the gradients by hand:", [round(y.item(), 2) for y in forward(x)[1]])

# %% tags=["picture"]
figure = new_figure(11, 3.7)
compare, curve, plane = figure.subplots(1, 3, width_ratios=[1.3, 1, 1.15])
names = [name for name, weight in weights.items() for _ in range(weight.numel())]
compare.bar(range(len(names)), by_hand, color=BLUE, label="by hand")
compare.plot(by_tape, "D", color=ORANGE, markeredgecolor="white", label="by the tape")
compare.set_xticks(range(len(names)), names, rotation=90)
compare.set(
    title="The first gradient, twice", xlabel="each of the 13 weights", ylabel="∂loss / ∂weight"
)
compare.use_sticky_edges = False
compare.legend()

curve.semilogy(losses, color=BLUE)
curve.set(title="Training with the gradients by hand", xlabel="step", ylabel="loss")

across, up = torch.meshgrid(*[torch.linspace(-0.3, 1.3, 60)] * 2, indexing="xy")
output = forward(torch.stack([across, up], dim=-1))[1].detach()[..., 0]
shades = plane.contourf(across, up, output, torch.linspace(0, 1, 11), cmap="cividis")
for point, label in zip(x.tolist(), target, strict=True):
    plane.text(*point, int(label), ha="center", va="center", bbox={"boxstyle": "circle", "fc": "w"})
plane.set(
    title="What it learned (targets in circles)",
    xlabel="x₁",
    ylabel="x₂",
    xticks=[0, 1],
    yticks=[0, 1],
)
figure.colorbar(shades, label="output")
show(figure, "backpropagation")

# %% [markdown]
# On the left the two methods agree on all 13 weights. The first layer's gradients are much smaller,
# and that matters once there are more layers.
#
# ### Exercise 1: the backward of a sigmoid
#
# The table's δ₂ is one use of a general rule. Given `dout`, the gradient at a sigmoid's output `h`,
# return the gradient at its input.


# %% tags=["exercise"]
def sigmoid_forward(z):
    h = 1 / (1 + np.exp(-z))
    return h, h  # the output, and what the backward gets


def sigmoid_backward(dout, h):
    raise NotImplementedError


# %% tags=["check"]
@exercise("Multiply dout by the slope, σ(1 − σ). h is already σ(z).")
def check():
    expect_right(viz.check((sigmoid_forward, sigmoid_backward), np.linspace(-2, 3, 6)))


# %% [markdown]
# ## Vanishing gradients
#
# On its way back the gradient is multiplied, at each layer, by the weights and by the activation's
# slope. A sigmoid's slope is at most ¼. ReLU, max(0, z), has slope 1 wherever it is active.

# %%
DEPTH, WIDTH, DEAD = 10, 50, 6
batch, wanted = torch.randn(100, WIDTH), torch.randn(100, WIDTH)


def gradient_by_layer(activation: str, dead: int | None = None) -> list[float]:
    """The size of ∂loss/∂z at each layer, where z is what goes into the activation."""
    torch.manual_seed(1)
    h, inputs = batch, []
    for number in range(1, DEPTH + 1):
        layer = nn.Linear(WIDTH, WIDTH)
        nn.init.kaiming_normal_(layer.weight, nonlinearity=activation)
        if number == dead:
            nn.init.constant_(layer.bias, -100)  # every z is negative, where ReLU's slope is 0
        inputs.append(layer(h))
        h = getattr(torch, activation)(inputs[-1])
    return [g.norm().item() for g in torch.autograd.grad(F.mse_loss(h, wanted), inputs)]


sigmoid = gradient_by_layer("sigmoid")
relu = gradient_by_layer("relu")
cut = gradient_by_layer("relu", dead=DEAD)

layers = range(1, DEPTH + 1)
print(f"layer   sigmoid      ReLU  layer {DEAD} dead")
for row in zip(layers, sigmoid, relu, cut, strict=True):
    print("{:5}  {:8.1e}  {:8.1e}  {:12.1e}".format(*row))

# %% tags=["picture"]
figure = new_figure(11, 3.7)
slopes, sizes, zero = figure.subplots(1, 3)
z = torch.linspace(-5, 5, 400, requires_grad=True)
for name, function, gradients, color, marker in [
    ("ReLU", torch.relu, relu, BLUE, "o"),
    ("sigmoid", torch.sigmoid, sigmoid, ORANGE, "s"),
]:
    (slope,) = torch.autograd.grad(function(z).sum(), z)
    slopes.plot(z.detach(), slope, color=color, marker=marker, markevery=57, label=name)
    sizes.semilogy(layers, gradients, color=color, marker=marker, label=name)
slopes.set(title="Each layer multiplies by a slope", xlabel="z", ylabel="slope of the activation")
slopes.legend()
sizes.set_title("Small factors make it vanish")
sizes.legend()
bars = zero.bar(layers, cut, color=BLUE)
zero.bar_label(bars, ["0" if size == 0 else "" for size in cut])
zero.set_title(f"One zero factor, in layer {DEAD}, cuts it off")
for axes in sizes, zero:
    axes.set(
        xlabel="layer (← the gradient flows this way)", ylabel="size of ∂loss / ∂z", xticks=layers
    )
show(figure, "vanishing")

# %% [markdown]
# Through ten sigmoids the gradient becomes over 100,000 times smaller, so the first layers barely
# learn. Through ten ReLUs it keeps its size. Both stacks start from the weights that suit their
# activation (`nn.init.kaiming_normal_`).
#
# ReLU's other slope is 0, and one zero makes a whole product zero. On the right, every z of layer 6
# is negative. That layer and all before it get no gradient at all, so training never changes them.
#
# ### Exercise 2: a ReLU that cannot die
#
# A **leaky** ReLU is z where z > 0, and 0.1·z elsewhere, so its slope is never 0. Write its
# backward.


# %% tags=["exercise"]
def leaky_forward(z):
    return np.where(z > 0, z, 0.1 * z), z


def leaky_backward(dout, z):
    raise NotImplementedError


# %% tags=["check"]
@exercise("The slope is 1 or 0.1, by the sign of z. np.where chooses between the two.")
def check():
    expect_right(viz.check((leaky_forward, leaky_backward), np.linspace(-2, 3, 8)))


# %% [markdown]
# ## Try it
#
# - Start all the XOR weights at zero. Why do the three hidden units stay alike?
# - Add `"tanh"` as a third stack. Its slope at 0 is 1: does its gradient keep its size?
#
# Next: [3. The fastest way down](03-optimizer-race.md)
