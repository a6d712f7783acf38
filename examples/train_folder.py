"""Train a CNN on your own photos, sorted as FOLDER/cat/1.jpg, FOLDER/dog/2.png, ..."""

import argparse
import io
import sys
from pathlib import Path

from tqdm import tqdm

import tinygrad_cnn as torch
import tinygrad_cnn.nn.functional as F
from tinygrad_cnn import nn, optim
from tinygrad_cnn.errors import InputError
from tinygrad_cnn.utils.data import DataLoader, TensorDataset, default_collate, random_split
from tinygrad_cnn.vision import datasets, transforms

SIDE = 64


def block(in_channels: int, out_channels: int) -> nn.Module:
    """Halves the height and the width."""
    return nn.Sequential(
        nn.Conv2d(in_channels, out_channels, 3, padding=1, bias=False),
        nn.MaxPool2d(2),
        nn.BatchNorm2d(out_channels),
        nn.ReLU(),
    )


def main(args: argparse.Namespace) -> None:
    torch.manual_seed(args.seed)
    shrink = transforms.Compose([transforms.Resize((SIDE, SIDE)), transforms.PILToTensor()])
    folder = datasets.ImageFolder(args.folder, shrink)
    print(f"{len(folder):,} images of {', '.join(folder.classes)}")
    if "train" in folder.classes and {"test", "val", "valid", "validation"} & set(folder.classes):
        raise InputError(f"those are parts of a data set, not classes; give {args.folder}/train")
    if len(folder.classes) < 2 or len(folder) < 5:
        raise InputError(f"{args.folder} needs at least two class folders and five images")
    # Decoding a photo costs more than learning from it, so each is read only once.
    photos = TensorDataset(*default_collate(list(tqdm(folder, desc="Reading", leave=False))))
    train_set, held_out = random_split(photos, [0.8, 0.2])
    train_loader = DataLoader(train_set, batch_size=min(32, len(train_set) // 8 + 2), shuffle=True)

    model = nn.Sequential(
        block(3, 16),
        block(16, 32),
        block(32, 64),
        block(64, 64),
        nn.Flatten(),
        nn.Dropout(0.25),
        nn.Linear(64 * (SIDE // 16) ** 2, len(folder.classes)),
    )
    optimizer = optim.Adam(model.parameters())
    steps = args.epochs * len(train_loader)
    schedule = optim.lr_scheduler.OneCycleLR(optimizer, max_lr=0.003, total_steps=steps)
    for epoch in range(1, args.epochs + 1):
        model.train()
        for images, labels in train_loader:
            loss = F.cross_entropy(model(images / 255), labels)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()

        model.eval()
        with torch.no_grad():
            correct = sum(
                (model(images / 255).argmax(dim=1) == labels).sum().item()
                for images, labels in DataLoader(held_out, batch_size=64)
            )
        print(f"Epoch {epoch}: {correct} of {len(held_out)} held-out images right")

    args.out.mkdir(parents=True, exist_ok=True)
    path = args.out / "folder_cnn.safetensors"
    torch.save({"model": model.state_dict(), "classes": folder.classes}, path)
    print(f"Model and class names: {path}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds one folder of images for each class")
    parser.add_argument("--out", type=Path, default=Path("outputs"), help="folder for the model")
    parser.add_argument("--epochs", type=int, default=15)
    parser.add_argument("--seed", type=int, default=0)
    if isinstance(sys.stdout, io.TextIOWrapper):  # On Windows, a pipe lacks most alphabets.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        main(parser.parse_args())
    except (InputError, OSError) as error:
        sys.exit(f"error: {error}")
