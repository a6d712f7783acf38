"""Train a CNN on MNIST, then draw its learning curve and a backward pass to explore."""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path

from tqdm import tqdm

import tinygrad_cnn as torch
import tinygrad_cnn.nn.functional as F
from tinygrad_cnn import nn, optim, viz
from tinygrad_cnn.engine.formulas.text import legible
from tinygrad_cnn.errors import InputError
from tinygrad_cnn.utils.data import DataLoader
from tinygrad_cnn.vision import datasets, transforms

BATCH_SIZE = 128
TRANSFORM = transforms.Compose([transforms.ToTensor(), transforms.Normalize((0.1307,), (0.3081,))])


class Net(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        # Batch norm has a bias of its own, so the layer before it needs none.
        self.conv1 = nn.Conv2d(1, 16, kernel_size=5, bias=False)
        self.norm1 = nn.BatchNorm2d(16)
        self.conv2 = nn.Conv2d(16, 32, kernel_size=3, bias=False)
        self.norm2 = nn.BatchNorm2d(32)
        self.conv3 = nn.Conv2d(32, 64, kernel_size=3, bias=False)
        self.norm3 = nn.BatchNorm2d(64)
        self.dropout = nn.Dropout(0.25)
        self.fc1 = nn.Linear(64 * 4 * 4, 128, bias=False)
        self.norm4 = nn.BatchNorm1d(128)
        self.fc2 = nn.Linear(128, 10)

    def forward(self, x: torch.Tensor) -> torch.Tensor:  # (N, 1, 28, 28)
        x = F.relu(self.norm1(F.max_pool2d(self.conv1(x), 2)))  # (N, 16, 12, 12)
        x = F.relu(self.norm2(self.conv2(x)))  # (N, 32, 10, 10)
        x = F.relu(self.norm3(F.max_pool2d(self.conv3(x), 2)))  # (N, 64, 4, 4)
        x = F.relu(self.norm4(self.fc1(self.dropout(x.flatten(1)))))  # (N, 128)
        return self.fc2(x)  # (N, 10)


def accuracy(model: nn.Module, loader: DataLoader, device: str) -> float:
    """Return the percentage of images that get the right label."""
    model.eval()
    correct = 0
    with torch.no_grad():
        for images, labels in loader:
            predictions = model(images.to(device)).argmax(dim=1)
            correct += (predictions == labels.to(device)).sum().item()
    return 100 * correct / len(loader.dataset)


def with_progress(loader: DataLoader, title: str, losses: list[float]) -> Iterator:
    """Yield the batches under a progress bar that shows the latest loss.

    The bar starts after the first batch, which may have to wait for the kernels to compile.
    """
    batches = iter(loader)
    yield next(batches)
    progress = tqdm(batches, title, total=len(loader), initial=1, leave=False)
    for batch in progress:
        progress.set_postfix_str(f"loss {losses[-1]:.3f}", refresh=False)
        yield batch


def draw_curves(losses: list[float], accuracies: list[float], title: str, path: Path) -> None:
    try:
        from matplotlib.figure import Figure
        from matplotlib.ticker import MaxNLocator
    except ImportError:
        print("The learning curve needs Matplotlib: pip install matplotlib")
        return
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    figure.suptitle(title)
    left, right = figure.subplots(1, 2)
    epochs = len(accuracies)
    left.plot([epochs * (step + 1) / len(losses) for step in range(len(losses))], losses, lw=0.6)
    left.set(xlabel="epoch", ylabel="training loss, with smoothed labels")
    right.plot(range(1, epochs + 1), accuracies, marker="o")
    right.set(xlabel="epoch", ylabel="test accuracy (%)")
    right.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    figure.savefig(path, dpi=120)
    print(legible(f"Learning curve: {path}"))


def draw_backprop(model: nn.Module, test_set: datasets.MNIST, device: str, out: Path) -> None:
    """Trace a few test images through the trained model, and their gradients back."""
    images, labels = (batch.to(device) for batch in next(iter(DataLoader(test_set, batch_size=8))))
    images.requires_grad_()  # so that the pictures show which pixels matter
    model.eval()
    with viz.trace(model) as t:
        loss = F.cross_entropy(model(images), labels, label_smoothing=0.1)
        loss.backward()
    print(legible(f"Backprop graph: {t.save(out / 'backprop_graph.png')}"))
    print(legible(f"Open this in a browser, and click any number: {t.save(out / 'backprop.html')}"))


def load(name: str, root: Path | None) -> tuple[datasets.MNIST, datasets.MNIST]:
    if name == "sample":
        return datasets.MNISTSample(True, TRANSFORM), datasets.MNISTSample(False, TRANSFORM)
    if name == "fashion":
        train_set, test_set = (
            datasets.FashionMNIST(root or "data", train, TRANSFORM, download=root is None)
            for train in (True, False)
        )
        if train_set.targets is None or test_set.targets is None:
            raise InputError(f"the images in {root} have no labels to learn from or score against")
        return train_set, test_set
    return datasets.load_mnist(root, TRANSFORM)


def main(args: argparse.Namespace) -> None:
    torch.manual_seed(args.seed)
    model = Net().to(args.device)
    train_set, test_set = load(args.dataset, args.data)
    print(f"{train_set.name}: {len(train_set):,} training and {len(test_set):,} test images")
    args.out.mkdir(parents=True, exist_ok=True)
    lone_image = len(train_set) % BATCH_SIZE == 1  # Batch norm cannot learn from a batch of one.
    train_loader = DataLoader(train_set, BATCH_SIZE, shuffle=True, drop_last=lone_image)
    test_loader = DataLoader(test_set, batch_size=256)

    optimizer = optim.Adam(model.parameters())
    schedule = optim.lr_scheduler.OneCycleLR(
        optimizer, max_lr=0.01, total_steps=args.epochs * len(train_loader)
    )
    losses, accuracies = [], []
    for epoch in range(1, args.epochs + 1):
        model.train()
        for images, labels in with_progress(train_loader, f"Epoch {epoch}/{args.epochs}", losses):
            # Moving the images by up to a pixel makes them new in each epoch.
            images = images.roll(torch.randint(-1, 2, (2,)).tolist(), dims=(2, 3))
            images, labels = images.to(args.device), labels.to(args.device)
            loss = F.cross_entropy(model(images), labels, label_smoothing=0.1)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()
            losses.append(loss.item())
        accuracies.append(accuracy(model, test_loader, args.device))
        print(f"Epoch {epoch}/{args.epochs}: {accuracies[-1]:.2f}% of test images right")

    result = f"Test accuracy: {accuracies[-1]:.2f}% ({test_set.name})"
    print(result)
    weights = args.out / f"{train_set.name.removesuffix(' sample').lower()}_cnn.safetensors"
    torch.save(model.state_dict(), weights)
    print(legible(f"Model: {weights}"))
    draw_backprop(model, test_set, args.device, args.out)
    draw_curves(losses, accuracies, result, args.out / "learning_curve.png")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="folder with the data set (default: download it)")
    parser.add_argument(
        "--dataset",
        choices=["mnist", "fashion", "sample"],
        default="mnist",
        help="MNIST, Fashion-MNIST, or the 7,000 digits that ship with the package",
    )
    parser.add_argument("--out", type=Path, default=Path("outputs"), help="folder for the results")
    parser.add_argument("--epochs", type=int, default=5)
    parser.add_argument("--device", default="cpu", help="cpu or cuda")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    if arguments.epochs < 1:
        parser.error("--epochs must be at least 1")
    if arguments.dataset == "sample" and arguments.data:
        parser.error("--dataset sample takes no --data: the sample ships with the package")
    try:
        main(arguments)
    except (InputError, OSError, datasets.DownloadError) as error:
        sys.exit(f"error: {error}")
