"""Senses, from the files of a small WordNet to a saved model."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from textweave import TextClassifier, load
from textweave.io.readers.thesaurus import read_senses
from textweave.nn.networks.wordnet import SenseEmbedding
from textweave.runtime.errors import ModelFileError
from textweave.serialization.checks import check_senses
from textweave.text.senses import Senses
from textweave.text.tokenizer import tokenize
from textweave.text.vocabulary import Vocabulary

LINE_BYTES = 100
ANIMALS, TOOLS = ["dog", "cat", "horse"], ["hammer", "saw", "drill"]
SYNSETS = [  # (lemma, lexicographer class, hypernym's index, gloss)
    ("entity", 3, None, "anything"),
    ("beast", 5, 0, "creature"),
    ("tool", 6, 0, "implement"),
    *((lemma, 5, 1, "creature") for lemma in [*ANIMALS, "okapi"]),
    *((lemma, 6, 2, "implement") for lemma in [*TOOLS, "adze"]),
    ("mouse", 5, 1, 'prey of the cat; "a dog saw a mouse"'),
    ("mouse", 6, 2, "implement"),
    ("cycle", 7, 14, "loop"),
    ("loop", 7, 13, "cycle"),
]


@pytest.fixture
def wordnet(tmp_path):
    (directory := tmp_path / "wordnet").mkdir()
    for name in ("noun", "verb", "adj", "adv"):
        for file_name in (f"data.{name}", f"index.{name}", f"{name}.exc"):
            (directory / file_name).touch()
    data, offsets = "", {}
    for lemma, lexicographer_class, parent, gloss in SYNSETS:
        offset = f"{len(data):08}"
        offsets.setdefault(lemma, []).append(offset)
        pointers = "000" if parent is None else f"001 @ {parent * LINE_BYTES:08} n 0000"
        line = f"{offset} {lexicographer_class:02} n 01 {lemma} 0 {pointers} | {gloss}"
        data += line.ljust(LINE_BYTES - 1) + "\n"
    (directory / "data.noun").write_bytes(data.encode())
    (directory / "index.noun").write_text(
        "".join(f"{lemma} n {len(x)} 0 {len(x)} 1 {' '.join(x)}\n" for lemma, x in offsets.items())
    )
    (directory / "noun.exc").write_text("mice mouse\n")
    return directory


@pytest.fixture
def vocabulary():
    return Vocabulary.from_corpus(tokenize(ANIMALS + TOOLS), 1, 10)


@pytest.fixture
def senses(wordnet, vocabulary, monkeypatch):
    monkeypatch.setattr("textweave.text.senses._MAX_CONCEPT_COVERAGE", 0.5)
    return Senses.from_inventory(read_senses(str(wordnet)), vocabulary)


def find_sense_ids(senses, text):
    corpus = tokenize([text])
    return senses.find_sense_ids(corpus.words.keys)[corpus.ids].astype(np.int64)


def test_sense_vectors_match_the_equation(senses, vocabulary):
    vectors = torch.randn(6, 4, generator=torch.Generator().manual_seed(0))
    by_word = dict(zip(vocabulary.words.strings, vectors, strict=True))
    layer = SenseEmbedding(senses, 4)
    layer.initialize_concepts(vocabulary.words.keys, vectors.numpy())
    assert senses.concept_count == 4  # Two classes and two hypernyms; the root is too general.
    direction = sum(by_word[word] - vectors.mean(0) for word in ANIMALS)
    animal = 0.4 * 2 * 6 * direction / direction.norm() / 2**0.5  # Two concepts, each of norm 6
    tool = -animal
    mouse = 2 / 3 * (animal + by_word["cat"]) + 1 / 3 * tool
    zero = torch.zeros(4)
    assert_close(
        layer(find_sense_ids(senses, "okapis adze dog mice loop xyzzy"), vectors),
        torch.stack([animal, tool, animal + by_word["dog"], mouse, zero, zero]),
    )


@pytest.mark.parametrize("field", ["sense_ids", "concept_ids", "gloss_word_ids"])
def test_check_raises_on_id_out_of_range(senses, field):
    check_senses(senses, 6)
    ids = np.full(getattr(senses, field).shape, 60_000, np.uint16)
    with pytest.raises(ModelFileError, match="out of range"):
        check_senses(replace(senses, **{field: ids}), 6)


@pytest.mark.parametrize("name", ["wordnet-gcn", "wordnet-bilstm-gcn"])
def test_saved_model_classifies_unseen_hyponyms_without_wordnet(name, wordnet, tmp_path):
    options = {"thesaurus": str(wordnet), "hidden": 16, "vector_size": 8, "epochs": 4}
    classifier = TextClassifier(name, options=options | {"learning_rate": 0.02})
    texts = [f"{word} {number}" for word in ANIMALS + TOOLS for number in range(8)]
    classifier.fit(texts, ["animal"] * 24 + ["tool"] * 24).save(tmp_path / "model")
    shutil.rmtree(wordnet)
    predictions = load(tmp_path / "model").predict(["okapi 1", "adze 1", "okapis 2", "adzes 2"])
    assert predictions.tolist() == ["animal", "tool"] * 2


def test_vocabulary_outside_wordnet_has_no_concepts(wordnet):
    vocabulary = Vocabulary.from_corpus(tokenize(["xyzzy plugh"]), 1, 10)
    senses = Senses.from_inventory(read_senses(str(wordnet)), vocabulary)
    check_senses(senses, 2)
    layer = SenseEmbedding(senses, 3)
    layer.initialize_concepts(vocabulary.words.keys, np.ones((2, 3), np.float32))
    assert not layer(find_sense_ids(senses, "dog xyzzy"), torch.ones(2, 3)).any()
