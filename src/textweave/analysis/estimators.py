"""Fits and scores any scikit-learn estimator that accepts raw texts, for `compare`."""

import logging
import time
import warnings
from collections import Counter
from contextlib import suppress

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from textweave.analysis.splits import Split
from textweave.classifier.estimator import TextClassifier
from textweave.dataset.inputs import to_list
from textweave.dataset.labels import encode_labels, list_classes
from textweave.dataset.targets import Label, Targets
from textweave.runtime.errors import TextweaveError
from textweave.runtime.progress import logger

_WARM_UP_ROWS_PER_CLASS = 10


def describe_estimator(estimator: object) -> str:
    """A default display name."""
    if isinstance(estimator, Pipeline):
        steps = [step for _, step in estimator.steps if not isinstance(step, str | None)]
        return "+".join(map(describe_estimator, steps))
    if isinstance(estimator, TextClassifier):
        return " ".join(repr(estimator).split())
    return type(estimator).__name__


def validate_estimator(name: str, estimator: object, transductive: bool) -> None:
    # scikit-learn defines an estimator by its methods, not by its base class.
    is_estimator = all(hasattr(estimator, method) for method in ("fit", "predict", "get_params"))
    if isinstance(estimator, type) or not is_estimator:
        raise TextweaveError(
            "Each entry of `models` must be a model name, a model directory, or an estimator "
            f"instance with fit, predict and get_params; got {estimator!r:.60}."
        )
    if transductive and not has_fit_parameter(estimator, "unlabeled"):
        raise TextweaveError(
            f"{name} cannot take unlabeled texts, since its fit has no parameter 'unlabeled'. "
            "Remove it, or omit `transductive=True`."
        )


def run_estimator(
    name: str, estimator: BaseEstimator, split: Split, seed: int, transductive: bool
) -> dict[str, object]:
    """Fits a clone in which every `random_state`, nested ones included, is `seed`."""
    estimator = clone(estimator)
    seed_names = [key for key in estimator.get_params() if key.split("__")[-1] == "random_state"]
    estimator.set_params(**dict.fromkeys(seed_names, seed))
    classes = list_classes(split.labels)
    labels: object = split.labels
    if split.multilabel:
        labels = encode_labels(split.labels, classes).to_matrix().astype(int)
    metadata = {"unlabeled": split.get_unlabeled_texts(transductive), "groups": split.groups}
    arguments = {key: x for key, x in metadata.items() if x and has_fit_parameter(estimator, key)}
    start_time = time.perf_counter()
    try:
        estimator.fit(split.texts, labels, **arguments)
    except (ValueError, TypeError) as error:
        requirement = "raw texts, as a Pipeline that starts with a vectorizer does"
        if split.multilabel:
            requirement += ", and an indicator matrix, as OneVsRestClassifier does"
        raise TextweaveError(
            f"Fitting {name} failed. An estimator must accept {requirement}. "
            f"It raised: {error!s:.300}"
        ) from error
    fit_end_time = time.perf_counter()
    predictions = estimator.predict(split.test_texts)
    predict_seconds = time.perf_counter() - fit_end_time
    return split.score_predictions(
        _encode_predictions(name, predictions, classes, split),
        fit_seconds=fit_end_time - start_time,
        predict_seconds=predict_seconds,
    )


def warm_up_estimator(estimator: BaseEstimator, split: Split) -> None:
    """Fits on a few rows of two classes, so that imports inside `fit` are not timed."""
    keys = list(map(str, split.labels))
    indices = [
        index
        for key, _ in Counter(keys).most_common(2)
        for index in [i for i, other in enumerate(keys) if other == key][:_WARM_UP_ROWS_PER_CLASS]
    ]
    texts, labels = [split.texts[i] for i in indices], [split.labels[i] for i in indices]
    sample = Split(
        texts=texts,
        labels=labels,
        unlabeled=[],
        test_texts=texts,
        test_labels=labels,
        test_ids=indices,
    )
    log_level = logger.level
    logger.setLevel(logging.ERROR)
    # The sample may be too small for this estimator. The timed fit reports any real error.
    try:
        with warnings.catch_warnings(action="ignore"), suppress(Exception):
            run_estimator("", estimator, sample, seed=0, transductive=False)
    finally:
        logger.setLevel(log_level)


def _encode_predictions(
    name: str, predictions: object, classes: list[Label], split: Split
) -> Targets:
    if split.multilabel:
        matrix = sparse.csr_array(predictions).toarray()  # Accepts dense and sparse predictions
        expected_shape = len(split.test_texts), len(classes)
        if matrix.shape != expected_shape:
            raise TextweaveError(
                f"{name} predicted shape {matrix.shape}; expected an indicator matrix of shape "
                f"{expected_shape}."
            )
        return Targets.from_matrix(np.asarray(matrix > 0.5), classes, multilabel=True)
    labels = to_list(predictions, "predictions")
    if unknown_labels := set(labels) - set(classes):
        raise TextweaveError(
            f"{name} predicted values that are not training labels: {unknown_labels!r:.80}."
        )
    return encode_labels(labels, classes)
