import numpy as np
import pytest

from textweave import (
    load,
)


def test_saved_hgcnla_has_no_array_with_a_row_per_text(create_classifier, corpus, tmp_path):
    classifier = create_classifier("hgcnla", epochs=2).fit(corpus.texts, corpus.labels)
    classifier.save(tmp_path / "model")
    loaded = load(tmp_path / "model")
    predictor = loaded.pipeline_.predictor
    prototypes, weights = predictor.spec.matrix, predictor.weights
    assert 0 < prototypes.row_count <= len(corpus.texts) // 8
    assert (
        len(weights["document_inputs"]) == len(weights["document_outputs"]) == prototypes.row_count
    )
    expected = prototypes.to_scipy(predictor.spec.vocabulary_size) @ weights["word_inputs"]
    np.testing.assert_allclose(weights["document_inputs"], expected, atol=1e-5)
    np.testing.assert_array_equal(
        loaded.predict_proba(corpus.test_texts), classifier.predict_proba(corpus.test_texts)
    )


@pytest.mark.parametrize(("name", "options"), [("hgcnla", {"epochs": 2}), ("weave+encoder", {})])
def test_copies_of_two_texts_give_a_model_without_prototypes(
    create_classifier, corpus, tmp_path, name, options
):
    texts, labels = [corpus.texts[0], corpus.texts[-1]], ["first", "last"]
    create_classifier(name, **options).fit(texts * 20, labels * 20).save(tmp_path / "model")
    loaded = load(tmp_path / "model")
    predictor = loaded.pipeline_.predictor
    if name == "hgcnla":
        assert predictor.spec.matrix is None
        assert len(predictor.weights["document_outputs"]) == 0
    else:
        assert len(predictor.vectorizer.encoder_features.landmarks) == 0
    assert np.isfinite(loaded.predict_proba(texts)).all()
