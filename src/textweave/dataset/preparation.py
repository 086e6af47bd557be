"""The one path from texts and labels to the dataset that every model is fitted on.

Workers encode, tokenize and redact their shards. This process receives word counts, and about
200 bytes a row with which it groups near-duplicates and assigns folds.
"""

from collections import Counter
from collections.abc import Sequence, Set
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from textweave.dataset.containment import (
    Occurrences,
    Probes,
    create_probe_filter,
    find_occurrences,
)
from textweave.dataset.dataset import NO_FOLD, Dataset
from textweave.dataset.duplicates import (
    MinHashWeights,
    Sketches,
    compute_sketches,
    compute_word_weights,
    count_document_frequencies,
    find_duplicates,
    merge_groups,
)
from textweave.dataset.encoding import LabelSummary, encode_shards
from textweave.dataset.folds import assign_validation_folds
from textweave.dataset.labels import LabeledRows, encode_with_unseen_labels, split_labeled_rows
from textweave.dataset.redaction import (
    MIN_PUBLIC_TEXTS,
    Identifier,
    count_identifiers,
    find_identifiers,
    redact_text,
)
from textweave.dataset.sharding import ShardedDataset
from textweave.dataset.targets import ClassWeight, Targets
from textweave.runtime.errors import TextweaveError
from textweave.runtime.executor import Executor, Future
from textweave.runtime.progress import logger, report_progress
from textweave.text.corpus import Corpus
from textweave.text.keys import KeyCounts, merge_most_frequent
from textweave.text.tokenizer import tokenize

_MAX_PUBLIC_WORDS = 1_000_000


class _ScannedShard(NamedTuple):
    rows: Dataset
    corpus: Corpus
    identifiers: dict[int, list[Identifier]]  # For the rows that have any


class _RowSketches(NamedTuple):
    row_indices: np.ndarray
    sketches: Sketches
    group_keys: np.ndarray
    is_labeled: np.ndarray
    targets: Targets


def prepare_dataset(
    executor: Executor,
    parts: Sequence[Future],
    labels: LabelSummary,
    *,
    class_weight: ClassWeight,
    seed: int,
    refits_cheaply: bool,
    validation: LabeledRows | None = None,
) -> ShardedDataset:
    """`parts` hold `LabeledRows`. Without `validation`, some rows are assigned to folds."""
    class_weights = labels.compute_class_weights(class_weight)
    shards = encode_shards(executor, parts, labels, class_weights)
    validation_set = None if validation is None else _encode_validation_set(validation, labels)
    report_progress("Grouping near-duplicates")
    shards = executor.map(_scan_shard, shards)
    shard_frequencies = executor.map_gather(
        lambda shard: count_document_frequencies(shard.corpus), shards
    )
    word_weights = compute_word_weights(shard_frequencies, labels.row_count)
    shard_sketches = executor.map_gather(_sketch_rows, shards, executor.broadcast(word_weights))
    shard_rows = [sketches.row_indices for sketches in shard_sketches]
    input_order = np.argsort(np.concatenate(shard_rows))
    rows = _merge_sketches(shard_sketches, input_order)
    validation_corpus = validation_set.tokenize() if validation_set else tokenize([])
    validation_sketches = compute_sketches(validation_corpus, word_weights)
    probe_filter = create_probe_filter(
        Probes.concatenate([rows.sketches.probes, validation_sketches.probes])
    )
    occurrences = _gather_occurrences(executor, shards, probe_filter).take(input_order)
    duplicate_ids = find_duplicates(rows.sketches, occurrences)
    is_first_copy = duplicate_ids == rows.row_indices
    if duplicate_count := np.count_nonzero(~is_first_copy):
        logger.info(
            f"Duplicates or near-duplicates of an earlier row: {duplicate_count:,}. "
            "Validation keeps each with its original."
        )
    group_ids = merge_groups(rows.group_keys, duplicate_ids)
    folds = np.full(labels.row_count, NO_FOLD, np.int32)
    if validation_set is None:
        labeled_targets = rows.targets.take(np.flatnonzero(rows.is_labeled))
        folds[rows.is_labeled] = assign_validation_folds(
            group_ids[rows.is_labeled], labeled_targets, seed, refits_cheaply
        )
    else:
        labeled_rows = np.flatnonzero(rows.is_labeled)
        validation_occurrences = find_occurrences(validation_corpus, probe_filter)
        combined_ids = find_duplicates(
            Sketches.concatenate([rows.sketches.take(labeled_rows), validation_sketches]),
            Occurrences.concatenate([occurrences.take(labeled_rows), validation_occurrences]),
        )
        validation_set = _remove_training_copies(validation_set, combined_ids)
    first_copy_masks = [is_first_copy[indices] for indices in shard_rows]
    assignments = [(group_ids[indices], folds[indices]) for indices in shard_rows]
    public_word_keys, public_identifiers = _find_public_tokens(executor, shards, first_copy_masks)
    shards = executor.map_pairs(
        _finalize_shard, shards, assignments, executor.broadcast(public_identifiers)
    )
    return ShardedDataset.from_shards(
        executor, shards, validation_set, class_weights, public_word_keys
    )


