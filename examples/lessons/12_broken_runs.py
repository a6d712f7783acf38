# %% [markdown]
# # 12. Repair five broken training runs
#
# A training program with a mistake seldom stops with an error. It runs to the end, and the network
# is just not very good. In this lesson you repair five such programs. Each has one mistake.
#
# First try to find it from the loss and the code. Then ask `viz.watch`, which follows a run and
# names what it sees.

# %%
import contextlib
import io
from collections import namedtuple

import tinygrad_cnn as torch
import tinygrad_cnn.nn.functional as F
from tinygrad_cnn import nn, optim, viz
from tinygrad_cnn.viz.lessons import exercise, load_digits, show, start

args = start(data=None)
all_images, all_labels = load_digits(args.data, 6000)  # (6000, 1, 28, 28), from 0 to 1
images, labels = all_images[:5000], all_labels[:5000]
test_images, test_labels = all_images[5000:], all_labels[5000:]

# %% [markdown]
# ## A healthy run
#
# `examine` runs a training function inside `viz.watch()`, and scores the model on 1,000 other
# digits. Two numbers are worth knowing. A model that guesses gets 10% right, and its loss is ln 10
# = 2.3. The model must return raw scores, not probabilities.

# %%
Result = namedtuple("Result", "accuracy loss watch")


def examine(run):
    torch.manual_seed(0)
    with contextlib.redirect_stderr(io.StringIO()), viz.watch() as watch:  # it tells only if asked
        model = run()
    with torch.no_grad():
        scores = model.eval()(test_images)
    accuracy = (scores.argmax(1) == test_labels).float().mean().item()
    loss = F.cross_entropy(scores, test_labels).item()
    print(f"On new digits: {accuracy:.1%} right, with a loss of {loss:.3g}")
    return Result(accuracy, loss, watch)


def healthy():
    model = nn.Sequential(nn.Flatten(), nn.Linear(784, 64), nn.ReLU(), nn.Linear(64, 10))
    optimizer = optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
    for batch in torch.randperm(len(images)).split(50):
        optimizer.zero_grad()
        loss = F.cross_entropy(model(images[batch]), labels[batch])
        loss.backward()
        optimizer.step()
    return model


result = examine(healthy)
show(result.watch, "healthy_run")

# %% [markdown]
# The loss starts at 2.3 and falls quickly. The layers' gradients are of a similar size, and few
# units are dead. (A dead ReLU gives 0 for every digit, so no gradient passes it.) The updates are
# above the dashed line, because this short run takes large steps.
#
# ## The broken runs
#
# Edit each function and run its cell again, until the check under it passes. A repaired run gets at
# least 85% right with a loss below 0.6, and the watch finds no mistake in it.
#
# To see a run's charts and the watch's report, add a cell with `result_1.watch`, or with
# `print(result_1.watch)` for the words alone.


# %%
def expect_healthy(result):
    assert result.accuracy >= 0.85, f"It gets only {result.accuracy:.1%} right."
    assert result.loss < 0.6, f"Its loss is {result.loss:.3g}, which is too high."
    findings = result.watch.diagnose()
    assert not findings, f"It scores well, but the watch still reports: {findings[0]}"


# %% [markdown]
# ### Exercise 1: it learns, and then forgets
#
# The loss falls for a few steps, and then it climbs.


# %% tags=["exercise"]
def run_1():
    model = nn.Sequential(nn.Flatten(), nn.Linear(784, 64), nn.ReLU(), nn.Linear(64, 10))
    optimizer = optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
    for batch in torch.randperm(len(images)).split(50):
        loss = F.cross_entropy(model(images[batch]), labels[batch])
        loss.backward()
        optimizer.step()
    return model


result_1 = examine(run_1)


# %% tags=["check"]
@exercise("backward() adds to .grad. What is still in there? See print(result_1.watch).")
def check():
    expect_healthy(result_1)


