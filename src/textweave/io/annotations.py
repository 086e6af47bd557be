"""Extracts labels from the exports of Label Studio, Prodigy and doccano."""

from collections import Counter, defaultdict

from textweave.dataset.inputs import Cell
from textweave.dataset.labels import normalize_labels
from textweave.io.batch import Batch, get_column, to_cells
from textweave.io.label_cells import NO_SEPARATOR, get_choices, parse_labels, unwrap_single_labels
from textweave.runtime.progress import logger

_TASK_COLUMNS = ("annotations", "completions")
_FLAT_EXPORT_METADATA = {
    "id", "annotation_id", "annotator", "created_at", "updated_at", "lead_time", "agreement",
}  # fmt: skip
_PRODIGY_ANSWERS = {"accept", "reject", "ignore"}


def list_export_label_columns(batch: Batch) -> list[str]:
    """The label columns of a Prodigy choice export or of Label Studio tasks, else none."""
    if _is_prodigy(batch) and any(to_cells(batch.get("accept", []))):
        return ["accept"]
    if not (column := _find_task_column(batch)):
        return []
    controls = {
        str(result.get("from_name", ""))
        for cell in to_cells(batch[column])
        for annotation in _filter_objects(cell)
        for result in _list_choice_results(annotation)
    }
    return [f"{column}.{name}" if name else column for name in sorted(controls)]


def list_metadata_columns(batch: Batch) -> set[str]:
    """Columns that a tool adds, which are neither the text nor the label."""
    return _FLAT_EXPORT_METADATA if _is_flat_label_studio(batch) else set()


def extract_labels(
    batch: Batch, name: str, texts: list[str], separator: str | None, source: str
) -> list[Cell]:
    """The labels in column `name`, with the semantics of the tool that exported `batch`."""
    parent, _, control = name.partition(".")
    if parent in _TASK_COLUMNS and not control[:1].isdecimal() and _find_task_column(batch):
        votes = [_list_votes(cell, control) for cell in to_cells(batch[parent])]
        return parse_labels(_resolve_votes(votes, source), NO_SEPARATOR, source)
    labels = parse_labels(to_cells(get_column(batch, name)), separator, source)
    if name in ("label", "accept", "answer") and _is_prodigy(batch):
        return _apply_answers(labels, to_cells(batch["answer"]), name, texts, source)
    if _is_flat_label_studio(batch) and len(set(map(str, batch["id"]))) < len(labels):
        return _merge_task_rows(labels, list(map(str, batch["id"])), source)
    if name == "label" and _is_doccano(batch):
        if empty_count := labels.count([]):
            logger.info(f"{empty_count:,} rows of {source} have no annotation, and are unlabeled.")
        return unwrap_single_labels([None if row == [] else row for row in labels])
    return labels


def _is_prodigy(batch: Batch) -> bool:
    answers = {str(cell) for cell in to_cells(batch.get("answer", [])) if cell}
    return bool(answers) and answers <= _PRODIGY_ANSWERS


def _is_flat_label_studio(batch: Batch) -> bool:
    """JSON-MIN and CSV exports have one row for each annotation."""
    return (
        "id" in batch
        and "annotator" in batch
        and not {"annotation_id", "lead_time"}.isdisjoint(batch)
    )


def _is_doccano(batch: Batch) -> bool:
    return "id" in batch and ("Comments" in batch or ("data" in batch and "text" not in batch))


def _find_task_column(batch: Batch) -> str | None:
    for name in _TASK_COLUMNS:
        cells = to_cells(batch.get(name, []))
        if any("result" in annotation for cell in cells for annotation in _filter_objects(cell)):
            return name
    return None


def _filter_objects(cell: object) -> list[dict[str, Cell]]:
    return [item for item in cell if isinstance(item, dict)] if isinstance(cell, list) else []


def _list_choice_results(annotation: dict[str, Cell]) -> list[dict[str, Cell]]:
    if annotation.get("was_cancelled") or annotation.get("skipped"):
        return []
    return [
        result
        for result in _filter_objects(annotation.get("result"))
        if isinstance(result.get("value"), dict) and get_choices(result["value"])
    ]


def _list_votes(task_annotations: object, control: str) -> list[list[Cell]]:
    """Each annotator's labels for one task. A ground-truth annotation overrides the others."""
    annotations = [x for x in _filter_objects(task_annotations) if _list_choice_results(x)]
    votes = (
        [
            label
            for result in _list_choice_results(annotation)
            if control in ("", result.get("from_name"))
            for label in get_choices(result["value"]) or ()
        ]
        for annotation in [x for x in annotations if x.get("ground_truth")] or annotations
    )
    return list(filter(None, votes))


def _resolve_votes(tasks: list[list[list[Cell]]], source: str) -> list[Cell]:
    """For each task, the labels that more than half of its annotations have, else None."""
    labels = []
    for votes in tasks:
        counts = Counter(label for vote in votes for label in dict.fromkeys(normalize_labels(vote)))
        labels.append([label for label in counts if counts[label] > len(votes) / 2] or None)
    if disputed_count := sum(len({frozenset(vote) for vote in votes}) > 1 for votes in tasks):
        logger.info(
            f"Annotators disagree on {disputed_count:,} rows of {source}. Each takes the labels "
            "that a majority chose, or is unlabeled."
        )
    return unwrap_single_labels(labels)


def _merge_task_rows(labels: list[Cell], task_ids: list[str], source: str) -> list[Cell]:
    votes = defaultdict(list)
    for task_id, row in zip(task_ids, labels, strict=True):
        if row is not None:
            votes[task_id].append(row if isinstance(row, list) else [row])
    return _resolve_votes([votes[task_id] for task_id in task_ids], source)


def _apply_answers(
    labels: list[Cell], answers: list[Cell], name: str, texts: list[str], source: str
) -> list[Cell]:
    """A rejection says which label is wrong, not which is right, so its row is unlabeled."""
    excluded = ("ignore",) if name == "answer" else ("reject", "ignore")
    if excluded_count := sum(map(answers.count, excluded)):
        is_binary = name == "label" and len(set(map(str, filter(None, labels)))) == 1
        hint = " To classify accept against reject, set `label='answer'`."
        logger.info(
            f"{excluded_count:,} rows of {source} have the answer {' or '.join(excluded)}, and "
            f"are unlabeled.{hint if is_binary else ''}"
        )
    labels = [None if x in excluded else row for row, x in zip(labels, answers, strict=True)]
    if name != "label" or list in set(map(type, labels)):
        return unwrap_single_labels(labels)
    # Binary annotation asks about one label at a time, so a text has a row for each label.
    accepted: dict[str, dict[Cell, None]] = defaultdict(dict)
    for text, label in zip(texts, labels, strict=True):
        if label is not None:
            accepted[text][label] = None
    return unwrap_single_labels(
        [None if x is None else list(accepted[text]) for text, x in zip(texts, labels, strict=True)]
    )
