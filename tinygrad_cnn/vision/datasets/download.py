"""Fetching a file: each mirror in turn, with a time-out, a checksum and no partial file left."""

import hashlib
import http.client
import sys
import urllib.request
from collections.abc import Iterator, Sequence
from pathlib import Path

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


def download_file(mirrors: Sequence[str], path: Path, md5: str) -> None:
    """Save `mirror + path.name` as `path`, from the first mirror whose copy has this checksum."""
    path.parent.mkdir(parents=True, exist_ok=True)
    failures = []
    for url in (mirror + path.name for mirror in mirrors):
        print(f"Downloading {url}", file=sys.stderr)
        try:
            _save(url, path, md5)
            return
        except DownloadError as error:
            failures.append(f"\n  {url}: {error}")
        except PermissionError:
            if path.is_file():  # On Windows: another process came first, and has its copy open.
                return
            raise
    causes = "".join(failures)
    cure = NO_CERTIFICATES if "CERTIFICATE_VERIFY_FAILED" in causes else "Check the connection, or"
    raise DownloadError(
        f"Could not download {path.name}:{causes}\n"
        f"{cure} fetch the file some other way and put it in {path.parent}"
    )


def _save(url: str, path: Path, md5: str) -> None:
    digest = hashlib.md5(usedforsecurity=False)
    with atomic_write(path) as file:
        for chunk in _chunks(url):
            digest.update(chunk)
            file.write(chunk)
            if file.tell() > MAX_BYTES:
                raise DownloadError(f"it sent more than the limit of {MAX_BYTES:,} bytes")
        if digest.hexdigest() != md5:
            raise DownloadError(
                f"the {file.tell():,} bytes that it sent have the wrong checksum "
                "(a cut transfer, or a web page in place of the file)"
            )


def _chunks(url: str) -> Iterator[bytes]:
    """Yield the body at `url`. Only the network's errors become `DownloadError`, not the disk's."""
    try:
        with urllib.request.urlopen(url, timeout=TIMEOUT_SECONDS) as response:
            from tqdm import tqdm  # Only now, so that a machine with no network needs no tqdm.

            with tqdm(
                total=response.length, unit="B", unit_scale=True, leave=False, disable=None
            ) as bar:
                while chunk := response.read(CHUNK_BYTES):
                    bar.update(len(chunk))
                    yield chunk
    except (OSError, http.client.HTTPException) as error:
        raise DownloadError(str(error)) from error