def _scan_shard(rows: Dataset) -> _ScannedShard:
    identifiers = enumerate(map(find_identifiers, rows.texts))
    return _ScannedShard(
        rows=rows,
        corpus=rows.tokenize(),
        identifiers={row: items for row, items in identifiers if items},
    )


def _sketch_rows(shard: _ScannedShard, word_weights: MinHashWeights) -> _RowSketches:
    return _RowSketches(
        row_indices=shard.rows.row_indices,
        sketches=compute_sketches(shard.corpus, word_weights),
        group_keys=shard.rows.group_ids,
        is_labeled=shard.rows.weights > 0,
        targets=shard.rows.targets,
    )


def _merge_sketches(parts: list[_RowSketches], order: np.ndarray) -> _RowSketches:
    """In input order, so that the folds do not depend on the sharding."""
    return _RowSketches(
        row_indices=np.arange(len(order)),
        sketches=Sketches.concatenate([part.sketches for part in parts]).take(order),
        group_keys=np.concatenate([part.group_keys for part in parts])[order],
        is_labeled=np.concatenate([part.is_labeled for part in parts])[order],
        targets=Targets.concatenate([part.targets for part in parts]).take(order),
    )


def _gather_occurrences(
    executor: Executor, shards: Sequence[Future], probe_filter: np.ndarray
) -> Occurrences:
    def find_shard_occurrences(shard: _ScannedShard, probe_filter: np.ndarray) -> Occurrences:
        return find_occurrences(shard.corpus, probe_filter)

    return Occurrences.concatenate(
        executor.map_gather(find_shard_occurrences, shards, executor.broadcast(probe_filter))
    )


def _find_public_tokens(
    executor: Executor, shards: Sequence[Future], first_copy_masks: list[np.ndarray]
) -> tuple[np.ndarray, set[str]]:
    """The keys of the words, and the identifiers, that enough distinct texts hold."""
    futures = executor.map_pairs(_count_distinct_texts, shards, first_copy_masks)
    shard_frequencies, identifier_counts = zip(*map(executor.gather, futures), strict=True)
    words, identifiers = merge_most_frequent(shard_frequencies, _MAX_PUBLIC_WORDS), Counter[str]()
    for counts in identifier_counts:
        identifiers.update(counts)
    return words.keys[words.counts >= MIN_PUBLIC_TEXTS], {
        identifier for identifier, count in identifiers.items() if count >= MIN_PUBLIC_TEXTS
    }


def _count_distinct_texts(
    shard: _ScannedShard, is_first_copy: np.ndarray
) -> tuple[KeyCounts, Counter[str]]:
    return (
        count_document_frequencies(shard.corpus.take(np.flatnonzero(is_first_copy))),
        count_identifiers(items for row, items in shard.identifiers.items() if is_first_copy[row]),
    )


def _finalize_shard(
    shard: _ScannedShard, assignments: tuple[np.ndarray, np.ndarray], public_identifiers: Set[str]
) -> Dataset:
    group_ids, folds = assignments
    texts, corpus = shard.rows.texts.copy(), shard.corpus
    for row, identifiers in shard.identifiers.items():
        texts[row] = redact_text(texts[row], identifiers, public_identifiers)
    if changed_rows := [row for row in shard.identifiers if texts[row] != shard.rows.texts[row]]:
        redacted = tokenize([texts[row] for row in changed_rows])
        corpus = corpus.replace_texts(np.array(changed_rows), redacted)
    return replace(shard.rows, texts=texts, corpus=corpus, group_ids=group_ids, folds=folds)


def _encode_validation_set(validation: LabeledRows, summary: LabelSummary) -> Dataset:
    texts, labels, _ = split_labeled_rows(validation.texts, validation.labels)
    targets = encode_with_unseen_labels(labels, summary.classes, summary.multilabel)
    if unseen_labels := targets.classes[len(summary.classes) :]:
        raise TextweaveError(
            f"The validation set has labels that no training row has: {unseen_labels!r:.200}. "
            "Add training rows for them, or remove those validation rows."
        )
    return Dataset.from_targets(texts, targets)


def _remove_training_copies(validation_set: Dataset, combined_ids: np.ndarray) -> Dataset:
    """`combined_ids` are the duplicate ids of the training rows, then of `validation_set`."""
    training_count = len(combined_ids) - len(validation_set)
    duplicate_ids = combined_ids[training_count:]
    is_new = duplicate_ids >= training_count
    if not is_new.any():
        raise TextweaveError(
            "The validation set has no labeled row that is not a training row or a near-duplicate."
        )
    if copy_count := np.count_nonzero(~is_new):
        logger.info(f"{copy_count:,} validation rows copy training rows, and are left out.")
    return replace(validation_set, group_ids=duplicate_ids).select(is_new)
