"""Calibration, thresholds and class weights."""

import numpy as np
import pytest
from scipy.stats import norm
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

from textweave import TextClassifier, load
from textweave.dataset.labels import encode_labels
from textweave.dataset.targets import Targets
from textweave.metrics.calibration import (
    ClassScores,
    compute_calibration_error,
    create_identity_calibration,
    fit_calibration,
    predict_cross_fitted,
)
from textweave.metrics.losses import fit_platt_scaling, sigmoid, softmax


def test_multilabel_calibration_matches_logistic_regression_and_the_optimal_threshold():
    generator = np.random.default_rng(0)
    scores = generator.standard_normal((5000, 4)).astype(np.float32)
    matrix = generator.random(scores.shape) < sigmoid(1.5 * scores - 2)
    targets = Targets.from_matrix(matrix, [*range(4)], True)
    reference = LogisticRegression(alpha=1e-6).fit(scores.reshape(-1, 1), matrix.ravel())
    assert fit_platt_scaling(scores, targets) == pytest.approx(
        (reference.coef_[0, 0], reference.intercept_[0]), abs=0.02
    )
    thresholds = fit_calibration(
        create_identity_calibration(targets.count_classes(), 5000, 2000, True), scores, targets
    ).thresholds
    best_f1 = metrics.f1_score(matrix, sigmoid(1.5 * scores - 2) > thresholds, average="micro")
    assert thresholds == pytest.approx([best_f1 / 2] * 4, abs=0.08)  # Lipton et al. 2014


def test_calibration_error_matches_a_computed_example():
    confidence, correct = np.array([0.95, 0.95, 0.55, 0.55]), np.array([True, True, True, False])
    assert compute_calibration_error(confidence, correct) == pytest.approx(0.05)


def test_six_training_rows_give_moderate_probabilities():
    texts = ["red apple", "green pear", "ripe plum", "fast car", "slow bus", "old tram"]
    classifier = TextClassifier().fit(texts, ["fruit"] * 3 + ["vehicle"] * 3)
    assert 0.6 < classifier.predict_proba(["red apple"])[0, 0] < 0.9


def create_class_scores(margins):
    return ClassScores(np.column_stack([-margins, margins]) / 2, np.ones(len(margins), bool))


def calibrate_gaussians(common_count, rare_count, prior, class_weights):
    """The margin is N(-5, 1) in class 0 and N(-3, 1) in class 1, so the argmax is always 0."""
    labels = np.repeat([0, 1], [common_count, rare_count])
    margins = np.random.default_rng(0).normal(2 * labels - 5)
    initial = create_identity_calibration(np.array(prior), 1, 0, False)
    targets = encode_labels(labels.tolist(), [0, 1])
    return fit_calibration(
        initial, create_class_scores(margins).scores, targets, np.array(class_weights)
    )


@pytest.mark.parametrize("rare_count", [1000, 19_000])
@pytest.mark.parametrize("rare_weight", [3.0, 19.0])
def test_weighted_probabilities_equal_the_bayes_posterior(rare_count, rare_weight):
    calibration = calibrate_gaussians(19_000, rare_count, [0.95, 0.05], [1, rare_weight])
    margins = np.linspace(-7, -1, 13)
    expected = softmax(norm.logpdf(margins[:, None], [-5, -3]) + np.log([0.95, 0.05 * rare_weight]))
    assert calibration.predict_proba(create_class_scores(margins)) == pytest.approx(
        expected, abs=0.03
    )


@pytest.mark.parametrize("rare_count", [0, 1, 5])
def test_few_or_no_held_out_rare_rows_still_give_a_useful_boundary(rare_count):
    calibration = calibrate_gaussians(500, rare_count, [0.999, 0.001], [1.0, 999.0])
    predicted = calibration.predict_proba(create_class_scores(np.array([-4.8, -3.0]))).argmax(
        axis=1
    )
    assert predicted.tolist() == [0, 1]


def select_imbalanced_rows(corpus):
    """240 rows of three classes and 4 of the last; then the other 76 texts of the last."""
    return corpus.texts[:244], corpus.labels[:244], corpus.texts[244:], corpus.labels[-1]


@pytest.mark.parametrize("model", ["weave", "tfidf-svm", "fasttext"])
def test_balanced_weights_recall_a_rare_class(model, create_classifier, corpus, tmp_path):
    texts, labels, rare_texts, rare_label = select_imbalanced_rows(corpus)
    labels = ["rare" if label == rare_label else "usual" for label in labels]
    create_classifier(model).set_params(class_weight="balanced").fit(texts, labels).save(
        tmp_path / "model"
    )
    classifier = load(tmp_path / "model")
    recall = np.mean(classifier.predict(rare_texts) == "rare")
    false_positive_rate = np.mean(classifier.predict(corpus.test_texts[:90]) == "rare")
    assert recall > false_positive_rate + 0.15
    queries = ["", *rare_texts, *corpus.test_texts]
    probabilities = classifier.predict_proba(queries)
    assert (classifier.predict(queries) == classifier.classes_[probabilities.argmax(axis=1)]).all()
    assert classifier.predict([""])[0] == "usual"
    assert probabilities[0] == pytest.approx([0.5, 0.5], abs=0.01)


def test_balanced_weights_recall_a_rare_label_in_multi_label_data(multilabel_corpus):
    texts, labels, rare_texts, (rare_label, *_) = select_imbalanced_rows(multilabel_corpus)
    recalls = []
    for class_weight in (None, "balanced"):
        classifier = TextClassifier(class_weight=class_weight).fit(texts, labels)
        recalls.append(np.mean([rare_label in row for row in classifier.predict(rare_texts)]))
        assert rare_label not in classifier.predict([""])[0]
    assert recalls[1] > recalls[0] + 0.15


def test_cross_fitting_does_not_calibrate_a_row_on_its_own_group():
    scores = np.random.default_rng(0).standard_normal((40, 2)).astype(np.float32)
    labels, group_ids = scores.argmax(axis=1), np.arange(40) // 4
    initial = create_identity_calibration(np.array([20, 20]), 40, 0, False)
    original, flipped = (
        predict_cross_fitted(initial, scores, encode_labels(x.tolist(), [0, 1]), group_ids)[0]
        for x in (labels, labels ^ (group_ids == 0))
    )
    np.testing.assert_array_equal(original[:4], flipped[:4])
    assert not np.allclose(original[4:8], flipped[4:8])
