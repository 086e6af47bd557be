"""A tree of JSON values and arrays as a directory: `model.json` and one safetensors file.

The arrays file is named after its checksum, and the manifest that points to it is replaced
last, so the directory always contains a complete model.
"""

import json
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from textweave.runtime.errors import ModelFileError, TextweaveError
from textweave.runtime.files import (
    TEMPORARY_SUFFIX,
    check_writable,
    open_atomic_writer,
    rename_durably,
    reserve_temporary_path,
)
from textweave.runtime.schema import State
from textweave.serialization.checks import ensure

FORMAT = "textweave"
VERSION = 2
MANIFEST_NAME = "model.json"
_LOCK_NAME = ".lock"
_ARRAYS_NAME_PATTERN = re.compile(r"arrays-([0-9a-f]{8})\.safetensors")
_ARRAY_REFERENCE_KEY = "$array"
_READ_BLOCK_BYTES = 2**20
_HEADER_BYTES = 200  # The format is the first key of a manifest.


def check_destination(directory: Path) -> None:
    if directory.exists() and not (
        directory.is_dir() and (_is_model_directory(directory) or _is_empty(directory))
    ):
        raise TextweaveError(
            f"{directory} exists and is not a textweave model, so it is not replaced. "
            "Name a new directory."
        )
    check_writable(directory)


def write_directory(directory: Path, tree: State) -> None:
    check_destination(directory)
    directory = directory.resolve()
    if not directory.exists() and _create_directory(directory, tree):
        return
    from filelock import FileLock

    with FileLock(directory / _LOCK_NAME, mode=_get_lock_mode(directory)):
        arrays_name = _write_files(directory, tree)
        for file in directory.iterdir():
            if _is_auxiliary_file(file) and file.name not in (arrays_name, _LOCK_NAME):
                file.unlink()


def remove_directory(directory: Path) -> None:
    if _is_model_directory(directory):
        for file in directory.iterdir():
            if _is_auxiliary_file(file) or file.name == MANIFEST_NAME:
                file.unlink()
        if not any(directory.iterdir()):
            directory.rmdir()


def read_directory(directory: Path) -> tuple[int, State]:
    """The format version, and the tree as that version stores it."""
    if not (directory / MANIFEST_NAME).is_file():
        reason = (
            f"it has no {MANIFEST_NAME}" if directory.exists() else "there is no such directory"
        )
        raise ModelFileError(f"{directory} is not a textweave model: {reason}.")
    with translate_load_errors(directory):
        while True:
            text = (directory / MANIFEST_NAME).read_bytes()
            try:
                return _read_files(directory, json.loads(text))
            except FileNotFoundError:  # A save may have replaced the model meanwhile.
                ensure(
                    (directory / MANIFEST_NAME).read_bytes() != text, "its arrays file is missing"
                )


@contextmanager
def translate_load_errors(directory: Path) -> Iterator[None]:
    try:
        yield
    except ImportError, _NewerFormatError:
        raise
    except (ValueError, LookupError, TypeError, RuntimeError, SafetensorError) as error:
        raise ModelFileError(
            f"The model in {directory} is damaged ({error}). Restore a copy, or train it again."
        ) from None


class _NewerFormatError(ModelFileError):
    """Not reported as damage by `translate_load_errors`."""


def _create_directory(directory: Path, tree: State) -> bool:
    """Return False if another process created `directory` concurrently."""
    with reserve_temporary_path(directory) as temporary_directory:
        temporary_directory.mkdir()
        try:
            _write_files(temporary_directory, tree)
            rename_durably(temporary_directory, directory)
        except OSError:
            if not _is_model_directory(directory):
                raise
            return False
    return True


def _write_files(directory: Path, tree: State) -> str:
    arrays: dict[str, np.ndarray] = {}
    content = _extract_arrays(tree, "", arrays)
    data = save(arrays)
    name = f"arrays-{zlib.crc32(data):08x}.safetensors"
    body = {"arrays": name, "content": content}
    manifest = {"format": FORMAT, "version": VERSION, "checksum": _compute_checksum(body), **body}
    with open_atomic_writer(directory / name, _find_permissions_source(directory)) as file:
        file.write(data)
    with open_atomic_writer(directory / MANIFEST_NAME) as file:
        file.write(json.dumps(manifest, indent=1).encode())
    return name


