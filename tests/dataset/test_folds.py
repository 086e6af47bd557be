"""Folds are stratified, and never split a group."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from textweave import TextClassifier, TextweaveError, audit, write_table
from textweave.dataset.dataset import NO_FOLD
from textweave.dataset.folds import assign_validation_folds
from textweave.dataset.labels import encode_labels


@pytest.fixture
def authored_rows(corpus):
    """Each of 40 authors signs their texts and has one random label."""
    generator = np.random.default_rng(0)
    names = ["".join(letters) for letters in generator.choice(list("abcdefghij"), (40, 7))]
    authors = generator.permutation(len(corpus.texts)) % 40
    return {
        "text": [f"{names[x]} {text}" for text, x in zip(corpus.texts, authors, strict=True)],
        "author": [names[author] for author in authors],
        "label": [f"class {author % 2}" for author in authors],
    }


def test_groups_are_held_out_together_and_all_rows_are_trained_on(authored_rows):
    texts, groups, labels = authored_rows.values()
    assert TextClassifier().fit(texts, labels).validation_scores_["accuracy"] > 0.9
    classifier = TextClassifier().fit(texts, labels, groups=groups)
    assert classifier.validation_scores_["accuracy"] < 0.7
    assert classifier.validation_scores_["rows"] == 320
    assert classifier.score(texts, labels) == 1
    assert len(audit(texts, labels, groups=groups).suspects) > 100
    with pytest.raises(TextweaveError, match="320 texts but 2 groups values"):
        classifier.fit(texts, labels, groups=[1, 2])


def test_commands_accept_a_group_column(run_cli, authored_rows, tmp_path):
    write_table(path := tmp_path / "data.csv", authored_rows)
    stdout = run_cli("train", path, "-o", tmp_path / "model", "--group", "author").out
    assert float(stdout.split("weave")[1].split("%")[0]) < 70
    stdout = run_cli("compare", path, "--group", 2, "--seeds", 2, "--json").out
    assert json.loads(stdout)["results"][0]["mean"] < 0.75
    assert int(run_cli("audit", path, "--group", "author").out.split()[3]) > 100
    assert "no column 'user'" in run_cli("compare", path, "--group", "user", status=1).err


@given(st.lists(st.tuples(st.integers(0, 12), st.integers(0, 3)), min_size=2), st.booleans())
def test_folds_keep_groups_whole_and_every_class_in_training(rows, refits_cheaply):
    group_ids, labels = np.array(rows).T
    targets = encode_labels(labels.tolist(), [0, 1, 2, 3])
    folds = assign_validation_folds(group_ids, targets, 0, refits_cheaply)
    assert len(set(zip(group_ids, folds, strict=True))) == len(set(group_ids))
    for fold in set(folds) - {NO_FOLD}:
        assert set(labels[folds != fold]) == set(labels)


def test_folds_are_stratified():
    folds = assign_validation_folds(np.arange(100), encode_labels([0, 1] * 50, [0, 1]), 0, True)
    assert np.bincount(folds[::2]).tolist() == [10] * 5


def test_dominant_group_is_not_held_out_for_a_slow_model():
    group_ids = np.concatenate([np.zeros(700, int), np.arange(1, 301)])
    folds = assign_validation_folds(group_ids, encode_labels([0, 1] * 500, [0, 1]), 0, False)
    assert folds[0] == NO_FOLD
    assert np.count_nonzero(folds == 0) >= 25
