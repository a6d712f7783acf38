"""Fetching a file: each mirror in turn, with a time-out, a checksum and no partial file left."""

import hashlib
import http.client
import sys
import urllib.request
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tinygrad_cnn.serialization.files import atomic_write

TIMEOUT_SECONDS = 15.0
MAX_BYTES = 2**32
CHUNK_BYTES = 2**16
NO_CERTIFICATES = (
    "Python does not trust the server. On macOS, run 'Install Certificates.command' in Python's "
    "folder under Applications; elsewhere, check the clock and any proxy. Or"
)


class DownloadError(RuntimeError):
    """No mirror gave the file."""


@dataclass(frozen=True)
class Source:
    """Where a file comes from and goes to, and the first digits of its checksum, or all of them."""

    url: str
    path: Path
    checksum: str
    algorithm: str = "sha256"
    timeout: float = 0  # in seconds; 0 for the usual one

    def new_digest(self) -> Any:
        """An empty checksum of this source's kind."""
        return hashlib.new(self.algorithm, usedforsecurity=False)

    def is_saved(self) -> bool:
        """Whether the file at `path` has the right checksum."""
        with open(self.path, "rb") as file:
            return hashlib.file_digest(file, self.new_digest).hexdigest().startswith(self.checksum)


def download_file(mirrors: Sequence[str], path: Path, md5: str) -> None:
    """Save `mirror + path.name` as `path`, from the first mirror whose copy has this checksum."""
    download_first([Source(mirror + path.name, path, md5, "md5") for mirror in mirrors], path)


def download_first(sources: Sequence[Source], wanted: Path, progress: bool = True) -> Path:
    """Save the first source that gives a right file, and return its path. `wanted` is the best."""
    wanted.parent.mkdir(parents=True, exist_ok=True)
    failures = []
    for source in sources:
        print(f"Downloading {source.url}", file=sys.stderr)
        try:
            _save(source, progress)
            return source.path
        except DownloadError as error:
            other_name = "" if source.path == wanted else f" (kept as {source.path.name})"
            failures.append(f"\n  {source.url}{other_name}: {error}")
        except PermissionError:
            if source.path.is_file():  # On Windows: another process came first, and has it open.
                return source.path
            raise
    causes = "".join(failures)
    cure = NO_CERTIFICATES if "CERTIFICATE_VERIFY_FAILED" in causes else "Check the connection, or"
    raise DownloadError(
        f"Could not download {wanted.name}:{causes}\n"
        f"{cure} fetch the file some other way and put it in {wanted.parent}"
    )


def _save(source: Source, progress: bool) -> None:
    digest = source.new_digest()
    with atomic_write(source.path) as file:
        for chunk in _chunks(source, progress):
            digest.update(chunk)
            file.write(chunk)
            if file.tell() > MAX_BYTES:
                raise DownloadError(f"it sent more than the limit of {MAX_BYTES:,} bytes")
        if not digest.hexdigest().startswith(source.checksum):
            raise DownloadError(
                f"the {file.tell():,} bytes that it sent have the wrong checksum "
                "(a cut transfer, or a web page in place of the file)"
            )


def _chunks(source: Source, progress: bool) -> Iterator[bytes]:
    """Yield the bytes. Only the network's errors become `DownloadError`, not the disk's."""
    try:
        with urllib.request.urlopen(source.url, timeout=source.timeout or TIMEOUT_SECONDS) as body:
            from tqdm import tqdm  # Only now, so that a machine with no network needs no tqdm.

            with tqdm(
                total=body.length, unit="B", unit_scale=True, leave=False, disable=not progress
            ) as bar:
                while chunk := body.read(CHUNK_BYTES):
                    bar.update(len(chunk))
                    yield chunk
    except (OSError, http.client.HTTPException) as error:
        raise DownloadError(str(error)) from error
