import pytest
from sklearn.metrics.pairwise import paired_cosine_distances

from textweave import (
    TextClassifier,
)
from textweave.io.readers.word_vectors import read_word_vectors


def test_word_vectors_are_read_from_file(create_classifier, corpus, tmp_path):
    path = tmp_path / "vectors.txt"
    path.write_text("2 3\nThe 1 2 3\nlogger 4 5 6.5\n")
    assert read_word_vectors(path, ["logger", "x", "the"]).tolist() == [
        [4, 5, 6.5],
        [0, 0, 0],
        [1, 2, 3],
    ]
    model = create_classifier("leam", vectors=str(path), epochs=1).fit(corpus.texts, corpus.labels)
    assert model.pipeline_.predictor.embed_texts(["the logger"]).shape == (1, 3)


@pytest.mark.parametrize("name", ["bilstm", "leam", "wordnet-gcn"])
def test_one_epoch_preserves_word_vector_directions(name, corpus, thesaurus):
    def fit_word_vectors(**options):
        options |= {"epochs": 1, "patience": 1} | ({"thesaurus": thesaurus} if "-" in name else {})
        model = TextClassifier(name, options=options).fit(corpus.texts, corpus.labels)
        return model.pipeline_.predictor.weights["embedding.weight"]

    start, trained = fit_word_vectors(learning_rate=1e-9), fit_word_vectors()
    assert paired_cosine_distances(start, trained).max() < 0.005
