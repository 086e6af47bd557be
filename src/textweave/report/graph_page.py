"""The graph viewer with texts, labels and a model: as a page of its own, and for the report."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral
from os import PathLike

import numpy as np

from textweave.analysis.exploration import rank_class_words, sample_rows
from textweave.classifier.pipeline import FittedPipeline, ModelSource, resolve_model
from textweave.dataset.inputs import to_texts
from textweave.dataset.labels import encode_labels, list_classes, validate_rows
from textweave.dataset.redaction import MIN_PUBLIC_TEXTS
from textweave.dataset.targets import RowLabel, Targets
from textweave.graph.corpus_graph import CorpusGraph, build_graph
from textweave.graph.subgraph import (
    MAX_DOCUMENTS,
    DocumentNode,
    Subgraph,
    SubgraphSelector,
    format_name,
    select_even_rows,
)
from textweave.graph.viewer import render_viewer, render_viewer_page
from textweave.report.document_edges import add_labels, add_model_edges
from textweave.report.figures import create_excerpt
from textweave.report.page import save_text
from textweave.runtime.errors import TextweaveError
from textweave.runtime.progress import report_progress
from textweave.text.tokenizer import tokenize

_MAX_PREDICTED_ROWS = 20_000
_MAX_EXCERPT_CHARACTERS = 600
_HIDDEN_WORD = "(rare word)"


def save_graph_page(
    graph: CorpusGraph,
    path: str | PathLike[str],
    texts: object,
    labels: object = None,
    *,
    model: ModelSource | None = None,
    rows: Sequence[int] = (),
    title: str = "",
) -> None:
    """Write an offline, searchable HTML picture of a graph. It quotes some of the texts.

    Parameters
    ----------
    graph : CorpusGraph
        The result of `build_graph(texts)`.
    path : str or path
        The file to write.
    texts : array-like of str
        The graph's texts.
    labels : array-like, optional
        One label or list of labels for each text, or None for an unlabeled text.
    model : TextClassifier, str or path, optional
        A fitted classifier, or a saved model's directory. The page then shows its predicted
        classes, and its attention or word contributions.
    rows : sequence of int, optional
        Documents that the page must hold, by position from 1. A sample fills it up to 200.
    title : str, optional
        The page's heading.

    Raises
    ------
    TextweaveError
        If `texts`, `labels` or `rows` do not match the graph, or the model cannot be loaded.
    """
    texts = to_texts(texts)
    texts, row_labels = validate_rows(texts, [None] * len(texts) if labels is None else labels)
    if len(texts) != graph.doc_word.shape[0]:
        raise TextweaveError(
            f"There are {len(texts):,} texts, but graph has {graph.doc_word.shape[0]:,} documents."
        )
    labeled_rows = np.flatnonzero([label is not None for label in row_labels])
    known_labels = [row_labels[row] for row in labeled_rows.tolist()]
    targets = encode_labels(known_labels, list_classes(known_labels))
    shown_rows = _select_documents(rows, len(texts), labeled_rows, targets)
    selector = SubgraphSelector(graph)
    documents = selector.create_documents(shown_rows)
    for document, row in zip(documents, shown_rows.tolist(), strict=True):
        document["text"] = format_name(texts[row], _MAX_EXCERPT_CHARACTERS)
        add_labels(document, row_labels[row])
    if model is None:
        classes = selector.find_class_words(labeled_rows, targets) if targets.classes else None
        subgraph = selector.select_subgraph(documents, classes)
    else:
        with resolve_model(model) as pipeline:
            add_model_edges(documents, pipeline, [texts[row] for row in shown_rows.tolist()])
            order = np.random.default_rng(0).permutation(len(texts))
            predicted_rows = np.sort(order[:_MAX_PREDICTED_ROWS])
            predicted = pipeline.predict_targets([texts[row] for row in predicted_rows.tolist()])
            subgraph = _select_with_model(selector, documents, pipeline, predicted_rows, predicted)
    save_text(path, render_viewer_page(subgraph, title))


def render_report_viewer(
    pipeline: FittedPipeline,
    texts: list[str],
    targets: Targets,
    predicted: Targets,
    quoted_rows: np.ndarray,
) -> str:
    """The viewer's documents are among `quoted_rows`, with the excerpts of the projection.

    Outside of an excerpt, it spells only words of `MIN_PUBLIC_TEXTS` distinct `texts`.
    """
    report_progress("Drawing the graph")
    shown_rows = quoted_rows[sample_rows(targets.take(quoted_rows), MAX_DOCUMENTS)]
    rows_by_text: dict[str, int] = {}  # Copies of a text must not make its words public.
    for row in [*shown_rows.tolist(), *sample_rows(predicted, _MAX_PREDICTED_ROWS).tolist()]:
        rows_by_text.setdefault(texts[row], row)
    graph_rows = np.array(list(rows_by_text.values()))
    shown_rows = graph_rows[np.isin(graph_rows, shown_rows)]
    shown_texts = [texts[row] for row in shown_rows.tolist()]
    selector = SubgraphSelector(build_graph(list(rows_by_text)), MIN_PUBLIC_TEXTS)
    documents = selector.create_documents(np.arange(len(shown_rows)))
    labels: list[RowLabel] = targets.take(shown_rows).to_labels()
    for index, (document, text) in enumerate(zip(documents, shown_texts, strict=True)):
        # Unlabeled rows were dropped, so an index is not a row number of the file.
        document["name"], document["text"] = f"text {index + 1}", create_excerpt(text)
        add_labels(document, labels[index])
    public_words = set(selector.candidate_words)
    add_model_edges(documents, pipeline, shown_texts, public_words)
    for document in documents:
        _hide_unquoted_words(document, public_words)
    all_rows = np.arange(len(graph_rows))
    return render_viewer(
        _select_with_model(selector, documents, pipeline, all_rows, predicted.take(graph_rows))
    )


def _select_documents(
    row_numbers: Sequence[int], row_count: int, labeled_rows: np.ndarray, targets: Targets
) -> np.ndarray:
    """The requested rows, then a sample that covers the classes, then evenly spaced rows."""
    for number in row_numbers:
        if not isinstance(number, Integral) or not 1 <= number <= row_count:
            raise TextweaveError(f"A row must be from 1 to {row_count:,}; got {number!r}.")
    if len(set(row_numbers)) > MAX_DOCUMENTS:
        raise TextweaveError(
            f"A page holds at most {MAX_DOCUMENTS} rows; got {len(set(row_numbers)):,}."
        )
    rows = [int(number) - 1 for number in row_numbers]
    if targets.classes:
        rows += labeled_rows[sample_rows(targets, MAX_DOCUMENTS - len(set(rows)))].tolist()
    rows += select_even_rows(row_count).tolist()
    return np.array(list(dict.fromkeys(rows))[:MAX_DOCUMENTS], np.intp)


def _select_with_model(
    selector: SubgraphSelector,
    documents: list[DocumentNode],
    pipeline: FittedPipeline,
    rows: np.ndarray,
    predicted: Targets,
) -> Subgraph:
    classes = selector.find_class_words(rows, predicted)
    classes = replace(
        classes,
        strengths=rank_class_words(pipeline, classes, selector.candidate_words),
        note="From TF-IDF in the predicted class, and the model's score for the word alone.",
        row_unit=f"{len(rows):,} predicted rows",
    )
    return selector.select_subgraph(documents, classes)


def _hide_unquoted_words(document: DocumentNode, public_words: set[str]) -> None:
    quoted_words = set(map(format_name, tokenize([document["text"]]).words.strings))
    for edge in document["groups"][0]["edges"]:
        if edge["name"] not in public_words and edge["name"] not in quoted_words:
            edge["name"] = _HIDDEN_WORD
