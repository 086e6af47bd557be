"""The training and test splits that all models of a comparison share."""

from collections.abc import Iterator
from itertools import compress
from typing import NamedTuple

import numpy as np

from textweave.dataset.duplicates import find_text_duplicates, hash_texts, merge_groups
from textweave.dataset.encoding import hash_groups
from textweave.dataset.folds import FOLD_COUNT, assign_folds
from textweave.dataset.labels import (
    LabeledRows,
    encode_labels,
    encode_with_unseen_labels,
    list_classes,
    split_labeled_rows,
    unpack_pair,
    validate_classes,
)
from textweave.dataset.targets import Label, Targets
from textweave.metrics.intervals import compute_row_scores
from textweave.metrics.scores import compute_summary_scores
from textweave.runtime.errors import TextweaveError
from textweave.text.tokenizer import tokenize

_MIN_TEST_ROWS = 2  # For a variance
_ROW_SCORE_DECIMALS = 4


class Split(NamedTuple):
    texts: list[str]
    labels: list[Label | list[Label]]
    unlabeled: list[str]
    test_texts: list[str]
    test_labels: list[Label | list[Label]]
    test_ids: list[int]  # Identify a test row across splits
    groups: list[int] | None = None

    @property
    def multilabel(self) -> bool:
        return isinstance(self.labels[0], list)

    def get_unlabeled_texts(self, transductive: bool) -> list[str]:
        return self.unlabeled + self.test_texts if transductive else self.unlabeled

    def score_predictions(
        self, predicted: Targets, *, fit_seconds: float | None, predict_seconds: float
    ) -> dict[str, object]:
        """The record of one run."""
        targets = encode_with_unseen_labels(
            self.test_labels, predicted.classes, predicted.multilabel
        )
        return {
            **compute_summary_scores(targets, predicted),
            "fit_seconds": fit_seconds,
            "predict_seconds": predict_seconds,
            "row_scores": compute_row_scores(targets, predicted)
            .round(_ROW_SCORE_DECIMALS)
            .tolist(),
        }


def create_splits(
    rows: LabeledRows, test: tuple[object, object] | None, seed_count: int
) -> Iterator[Split]:
    """One split for each seed. Without `test`, consecutive seeds hold out different folds."""
    texts, labels, unlabeled = split_labeled_rows(rows.texts, rows.labels)
    classes = list_classes(labels)
    validate_classes(classes, len(texts), len(rows.texts))
    is_labeled = [label is not None for label in rows.labels]
    group_keys = hash_groups(rows.groups, len(rows.texts))[is_labeled]
    group_ids = merge_groups(group_keys, find_text_duplicates(tokenize(texts)))
    test_rows = None if test is None else split_labeled_rows(*unpack_pair(test, "test"))
    for seed in range(seed_count):
        if test_rows is None:
            repetition, fold = divmod(seed, FOLD_COUNT)
            targets = encode_labels(labels, classes)
            is_test = assign_folds(group_ids, targets, FOLD_COUNT, repetition) == fold
            test_texts = list(compress(texts, is_test))
            test_labels = list(compress(labels, is_test))
            test_ids = np.flatnonzero(is_test).tolist()
        else:
            is_test = np.zeros(len(texts), bool)
            test_texts, test_labels, _ = test_rows
            test_ids = list(range(len(test_texts)))
        if len(test_ids) < _MIN_TEST_ROWS:
            raise TextweaveError(
                f"A comparison needs at least {_MIN_TEST_ROWS} labeled test rows; "
                f"got {len(test_ids)}."
            )
        yield Split(
            texts=list(compress(texts, ~is_test)),
            labels=list(compress(labels, ~is_test)),
            unlabeled=unlabeled,
            test_texts=test_texts,
            test_labels=test_labels,
            test_ids=test_ids,
            groups=None if rows.groups is None else group_ids[~is_test].tolist(),
        )


def describe_protocol(split: Split, transductive: bool) -> str:
    """Names the protocol, and counts the test texts that duplicate a training text."""
    training_texts = split.texts + split.unlabeled
    is_copy = np.isin(hash_texts(split.test_texts), hash_texts(training_texts))
    duplicate_ids = find_text_duplicates(tokenize(training_texts + split.test_texts))
    is_near_duplicate = (duplicate_ids[len(training_texts) :] < len(training_texts)) & ~is_copy
    overlap = (
        f"{is_copy.sum():,} of the {len(is_copy):,} test texts are copies of training texts, "
        f"and {is_near_duplicate.sum():,} more are near-duplicates"
    )
    has_overlap = is_copy.any() or is_near_duplicate.any()
    if transductive:
        protocol = "transductive: the test texts, without labels, were in the graph"
        return f"{protocol}; {overlap}" if has_overlap else protocol
    return f"inductive: {overlap if has_overlap else 'no test text was seen in training'}"
