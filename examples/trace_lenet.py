"""Draw backpropagation through LeNet on a real digit, and ask where one gradient comes from."""

import argparse
from collections import OrderedDict
from pathlib import Path

import tinygrad_cnn as torch
import tinygrad_cnn.nn.functional as F
from tinygrad_cnn import nn, viz
from tinygrad_cnn.vision import datasets, transforms

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--data", help="folder that holds MNIST (default: the sample in the package)")
parser.add_argument("--out", type=Path, default=Path("outputs"), help="folder for the pictures")
args = parser.parse_args()

torch.manual_seed(0)
layers = OrderedDict(
    conv1=nn.Conv2d(1, 6, 5, padding=2), relu1=nn.ReLU(), pool1=nn.MaxPool2d(2),
    conv2=nn.Conv2d(6, 16, 5), relu2=nn.ReLU(), pool2=nn.MaxPool2d(2),
    flatten=nn.Flatten(),
    fc1=nn.Linear(400, 120), relu3=nn.ReLU(),
    fc2=nn.Linear(120, 84), relu4=nn.ReLU(),
    fc3=nn.Linear(84, 10),
)  # fmt: skip
model = nn.Sequential(layers)

# A little training, so that the filters have begun to look for strokes.
if args.data:
    digits = datasets.MNIST(args.data, transform=transforms.ToTensor())
else:
    digits = datasets.MNISTSample(transform=transforms.ToTensor())
loader = torch.utils.data.DataLoader(digits, batch_size=64, shuffle=True)
optimizer = torch.optim.Adam(model.parameters(), lr=3e-3)
for _, (images, labels) in zip(range(60), loader, strict=False):
    optimizer.zero_grad()
    F.cross_entropy(model(images), labels).backward()
    optimizer.step()
model.zero_grad()

image, digit = digits[7]
x, label = image[None].requires_grad_(), torch.tensor([digit])
with viz.trace(model) as t:
    loss = F.cross_entropy(model(x), label)
    loss.backward()

weight = t.explain(model.conv1.weight, index=(0, 0, 2, 2))
print(t, weight, sep="\n\n")
for path in (
    t.save(args.out / "trace_lenet.png"),
    t.save(args.out / "trace_lenet.html"),
    t.save(args.out / "trace_lenet_folded.png", max_cards=7),
    t.save(args.out / "trace_lenet_opened.png", max_cards=7, open=["conv1", "pool1"]),
    t.save(args.out / "trace_lenet_landscape.png", landscape=True),
    weight.save(args.out / "explain_weight.png"),
    t.explain(model.pool1).save(args.out / "explain_pool.png"),
):
    print("Wrote", path)
