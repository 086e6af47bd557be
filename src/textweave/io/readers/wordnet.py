"""Reads synonyms and word senses from the files of the WordNet database."""

import re
import zipfile
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from textweave.linalg.ragged import compute_offsets
from textweave.runtime.errors import TextweaveError
from textweave.text.senses import SenseInventory, pad_ids
from textweave.text.synonyms import Thesaurus, hash_headwords
from textweave.text.tokenizer import tokenize

# By part of speech: (suffix of the lemma, suffix of the inflected form)
_INFLECTION_SUFFIXES = {
    "noun": [("", "s"), ("s", "ses"), ("x", "xes"), ("ch", "ches"), ("sh", "shes"), ("y", "ies")],
    "verb": [("", "s"), ("y", "ies"), ("e", "ed"), ("", "ed"), ("e", "ing"), ("", "ing")],
    "adj": [("", "er"), ("", "est"), ("e", "er"), ("e", "est")],
    "adv": [],
}
_MIN_LEMMA_LENGTH = 3  # Characters
_MAX_SENSES_PER_WORD = 2
_MAX_RELATED_NOUNS = 3
_HYPERNYM_POINTER = re.compile(r" @i? (\d{8})")
_CLUSTER_HEAD_POINTER = re.compile(r"^\d+ \d+ s .*? & (\d{8})")  # Of a satellite adjective
_RELATED_NOUN_POINTER = re.compile(r" (?:;c|\+|\\) (\d{8}) n")  # Topic, derivation, pertainym
_GLOSS_WORD = re.compile("[a-z]{3,}")

type _SynsetId = tuple[str, int]  # The part of speech, and the byte offset in its data file


class _Lemma(NamedTuple):
    spelling: str
    tagged_count: int  # Its senses that occur in WordNet's tagged corpus
    synsets: list[_SynsetId]  # Most frequent first
    regular_forms: list[str]
    irregular_forms: list[str]


class _Database:
    """A WordNet directory, or NLTK's ZIP archive of one."""

    def __init__(self, path: Path) -> None:
        self.directory = path if path.is_dir() else zipfile.Path(path, "wordnet/")
        if not (self.directory / "index.noun").exists():
            raise TextweaveError(f"{path} is not a WordNet directory: it has no index.noun.")
        self.data = {
            name: (self.directory / f"data.{name}").read_bytes() for name in _INFLECTION_SUFFIXES
        }

    def read_lemmas(self) -> Iterator[_Lemma]:
        for part_of_speech, suffixes in _INFLECTION_SUFFIXES.items():
            irregular_forms: dict[str, list[str]] = {}
            for form, lemma, *_ in map(str.split, self._read_lines(f"{part_of_speech}.exc")):
                irregular_forms.setdefault(lemma, []).append(form)
            for line in self._read_lines(f"index.{part_of_speech}"):
                lemma = line.partition(" ")[0]
                if len(lemma) < _MIN_LEMMA_LENGTH or not lemma.isalpha():
                    continue
                fields = line.split()
                tagged_count, *offsets = map(int, fields[-int(fields[2]) - 1 :])
                yield _Lemma(
                    spelling=lemma,
                    tagged_count=tagged_count,
                    synsets=[(part_of_speech, offset) for offset in offsets],
                    regular_forms=[
                        lemma.removesuffix(base_suffix) + suffix
                        for base_suffix, suffix in suffixes
                        if lemma.endswith(base_suffix)
                    ],
                    irregular_forms=irregular_forms.get(lemma, []),
                )

    def read_synset(self, synset: _SynsetId) -> tuple[str, str]:
        """Its members and pointers, and its definition without the examples, in lower case."""
        part_of_speech, offset = synset
        data = self.data[part_of_speech]
        header, _, gloss = data[offset : data.index(b"\n", offset)].decode().lower().partition("|")
        return header, gloss.partition('"')[0]

    def _read_lines(self, name: str) -> list[str]:
        return (self.directory / name).read_text("utf-8").splitlines()


