"""Image data sets, under torchvision's names."""

from tinygrad_cnn.vision.datasets.base import DatasetNotFoundError, VisionDataset
from tinygrad_cnn.vision.datasets.celeba import CelebA
from tinygrad_cnn.vision.datasets.cifar import CIFAR10, CIFAR100
from tinygrad_cnn.vision.datasets.download import DownloadError
from tinygrad_cnn.vision.datasets.fake import FakeData
from tinygrad_cnn.vision.datasets.folder import ImageFolder
from tinygrad_cnn.vision.datasets.mnist import KMNIST, MNIST, FashionMNIST
from tinygrad_cnn.vision.datasets.sample import MNISTSample, load_mnist
from tinygrad_cnn.vision.datasets.stl10 import STL10
from tinygrad_cnn.vision.datasets.svhn import SVHN
from tinygrad_cnn.vision.io import load_image

__all__ = [
    "CIFAR10", "CIFAR100", "KMNIST", "MNIST", "STL10", "SVHN", "CelebA", "DatasetNotFoundError",
    "DownloadError", "FakeData", "FashionMNIST", "ImageFolder", "MNISTSample", "VisionDataset",
    "load_image", "load_mnist",
]  # fmt: skip