def _find_permissions_source(directory: Path) -> Path:
    """The arrays file to be replaced, or the most private one if an interrupted save left two."""
    files = [file for file in directory.iterdir() if _ARRAYS_NAME_PATTERN.fullmatch(file.name)]
    return min(files, key=lambda f: f.stat().st_mode & 0o077, default=directory / MANIFEST_NAME)


def _get_lock_mode(directory: Path) -> int:
    """The manifest's mode, but writable by the owner, who has to open the lock file."""
    manifest = directory / MANIFEST_NAME
    return 0o600 | (manifest.stat().st_mode & 0o066 if manifest.exists() else 0)


def _read_files(directory: Path, manifest: State) -> tuple[int, State]:
    ensure(manifest["format"] == FORMAT, "it is of another format")
    if manifest["version"] > VERSION:
        raise _NewerFormatError(
            f"The model in {directory} has format version {manifest['version']}, newer than the "
            f"{VERSION} that this textweave reads. Upgrade textweave."
        )
    ensure(manifest["version"] in range(1, VERSION + 1), "its format version is unknown")
    body = {"arrays": manifest["arrays"], "content": manifest["content"]}
    ensure(manifest["checksum"] == _compute_checksum(body), f"{MANIFEST_NAME} was edited")
    checksum = 0
    ensure(_ARRAYS_NAME_PATTERN.fullmatch(body["arrays"]), "its arrays file has an invalid name")
    with (directory / body["arrays"]).open("rb") as file:
        while block := file.read(_READ_BLOCK_BYTES):
            checksum = zlib.crc32(block, checksum)
    ensure(f"-{checksum:08x}." in body["arrays"], f"{body['arrays']} is truncated or was edited")
    arrays = load_file(directory / body["arrays"])
    content = {key: _restore_arrays(item, arrays) for key, item in dict(body["content"]).items()}
    return manifest["version"], content


def _compute_checksum(body: State) -> int:
    return zlib.crc32(json.dumps(body, sort_keys=True).encode())


def _extract_arrays(tree: object, path: str, arrays: dict[str, np.ndarray]) -> object:
    if isinstance(tree, np.ndarray):
        arrays[path] = np.asarray(tree, order="C")
        return {_ARRAY_REFERENCE_KEY: path}
    if isinstance(tree, dict):
        return {key: _extract_arrays(item, f"{path}/{key}", arrays) for key, item in tree.items()}
    if isinstance(tree, list):
        return [_extract_arrays(item, f"{path}/{i}", arrays) for i, item in enumerate(tree)]
    return tree


def _restore_arrays(tree: object, arrays: dict[str, np.ndarray]) -> object:
    if isinstance(tree, dict):
        if _ARRAY_REFERENCE_KEY in tree:
            return np.require(arrays[tree[_ARRAY_REFERENCE_KEY]], requirements=["C", "W", "A"])
        return {key: _restore_arrays(item, arrays) for key, item in tree.items()}
    return [_restore_arrays(item, arrays) for item in tree] if isinstance(tree, list) else tree


def _is_model_directory(directory: Path) -> bool:
    try:
        with (directory / MANIFEST_NAME).open("rb") as file:
            return f'"format": "{FORMAT}"'.encode() in file.read(_HEADER_BYTES)
    except FileNotFoundError, NotADirectoryError:
        return False


def _is_empty(directory: Path) -> bool:
    return all(map(_is_auxiliary_file, directory.iterdir()))


def _is_auxiliary_file(file: Path) -> bool:
    """An arrays, lock or temporary file, which only a save creates."""
    is_temporary = (
        file.name.startswith((".arrays-", f".{MANIFEST_NAME}"))
        and TEMPORARY_SUFFIX in file.suffixes
    )
    return (
        is_temporary or file.name == _LOCK_NAME or bool(_ARRAYS_NAME_PATTERN.fullmatch(file.name))
    )