@cache
def read_wordnet_synonyms(path: Path) -> Thesaurus:
    """Synonyms of each content word's first sense, in its most frequent part of speech.

    An inflected form's first synonym is its lemma.
    """
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    database = _Database(path)
    entries: list[tuple[float, str, list[str]]] = []  # (priority, word form, synonyms)
    for lemma, tagged_count, synsets, regular_forms, irregular_forms in database.read_lemmas():
        fields = database.read_synset(synsets[0])[0].split()
        members = [name.partition("(")[0] for name in fields[4 : 4 + 2 * int(fields[3], 16) : 2]]
        synonyms = [name for name in members if name != lemma and name.isalpha()]
        entries.append((tagged_count + 0.5, lemma, synonyms))
        entries += [(-1 / (1 + tagged_count), form, [lemma, *synonyms]) for form in regular_forms]
        entries += [(tagged_count, form, [lemma, *synonyms]) for form in irregular_forms]
    entries.sort(key=lambda entry: entry[0])
    return {word: synonyms for _, word, synonyms in entries if word not in ENGLISH_STOP_WORDS}


@cache
def read_wordnet_senses(path: Path) -> SenseInventory:
    """Each content word's most frequent senses, with their concepts and glosses.

    A sense's concepts are its lexicographer class, its related nouns, itself and its hypernyms.
    """
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    database = _Database(path)

    @cache
    def find_parent(synset: _SynsetId) -> _SynsetId | None:
        header = database.read_synset(synset)[0]
        match = _HYPERNYM_POINTER.search(header) or _CLUSTER_HEAD_POINTER.match(header)
        return (synset[0], int(match[1])) if match else None

    senses_by_word = _rank_senses(database)
    for word in ENGLISH_STOP_WORDS:
        senses_by_word.pop(word, None)
    synsets, sense_ids = _number_items(senses_by_word.values())
    concept_lists: list[Iterable[_SynsetId]] = [[]]
    glosses = [""]
    for synset in synsets:
        header, definition = database.read_synset(synset)
        related_nouns = _RELATED_NOUN_POINTER.findall(header)[:_MAX_RELATED_NOUNS]
        concepts = [("class", int(header[9:11])), *(("noun", int(x)) for x in related_nouns)]
        ancestors = [synset]
        while (
            parent := find_parent(ancestors[-1])
        ) and parent not in ancestors:  # Verbs can cycle.
            ancestors.append(parent)
        concept_lists.append(dict.fromkeys(concepts + ancestors))
        words = dict.fromkeys(_GLOSS_WORD.findall(header + definition))
        glosses.append(" ".join(word for word in words if word not in ENGLISH_STOP_WORDS))
    keys, rows = hash_headwords(list(senses_by_word))
    return SenseInventory(
        keys=keys,
        sense_ids=sense_ids[rows],
        concept_ids=_number_items(concept_lists)[1],
        glosses=tokenize(glosses),
    )


def _rank_senses(database: _Database) -> dict[str, list[_SynsetId]]:
    """Each word form's top senses. Nouns rank above other words, and lemmas above inflections."""
    entries: list[tuple[float, str, _SynsetId]] = []  # (priority, word form, synset)
    for lemma in database.read_lemmas():
        for rank, synset in enumerate(lemma.synsets[:_MAX_SENSES_PER_WORD]):
            priority = (lemma.tagged_count + 0.5) / (1 + 2 * rank) * (1 + (synset[0] == "noun"))
            entries.append((priority, lemma.spelling, synset))
            forms = lemma.regular_forms + lemma.irregular_forms
            entries += [(priority / 2, form, synset) for form in forms]
    entries.sort(key=lambda entry: -entry[0])
    senses_by_word: dict[str, list[_SynsetId]] = {}
    for _, word, synset in entries:
        senses = senses_by_word.setdefault(word, [])
        if len(senses) < _MAX_SENSES_PER_WORD and synset not in senses:
            senses.append(synset)
    return senses_by_word


def _number_items(lists: Iterable[Iterable[_SynsetId]]) -> tuple[list[_SynsetId], np.ndarray]:
    """The distinct items, and each list as a row of their ids, which start at 1."""
    ids: dict[_SynsetId, int] = {}
    rows = [[ids.setdefault(item, len(ids) + 1) for item in items] for items in lists]
    lengths = np.fromiter(map(len, rows), np.int64)
    flat_ids = np.fromiter(chain.from_iterable(rows), np.int64)
    return list(ids), pad_ids(flat_ids, compute_offsets(lengths), int(lengths.max(initial=1)))
