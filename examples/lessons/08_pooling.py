# %% [markdown]
# # 8. Pooling
#
# Pooling replaces each window by one number: its maximum, its average or its minimum. It has no
# parameters to learn. It treats each channel alone, so the height and width shrink and the number
# of channels stays.

# %%
import tinygrad_cnn as torch
from tinygrad_cnn import nn
from tinygrad_cnn.vision import filters
from tinygrad_cnn.viz.lessons import (
    BLUE,
    GREEN,
    ORANGE,
    draw_numbers,
    exercise,
    expect,
    load_photo,
    new_figure,
    show,
    start,
)

args = start(photo=None)

MODES, SIZES = ["max", "avg", "min"], [1, 2, 4, 8, 16]
x = torch.tensor([[[1.0, 3, 2, 0], [8, 4, 5, 9], [7, 2, 6, 3], [1, 0, 4, 5]]], requires_grad=True)
photo = load_photo(args.photo, 256)

pooled, gradients = {}, {}
for mode in MODES:
    pool = nn.Pool2d(2, mode=mode)
    pooled[mode] = pool(x)
    (gradients[mode],) = torch.autograd.grad(pooled[mode].sum(), x)
    count = len(list(pool.parameters()))
    print(f"{mode}: {count} parameters, {tuple(photo.shape)} → {tuple(pool(photo).shape)}")

# %% [markdown]
# ## Where the gradient goes
#
# A small change to a pixel that did not win does not change the maximum, so the winner gets all of
# the gradient. The minimum is the same, and in a tie the first pixel wins. An average depends on
# all its pixels alike, so they share the gradient.
#
# ## Pooling is im2col too
#
# Treat each channel as an image of its own. Then [`im2col`](06-im2col.md) gives a row for each
# window, and the maximum of a row is one output. Backward, each gradient goes to its row's winner,
# and `col2im` puts the rows back into the image.

# %%
image = torch.tensor([[[[1.0, 3.0, 9.0, 2.0], [8.0, 4.0, 0.0, 5.0]]]])
rows = torch.im2col(image, 2, 2, stride=2)
maxima, winners = rows.max(dim=1)

rows_grad = torch.zeros_like(rows)
rows_grad[torch.arange(2), winners] = torch.tensor([10.0, 20.0])  # the two outputs' gradients
print(maxima.tolist(), winners.tolist())
print(torch.col2im(rows_grad, image.shape, 2, 2, stride=2)[0, 0].tolist())

# %% [markdown]
# `Pool2d` is defined in this way, in [`kernels/pooling.py`](../../tinygrad_cnn/kernels/pooling.py).
#
# ## What a shift does
#
# A digit is the same digit one pixel to the right, but its feature maps are quite different
# numbers. The chart shifts a map of a photo's edges by one pixel, and measures ‖after − before‖ /
# ‖before‖.

# %%
edges = filters.sobel(photo)
shifted = edges.roll(1, dims=-1)
changes = {}
print("change after a one-pixel shift, for windows of", SIZES)
for mode in MODES:
    pools = [nn.Pool2d(size, mode=mode) for size in SIZES]
    changes[mode] = [((p(shifted) - p(edges)).norm() / p(edges).norm()).item() for p in pools]
    print(f"{mode}:", *(f"{change:6.1%}" for change in changes[mode]))

# %% tags=["picture"]
figure = new_figure(11.5, 6.8)
tables, chart = figure.subfigures(1, 2, width_ratios=[1.45, 1])
for mode, panels in zip(MODES, tables.subplots(3, 3, width_ratios=[2, 1.3, 2]), strict=True):
    draw_numbers(panels[0], x[0], "input", vmin=-1, vmax=12)
    draw_numbers(panels[1], pooled[mode][0], f"{mode} pool", vmin=-1, vmax=12)
    draw_numbers(panels[2], gradients[mode][0], "gradient of the sum", cmap="Oranges", vmax=1.4)
    for axes in panels[0], panels[2]:
        axes.axhline(2, color="black", linewidth=1)
        axes.axvline(2, color="black", linewidth=1)
axes = chart.subplots()
for mode, color, marker in zip(MODES, [BLUE, ORANGE, GREEN], "os^", strict=True):
    axes.plot([100 * change for change in changes[mode]], color=color, marker=marker, label=mode)
axes.set_xticks(range(len(SIZES)), ["none", *(f"{size}×{size}" for size in SIZES[1:])])
axes.set(
    title="A photo's edges, shifted by one pixel",
    xlabel="pooling window",
    ylabel="change in the output (%)",
    ylim=0,
)
axes.legend()
show(figure, "pooling")

# %% [markdown]
# With max and average pooling the change falls steadily as the window grows: most of what was in a
# window is still in it. It does not fall to zero, since some features cross into the next window. A
# 2×2 pool takes off only about a third of the change, and a network gets more by pooling several
# times.
#
# Min pooling does worse, and at 2×2 worse than no pooling. Edges are bright on dark, so the minimum
# drops them and keeps the faint noise between them. After ReLU a feature is a large value, which is
# why networks take the maximum.
#
# ### Exercise 1: pooling with no loop
#
# When windows do not overlap, a reshape is enough. Write 2×2 max pooling of an image (H, W) whose
# sides are even. `amax(dim)` takes the maximum along one or several axes.


# %% tags=["exercise"]
def max_pool(image):
    raise NotImplementedError


# %% tags=["check"]
@exercise("Reshape to (H // 2, 2, W // 2, 2). The two axes of size 2 are the inside of a window.")
def check():
    image = torch.randperm(24).float().reshape(4, 6)
    expect("The output", max_pool(image), nn.MaxPool2d(2)(image[None])[0])


# %% [markdown]
# ## Try it
#
# - Shift by two pixels with a 2×2 pool. How does the output relate to the unshifted one?
# - Write min pooling with `MaxPool2d` and two minus signs.
#
# That is every layer of a classic CNN. The [tutorial](../tutorial.md) puts them together.
#
# Next: [9. Build an autograd](09-scalar-autograd.md)
