"""The threshold for a target precision holds on new rows."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import binomtest
from support import run_python

from textweave import TextClassifier, TextweaveError, evaluate, load
from textweave.metrics.precision import is_retained, select_threshold


def draw_predictions(generator, row_count):
    """Calibrated and uniform on [0.5, 1], so the precision at threshold t is (1 + t) / 2."""
    confidence = generator.uniform(0.5, 1, row_count).astype(np.float32)
    return confidence, generator.random(row_count) < confidence


@pytest.mark.parametrize("copy_count", [1, 5])
def test_precision_holds_in_nine_of_ten_draws_and_retains_rows(copy_count):
    generator, group_ids = np.random.default_rng(0), np.arange(1000).repeat(copy_count)
    thresholds = np.array(
        [
            select_threshold(
                *(x[group_ids] for x in draw_predictions(generator, 1000)), group_ids, 0.9
            )
            for _ in range(200)
        ]
    )
    assert np.mean(thresholds >= 0.8) >= 0.9
    assert np.median(thresholds) < 0.9  # Over half the coverage of the true threshold, 0.8


def test_testing_many_thresholds_does_not_certify_an_uninformative_confidence():
    generator = np.random.default_rng(0)
    thresholds = [
        select_threshold(
            generator.random(1000, np.float32), generator.random(1000) < 0.895, None, 0.9
        )
        for _ in range(200)
    ]
    assert np.mean(np.array(thresholds) < 1) <= 0.1


def test_every_precision_below_a_certified_one_is_certified():
    generator = np.random.default_rng(0)
    for _ in range(10):
        arguments = *draw_predictions(generator, 300), None
        certified = [select_threshold(*arguments, x / 1000) < 1 for x in range(800, 950, 5)]
        assert certified == sorted(certified, reverse=True)


def test_a_single_threshold_is_certified_up_to_the_clopper_pearson_bound(caplog):
    arguments = np.full(200, 0.75, np.float32), np.arange(200) < 180, None
    bound = binomtest(180, 200, alternative="greater").proportion_ci(0.95).low
    assert select_threshold(*arguments, bound - 1e-4) == 0.75
    assert select_threshold(*arguments, bound + 1e-4) == 1
    assert f"highest certifiable precision is {np.floor(1000 * bound) / 1000:g}." in caplog.text


def test_groups_reduce_the_sample_size_only_if_their_errors_are_correlated():
    confidence, correct = draw_predictions(np.random.default_rng(0), 2000)
    ungrouped = select_threshold(confidence, correct, None, 0.85)
    grouped = select_threshold(confidence, correct, np.arange(2000) // 10, 0.85)
    assert grouped == pytest.approx(ungrouped, abs=0.02)
    assert select_threshold(confidence, correct, np.zeros(2000, int), 0.85) == 1


def test_a_confident_error_does_not_reject_every_threshold():
    confidence = np.linspace(1, 0.5, 500, dtype=np.float32)
    assert select_threshold(confidence, np.arange(500) > 2, None, 0.95) == 0.5


def test_no_validation_rows_and_saturated_probabilities():
    assert select_threshold(np.zeros(0, np.float32), np.zeros(0, bool), np.zeros(0, int), 0.5) == 1
    saturated = np.ones(100, np.float32)
    assert is_retained(saturated, select_threshold(saturated, saturated > 0, None, 0.9)).all()
    assert not is_retained(saturated, select_threshold(saturated, saturated < 0, None, 0.9)).any()


def test_evaluate_scores_the_rows_that_predict_retains(run_cli, demo_directory, classifier, corpus):
    threshold = classifier.confidence_for(0.9)
    labels = classifier.predict(corpus.test_texts, min_confidence=threshold)
    correct = [a == b for a, b in zip(labels, corpus.test_labels, strict=True) if a is not None]
    arguments = demo_directory / "model", demo_directory / "test.csv"
    for flags in (("--precision", 0.9), ("--min-confidence", threshold)):
        scores = json.loads(run_cli("evaluate", *arguments, *flags, "--json").out)["selective"]
        assert (scores["min_confidence"], scores["coverage"]) == (threshold, len(correct) / 120)
        assert scores["precision"] == np.mean(correct)
        interval = binomtest(sum(correct), len(correct)).proportion_ci(method="wilson")
        assert scores["precision_interval"] == pytest.approx(interval, abs=1e-4)
    assert f"{np.mean(correct):.1%}" in run_cli("evaluate", *arguments, "--precision", 0.9).out
    stderr = run_cli("predict", *arguments, "--precision", 0.9).err
    assert f"keeps {scores['validation_coverage']:.1%} of the rows" in stderr
    assert f"Kept {len(correct)} of 120 rows" in stderr


def test_multi_label_precision_counts_labels_and_groups_them_by_row(multilabel_corpus, tmp_path):
    TextClassifier().fit(multilabel_corpus.texts, multilabel_corpus.labels).save(tmp_path / "model")
    classifier, texts = load(tmp_path / "model"), multilabel_corpus.test_texts
    group_sizes = np.bincount(classifier.pipeline_.validation.group_ids)
    assert len(group_sizes) <= 320 < group_sizes.sum()
    rows = classifier.predict(texts, min_confidence=classifier.confidence_for(0.9))
    pairs = zip(rows, multilabel_corpus.test_labels, strict=True)
    correct = [label in expected for row, expected in pairs for label in row or ()]
    scores = evaluate(classifier, texts, multilabel_corpus.test_labels, precision=0.9)["selective"]
    assert (scores["precision"], scores["rows"]) == (np.mean(correct), 120 - rows.count(None))


def test_an_uncertifiable_precision_retains_no_row_and_names_the_maximum(
    run_cli, demo_directory, classifier
):
    arguments = demo_directory / "model", demo_directory / "test.csv", "--precision", 0.999
    stderr = run_cli("predict", *arguments).err
    assert "Kept 0 of 120 rows" in stderr
    max_precision = float(re.search(r"certifiable precision is (0\.\d+)", stderr)[1])
    assert classifier.confidence_for(max_precision) < 1
    assert classifier.confidence_for(max_precision + 0.001) == 1
    assert (
        json.loads(run_cli("evaluate", *arguments, "--json").out)["selective"]["precision"] is None
    )


def test_validation_without_group_ids_gets_the_same_bound(classifier):
    validation = replace(classifier.pipeline_.validation, group_ids=None)
    assert validation.select_threshold(0.9) == classifier.confidence_for(0.9)


@pytest.mark.parametrize("arguments", [{"precision": 1}, {"precision": 0}, {"min_confidence": 2}])
def test_evaluate_rejects_a_value_out_of_range(arguments, classifier, corpus):
    with pytest.raises(TextweaveError, match="must be"):
        evaluate(classifier, corpus.test_texts, corpus.test_labels, **arguments)


def test_predict_with_a_precision_does_not_import_scikit_learn(demo_directory):
    code = """
import atexit, sys
from textweave.cli.app import main
atexit.register(lambda: print("sklearn" in sys.modules))
main()
"""
    stdout = run_python(
        code, "predict", demo_directory / "model", demo_directory / "test.csv", "--precision", 0.9
    )
    assert stdout.splitlines()[-1] == "False"


def test_invalid_precision_names_the_flag(run_cli, demo_directory):
    arguments = demo_directory / "model", demo_directory / "test.csv", "--precision", 95
    assert "--precision must be between 0 and 1" in run_cli("evaluate", *arguments, status=1).err


def test_warning_does_not_suggest_a_precision_of_zero(caplog):
    assert select_threshold(np.full(5, 0.9, np.float32), np.zeros(5, bool), None, 0.9) == 1
    assert "No precision is certifiable" in caplog.text
