# %% [markdown]
# # 1. Linear regression
#
# We have n points and want the line through them. Put each x beside a 1 in the matrix X, and the
# line's slope and intercept in w. The predictions are then Xw, and the **loss** is their mean
# squared error:
#
#     L(w) = ‖Xw − y‖² / n            its gradient:  2 Xᵀ(Xw − y) / n

# %%
import tinygrad_cnn as torch
from tinygrad_cnn.viz.lessons import (
    BLACK,
    BLUE,
    GREY,
    ORANGE,
    exercise,
    expect,
    new_figure,
    show,
    start,
)

args = start()

x = torch.rand(40) * 2
y = 2 * x + 1 + 0.4 * torch.randn(40)
X = torch.stack([x, torch.ones(40)], dim=1)  # so that X @ [slope, intercept] is the line


def loss_of(w: torch.Tensor) -> torch.Tensor:
    return ((w @ X.T - y) ** 2).mean(-1)


# %% [markdown]
# ## The closed form
#
# At the bottom of the loss the gradient is zero, so w = (XᵀX)⁻¹ Xᵀy.

# %%
exact = torch.linalg.inv(X.T @ X) @ X.T @ y
print("y = {:.4f} x + {:.4f}".format(*exact.tolist()))

# %% [markdown]
# ## Gradient descent
#
# Very few other models have such a formula. But the gradient always points uphill, so we can take a
# small step the other way, and repeat. `backward()` computes the gradient and leaves it in
# `w.grad`.

# %%
w = torch.tensor([-1.0, 3.0], requires_grad=True)
visited = [w.detach().clone()]
for _ in range(200):
    loss_of(w).backward()
    with torch.no_grad():  # the tape must not record the step itself
        w -= 0.15 * w.grad
    w.grad = None  # or the next gradient would be added to this one
    visited.append(w.detach().clone())
path = torch.stack(visited)
print("y = {:.4f} x + {:.4f}".format(*w.tolist()))

# %% tags=["picture"]
figure = new_figure(11, 3.7)
fit, bowl, gap = figure.subplots(1, 3)
ends = torch.tensor([0.0, 2.0])
fit.plot(x, y, ".", color=GREY)
fit.plot(ends, exact[0] * ends + exact[1], color=ORANGE, linewidth=4, label="closed form")
for step, dashes in (0, ":"), (10, "--"), (200, "-"):
    fit.plot(ends, path[step, 0] * ends + path[step, 1], dashes, color=BLUE, label=f"step {step}")
fit.set(title="The line", xlabel="x", ylabel="y")
fit.legend()

slopes, intercepts = torch.meshgrid(
    torch.linspace(-1.5, 3.5, 80), torch.linspace(-0.5, 4, 80), indexing="xy"
)
losses = loss_of(torch.stack([slopes, intercepts], dim=-1))
bowl.contour(slopes, intercepts, losses.log(), 10, colors="0.8", linewidths=1, linestyles="solid")
bowl.plot(*path.T, ".-", color=BLUE, label="gradient descent")
bowl.plot(*exact, "*", color=ORANGE, markeredgecolor=BLACK, markersize=15, label="closed form")
bowl.set(title="The way down the loss", xlabel="slope", ylabel="intercept")
bowl.legend(loc="lower left", frameon=True, framealpha=1)

gap.semilogy((path - exact).norm(dim=1), color=BLUE)
gap.set(
    title="The gap shrinks by a fixed share",
    xlabel="step",
    ylabel="distance from the closed form",
)
show(figure, "regression")

# %% [markdown]
# The loss is a long, narrow bowl. The first steps drop into the valley, and the rest move slowly
# along its floor. The steep direction limits the size of a step, the **learning rate**, and the
# flat direction decides how many steps are needed. On the right, a straight line on a log scale
# says that each step removes the same fraction of the remaining distance.
#
# ### Exercise 1: the gradient by hand
#
# Write the gradient from the formula at the top, with no `backward()`. `X.T` is Xᵀ, and `@` is the
# matrix product.


# %% tags=["exercise"]
def gradient(w):
    raise NotImplementedError


# %% tags=["check"]
@exercise("X @ w - y holds the errors. Multiply by X.T from the left, and then by 2 / len(y).")
def check():
    w = torch.tensor([0.5, -1.0], requires_grad=True)
    loss_of(w).backward()
    expect("gradient([0.5, −1])", gradient(w.detach()), w.grad)


# %% [markdown]
# ### Exercise 2: a better rate
#
# Find a learning rate with which 60 steps end within 0.01 of the closed form. Try a large one too.

# %% tags=["exercise"]
rate = 0.15


# %% tags=["check"]
@exercise("The best rate is a little below the one at which the distance starts to grow.")
def check():
    w = torch.tensor([-1.0, 3.0])
    for _ in range(60):
        w = w - rate * torch.autograd.functional.jacobian(loss_of, w)
    distance = (w - exact).norm().item()
    assert distance < 0.01, f"With a rate of {rate}, the distance is {distance:.3g}."


# %% [markdown]
# ## Try it
#
# - Subtract the mean of `x` from `x`. What happens to the bowl, and to the number of steps?
#
# Next: [2. Backpropagation](02-backpropagation.md)
