# %% [markdown]
# # 3. Is gradient descent the fastest way down?
#
# Gradient descent uses only the slope at the current point. Other methods use more, or less.
#
# | Optimizer | It uses | The idea | Passes through the model in a step |
# |---|---|---|---|
# | `SGD` | The gradient | Step against it | 2 |
# | `Adam` | The gradient | Average it, and give each parameter a step size of its own | 2 |
# | `Newton` | The gradient and the Hessian | Jump to the bottom of the parabola that fits here | One for each parameter, and a few more |
# | `Genetic` | The loss alone | Mix good points, change them at random, keep the best | 41 |
# | `AntColony` | The loss alone | Search near the best points so far, more widely if they are far apart | 41 |
#
# The last three try several points in a step. So `step` takes a function that returns the loss, and
# leaves the best point in the parameters. The [reference](../api/optim.md) has their settings.

# %%
import time
from collections.abc import Callable
from statistics import median

import tinygrad_cnn as torch
import tinygrad_cnn.nn.functional as F
from tinygrad_cnn import nn, optim
from tinygrad_cnn.viz import lessons
from tinygrad_cnn.viz.lessons import exercise, expect, load_digits, new_figure, show, start

args = start(data=None, seeds=5, budget=5000)

x = torch.linspace(-1, 1, 20).unsqueeze(1)
for kind, steps in (optim.Newton, 1), (optim.Genetic, 30), (optim.AntColony, 30):
    model = nn.Linear(1, 1)
    optimizer = kind(model.parameters())
    for _ in range(steps):
        optimizer.step(lambda model=model: F.mse_loss(model(x), 3 * x + 1))
    print(f"{kind.__name__}: y = {model.weight.item():.2f} x + {model.bias.item():.2f}")

# %% [markdown]
# ## The race
#
# | Problem | Task | Parameters | Goal: a training loss of |
# |---|---|--:|--:|
# | regression | 100 points, 10 features of unequal scale | 11 | 10⁻⁶ |
# | network | Fit sin 2x with 10 tanh units | 31 | 10⁻³ |
# | cnn | Classify 50 digits of 8×8 pixels | 210 | 0.05 |

# %%
Problem = tuple[nn.Module, Callable[[], torch.Tensor]]
Curve = list[tuple[int, float, float]]  # evaluations, seconds and the least loss so far

digits, labels = load_digits(args.data, 50)
digits = F.avg_pool2d(digits[..., 2:26, 2:26], 3)  # 8×8 pixels


def regression() -> Problem:
    x = torch.randn(100, 10) * torch.linspace(0.1, 1, 10)  # features of unequal scale
    y, model = x @ torch.randn(10, 1) + 1, nn.Linear(10, 1)
    return model, lambda: F.mse_loss(model(x), y)


def network() -> Problem:
    x = torch.linspace(-3, 3, 50)[:, None]
    y, model = torch.sin(2 * x), nn.Sequential(nn.Linear(1, 10), nn.Tanh(), nn.Linear(10, 1))
    return model, lambda: F.mse_loss(model(x), y)


def cnn() -> Problem:
    layers = nn.Conv2d(1, 2, 3), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(18, 10)
    model = nn.Sequential(*layers)
    return model, lambda: F.cross_entropy(model(digits), labels)


GOALS = {regression: 1e-6, network: 1e-3, cnn: 0.05}

# %% [markdown]
# Every step sees the whole data set, and for one seed all five start from the same weights. An
# **evaluation** is one pass, forward or backward; a row of the Hessian is a backward pass. A run
# ends at the goal, or gives up after 5,000. SGD, with no momentum, and Adam get the best of five
# learning rates, chosen on another seed; that search is not counted. The other three use their
# defaults.

# %%
NAMES = ["SGD", "Adam", "Newton", "Genetic", "AntColony"]
RATES = [3, 1, 0.3, 0.1, 0.03]


def race(problem: Callable[[], Problem], name: str, seed: int, **settings: float) -> Curve:
    """One run. An evaluation is one pass through the model, forward or backward."""
    torch.manual_seed(seed)
    model, loss_of = problem()
    optimizer = getattr(optim, name)(model.parameters(), **settings)
    size, evaluations = sum(p.numel() for p in model.parameters()), 0

    def closure() -> torch.Tensor:
        nonlocal evaluations
        evaluations += 1
        return loss_of()

    curve, began = [(0, 0.0, loss_of().item())], time.perf_counter()
    while evaluations < args.budget and curve[-1][2] > GOALS[problem]:
        if name in ("SGD", "Adam"):
            optimizer.zero_grad()
            loss = closure()
            loss.backward()
            optimizer.step()
        else:
            loss = optimizer.step(closure)
        evaluations += {"SGD": 1, "Adam": 1, "Newton": 1 + size}.get(name, 0)  # backward passes
        curve.append((evaluations, time.perf_counter() - began, min(curve[-1][2], loss.item())))
        if not loss.isfinite():
            break
    return curve


