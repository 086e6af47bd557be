import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from textweave import TextClassifier, TextweaveError, load
from textweave.dataset import sharding

TEXTS = ["red apple fruit", "green apple pie", "fast car engine", "slow car wheel"]


@pytest.mark.parametrize(
    "column", [tuple, np.array, pd.Series, pl.Series, pa.array, lambda x: pa.chunked_array([x])]
)
def test_fit_accepts_any_column_type(column):
    model = TextClassifier().fit(column(TEXTS), column(["a", "a", "b", "b"]))
    assert model.predict(column(["apple", "car"])).tolist() == ["a", "b"]


@pytest.mark.parametrize(
    "pair", [("NA", "null"), ("01", "1"), (-1, 7), (True, False), (0.5, 2.0), ("z", 1)]
)
def test_predict_preserves_label_types(pair, tmp_path):
    labels = [pair[0], pair[0], pair[1], pair[1]]
    TextClassifier().fit(TEXTS, labels).save(tmp_path / "model")
    actual = load(tmp_path / "model").predict(TEXTS).tolist()
    assert [(x, type(x)) for x in actual] == [(x, type(x)) for x in labels]


def test_single_row_class_is_predictable(corpus):
    texts = [*corpus.texts[:20], *corpus.texts[80:100], "zebra giraffe lion"]
    model = TextClassifier().fit(texts, ["z"] * 20 + ["a"] * 20 + ["m"])
    assert model.predict(["zebra giraffe lion"]).tolist() == ["m"]


def test_fit_accepts_empty_label_lists(corpus):
    labels = [[label] if label in ("email", "xml") else [] for label in corpus.labels]
    model = TextClassifier().fit(corpus.texts, labels)
    assert model.predict([corpus.texts[0], corpus.texts[80]]) == [[], ["email"]]


def test_default_options_classify_chinese_text():
    texts = ["物流很快，质量很好", "非常满意，很好用", "质量太差，退货", "太差了，不满意"]
    model = TextClassifier().fit(texts, ["好", "好", "差", "差"])
    assert model.predict(["很好", "太差"]).tolist() == ["好", "差"]


def test_character_ngrams_classify_an_unseen_word():
    texts, labels = TEXTS * 2, ["a", "a", "b", "b"] * 2
    assert TextClassifier().fit(texts, labels).predict(["apples", "engines"]).tolist() == ["a", "b"]
    plain = TextClassifier(options={"pieces": False}).fit(texts, labels)
    assert plain.predict_proba(["engines"]).tolist() == [[0.5, 0.5]]


@pytest.mark.parametrize(
    ("option", "key"), [("words", "words"), ("pairs", "pairs"), ("pieces", "subwords")]
)
def test_disabled_channel_has_no_coefficients(corpus, classifier, option, key):
    options = {option: False} | ({"pieces": False} if option == "words" else {})
    ablated = TextClassifier(options=options).fit(corpus.texts, corpus.labels)
    assert ablated.score(corpus.test_texts, corpus.test_labels) > 0.7
    assert not ablated.pipeline_.predictor.to_state()["coefficients"][key].any()
    assert classifier.pipeline_.predictor.to_state()["coefficients"][key].any()


@pytest.mark.parametrize(
    "options",
    [
        {"graph": False},
        {"label_edges": False},
        {"weighting": "tfiwf"},
        {"lead": 0},
        {"max_weights": 8000},
    ],
)
def test_option_changes_the_model_and_still_learns(corpus, classifier, options):
    model = TextClassifier(options=options).fit(corpus.texts, corpus.labels)
    assert model.score(corpus.test_texts, corpus.test_labels) > 0.7
    assert not np.allclose(*(x.predict_proba(corpus.test_texts) for x in (model, classifier)))


def test_tune_off_fits_one_candidate(corpus, classifier):
    untuned = TextClassifier(options={"tune": False}).fit(corpus.texts, corpus.labels)
    assert len(untuned.history_) == 1 < len(classifier.history_)


def test_many_shards_agree_with_one(corpus, monkeypatch):
    def fit_classifier():
        model = TextClassifier(options={"tolerance": 1e-7, "graph": False, "tune": False})
        return model.fit(corpus.texts, corpus.labels).predict_proba(corpus.test_texts)

    expected = fit_classifier()
    monkeypatch.setattr(sharding, "MAX_SHARD_ROWS", 50)
    np.testing.assert_allclose(fit_classifier(), expected, atol=0.01)


def test_thread_count_does_not_change_the_model(corpus):
    models = [TextClassifier(n_jobs=jobs).fit(corpus.texts, corpus.labels) for jobs in (1, 3)]
    np.testing.assert_array_equal(*(model.predict_proba(corpus.test_texts) for model in models))


def test_validation_set_is_scored_and_not_learned(corpus):
    validation = (corpus.test_texts, corpus.test_labels)
    model = TextClassifier(options={"tune": False}).fit(
        corpus.texts, corpus.labels, validation=validation, baseline=True
    )
    assert model.validation_scores_["rows"] == model.baseline_scores_["rows"] == len(validation[0])
    assert model.validation_scores_["accuracy"] == pytest.approx(model.score(*validation), abs=0.02)
    assert model.validation_scores_["accuracy"] < 0.99


def test_balanced_weights_favor_the_rare_class(corpus):
    def compute_mean_probability(class_weight):
        model = TextClassifier(class_weight=class_weight).fit(
            corpus.texts[:246], corpus.labels[:246]
        )
        return model.predict_proba(corpus.test_texts[90:])[:, 3].mean()

    assert compute_mean_probability("balanced") > compute_mean_probability(None)


@pytest.mark.parametrize(
    ("texts", "labels", "message"),
    [
        ("one text", ["a"], "not one str"),
        (TEXTS, ["a"] * 4, "at least 2 classes.*4 labeled rows"),
        (TEXTS, [None] * 4, "None of the 4 rows"),
        (TEXTS, ["a", "b"], "4 texts but 2 labels"),
        (TEXTS * 5, list(range(20)), "20 classes in 20 rows"),
        (TEXTS, 2 * np.eye(4), "column 0 contains 2.0"),
        ([["a"], "b"], ["a", "b"], "Row 1 of texts"),
        (["", " ", "", ""], ["a", "a", "b", "b"], "no words"),
    ],
)
def test_fit_raises_on_invalid_input(texts, labels, message):
    with pytest.raises(TextweaveError, match=message):
        TextClassifier().fit(texts, labels)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"model": "wave"}, "Choose from: weave, .*tfidf-svm"),
        ({"options": {"cots": 1}}, "Choose from: .*words, pairs"),
        ({"options": {"cost": -1}}, "cost must be a number from 0.0001 to 100; got -1"),
        ({"options": {"window": 2.5}}, "an integer"),
        ({"model": "tfidf-lr", "encoder": "x"}, "takes no encoder"),
    ],
)
def test_fit_raises_on_invalid_parameters(arguments, message):
    with pytest.raises(TextweaveError, match=message):
        TextClassifier(**arguments).fit(TEXTS, ["a", "a", "b", "b"])
