"""Atomic file output: a kill or a full disk leaves the previous file intact."""

import os
import re
import secrets
import shutil
import stat
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO

from textweave.runtime.errors import TextweaveError

TEMPORARY_SUFFIX = ".partial"
_LOCK_SUFFIX = ".lock"
_MAX_PREFIX_CHARACTERS = 50  # Keeps a temporary name within the 255-byte limit on file names.


@contextmanager
def reserve_temporary_path(path: Path) -> Iterator[Path]:
    """An unused path beside `path`, which is deleted at the end of the block.

    Its writer holds a lock on it, which distinguishes a running writer from a killed one.
    """
    from filelock import FileLock

    path.parent.mkdir(parents=True, exist_ok=True)
    prefix = f".{path.name[:_MAX_PREFIX_CHARACTERS]}."
    temporary_name = re.compile(rf"{re.escape(prefix)}[0-9a-f]{{8}}{TEMPORARY_SUFFIX}")
    for sibling in path.parent.iterdir():
        if temporary_name.fullmatch(sibling.name):
            with suppress(OSError), FileLock(f"{sibling}{_LOCK_SUFFIX}", timeout=0):
                _delete_temporary_path(sibling)
    temporary_path = path.with_name(f"{prefix}{secrets.token_hex(4)}{TEMPORARY_SUFFIX}")
    with FileLock(f"{temporary_path}{_LOCK_SUFFIX}", mode=0o600):
        try:
            yield temporary_path
        finally:
            _delete_temporary_path(temporary_path)


def _delete_temporary_path(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)
    with suppress(OSError):  # Windows deletes the lock file when it is released.
        Path(f"{path}{_LOCK_SUFFIX}").unlink()


def rename_durably(source: Path, target: Path) -> None:
    """A rename survives a power failure only after its directory is synced."""
    source.replace(target)
    with suppress(OSError):  # Windows and some file systems cannot sync a directory.
        descriptor = os.open(target.parent, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def open_atomic_writer(path: Path, permissions_source: Path | None = None) -> Iterator[IO[bytes]]:
    """A file that replaces `path` if the block raises no exception.

    It has the mode and group of `permissions_source` (by default `path`), if that exists.
    """
    if path.exists() and not path.is_file():  # A device or a pipe cannot be replaced.
        with path.open("wb") as file:
            yield file
        return
    path = path.resolve()
    source = permissions_source or path
    status = source.stat() if source.exists() else None
    # A descriptor opened before a chmod stays valid, so the file must be private from the start.
    creation_mode = status.st_mode & stat.S_IRWXU if status else 0o666
    with reserve_temporary_path(path) as temporary_path:
        with open(temporary_path, "xb", opener=partial(os.open, mode=creation_mode)) as file:
            if status:
                _copy_permissions(status, file.fileno())
            yield file
            file.flush()
            os.fsync(file.fileno())
        rename_durably(temporary_path, path)


def _copy_permissions(source: os.stat_result, descriptor: int) -> None:
    mode = stat.S_IMODE(source.st_mode)
    if os.fstat(descriptor).st_gid != source.st_gid:
        try:
            os.fchown(descriptor, -1, source.st_gid)
        except OSError:  # The user is not in that group; another group must not get its access.
            mode &= ~stat.S_IRWXG | (mode & stat.S_IRWXO) << 3
    os.fchmod(descriptor, mode)


def create_private_directory(path: Path) -> None:
    """Makes `path` accessible to its owner only, and its parent too if that is new."""
    path.parent.mkdir(stat.S_IRWXU, parents=True, exist_ok=True)
    path.mkdir(stat.S_IRWXU, exist_ok=True)
    path.chmod(stat.S_IRWXU)


def check_output(path: Path | None, inputs: Iterable[Path | None]) -> None:
    """Raises before any work is done if `path` is an input or cannot be written."""
    if path is None:
        return
    if path.is_dir():
        raise TextweaveError(f"{path} is a directory. Name a file to write.")
    for source in inputs:
        if source and source.exists() and path.exists():
            if path.samefile(source) or source.resolve() in path.resolve().parents:
                raise TextweaveError(f"{path} is an input. Name another file to write.")
    if path.is_file() or not path.exists():
        check_writable(path)


def check_writable(path: Path) -> None:
    """Creates a file where `path` would be written, since permission bits can mislead."""
    try:
        target = path.resolve()
        with suppress(FileNotFoundError):  # A name that is too long fails here.
            target.stat()
        directory = next(filter(Path.is_dir, (target, *target.parents)))
        tempfile.TemporaryFile(dir=directory).close()
    except OSError as error:
        raise TextweaveError(f"{path} cannot be written: {error.strerror}.") from None


def get_cache_directory() -> Path | None:
    """None if TEXTWEAVE_CACHE is empty or the directory is not writable: caching is optional."""
    from platformdirs import user_cache_dir

    if location := os.environ.get("TEXTWEAVE_CACHE", user_cache_dir("textweave")):
        with suppress(OSError):
            Path(location).mkdir(0o700, parents=True, exist_ok=True)
            return Path(location) if os.access(location, os.W_OK) else None
    return None
