import shutil
from pathlib import Path

import pytest
from network_support import (
    create_training,
)

from textweave import (
    load,
)


@pytest.mark.parametrize("name", ["weave", "wordnet-gcn", "wordnet-bilstm-gcn"])
def test_saved_synonyms_classify_unseen_word_without_thesaurus(
    create_classifier, corpus, thesaurus, tmp_path, name
):
    thesaurus_copy = shutil.copy(thesaurus, tmp_path)
    create_classifier(name, synonyms=True, thesaurus=thesaurus_copy).fit(
        corpus.texts, corpus.labels
    ).save(tmp_path / "model")
    Path(thesaurus_copy).unlink()
    assert load(tmp_path / "model").predict(["recorder"]).tolist() == ["logging"]


@pytest.mark.parametrize(("synonyms", "expected"), [(True, {"logger", "handler"}), (False, set())])
def test_synonyms_link_unseen_word_to_known_words(corpus, thesaurus, synonyms, expected):
    network = create_training("wordnet-gcn", corpus, synonyms=synonyms, thesaurus=thesaurus).network
    (node_ids,) = network.preprocess_texts(["recorder"])
    assert set(network.spec.vocabulary.words.take(node_ids[node_ids > 0] - 1).strings) == expected
