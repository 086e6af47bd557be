"""`TextClassifier` follows scikit-learn's conventions, and works in its tools."""

import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.base import clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_val_score, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MultiLabelBinarizer
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from textweave import TextClassifier, TextweaveError, load


def test_pipeline_and_grid_search(corpus, classifier):
    pipeline = make_pipeline(FunctionTransformer(), clone(classifier))
    assert cross_val_score(pipeline, corpus.texts, corpus.labels, cv=2).min() > 0.7
    search = GridSearchCV(TextClassifier(), {"options__cost": [0.0001, 0.5]}, cv=2)
    assert search.fit(X=corpus.texts, y=corpus.labels).best_estimator_.options.keys() == {"cost"}
    assert len(set(search.cv_results_["mean_test_score"])) == 2


def test_tags_and_fitted_state(classifier):
    tags = get_tags(classifier)
    assert is_classifier(classifier)
    assert tags.input_tags.string and tags.classifier_tags.multi_label and tags.transformer_tags
    check_is_fitted(classifier)
    for method in ("predict", "predict_proba", "decision_function", "transform"):
        with pytest.raises(NotFittedError):
            getattr(clone(classifier), method)(["a"])


@pytest.mark.parametrize(
    "parameters",
    [{"model": "wave"}, {"options": 3}, {"class_weight": "even"}, {"random_state": -1}],
)
def test_parameters_are_validated_only_in_fit(corpus, parameters):
    classifier = clone(TextClassifier().set_params(**parameters))
    assert parameters.items() <= classifier.get_params().items()
    assert repr(classifier).startswith("TextClassifier(")
    with pytest.raises(TextweaveError, match=next(iter(parameters))):
        classifier.fit(corpus.texts, corpus.labels)


def test_decision_function_agrees_with_predict(corpus, classifier):
    scores = classifier.decision_function(corpus.test_texts)
    assert (
        classifier.classes_[scores.argmax(axis=1)] == classifier.predict(corpus.test_texts)
    ).all()
    labels = [label == "xml" for label in corpus.labels]
    for class_weight in (None, {True: 30}):
        binary = TextClassifier(class_weight=class_weight).fit(corpus.texts, labels)
        assert (
            (binary.decision_function(corpus.test_texts) > 0) == binary.predict(corpus.test_texts)
        ).all()
    assert cross_val_score(binary, corpus.texts, labels, scoring="roc_auc", cv=2).min() > 0.9
    calibrated = CalibratedClassifierCV(TextClassifier(), cv=2).fit(corpus.texts, corpus.labels)
    assert calibrated.score(corpus.test_texts, corpus.test_labels) > 0.8


def test_transform_feeds_another_estimator(corpus, classifier):
    pipeline = make_pipeline(TextClassifier(), LogisticRegression()).fit(
        corpus.texts, corpus.labels
    )
    assert pipeline.score(corpus.test_texts, corpus.test_labels) > 0.8
    assert classifier.transform(["a", "b"]).shape == (2, len(classifier.get_feature_names_out()))


@pytest.mark.parametrize("name", ["weave", "tfidf-svm", "fasttext"])
def test_sample_weight_decides_between_conflicting_labels(create_classifier, corpus, name):
    texts = corpus.texts * 2
    labels = corpus.labels + corpus.labels[80:] + corpus.labels[:80]
    for weights, expected in (([1, 0.01], labels[:320]), ([0.01, 1], labels[320:])):
        classifier = create_classifier(name).fit(
            texts, labels, sample_weight=np.repeat(weights, 320)
        )
        assert classifier.score(corpus.texts, expected) > 0.8


def test_zero_sample_weight_equals_removing_the_row(corpus, classifier):
    texts, labels = [*corpus.texts, "logger level"], [*corpus.labels, "other"]
    weighted = TextClassifier().fit(texts, labels, sample_weight=[1] * 320 + [0])
    np.testing.assert_array_equal(*(x.predict_proba(texts) for x in (weighted, classifier)))
    for weights in ([1], [-1] * 321, [np.nan] * 321):
        with pytest.raises(TextweaveError, match="sample_weight"):
            weighted.fit(texts, labels, sample_weight=weights)


