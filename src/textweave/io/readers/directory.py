"""One text per file, as `LABEL/FILE` or `SPLIT/LABEL/FILE`."""

import re
from collections.abc import Iterator
from pathlib import Path

from textweave.io.batch import Batch
from textweave.io.readers.grid import transpose_rows
from textweave.io.source import detect_encoding, is_unicode_encoding
from textweave.runtime import limits
from textweave.runtime.errors import TextweaveError
from textweave.runtime.progress import logger

_IGNORED_NAMES = {"thumbs.db", "desktop.ini", "__macosx", "__pycache__"}
_SPLIT_NAME = re.compile(
    r"(.*[-_ ])?((?P<train>train(ing)?)|(?P<test>test(ing)?)"
    r"|(?P<validation>val|valid|validation|dev|eval))([-_ ]?(set|data))?",
    re.IGNORECASE,
)


def read_directory(directory: Path, encoding: str | None) -> tuple[Iterator[Batch], bool]:
    """Return the batches, and whether their `split` column separates training and test rows."""
    paths = [path.relative_to(directory) for path in sorted(directory.rglob("*")) if path.is_file()]
    paths = [path for path in paths if not any(map(_is_ignored, path.parts))]
    if not paths:
        raise TextweaveError(f"The directory {directory} has no files.")
    splits = _find_splits(directory, paths)
    if splits and (root_files := [path for path in paths if len(path.parts) == 1]):
        logger.info(
            f"Skipping the files of {directory} that are in no split: {len(root_files):,}, "
            f"such as {root_files[0]}."
        )
        paths = [path for path in paths if len(path.parts) > 1]
    names = ["file", "split", "label", "text"] if splits else ["file", "label", "text"]
    batches = transpose_rows(_read_files(directory, paths, splits, encoding), names)
    return batches, len(set(splits.values())) > 1


def _is_ignored(name: str) -> bool:
    return name.startswith(".") or name.lower() in _IGNORED_NAMES


def _find_splits(directory: Path, paths: list[Path]) -> dict[str, str]:
    """Map each top-level directory to its split. The result is empty if they are labels."""
    names = sorted({path.parts[0] for path in paths if len(path.parts) > 1})
    splits = {
        name: split
        for name in names
        if (match := _SPLIT_NAME.fullmatch(name))
        for split in ("train", "test", "validation")
        if match[split]
    }
    if not any(len(path.parts) > 2 and path.parts[0] in splits for path in paths):
        return {}
    if other_names := [name for name in names if name not in splits]:
        if len(set(splits.values())) == 1:  # A class can be named "train".
            return {}
        raise TextweaveError(
            f"{directory} has the splits {', '.join(splits)}, but {other_names[0]!r} is not a "
            f"split. Move it, or give one split, such as {directory / next(iter(splits))}."
        )
    if set(splits.values()) == {"train", "validation"}:
        logger.info(
            f"{directory} has no test directory, so its validation files are the test split."
        )
        return {name: "train" if split == "train" else "test" for name, split in splits.items()}
    if len(set(splits.values())) > 1:
        for name in (name for name, split in splits.items() if split == "validation"):
            logger.info(f"{directory / name} is in neither the training nor the test split.")
    return splits


def _read_files(
    directory: Path, paths: list[Path], splits: dict[str, str], encoding: str | None
) -> Iterator[list[str]]:
    """A file outside any label directory is unlabeled."""
    encodings: set[str] = set()
    for path in paths:
        text, file_encoding = _read_file(directory / path, encoding)
        encodings.add(file_encoding)
        split = [splits[path.parts[0]]] if splits else []
        parents = path.parts[len(split) : -1]
        yield [path.as_posix(), *split, parents[0] if parents else "", text]
    legacy_encodings = sorted(name for name in encodings if not is_unicode_encoding(name))
    if legacy_encodings and not encoding:
        names = ", ".join(legacy_encodings)
        logger.info(f"Some files were read as {names}. If that is wrong, set `encoding`.")


def _read_file(path: Path, encoding: str | None) -> tuple[str, str]:
    """Return the text of `path` and its encoding."""
    if path.stat().st_size > limits.MAX_LINE_CHARACTERS:
        raise TextweaveError(
            f"{path} exceeds the limit of {limits.MAX_TEXT_CHARACTERS:,} characters for a text."
        )
    data = path.read_bytes()
    encoding = encoding or detect_encoding(data)
    try:
        return data.decode(encoding).lstrip("\ufeff"), encoding
    except UnicodeError, LookupError:
        raise TextweaveError(
            f"{path} is not {encoding} text. Remove it, or set `encoding`."
        ) from None
