import numpy as np
import pytest

from textweave import TextClassifier, load
from textweave.models.weave.label_propagation import compute_initial_distribution


def create_disjoint_corpus(row_count=600):
    """Three classes with 100 words each, so that a few labeled texts cover few of the words."""
    rng = np.random.default_rng(0)
    words = ["".join(letters) for letters in rng.choice(list("abcdefghijklmnop"), (300, 6))]
    labels = [row % 3 for row in range(row_count)]
    return [" ".join(rng.choice(words[label::3], 4)) for label in labels], labels


def test_unlabeled_text_generalizes_to_words_outside_the_labeled_texts(tmp_path):
    texts, labels = create_disjoint_corpus()
    supervised = TextClassifier().fit(texts[:9], labels[:9])
    semi_supervised = TextClassifier().fit(texts[:9], labels[:9], unlabeled=texts[9:500])
    assert supervised.score(texts[500:], labels[500:]) < 0.75
    assert semi_supervised.score(texts[500:], labels[500:]) > 0.95
    assert np.mean(semi_supervised.transduction_ == labels[9:500]) > 0.95
    semi_supervised.save(tmp_path / "model")
    probabilities = load(tmp_path / "model").predict_proba(texts[500:])
    np.testing.assert_array_equal(probabilities, semi_supervised.predict_proba(texts[500:]))


def test_missing_labels_give_the_same_model_as_the_unlabeled_parameter():
    texts, labels = create_disjoint_corpus(300)
    expected = TextClassifier().fit(texts[:9], labels[:9], unlabeled=texts[9:])
    actual = TextClassifier().fit(texts, labels[:9] + [None] * 291)
    np.testing.assert_array_equal(actual.predict_proba(texts), expected.predict_proba(texts))


def test_propagation_supports_multilabel_targets():
    texts, labels = create_disjoint_corpus()
    label_lists = [[label, "low"] if label < 2 else [label] for label in labels]
    classifier = TextClassifier().fit(texts[:18], label_lists[:18], unlabeled=texts[18:500])
    assert classifier.history_[-1]["spread"]
    assert classifier.score(texts[500:], label_lists[500:]) > 0.8


@pytest.mark.parametrize("with_encoder", [False, True])
def test_held_out_labels_do_not_leak_into_graph_or_encoder(corpus, tiny_encoder, with_encoder):
    labels = np.random.default_rng(0).permutation(80) % 2
    encoder, options = (tiny_encoder, {"tuning_epochs": 12}) if with_encoder else (None, None)
    classifier = TextClassifier(encoder=encoder, options=options)
    classifier.fit(corpus.texts[::4], labels, unlabeled=corpus.test_texts)
    assert classifier.score(corpus.texts[::4], labels) > 0.9
    assert classifier.validation_scores_["rows"] == 80
    assert classifier.validation_scores_["accuracy"] < 0.66


@pytest.mark.parametrize(
    ("class_counts", "expected"), [([89, 9], [0.5, 0.5]), ([9, 9], [0.9, 0.1])]
)
def test_initial_distribution_applies_the_class_prior_once(class_counts, expected):
    scores = np.repeat(np.eye(2, dtype=np.float32) * 0.2, [90, 10], axis=0)
    scores[0] = 0
    distribution = compute_initial_distribution(scores, np.array(class_counts))
    assert distribution[0] == pytest.approx(expected, abs=0.02)


def test_propagation_is_a_validated_candidate_with_many_labels(corpus):
    classifier = TextClassifier().fit(corpus.texts, corpus.labels, unlabeled=corpus.test_texts * 3)
    assert {record["spread"] for record in classifier.history_} == {False, True}


def test_fit_accepts_one_labeled_row_per_class():
    texts, _ = create_disjoint_corpus(200)
    classifier = TextClassifier().fit(texts[:12], range(12), unlabeled=texts[12:])
    assert classifier.classes_.tolist() == list(range(12))


def test_propagation_is_disabled_if_a_labeled_row_has_no_class():
    texts, labels = create_disjoint_corpus()
    label_lists = [[label] if label else [] for label in labels]
    classifier = TextClassifier().fit(texts[:30], label_lists[:30], unlabeled=texts[30:500])
    assert not any(record["spread"] for record in classifier.history_)
    assert [] in classifier.predict(texts[500:])
