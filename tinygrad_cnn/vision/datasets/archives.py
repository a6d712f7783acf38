"""A data set that is published as one tar archive, and whose files may be unpacked or not."""

import tarfile
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import Any

from tinygrad_cnn.errors import InputError
from tinygrad_cnn.serialization.files import reading
from tinygrad_cnn.vision.datasets.base import DatasetNotFoundError
from tinygrad_cnn.vision.datasets.download import download_file
from tinygrad_cnn.vision.datasets.idx import FETCH_AGAIN


class Archived:
    """Finds files in `root/base_folder` or `root`, or else inside `root/filename`."""

    name: str
    root: str
    base_folder: str
    mirrors: list[str]
    filename: str
    tgz_md5: str

    def download(self) -> None:
        """Fetch the archive into `root`, unless it or its files are there."""
        archive = Path(self.root, self.filename)
        if not (archive.is_file() or self._unpacked(self._names())):
            download_file(self.mirrors, archive, self.tgz_md5)

    def _names(self) -> list[str]:
        """The files that the chosen split needs."""
        raise NotImplementedError

    def _unpacked(self, names: list[str]) -> list[Path]:
        for folder in (Path(self.root, self.base_folder), Path(self.root)):
            if all((folder / name).is_file() for name in names):
                return [folder / name for name in names]
        return []

    def _read(self, names: list[str], parse: Callable[[Any, int], Any]) -> list[Any]:
        """Return `parse(file, its size)` for each name."""
        if paths := self._unpacked(names):
            return [_parsed(path, parse) for path in paths]
        archive = Path(self.root, self.filename)
        if not archive.is_file():
            folder = Path(self.root, self.base_folder)
            missing = [name for name in names if not (folder / name).is_file()]
            raise DatasetNotFoundError(
                f"{self.name} was not found: {self.root} has no {self.filename}, and {folder} "
                f"lacks {', '.join(missing)}. Give the folder that holds the files, or pass "
                "download=True"
            )
        found = {}  # Members are only read, so no path in the archive can reach the disk.
        with reading(archive, FETCH_AGAIN), tarfile.open(archive) as members:
            for member in members:
                name = PurePosixPath(member.name).name
                if member.isfile() and name in names and name not in found:
                    found[name] = parse(members.extractfile(member), member.size)
            if missing := [name for name in names if name not in found]:
                raise InputError(f"it lacks {', '.join(missing)}; {FETCH_AGAIN}")
        return [found[name] for name in names]


def _parsed(path: Path, parse: Callable[[Any, int], Any]) -> Any:
    with reading(path, FETCH_AGAIN), open(path, "rb") as file:
        return parse(file, path.stat().st_size)
