"""Stratified validation folds that never split a group."""

import numpy as np

from textweave.dataset.dataset import NO_FOLD
from textweave.dataset.targets import Targets

FOLD_COUNT = 5
SLOW_MODEL_FOLD_COUNT = 3
_MIN_ROWS_FOR_ONE_FOLD = 300
_MIN_HELD_OUT_ROWS = 5_000
_MAX_HELD_OUT_ROWS = 10_000


def assign_folds(group_ids: np.ndarray, targets: Targets, fold_count: int, seed: int) -> np.ndarray:
    """A fold for each row. If one fold would hold a whole class, those groups get NO_FOLD."""
    _, first_rows, groups = np.unique(group_ids, return_index=True, return_inverse=True)
    classes = targets.get_rarest_classes()
    order = np.random.default_rng(seed).permutation(len(first_rows))
    order = order[np.lexsort((-np.bincount(groups)[order], classes[first_rows][order]))]
    group_folds = np.empty(len(first_rows), np.int32)
    group_folds[order] = np.arange(len(first_rows)) % fold_count
    rows, columns = np.nonzero(targets.ids >= 0)
    class_ids, folds = targets.ids[rows, columns], group_folds[groups[rows]]
    any_fold = np.zeros(len(targets.classes), np.int32)
    any_fold[class_ids] = folds
    rows_elsewhere = np.bincount(class_ids, folds != any_fold[class_ids], len(any_fold))
    group_folds[groups[rows[rows_elsewhere[class_ids] == 0]]] = NO_FOLD
    return group_folds[groups]


def renumber_groups(group_ids: np.ndarray) -> np.ndarray:
    """Consecutive ids in order of first occurrence. Their parity splits the groups into halves."""
    _, first_rows, inverse = np.unique(group_ids, return_index=True, return_inverse=True)
    return first_rows.argsort().argsort()[inverse].astype(np.int32)


def assign_validation_folds(
    group_ids: np.ndarray, targets: Targets, seed: int, refits_cheaply: bool
) -> np.ndarray:
    """The fold in which each row is held out: every row of small data, a sample of large data."""
    row_count = len(group_ids)
    min_fold_count = max(FOLD_COUNT, row_count // _MAX_HELD_OUT_ROWS)
    if refits_cheaply:
        fold_count = min_fold_count
        used_count = -(-_MIN_HELD_OUT_ROWS * fold_count // row_count)
    elif row_count < _MIN_ROWS_FOR_ONE_FOLD:
        fold_count = used_count = SLOW_MODEL_FOLD_COUNT
    else:
        fold_count, used_count = max(min_fold_count, min(10, row_count // 100)), 1
    folds = assign_folds(group_ids, targets, fold_count, seed)
    # Large groups make folds uneven, so those nearest to the intended size are used.
    sizes = np.bincount(folds[folds != NO_FOLD], minlength=fold_count)
    deviations = np.abs(np.log2((sizes + 1e-9) * fold_count / row_count)).round(1)
    ranks = np.argsort(np.argsort(deviations, kind="stable"))
    return np.append(np.where(ranks < used_count, ranks, NO_FOLD), NO_FOLD)[folds].astype(np.int32)