# %% [markdown]
# ### Exercise 2: it is never sure
#
# Most answers are right, but the loss stays far above that of the healthy run.


# %% tags=["exercise"]
def run_2():
    layers = nn.Flatten(), nn.Linear(784, 64), nn.ReLU(), nn.Linear(64, 10), nn.Softmax(dim=1)
    model = nn.Sequential(*layers)
    optimizer = optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
    for batch in torch.randperm(len(images)).split(50):
        optimizer.zero_grad()
        loss = F.cross_entropy(model(images[batch]), labels[batch])
        loss.backward()
        optimizer.step()
    return model


result_2 = examine(run_2)


# %% tags=["check"]
@exercise("F.cross_entropy wants raw scores: it has a softmax inside. See print(result_2.watch).")
def check():
    expect_healthy(result_2)


# %% [markdown]
# ### Exercise 3: a fair start for all
#
# Its author wanted no unit to have an advantage at the start. The loss does not leave 2.3.


# %% tags=["exercise"]
def run_3():
    model = nn.Sequential(nn.Flatten(), nn.Linear(784, 64), nn.ReLU(), nn.Linear(64, 10))
    for layer in model[1], model[3]:
        nn.init.zeros_(layer.weight)
        nn.init.zeros_(layer.bias)
    optimizer = optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
    for batch in torch.randperm(len(images)).split(50):
        optimizer.zero_grad()
        loss = F.cross_entropy(model(images[batch]), labels[batch])
        loss.backward()
        optimizer.step()
    return model


result_3 = examine(run_3)


# %% tags=["check"]
@exercise(
    "Units that start alike get the same gradient, and stay alike. See print(result_3.watch)."
)
def check():
    expect_healthy(result_3)


# %% [markdown]
# ### Exercise 4: a tidy data set
#
# The loss falls quickly and then jumps up, every ten steps or so. The score is terrible.


# %% tags=["exercise"]
def run_4():
    model = nn.Sequential(nn.Flatten(), nn.Linear(784, 64), nn.ReLU(), nn.Linear(64, 10))
    optimizer = optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
    order = labels.argsort()
    for batch in order.split(50):
        optimizer.zero_grad()
        loss = F.cross_entropy(model(images[batch]), labels[batch])
        loss.backward()
        optimizer.step()
    return model


result_4 = examine(run_4)


# %% tags=["check"]
@exercise("Print labels[batch]: one answer suits the whole batch. How does healthy() pick batches?")
def check():
    expect_healthy(result_4)


# %% [markdown]
# ### Exercise 5: a faster optimizer
#
# Its author was in a hurry, and changed to Adam. The loss is huge after one step. Keep Adam, and
# make it work.


# %% tags=["exercise"]
def run_5():
    model = nn.Sequential(nn.Flatten(), nn.Linear(784, 64), nn.ReLU(), nn.Linear(64, 10))
    optimizer = optim.Adam(model.parameters(), lr=1.0)
    for batch in torch.randperm(len(images)).split(50):
        optimizer.zero_grad()
        loss = F.cross_entropy(model(images[batch]), labels[batch])
        loss.backward()
        optimizer.step()
    return model


result_5 = examine(run_5)


# %% tags=["check"]
@exercise("Adam moves every weight by about lr in each step. These weights start below 0.04.")
def check():
    expect_healthy(result_5)


# %% [markdown]
# ## What to look at first
#
# | What you see | What to suspect |
# |---|---|
# | The loss stays at ln(classes) | No gradient arrives, or no step is taken |
# | The loss jumps up, or is NaN | The rate, the inputs' scale, old gradients |
# | The loss stops at a high floor | The last layer does not suit the loss |
# | The loss falls and jumps, again and again | The order of the data |
# | Only the training loss is good | Overfitting |
#
# [Why doesn't it learn?](../watching.md) lists all that the watch looks for.
#
# Next: [13. Overfitting and augmentation](13-overfitting.md)
