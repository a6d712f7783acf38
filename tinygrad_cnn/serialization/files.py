"""Writing a file so that it is whole or absent, and reporting one that cannot be read."""

import errno
import io
import os
import secrets
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TypeAlias

from tinygrad_cnn.errors import InputError

FilePath: TypeAlias = str | os.PathLike[str]

RETRY_SECONDS = (0.01, 0.1, 0.5)  # A virus scanner keeps a new file open for a moment.


def write_all(f: FilePath | BinaryIO, chunks: Iterable[bytes | memoryview]) -> None:
    """Write every byte of `chunks` to a path or an open file, and flush it, or raise."""
    if isinstance(f, str | os.PathLike):
        with atomic_write(f) as file:
            return file.writelines(chunks)
    for chunk in chunks:
        while len(chunk):  # An unbuffered file may take only a part, and says how much.
            count = f.write(chunk)
            if count is None and not isinstance(f, io.RawIOBase):
                break  # A simple writer takes everything and returns nothing.
            if not count:
                raise OSError(f"{f} takes no more bytes, so what it holds is incomplete")
            chunk = memoryview(chunk)[count:]
    if hasattr(f, "flush"):
        f.flush()


@contextmanager
def atomic_write(path: FilePath) -> Iterator[BinaryIO]:
    """Open a temporary file that takes the place of `path` once the block ends without an error.

    A rename is atomic, so a reader sees the old file or the new one, whatever stops the writer.
    """
    if Path(path).exists() and not Path(path).is_file():
        with open(path, "wb") as device:  # /dev/null or a pipe must not be replaced.
            yield device
        return
    target = Path(path).resolve()  # Through a link, as a plain write would go.
    temporary = target.with_name(f".{secrets.token_hex(8)}.part")
    try:
        if target.exists() and not os.access(target, os.W_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
        with open(temporary, "xb") as file:
            if target.exists():
                shutil.copymode(target, temporary)
            yield file
            file.flush()
            os.fsync(file.fileno())
    except BaseException as error:
        temporary.unlink(missing_ok=True)
        if isinstance(error, OSError) and error.errno:
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        raise
    _replace(temporary, target)


def _replace(new: Path, target: Path) -> None:
    """Windows cannot replace a file that is open. Both files then stay, and the error says so."""
    for seconds in RETRY_SECONDS:
        with suppress(OSError):
            return os.replace(new, target)
        time.sleep(seconds)
    try:
        os.replace(new, target)
    except OSError as error:
        with suppress(OSError):
            new = new.rename(target.with_stem(f"{target.stem}-{secrets.token_hex(4)}"))
        raise OSError(
            error.errno,
            f"Cannot replace {target} ({error.strerror}). It is unchanged, and the new data is in "
            f"{new}; close any program that has the old file open, then rename the new one",
        ) from None


@contextmanager
def reading(name: object, cure: str) -> Iterator[None]:
    """Put the file's name on whatever goes wrong while its contents are parsed.

    The libraries for zip, gzip, pickle and images answer damaged bytes with a dozen kinds of
    exception, which all mean the same to the user: `cure` says what to do about them.
    """
    try:
        yield
    except InputError as error:
        raise InputError(f"Cannot read {name}: {error}") from None
    except (FileNotFoundError, IsADirectoryError, PermissionError, MemoryError, ImportError):
        raise
    except Exception as error:
        cause = str(error)[:200] or type(error).__name__
        raise InputError(f"Cannot read {name}: it is damaged ({cause}); {cure}") from error
