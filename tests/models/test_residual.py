import numpy as np
import pytest

from textweave import TextClassifier
from textweave.dataset.dataset import Dataset
from textweave.dataset.labels import encode_labels
from textweave.models.residual import select_linear_weight


def test_scores_are_the_sum_of_the_network_and_a_linear_model(create_classifier, corpus):
    validation = corpus.test_texts[::2], corpus.test_labels[::2]
    combined, network, linear = (
        classifier.fit(corpus.texts, corpus.labels, validation=validation).pipeline_.predictor
        for classifier in (
            create_classifier("hgcnla", epochs=5),
            create_classifier("hgcnla", epochs=5, residual=False),
            TextClassifier(options={"graph": False}),
        )
    )
    texts = corpus.test_texts[1::2]
    linear_scores = combined.linear_weight * linear.decision_function(texts).scores
    np.testing.assert_allclose(
        combined.decision_function(texts).scores,
        network.decision_function(texts).scores + linear_scores,
        atol=1e-5,
    )


def test_unseen_word_is_classified_by_its_character_ngrams(create_classifier):
    texts = [f"{stem}{suffix} now" for stem in ("refund", "deliver") for suffix in "abcdefghijkl"]
    labels = ["billing"] * 12 + ["shipping"] * 12
    classifier = create_classifier("hgcnla", epochs=5).fit(texts, labels)
    assert classifier.predict(["refunding", "delivering"]).tolist() == ["billing", "shipping"]


def test_transductive_scores_include_the_linear_path(create_classifier, corpus):
    accuracies = [
        np.mean(
            create_classifier("hgcnla", epochs=1, learning_rate=1e-6, residual=residual)
            .fit(corpus.texts, corpus.labels, unlabeled=corpus.test_texts)
            .transduction_
            == np.array(corpus.test_labels)
        )
        for residual in (False, True)
    ]
    assert accuracies[0] < accuracies[1] > 0.8


@pytest.mark.parametrize("scale", [0.01, 100.0])
def test_linear_weight_compensates_for_the_scale_of_its_scores(scale):
    rng = np.random.default_rng(0)
    targets = encode_labels(rng.integers(3, size=3000).tolist(), [0, 1, 2])
    # Two independent observations of equal precision, whose optimal weights are equal
    first, second = (targets.to_matrix() + rng.normal(size=(2, 3000, 3))).astype(np.float32)
    weight, _ = select_linear_weight(
        first, scale * second, Dataset.from_targets([""] * 3000, targets)
    )
    assert weight * scale == pytest.approx(1, rel=0.15)