def tuned(problem: Callable[[], Problem], name: str) -> dict[str, float]:
    """SGD and Adam have no good default rate, so they get the best on a seed outside the race."""
    if name not in ("SGD", "Adam"):
        return {}
    ends = {rate: race(problem, name, args.seeds, lr=rate)[-1] for rate in RATES}
    return {"lr": min(RATES, key=lambda rate: (max(ends[rate][2], GOALS[problem]), ends[rate][0]))}


results = {}
print(f"Medians of {args.seeds} seeds, at the goal or after {args.budget:,} evaluations")
print("| Problem    | Optimizer | Rate | At goal | Evaluations | Seconds |    Loss |")
print("|------------|-----------|-----:|--------:|------------:|--------:|--------:|")
for problem, goal in GOALS.items():
    for name in NAMES:
        settings = tuned(problem, name)
        curves = [race(problem, name, seed, **settings) for seed in range(args.seeds)]
        results[problem.__name__, name] = curves
        evaluations, seconds, losses = zip(*(curve[-1] for curve in curves), strict=True)
        print(
            f"| {problem.__name__:10} | {name:9} | {settings.get('lr', ''):>4} "
            f"| {sum(loss <= goal for loss in losses):5}/{args.seeds} "
            f"| {median(evaluations):11,.0f} | {median(seconds):7.3f} | {median(losses):7.1e} |"
        )

# %% tags=["picture"]
COLORS = [lessons.BLUE, lessons.ORANGE, lessons.BLACK, lessons.GREEN, lessons.PINK]
figure = new_figure(11, 6.8)
for column, (problem, goal) in zip(figure.subplots(2, 3).T, GOALS.items(), strict=True):
    for measure, axes in enumerate(column):
        for name, color, marker in zip(NAMES, COLORS, "os*^x", strict=True):
            for seed, curve in enumerate(results[problem.__name__, name]):
                points = torch.tensor(curve[1:])
                cost, loss = points[:, measure], points[:, 2].clamp(min=goal)
                axes.loglog(cost, loss, color=color, linewidth=1, alpha=0.6)
                axes.plot(cost[-1], loss[-1], marker, color=color, label=None if seed else name)
        axes.axhline(goal, color=lessons.GREY, linestyle=":", label="goal", zorder=0)
        axes.set(xlabel=["evaluations", "seconds"][measure], ylabel="least loss so far")
    size = sum(p.numel() for p in problem()[0].parameters())
    column[0].set_title(f"{problem.__name__.replace('cnn', 'CNN')}, {size} parameters")
figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=6)
show(figure, "race")

# %% [markdown]
# Each line is one seed. The seconds depend on the machine; the page's are from two cores of an AMD
# EPYC.
#
# ## What the race shows
#
# - **Plain gradient descent wins none of the three.** Adam uses the same gradients, and always
#   beats it.
# - **Newton wins where the loss is a parabola.** It solves the regression in one step, so in the
#   picture it has a mark and no line. It is also the only one to reach the goal in every run, and
#   it has no rate to tune.
# - **Newton gets slower with every parameter.** It is close behind Adam at 31 parameters, and far
#   behind even SGD at 210: it takes few steps, but each needs the whole Hessian. By default it
#   refuses more than 2,000 parameters. LeNet has 61,706.
# - **Searching without a gradient does not scale.** A backward pass tells how to change every
#   parameter, and a forward pass gives one number. `Genetic` and `AntColony` make progress on 11
#   parameters, but little on 210. They suit small problems that have no gradient.
# - **A rate that is best on one seed can fail on another.** One of Adam's CNN runs never leaves the
#   start: all its ReLUs die, as in [lesson 2](02-backpropagation.md).
#
# These problems are tiny, and the race is on the training loss alone. With more data, SGD and Adam
# do better still, because they can step after each small batch.
#
# ### Exercise 1: momentum
#
# Momentum helps plain gradient descent along a narrow valley. Keep a velocity. In each step,
# multiply it by 0.9 and add the gradient, and then move against it. Return the new `w` and the new
# velocity.


# %% tags=["exercise"]
def momentum_step(w, velocity, gradient, rate):
    raise NotImplementedError


# %% tags=["check"]
@exercise("Update the velocity first. The step is rate × the new velocity.")
def check():
    w, velocity, theirs = 1.0, 0.0, torch.tensor(1.0, requires_grad=True)
    optimizer = optim.SGD([theirs], lr=0.1, momentum=0.9)
    for step in range(1, 4):
        w, velocity = momentum_step(w, velocity, 2 * w, 0.1)
        theirs.grad = 2 * theirs.detach()
        optimizer.step()
        expect(f"For the loss w² from w = 1 with a rate of 0.1, w after step {step}", w, theirs)


# %% [markdown]
# ## Try it
#
# - Give SGD `momentum=0.9`. Does it now fit the sine?
# - Let `Genetic` minimize the number of wrong answers, which has no useful gradient.
#
# Next: [4. Image filters](04-image-filters.md)
