"""Reads synonyms from the WordNet database or from a file of synonym groups."""

import os
import re
import sys
from pathlib import Path

from textweave.io.readers.wordnet import read_wordnet_senses, read_wordnet_synonyms
from textweave.io.source import TextSource
from textweave.runtime.errors import TextweaveError
from textweave.text.senses import SenseInventory
from textweave.text.synonyms import Thesaurus
from textweave.text.tokenizer import normalize_text


def read_thesaurus(location: str) -> Thesaurus:
    """`location` is a WordNet directory or ZIP archive, or a file with one synonym group per line.

    If it is empty, the default installation paths of WordNet are searched.
    """
    path = _find_thesaurus(location)
    return read_wordnet_synonyms(path) if _is_wordnet(path) else _read_synonym_groups(path)


def read_senses(location: str) -> SenseInventory | None:
    """`location` is as in `read_thesaurus`. A file of synonym groups has no senses."""
    path = _find_thesaurus(location)
    return read_wordnet_senses(path) if _is_wordnet(path) else None


def _is_wordnet(path: Path) -> bool:
    return path.is_dir() or path.suffix == ".zip"


def _find_thesaurus(location: str) -> Path:
    path = (
        Path(location).expanduser()
        if location
        else next(filter(Path.exists, _list_wordnet_paths()), None)
    )
    if path is None:
        raise TextweaveError(
            "WordNet was not found. Install it with `pip install nltk && python -m nltk.downloader "
            "wordnet` or `apt install wordnet-base`, or set the option thesaurus to your own file."
        )
    if not path.exists():
        raise TextweaveError(f"There is no thesaurus at {path}.")
    return path


def _list_wordnet_paths() -> list[Path]:
    roots = [*filter(None, os.environ.get("NLTK_DATA", "").split(os.pathsep)), "~/nltk_data"]
    roots += [
        f"{base}/nltk_data"
        for base in (
            sys.prefix,
            f"{sys.prefix}/share",
            "/usr/share",
            "/usr/local/share",
            "~/AppData/Roaming",
        )
    ]
    nltk_paths = [
        Path(root).expanduser() / "corpora" / name
        for root in roots
        for name in ("wordnet", "wordnet.zip")
    ]
    return [*nltk_paths, Path("/usr/share/wordnet")]


def _read_synonym_groups(path: Path) -> Thesaurus:
    thesaurus: Thesaurus = {}
    for line in TextSource(path).lines():
        words = [
            word
            for cell in re.split("[,;:\t]", normalize_text(line))
            if (word := cell.strip(' "\r\n'))
        ]
        for word in words:
            thesaurus.setdefault(word, []).extend(other for other in words if other != word)
    if not any(thesaurus.values()):
        raise TextweaveError(
            f"{path} has no synonyms. Write one group per line: car, automobile, auto"
        )
    return thesaurus
