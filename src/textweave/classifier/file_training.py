"""Training from files, on this machine or on a cluster."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from textweave.classifier.pipeline import Columns
from textweave.classifier.training import TrainingResult, build_dataset, fit_pipeline
from textweave.dataset.encoding import LabelSummary
from textweave.io.batch import ReadOptions
from textweave.io.table import Paths, Table, expand_paths, read_all_rows
from textweave.models.base import TrainingConfig
from textweave.models.options import Options
from textweave.models.registry import DEFAULT_MODEL, get_model
from textweave.runtime.dask_executor import open_executor
from textweave.runtime.errors import TextweaveError
from textweave.runtime.progress import logger, report_progress

if TYPE_CHECKING:
    from distributed import Client

_MAX_LISTED_CLASSES = 8


@contextmanager
def train_on_files(
    config: TrainingConfig[Options],
    paths: Paths,
    options: ReadOptions,
    *,
    unlabeled: Paths | None = None,
    validation: str | PathLike[str] | None = None,
    cluster: Client | str | None = None,
) -> Iterator[TrainingResult]:
    """The workers keep the dataset until the block ends, so the baseline can follow the save."""
    if cluster is not None and not get_model(config.model).supports_cluster:
        raise TextweaveError(
            f"The model {config.model} trains on one machine. Leave out `cluster`, or use the "
            f"model {DEFAULT_MODEL}."
        )

    def resolve_paths(patterns: Paths) -> list[Path]:
        return [path if cluster is None else path.absolute() for path in expand_paths(patterns)]

    with open_executor(cluster) as executor:
        report_progress("Reading")
        parts = executor.map(_read_labeled_rows, resolve_paths(paths), options)
        columns = executor.gather(executor.submit(_get_columns, parts[0], options))
        options = replace(columns.apply_defaults(options), group=None)
        if unlabeled:
            parts += executor.map(_read_unlabeled_rows, resolve_paths(unlabeled), options)
        labels = LabelSummary.from_parts(executor, parts, merge_spellings=True)
        logger.info(_describe_rows(columns, labels))
        validation_rows = read_all_rows(validation, options) if validation else None
        dataset = build_dataset(config, parts, validation_rows, executor, labels)
        del parts
        result = fit_pipeline(config, dataset)
        yield replace(result, pipeline=replace(result.pipeline, columns=columns))


def _read_labeled_rows(path: Path, options: ReadOptions) -> Table:
    return replace(read_all_rows(path, options).select_split("train"), columns={})


def _read_unlabeled_rows(path: Path, options: ReadOptions) -> Table:
    options = replace(options, text=(), label=None, indicator_columns=())
    return replace(read_all_rows(path, options, labeled=False), columns={})


def _get_columns(table: Table, options: ReadOptions) -> Columns:
    return Columns(
        text=table.text_columns,
        label=table.label_column or options.default_label,
        label_sep=options.label_sep,
        indicators=table.indicator_columns,
    )


def _describe_rows(columns: Columns, labels: LabelSummary) -> str:
    classes = [f"{label} ({count:,})" for label, count in labels.class_counts.most_common()]
    if len(classes) > _MAX_LISTED_CLASSES:
        classes[_MAX_LISTED_CLASSES - 2 : -1] = ["..."]
    return (
        f"Read {labels.row_count:,} rows. Text: {' + '.join(columns.text)}. "
        f"Label: {', '.join(columns.indicators) or columns.label}.\n"
        f"{len(labels.class_counts):,} classes: {', '.join(classes)}.\n"
        f"{labels.unlabeled_count:,} unlabeled rows."
    )
