"""Records which files of an output directory `predict` wrote, so that it replaces no others.

The user names only the directory, and cannot be expected to foresee each file name in it.
"""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from textweave.runtime.errors import TextweaveError
from textweave.runtime.files import open_atomic_writer

MANIFEST_NAME = ".textweave-outputs.json"


@contextmanager
def track_outputs(directory: Path, paths: Sequence[Path]) -> Iterator[None]:
    """Raises unless each of `paths` is absent, or unchanged since an earlier run wrote it."""
    manifest_path = directory / MANIFEST_NAME
    recorded_versions = _read_manifest(manifest_path)
    for path in paths:
        if path.exists() and recorded_versions.get(path.name) != _get_version(path):
            raise TextweaveError(
                f"{path} exists, and textweave did not write it or it has changed since, so it is "
                "not replaced. Delete it, or name another output directory."
            )
    try:
        yield
    finally:  # After a failure too, so that running again can replace the finished files.
        if versions := {path.name: _get_version(path) for path in paths if path.exists()}:
            with open_atomic_writer(manifest_path) as file:
                file.write(json.dumps(_read_manifest(manifest_path) | versions).encode())


def _read_manifest(path: Path) -> dict[str, str]:
    with suppress(OSError, ValueError, TypeError):
        return dict(json.loads(path.read_bytes()))
    return {}


def _get_version(path: Path) -> str:
    status = path.stat()
    return f"{status.st_size} bytes, modified at {status.st_mtime_ns}"
