# %% [markdown]
# # 14. Residual connections
#
# A deeper network should do at least as well as a shallow one, because its extra layers could just
# pass their input on. Yet a very deep network often has a higher loss even on its *training* data.
# That is not overfitting. It is hard to train.
#
# A **residual** block computes x + f(x) in place of f(x). To pass its input on, it only needs f to
# be 0. And its slope is 1 + f′(x), so the gradient has a way back that no weight touches.

# %%
import tinygrad_cnn as torch
import tinygrad_cnn.nn.functional as F
from tinygrad_cnn import nn, optim, viz
from tinygrad_cnn.viz.lessons import (
    BLUE,
    ORANGE,
    exercise,
    expect,
    load_digits,
    new_figure,
    show,
    start,
)

args = start(data=None)
images, labels = load_digits(args.data, 4000)


class Block(nn.Module):
    def __init__(self, channels, residual):
        super().__init__()
        self.residual = residual
        self.f = nn.Sequential(
            nn.Conv2d(channels, channels, 3, padding=1, bias=False),
            nn.BatchNorm2d(channels),
            nn.ReLU(),
            nn.Conv2d(channels, channels, 3, padding=1, bias=False),
            nn.BatchNorm2d(channels),
        )

    def forward(self, x):
        return F.relu(x + self.f(x) if self.residual else self.f(x))


def train(blocks, residual):
    torch.manual_seed(0)
    body = [Block(8, residual) for _ in range(blocks)]
    head = nn.BatchNorm2d(8), nn.Flatten(), nn.Linear(392, 10)
    model = nn.Sequential(nn.Conv2d(1, 8, 4, stride=4), *body, *head)
    optimizer, losses = optim.SGD(model.parameters(), lr=0.01, momentum=0.9), []
    for batch in torch.randperm(4000).split(32):
        optimizer.zero_grad()
        loss = F.cross_entropy(model(images[batch]), labels[batch])
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return torch.tensor(losses)


losses = {(n, residual): train(n, residual) for residual in (False, True) for n in (2, 12)}
for (n, residual), curve in losses.items():
    print(f"{n:2} {'residual' if residual else 'plain':8} blocks: loss {curve[-20:].mean():.2f}")

# %% tags=["picture"]
figure = new_figure(9, 3.5)
for axes, residual in zip(figure.subplots(1, 2, sharey=True), [False, True], strict=True):
    for n, color, dashes in (2, BLUE, "-"), (12, ORANGE, "--"):
        smooth = losses[n, residual].view(-1, 5).mean(1)
        axes.plot(range(5, 126, 5), smooth, dashes, color=color, label=f"{n} blocks")
    axes.set(title="Residual" if residual else "Plain", xlabel="step", ylabel="training loss")
    axes.legend()
show(figure, "residual")

# %% [markdown]
# Twelve plain blocks learn far more slowly than two, although both have batch norm. With the one
# addition, the deep network trains well.
#
# ## The way back
#
# Here is the idea on single numbers, with f(x) = w·x and a small w. Two orange arrows reach x. The
# one through f has become tiny, and the other is still 1.

# %%
x, w = torch.tensor(2.0, requires_grad=True), torch.tensor(0.01)
with viz.trace() as t:
    y = x + w * x
    y.backward()
show(t, "residual_trace")

# %% [markdown]
# ### Exercise 1: a block that changes the shape
#
# A network must also halve its maps and add channels. Then x and f(x) differ in shape, and the
# shortcut needs a layer of its own. Make it the smallest that can do this, a 1×1 convolution, and
# write `forward`. Like `Block`, it ends with a ReLU.


# %% tags=["exercise"]
class DownBlock(nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        self.f = nn.Conv2d(inputs, outputs, 3, stride=2, padding=1)
        self.shortcut = None

    def forward(self, x):
        raise NotImplementedError


# %% tags=["check"]
@exercise("The shortcut needs f's channels and stride, and no padding. ReLU comes after the sum.")
def check():
    block, x = DownBlock(3, 6), torch.randn(2, 3, 8, 8)
    out = block(x)
    assert getattr(block.shortcut, "kernel_size", None) == (1, 1), "Use one 1×1 nn.Conv2d."
    assert block.shortcut(x).shape == block.f(x).shape, "The shortcut must give the shape of f(x)."
    expect("The output", out, F.relu(block.shortcut(x) + block.f(x)))


# %% [markdown]
# ### Exercise 2: start as a shallow network
#
# Deep networks train even better if each f starts at 0. Set one parameter of a `Block` to zeros so
# that f(x) = 0, but so that f can then grow little by little. `nn.init.zeros_(parameter)` does the
# setting, and `block.f[i]` is a layer.


# %% tags=["exercise"]
def start_at_zero(block):
    raise NotImplementedError


# %% tags=["check"]
@exercise("Batch norm ends with weight × x̂ + bias, and its bias starts at 0.")
def check():
    block, x = Block(2, residual=True), torch.rand(4, 2, 5, 5)
    start_at_zero(block)
    assert not block.f(x).any(), "f(x) is not 0 yet."
    block(x).square().sum().backward()
    assert block.f[4].weight.grad.any(), (
        "f(x) is 0, but it cannot grow little by little. A ReLU at 0 passes no gradient, and a "
        "batch norm scales a small change of its input up to full size."
    )


# %% [markdown]
# Next: [15. Transfer learning and Grad-CAM](15-transfer-learning.md)
