"""Validation scores and warnings of a fitted classifier."""

import numpy as np
import pytest

from textweave import TextClassifier, load, write_table


@pytest.mark.parametrize("model", ["weave", "tfidf-svm"])
def test_validation_on_duplicated_random_labels_is_at_chance(corpus, model):
    labels = np.random.default_rng(0).integers(0, 2, len(corpus.texts)).tolist()
    classifier = TextClassifier(model).fit(corpus.texts * 3, labels * 3)
    assert 0.4 < classifier.validation_scores_["accuracy"] < 0.6
    assert classifier.predict_proba(corpus.test_texts).max(axis=1).mean() < 0.6


def test_fit_warns_of_classes_that_validation_never_predicted(corpus, caplog):
    TextClassifier().fit(corpus.texts, corpus.labels)
    assert "never predicted" not in caplog.text
    labels = corpus.labels.copy()
    labels[::110] = ["scattered"] * 3
    labels[1:13] = [f"singleton{index:02}" for index in range(12)]
    TextClassifier().fit(corpus.texts, labels)
    assert "never predicted 'scattered'. Label more rows" in caplog.text
    assert "'singleton09' and 2 more (no held-out row)" in caplog.text
    assert "class_weight" in caplog.text


@pytest.mark.parametrize("name", ["weave", "tfidf-svm", "fasttext"])
def test_single_group_gives_no_score(create_classifier, corpus, name, tmp_path, caplog):
    classifier = create_classifier(name)
    classifier.fit(corpus.texts, corpus.labels, groups=[1] * len(corpus.texts), baseline=True)
    assert "same `groups` value" in caplog.text
    assert "class_weight" not in caplog.text
    classifier.save(tmp_path / "model")
    expected = {"accuracy": np.nan, "macro_f1": np.nan, "micro_f1": np.nan, "rows": 0}
    np.testing.assert_equal(classifier.baseline_scores_, expected)
    np.testing.assert_equal(load(tmp_path / "model").validation_scores_, expected)
    caplog.clear()
    assert classifier.confidence_for(0.9) == 1
    assert "no validation predictions" in caplog.text
    assert "`groups`" in caplog.text


def test_one_row_for_each_class_is_not_attributed_to_groups(caplog):
    TextClassifier().fit(["good film", "bad plot"], ["positive", "negative"])
    assert "every class has only one row" in caplog.text
    assert "groups" not in caplog.text


def test_train_names_the_group_flag_if_no_row_is_held_out(run_cli, corpus, tmp_path):
    columns = {"text": corpus.texts, "label": corpus.labels, "team": corpus.labels}
    write_table(path := tmp_path / "data.csv", columns)
    output = run_cli("train", path, "-o", tmp_path / "model", "--group", "team")
    assert output.out.startswith("No validation score")
    assert "--group" in output.err
    assert "--balanced" not in output.err
