"""Finds the part files of a Parquet directory, without importing pyarrow."""

import re
from pathlib import Path

from textweave.runtime.errors import TextweaveError
from textweave.runtime.progress import logger

_SUFFIXES = (".parquet", ".pq")
_MAGIC_BYTES = b"PAR1\x15"  # The signature, and the first byte of a Thrift structure
_SPLIT_PREFIX = re.compile(r"(train|test|validation|dev)\b")
_TABLE_LOGS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi", "metadata": "Iceberg"}


def is_parquet_directory(path: Path) -> bool:
    """Whether `path` is a directory that is named like Parquet or holds mostly Parquet files."""
    if not path.is_dir():
        return False
    part_files, other_files = _list_files(path)
    return path.suffix.lower() in _SUFFIXES or len(part_files) >= max(1, len(other_files))


def list_part_files(directory: Path) -> list[Path]:
    part_files, other_files = _list_files(directory)
    if not part_files:
        raise TextweaveError(f"The directory {directory} has no Parquet files.")
    for name, table_format in _TABLE_LOGS.items():
        if (directory / name).is_dir():
            raise TextweaveError(
                f"{directory} is a table in {table_format} format, whose files can hold deleted "
                "rows. Export it as Parquet."
            )
    datasets = sorted({_get_dataset_name(path.relative_to(directory)) for path in part_files})
    if len(datasets) > 1:
        raise TextweaveError(
            f"{directory} holds several Parquet datasets ({', '.join(datasets[:5])}). "
            "Pass the directory or the files of one."
        )
    if other_files:
        logger.info(
            f"Skipped the files of {directory} that are not Parquet: {len(other_files):,}, "
            f"starting with {other_files[0].name}."
        )
    return part_files


def _list_files(directory: Path) -> tuple[list[Path], list[Path]]:
    """Parquet files and other files, without metadata such as _SUCCESS and .crc files."""
    part_files: list[Path] = []
    other_files: list[Path] = []
    for parent, directory_names, file_names in directory.walk():
        directory_names[:] = [name for name in directory_names if not _is_metadata(name)]
        for path in (parent / name for name in file_names if not _is_metadata(name)):
            (part_files if _is_parquet_file(path) else other_files).append(path)
    return sorted(part_files, key=_get_natural_sort_key), sorted(other_files)


def _is_metadata(name: str) -> bool:
    is_partition = "=" in name
    return name.startswith(".") or (name.startswith("_") and not is_partition)


def _is_parquet_file(path: Path) -> bool:
    if path.suffix or not path.is_file():
        return path.suffix.lower() in _SUFFIXES
    with path.open("rb") as file:  # Hive writes part files without an extension.
        return file.read(len(_MAGIC_BYTES)) == _MAGIC_BYTES


def _get_natural_sort_key(path: Path) -> str:
    """Sorts part.2 before part.10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.as_posix())


def _get_dataset_name(relative_path: Path) -> str:
    """Separates train/ from test/, and train-0.parquet from test-0.parquet."""
    directories = [name for name in relative_path.parent.parts if "=" not in name]
    split = _SPLIT_PREFIX.match(relative_path.name)
    return "/".join([*directories, f"{split[0] if split else ''}*"])
