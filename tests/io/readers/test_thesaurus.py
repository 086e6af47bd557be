import zipfile
from pathlib import Path

import pytest

from textweave import (
    TextweaveError,
)
from textweave.io.readers import thesaurus as thesaurus_reader

WORDNET = Path("/usr/share/wordnet")


@pytest.mark.skipif(not WORDNET.exists(), reason="needs the Debian package wordnet-base")
def test_reads_first_senses_from_directory_and_nltk_data(tmp_path, monkeypatch):
    words = thesaurus_reader.read_thesaurus(str(WORDNET))
    assert words["car"] == ["auto", "automobile", "machine", "motorcar"]
    assert words["bought"][:2] == ["buy", "purchase"]
    assert "was" not in words
    (tmp_path / "corpora").mkdir()
    with zipfile.ZipFile(tmp_path / "corpora" / "wordnet.zip", "w") as archive:
        for file in WORDNET.glob("*.*"):
            archive.write(file, f"wordnet/{file.name}")
    monkeypatch.setenv("NLTK_DATA", str(tmp_path))
    assert thesaurus_reader.read_thesaurus("") == words


def test_missing_wordnet_raises_with_install_command(monkeypatch):
    monkeypatch.setattr(thesaurus_reader, "_list_wordnet_paths", list)
    with pytest.raises(TextweaveError, match="nltk.downloader wordnet"):
        thesaurus_reader.read_thesaurus("")
