# %% [markdown]
# # 15. Transfer learning and Grad-CAM
#
# ResNet-18 is eight blocks like those of [lesson 14](14-residual-connections.md). Trained on a
# million photos, its layers have learnt edges, corners and shapes. These are useful for other
# images too, so a new task can start from them.
#
# This is the one lesson that needs the internet: it downloads 45 MB of weights, once. If you have
# the file already, put its path after `weights=` in the next cell.

# %%
import copy

import tinygrad_cnn as torch
import tinygrad_cnn.nn.functional as F
from tinygrad_cnn import nn, optim, viz
from tinygrad_cnn.vision import models, transforms
from tinygrad_cnn.viz.lessons import exercise, expect, load_digits, load_photo, show, start

args = start(data=None, photo=None, weights=None, digits=600)
published = models.ResNet18_Weights.DEFAULT
pretrained = models.resnet18(weights=args.weights or published).eval()
classes = published.meta["categories"]

photo = published.transforms()(load_photo(args.photo, 300))
with torch.no_grad():
    chances, best = pretrained(photo[None])[0].softmax(0).topk(3)
for chance, label in zip(chances.tolist(), best.tolist(), strict=True):
    print(f"{chance:4.0%} {classes[label]}")

# %% [markdown]
# ## Where did it look?
#
# The last block makes 512 maps of 7×7, and each map responds to some pattern. The gradient of a
# class's score says which maps count for that class. **Grad-CAM** weights each map by its mean
# gradient, adds the maps up, and keeps what is positive.

# %%
for name in "bow tie", "flagpole":
    cam = viz.grad_cam(pretrained, photo, label=classes.index(name), classes=classes)
    show(cam, "cam_" + name.replace(" ", "_"))

# %% [markdown]
# The same photo gives a different map for each class. This is also how to catch a network that is
# right for a wrong reason, such as the background.
#
# ### Exercise 1: write Grad-CAM
#
# `maps` is (C, H, W), and `gradients` is the gradient of the score at those maps. Return the heat
# map, (H, W).


# %% tags=["exercise"]
def heat_map(maps, gradients):
    raise NotImplementedError


# %% tags=["check"]
@exercise("Each channel has one weight: its gradient's mean over H and W. ReLU comes last.")
def check():
    maps = torch.tensor([[[1.0, 0, 2], [0, 3, 1]], [[0, 4, 1], [2, 0, 1]]])
    gradients = torch.tensor([[[1.0, 2, 3], [2, 2, 2]], [[0, -2, -1], [-3, 0, 0]]])
    expect("The heat map", heat_map(maps, gradients), [[2, 0, 3], [0, 6, 1]])


# %% [markdown]
# ## A new task from 100 examples
#
# ImageNet has no class for any digit. Still, we can take the network without its last layer, and
# use it to turn each digit into 512 **features**. Then we train only a new last layer on them. To
# see what the photos taught it, we do the same with an untrained ResNet.

# %%
images, labels = load_digits(args.data, args.digits)
normalize = transforms.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])  # as for the photos
images = normalize(F.interpolate(images, size=64, mode="bilinear").repeat(1, 3, 1, 1))


def score_of_new_layer(network):
    body = copy.deepcopy(network).eval()
    body.fc = nn.Identity()
    with torch.no_grad():
        features = torch.cat([body(batch) for batch in images.split(50)])
    features = (features - features[:100].mean(0)) / features[:100].std()

    head = nn.Linear(512, 10)
    optimizer = optim.Adam(head.parameters(), lr=0.01, weight_decay=0.01)
    for _ in range(200):
        optimizer.zero_grad()
        F.cross_entropy(head(features[:100]), labels[:100]).backward()
        optimizer.step()
    return (head(features[100:]).argmax(1) == labels[100:]).float().mean().item()


for name, network in ("untrained", models.resnet18()), ("trained on photos", pretrained):
    print(f"{name}: {score_of_new_layer(network):.1%} right on new digits")

# %% [markdown]
# Features from photos help even with digits. They help far more when the new images are photos too.
#
# ### Exercise 2: get ready to fine-tune
#
# With more data it pays to train the last block as well. Change `model` so that it has `count`
# classes, and so that only `model.layer4` and the new `model.fc` can learn. A parameter is frozen
# if its `requires_grad` is False.


# %% tags=["exercise"]
def prepare(model, count):
    raise NotImplementedError


# %% tags=["check"]
@exercise("module.requires_grad_(False) freezes all of a module. A new nn.Linear is not frozen.")
def check():
    model = copy.deepcopy(pretrained)
    prepare(model, 3)
    expect("The shape of fc.weight", model.fc.weight.shape, (3, 512))
    for name, parameter in model.named_parameters():
        learns = name.startswith(("layer4", "fc"))
        assert parameter.requires_grad == learns, (
            f"{name} must {'learn' if learns else 'be frozen'}."
        )


# %% [markdown]
# That is the end of the course. [A term project](../project.md) fine-tunes on your own folder of
# photos.
