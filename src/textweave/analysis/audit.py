"""Probable label errors, duplicates with conflicting labels, and the texts to label next."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from html import escape

import numpy as np

from textweave.analysis.active_learning import select_rows_to_label
from textweave.analysis.evaluation import JsonObject
from textweave.analysis.label_noise import compute_label_error_scores, estimate_label_probabilities
from textweave.classifier.config import create_config, validate_count
from textweave.classifier.training import build_dataset
from textweave.dataset.duplicates import hash_texts
from textweave.dataset.labels import LabeledRows
from textweave.dataset.targets import Targets
from textweave.graph.doc_word import compute_corpus_tfidf
from textweave.graph.neighbors import compute_lsa_embeddings
from textweave.metrics.scores import is_exact_match
from textweave.models.registry import DEFAULT_MODEL
from textweave.runtime.device import use_device
from textweave.runtime.errors import create_unknown_value_error
from textweave.text.tokenizer import tokenize

_SCORE_DECIMALS = 4
_MAX_HTML_ROWS = 20
_MAX_HTML_CELL_CHARACTERS = 200


@dataclass(frozen=True, repr=False, kw_only=True)
class Audit:
    """The result of `audit`.

    Every record has `row`, which counts from 1 as in a file, `index`, which counts from 0, and
    `text`.

    Attributes
    ----------
    suspects : list of dict
        Rows for which another label is more probable, by descending `score`, with `label` and
        `suggested`. `score` is one minus the probability of `label`.
    conflicts : list of dict
        Duplicate texts with different labels, with `label` and a shared `group` number.
    to_label : list of dict
        The unlabeled rows to label next, with `suggested` and `confidence`.
    """

    suspects: list[JsonObject]
    conflicts: list[JsonObject]
    to_label: list[JsonObject]

    def columns(self, part: str = "suspects") -> dict[str, list[object]]:
        """Convert one list to columns, for `write_table` or a data frame.

        Parameters
        ----------
        part : {"suspects", "conflicts", "to_label"}, default="suspects"
            The list to convert.

        Returns
        -------
        dict of str to list

        Raises
        ------
        TextweaveError
            If `part` is unknown.
        """
        tables = {
            "suspects": (self.suspects, ["row", "text", "label", "suggested", "score"]),
            "conflicts": (self.conflicts, ["group", "row", "text", "label"]),
            "to_label": (self.to_label, ["row", "text", "suggested", "confidence"]),
        }
        if part not in tables:
            raise create_unknown_value_error("part", part, tables)
        records, column_names = tables[part]
        return {name: [record[name] for record in records] for name in column_names}

    def __repr__(self) -> str:
        return (
            f"{len(self.suspects):,} likely wrong labels, {len(self.conflicts):,} rows in "
            f"conflicting duplicates, {len(self.to_label):,} texts to label next."
        )

    def _repr_html_(self) -> str:
        columns = self.columns()
        rows = [tuple(columns), *list(zip(*columns.values(), strict=True))[:_MAX_HTML_ROWS]]
        html_rows = (
            "".join(f"<td>{escape(str(cell)[:_MAX_HTML_CELL_CHARACTERS])}</td>" for cell in row)
            for row in rows
        )
        return f"<p>{self!r}</p><table><tr>{'</tr><tr>'.join(html_rows)}</tr></table>"


def audit(
    texts: object,
    labels: object,
    *,
    groups: object = None,
    model: str = DEFAULT_MODEL,
    encoder: str | None = None,
    options: Mapping[str, object] | None = None,
    to_label: int = 20,
    device: str = "auto",
    random_state: int = 0,
) -> Audit:
    """Find probable label errors, conflicting duplicates, and the texts to label next.

    Each row is scored by models that were not fitted on it.

    Parameters
    ----------
    texts : array-like of str
        The texts.
    labels : array-like
        As in `TextClassifier.fit`. None marks an unlabeled row.
    groups : array-like, optional
        One id for each row. A group never straddles a fold.
    model : str, default="weave"
        A registered model name.
    encoder : str, optional
        The model's encoder.
    options : dict, optional
        The model's options.
    to_label : int, default=20
        The number of unlabeled rows to suggest.
    device : str, default="auto"
        Where networks and encoders run.
    random_state : int, default=0
        The seed.

    Returns
    -------
    Audit

    Raises
    ------
    TextweaveError
        If a parameter is invalid, or the labels have fewer than two classes.
    """
    validate_count("to_label", to_label, minimum=0)
    config = create_config(model, encoder=encoder, options=options, seed=random_state)
    rows = LabeledRows.from_columns(texts, labels, groups)
    dataset = build_dataset(config, [rows])
    targets = dataset.gather().select_labeled().targets
    labeled = np.flatnonzero([label is not None for label in rows.labels])
    corpus = tokenize(rows.texts)
    tfidf = compute_corpus_tfidf(corpus)
    embeddings = compute_lsa_embeddings(tfidf, len(corpus.words), config.seed)
    text_hashes = hash_texts(rows.texts)
    first_occurrences = np.unique(text_hashes, return_index=True)[1]
    is_candidate = ~np.isin(text_hashes, text_hashes[labeled]) & embeddings.any(axis=1)
    candidates = first_occurrences[is_candidate[first_occurrences]]
    with use_device(device):
        probabilities, regularized_pipeline, pipeline = estimate_label_probabilities(
            config, dataset, embeddings[labeled]
        )
        selection = select_rows_to_label(
            embeddings[candidates],
            regularized_pipeline.predict_proba([rows.texts[index] for index in candidates]),
            embeddings[labeled],
            multilabel=targets.multilabel,
            count=to_label,
        )
        selected = candidates[selection].tolist()
        predictions = pipeline.select_labels(
            pipeline.predict_proba([rows.texts[index] for index in selected])
        )
    return Audit(
        suspects=list(_find_suspects(rows, labeled, probabilities, targets)),
        conflicts=_find_conflicts(rows, text_hashes),
        to_label=[
            _create_record(
                rows,
                index,
                suggested=label,
                confidence=np.round(confidence, _SCORE_DECIMALS).tolist(),
            )
            for index, label, confidence in zip(selected, *predictions, strict=True)
        ],
    )


def _create_record(rows: LabeledRows, index: int, **fields: object) -> JsonObject:
    return {"row": index + 1, "text": rows.texts[index], **fields, "index": index}


def _find_suspects(
    rows: LabeledRows, labeled: np.ndarray, probabilities: np.ndarray, targets: Targets
) -> Iterator[JsonObject]:
    if targets.multilabel:
        predicted = Targets.from_matrix(probabilities > 0.5, targets.classes, multilabel=True)
    else:
        class_ids = probabilities.argmax(axis=1)[:, None]
        predicted = Targets(ids=class_ids, classes=targets.classes, multilabel=False)
    error_scores = compute_label_error_scores(probabilities, targets)
    order = np.argsort(-error_scores, kind="stable")
    order = order[~is_exact_match(targets, predicted)[order]]
    suggestions, scores = predicted.take(order).to_labels(), error_scores[order].tolist()
    for index, suggested, score in zip(labeled[order].tolist(), suggestions, scores, strict=True):
        if rows.texts[index].strip():
            score = round(score, _SCORE_DECIMALS)
            yield _create_record(
                rows, index, label=rows.labels[index], suggested=suggested, score=score
            )


def _find_conflicts(rows: LabeledRows, text_hashes: np.ndarray) -> list[JsonObject]:
    indices_by_hash = defaultdict(list)
    for index, text_hash in enumerate(text_hashes.tolist()):
        if rows.labels[index] is not None and rows.texts[index].strip():
            indices_by_hash[text_hash].append(index)
    label_keys = [frozenset(label) if isinstance(label, list) else label for label in rows.labels]
    groups = [
        indices
        for indices in indices_by_hash.values()
        if len({label_keys[index] for index in indices}) > 1
    ]
    return [
        {"group": group_number} | _create_record(rows, index, label=rows.labels[index])
        for group_number, indices in enumerate(groups, 1)
        for index in indices
    ]