def test_class_weight_dictionary_moves_the_decision_and_is_saved(corpus, classifier, tmp_path):
    weighted = TextClassifier(class_weight={"xml": 50}).fit(corpus.texts, corpus.labels)
    counts = [np.sum(x.predict(corpus.test_texts) == "xml") for x in (weighted, classifier)]
    assert counts[0] > counts[1] + 5
    weighted.save(tmp_path / "model")
    assert load(tmp_path / "model").class_weight == {"xml": 50}
    with pytest.raises(TextweaveError, match="class_weight. has labels.*'spam'"):
        TextClassifier(class_weight={"spam": 2}).fit(corpus.texts, corpus.labels)


def test_metadata_routing_passes_groups_and_weights(corpus, monkeypatch):
    received, fit = [], TextClassifier.fit
    with sklearn.config_context(enable_metadata_routing=True):
        classifier = TextClassifier().set_fit_request(groups=True, sample_weight=True)
        classifier.set_score_request(sample_weight=False)
        monkeypatch.setattr(
            TextClassifier,
            "fit",
            lambda *args, **kwargs: received.append(kwargs) or fit(*args, **kwargs),
        )
        metadata = {"groups": np.arange(320) % 8, "sample_weight": np.ones(320)}
        cross_validate(classifier, corpus.texts, corpus.labels, cv=GroupKFold(2), params=metadata)
    assert [(len(set(x["groups"])), len(x["sample_weight"])) for x in received] == [(4, 160)] * 2


@pytest.mark.parametrize("create_matrix", [np.array, pd.DataFrame])
def test_multilabel_cross_validation_on_an_indicator_matrix(multilabel_corpus, create_matrix):
    matrix = create_matrix(MultiLabelBinarizer().fit_transform(multilabel_corpus.labels))
    folds = KFold(2, shuffle=True, random_state=0)
    for scoring in (None, "f1_micro"):
        scores = cross_val_score(
            TextClassifier(),
            multilabel_corpus.texts,
            matrix,
            cv=folds,
            scoring=scoring,
            error_score="raise",
        )
        assert scores.min() > 0.7


def test_multilabel_cross_validation_on_lists(multilabel_corpus):
    folds = KFold(2, shuffle=True, random_state=0)
    assert cross_val_score(TextClassifier(), *multilabel_corpus[:2], cv=folds).min() > 0.7


def test_outputs_follow_the_columns_of_an_indicator_frame(corpus, tmp_path):
    names = ["xml", "unused", "email", "logging", "asyncio"]
    frame = pd.DataFrame({name: [int(x == name) for x in corpus.labels] for name in names})
    TextClassifier().fit(corpus.texts, frame).save(tmp_path / "model")
    classifier = load(tmp_path / "model")
    assert classifier.classes_.tolist() == names
    assert f1_score(frame, classifier.predict(corpus.texts), average="micro") > 0.95
    assert classifier.predict(["the xml element"], min_confidence=0.5).tolist() == [[1, 0, 0, 0, 0]]
    assert classifier.predict_proba(["the xml element"]).round().tolist() == [[1, 0, 0, 0, 0]]


@pytest.mark.parametrize("name", ["weave", "tfidf-svm", "textgcn", "weave+encoder"])
def test_pickle_and_memory_mapped_joblib(create_classifier, corpus, tmp_path, name):
    classifier = create_classifier(name).fit(corpus.texts, corpus.labels)
    expected = classifier.predict_proba(corpus.test_texts)
    joblib.dump(classifier, tmp_path / "model.joblib")
    for copy in (
        joblib.load(tmp_path / "model.joblib", "r"),
        pickle.loads(pickle.dumps(classifier)),
    ):
        np.testing.assert_allclose(copy.predict_proba(corpus.test_texts), expected, atol=1e-6)
