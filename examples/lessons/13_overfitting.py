# %% [markdown]
# # 13. Overfitting and augmentation
#
# A network with thousands of weights can learn 100 digits by heart. That says little about the next
# digit. So we always keep some data out of training, and measure on that.

# %%
import tinygrad_cnn as torch
import tinygrad_cnn.nn.functional as F
from tinygrad_cnn import nn, optim
from tinygrad_cnn.vision import transforms
from tinygrad_cnn.vision.utils import make_grid
from tinygrad_cnn.viz.lessons import (
    BLUE,
    ORANGE,
    draw_image,
    exercise,
    expect,
    load_digits,
    new_figure,
    show,
    start,
)

args = start(data=None)
images, labels = load_digits(args.data, 600)
few, new = slice(100), slice(100, 600)


def train(augment, epochs=80):
    """For each epoch: the loss on the training digits, and the loss and accuracy on new ones."""
    torch.manual_seed(0)
    model = nn.Sequential(
        *(nn.Conv2d(1, 8, 5), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(8, 16, 5), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear(256, 10)),
    )
    optimizer, history = optim.Adam(model.parameters(), lr=0.005), []
    for _ in range(epochs):
        for batch in torch.randperm(100).split(25):
            optimizer.zero_grad()
            F.cross_entropy(model(augment(images[batch])), labels[batch]).backward()
            optimizer.step()
        with torch.no_grad():
            scores = model(images)
        losses = [F.cross_entropy(scores[part], labels[part]).item() for part in (few, new)]
        history.append([*losses, (scores.argmax(1) == labels)[new].float().mean().item()])
    print(f"{history[-1][2]:.1%} right on new digits")
    return torch.tensor(history)


plain = train(lambda batch: batch)

# %% [markdown]
# ## More data for free
#
# A 7 that is turned a little, or moved, is still a 7. **Augmentation** changes each training image
# at random every time it is used, so the network never sees the same pixels twice. The new digits
# are left as they are.

# %%
change = transforms.RandomAffine(15, translate=(0.1, 0.1), scale=(0.85, 1.15))


def augment(batch):
    return torch.stack([change(image) for image in batch])


augmented = train(augment)

# %% tags=["picture"]
figure = new_figure(11, 3.5)
samples, *charts = figure.subplots(1, 3)
grid = make_grid(augment(images[:4].repeat_interleave(5, dim=0)), nrow=5, pad_value=1)
draw_image(samples, grid[0], "Four digits, each changed five times")
for axes, history, title in zip(charts, [plain, augmented], ["Plain", "Augmented"], strict=True):
    axes.plot(history[:, 0], color=BLUE, label="training digits")
    axes.plot(history[:, 1], "--", color=ORANGE, label="new digits")
    axes.set(title=title, xlabel="epoch", ylabel="loss", ylim=(0, 2.3))
    axes.legend()
show(figure, "overfitting")

# %% [markdown]
# Without augmentation the training loss goes to 0, but the loss on new digits turns and rises. The
# network grows ever more sure of what it has learnt by heart. That is **overfitting**. With
# augmentation the two curves stay much closer.
#
# ### Exercise 1: stop in time
#
# The simplest cure is to stop early. Go through the losses on new digits in order, as if training
# were still running. Stop once `patience` epochs in a row have not beaten the best so far. Return
# the number of the best epoch, counting from 0.


# %% tags=["exercise"]
def best_epoch(losses, patience):
    raise NotImplementedError


# %% tags=["check"]
@exercise("Remember the best epoch so far. Leave the loop when epoch − best reaches patience.")
def check():
    losses = [5, 3, 4, 2, 3, 4, 1]
    for patience, right in (1, 1), (2, 3), (3, 6):
        expect(f"best_epoch({losses}, {patience})", best_epoch(losses, patience), right)


# %% [markdown]
# ### Exercise 2: an augmentation that does harm
#
# This recipe is common for photos. For digits, one of its steps is a mistake. Remove that one.

# %% tags=["exercise"]
recipe = transforms.Compose(
    [transforms.RandomCrop(28, padding=2), transforms.RandomHorizontalFlip()]
)


# %% tags=["check"]
@exercise("A cat in a mirror is a cat. What is a 2 in a mirror?")
def check():
    left = torch.zeros(1, 28, 28)
    left[:, :, 4:10] = 1
    results = torch.stack([recipe(left) for _ in range(30)])
    assert not results[..., 14:].any(), "Some strokes still move to the other side of the image."
    assert (results != left).any(), "Now it changes nothing at all."


# %% [markdown]
# ## Try it
#
# - Add `weight_decay=0.01` to the optimizer, or `nn.Dropout()` before the last layer. Dropout needs
#   `model.eval()` for measuring, and `model.train()` afterwards.
# - We chose by the new digits, so their score is now a little too good. Why do people keep a third
#   set?
#
# Next: [14. Residual connections](14-residual-connections.md)
