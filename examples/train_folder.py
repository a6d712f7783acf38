"""Train a CNN on your own photos, sorted as FOLDER/cat/1.jpg, FOLDER/dog/2.png, ...

A fifth of each class is held out for validation, unless FOLDER has the parts train and val.
"""

import argparse
import io
import sys
from pathlib import Path

from tqdm import tqdm

import tinygrad_cnn as torch
import tinygrad_cnn.nn.functional as F
from tinygrad_cnn import nn, optim, viz
from tinygrad_cnn.errors import InputError
from tinygrad_cnn.utils.data import DataLoader
from tinygrad_cnn.vision import datasets, models, transforms

SIDE = 64  # of the images, for the small network
IMAGENET = models.ResNet18_Weights.DEFAULT.transforms()

Samples = list[tuple[torch.Tensor, int]]


def read(path: Path, frame: list) -> tuple[Samples, list[str]]:
    """Decoding a photo costs more than learning from it, so each is read once and kept as bytes."""
    folder = datasets.ImageFolder(path, transforms.Compose([*frame, transforms.PILToTensor()]))
    print(f"{path}: {len(folder):,} images of {', '.join(folder.classes)}")
    return list(tqdm(folder, desc="Reading", leave=False)), folder.classes


def read_parts(path: Path, frame: list) -> tuple[Samples, Samples, list[str]]:
    """The images for training, those for validation, and the names of the classes."""
    parts = [path / name for name in ("val", "valid", "validation", "test")]
    if (path / "train").is_dir() and (found := [part for part in parts if part.is_dir()]):
        train_set, classes = read(path / "train", frame)
        held_out, others = read(found[0], frame)
        if others != classes:
            raise InputError(f"train and {found[0].name} must have the same class folders")
        return train_set, held_out, classes

    photos, classes = read(path, frame)
    shuffled = [photos[i] for i in torch.randperm(len(photos)).tolist()]
    by_class = sorted(shuffled, key=lambda photo: photo[1])
    return [photo for i, photo in enumerate(by_class) if i % 5 != 4], by_class[4::5], classes


def small_network(classes: int) -> nn.Module:
    """Four blocks that each halve the height and the width, and a linear layer."""
    blocks = [
        nn.Sequential(
            nn.Conv2d(in_channels, out_channels, 3, padding=1, bias=False),
            nn.MaxPool2d(2),
            nn.BatchNorm2d(out_channels),
            nn.ReLU(),
        )
        for in_channels, out_channels in [(3, 16), (16, 32), (32, 64), (64, 64)]
    ]
    head = nn.Flatten(), nn.Dropout(0.25), nn.Linear(64 * (SIDE // 16) ** 2, classes)
    return nn.Sequential(*blocks, *head)


def main(args: argparse.Namespace) -> None:
    torch.manual_seed(args.seed)
    weights = args.weights or ("DEFAULT" if args.pretrained else None)
    if weights:  # The images are prepared as they were for ImageNet.
        frame = [transforms.Resize(IMAGENET.resize_size), transforms.CenterCrop(IMAGENET.crop_size)]
        normalize = transforms.Normalize(IMAGENET.mean, IMAGENET.std)
    else:
        frame, normalize = [transforms.Resize((SIDE, SIDE))], nn.Identity()
    train_set, held_out, classes = read_parts(args.folder, frame)
    if len(classes) < 2 or not held_out:
        raise InputError(f"{args.folder} needs at least two class folders and five images")
    train_loader = DataLoader(train_set, batch_size=min(32, len(train_set) // 8 + 2), shuffle=True)

    if weights:  # The new last layer has all to learn, and the others only a little.
        model = models.resnet18(weights=weights)
        model.fc = nn.Linear(model.fc.in_features, len(classes))
        body = [p for name, p in model.named_parameters() if not name.startswith("fc.")]
        groups, rates = [{"params": body}, {"params": model.fc.parameters()}], [0.0002, 0.003]
    else:
        model = small_network(len(classes))
        groups, rates = [{"params": model.parameters()}], [0.003]
    optimizer = optim.Adam(groups)
    epochs = args.epochs or (5 if weights else 15)
    schedule = optim.lr_scheduler.OneCycleLR(optimizer, rates, epochs * len(train_loader))

    args.out.mkdir(parents=True, exist_ok=True)
    path, best = args.out / "folder_cnn.pth", None
    labels = torch.tensor([label for _, label in held_out])
    for epoch in range(1, epochs + 1):
        model.train()
        for images, targets in tqdm(train_loader, desc=f"Epoch {epoch}", leave=False):
            loss = F.cross_entropy(model(normalize(images / 255)), targets)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()

        model.eval()
        with torch.no_grad():
            logits = torch.cat([model(normalize(x / 255)) for x, _ in DataLoader(held_out, 32)])
        correct = (logits.argmax(dim=1) == labels).sum().item()
        loss = F.cross_entropy(logits, labels).item()
        print(f"Epoch {epoch}: {correct} of {len(labels)} held-out images right, loss {loss:.3f}")
        if best is None or (correct, -loss) > best:  # Of equal scores, the lower loss wins.
            best, best_epoch = (correct, -loss), epoch
            confusion = viz.confusion_matrix(labels, logits.argmax(dim=1), classes)
            torch.save({"model": model.state_dict(), "classes": classes}, path)

    print(f"Best: epoch {best_epoch}, with {confusion}\nIts model and class names: {path}")
    try:
        print(f"Its confusion matrix: {confusion.save(args.out / 'confusion.png')}")
    except ImportError as error:
        print(f"No confusion matrix was drawn. {error}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds one folder of images for each class")
    parser.add_argument("--pretrained", action="store_true", help="fine-tune ImageNet's ResNet-18")
    parser.add_argument("--weights", type=Path, help="fine-tune this ResNet-18 state dict instead")
    parser.add_argument("--out", type=Path, default=Path("outputs"), help="folder for the results")
    parser.add_argument("--epochs", type=int, help="default: 15, or 5 for fine-tuning")
    parser.add_argument("--seed", type=int, default=0)
    if isinstance(sys.stdout, io.TextIOWrapper):  # On Windows, a pipe lacks most alphabets.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        main(parser.parse_args())
    except (InputError, OSError, datasets.DownloadError) as error:
        sys.exit(f"error: {error}")
