"""Predictions for whole files, streamed: one output row for each input row, in order."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from textweave.classifier.config import validate_count
from textweave.classifier.pipeline import FittedPipeline
from textweave.io.batch import Batch, ReadOptions, count_rows, make_unique_name
from textweave.io.formats import get_extension
from textweave.io.label_cells import get_output_separator
from textweave.io.output import OUTPUT_FORMATS, check_table_outputs, get_writer, write_batches
from textweave.io.output_directory import track_outputs
from textweave.io.readers.parquet_directory import is_parquet_directory
from textweave.io.table import stream_texts
from textweave.runtime.dask_executor import open_executor
from textweave.runtime.errors import TextweaveError
from textweave.runtime.files import check_output
from textweave.runtime.progress import logger, report_progress

if TYPE_CHECKING:
    from distributed import Client

type PredictedBatch = tuple[Batch, Batch]  # Input rows, and the columns to append to them

_CONFIDENCE_DIGITS = 4


@dataclass(frozen=True, kw_only=True)
class PredictionOptions:
    """`top` is the number of classes to rank. `label_columns` adds a 0/1 column for each class."""

    min_confidence: float = 0.0
    top: int = 1
    label_columns: bool = False

    def __post_init__(self) -> None:
        validate_count("top", self.top, minimum=1)


def predict_files(
    pipeline: FittedPipeline,
    paths: Sequence[Path],
    output: Path | None,
    read_options: ReadOptions,
    options: PredictionOptions,
    output_format: str = "",
    cluster: Client | str | None = None,
) -> int:
    """Returns the row count. Without `paths` or `output`, uses standard input or output.

    If `output` is a directory, each input gets a file of its own name there.
    """
    if cluster is not None:
        if not paths:
            raise TextweaveError("A cluster cannot read standard input. Name the files.")
        paths = [path.absolute() for path in paths]
    read_options = pipeline.resolve_read_options(read_options)
    predict = partial(_predict_batches, read_options=read_options, options=options)
    write = partial(_write_predictions, separator=get_output_separator(read_options.label_sep))
    if output and paths and (output.is_dir() or not (output.suffix or output.exists())):
        outputs = [output.absolute() / _get_output_name(path, output_format) for path in paths]
        check_table_outputs(outputs, paths)
        with open_executor(cluster) as executor, track_outputs(output, outputs):
            futures = executor.map_pairs(
                lambda path, output_path, model: write(predict(path, model), output_path),
                paths,
                outputs,
                executor.broadcast(pipeline),
            )
            counts = list(map(executor.gather, futures))
    else:
        check_output(output, paths)
        get_writer(output, output_format)
        with open_executor(cluster) as executor:
            files: Iterable[Iterable[PredictedBatch]]
            if cluster is None:
                sources: Sequence[Path | None] = paths or [None]
                files = (predict(path, pipeline) for path in sources)
            else:
                files = executor.map_stream(
                    lambda path, model: list(predict(path, model)),
                    paths,
                    executor.broadcast(pipeline),
                )
            counts = [write(chain.from_iterable(files), output, output_format=output_format)]
    row_count, retained_count = map(sum, zip(*counts, strict=True))
    if options.min_confidence and row_count:
        logger.info(
            f"Kept {retained_count:,} of {row_count:,} rows ({retained_count / row_count:.1%})."
        )
    return row_count


def _get_output_name(path: Path, output_format: str) -> str:
    if is_parquet_directory(path):
        return f"{path.resolve().name.removesuffix('.parquet')}.{output_format or 'parquet'}"
    if not output_format and get_extension(path) in OUTPUT_FORMATS:
        return path.name
    return f"{Path(path.name.removesuffix('.gz')).stem}.{output_format or 'csv'}"


def _predict_batches(
    path: Path | None,
    pipeline: FittedPipeline,
    read_options: ReadOptions,
    options: PredictionOptions,
) -> Iterator[PredictedBatch]:
    for batch, texts in stream_texts(path, read_options):
        yield batch, _compute_prediction_columns(pipeline, texts, options)


def _compute_prediction_columns(
    pipeline: FittedPipeline, texts: list[str], options: PredictionOptions
) -> Batch:
    probabilities = pipeline.predict_proba(texts)
    labels, confidence = pipeline.select_labels(probabilities, options.min_confidence)
    if pipeline.multilabel:
        confidence = [[round(value, _CONFIDENCE_DIGITS) for value in row] for row in confidence]
    else:
        confidence = np.round(confidence, _CONFIDENCE_DIGITS).tolist()
    columns: Batch = {"prediction": labels, "confidence": confidence}
    if options.top > 1:
        ranking = np.argsort(-probabilities, axis=1, kind="stable")[:, : options.top]
        ranked = np.take_along_axis(probabilities, ranking, axis=1).round(_CONFIDENCE_DIGITS)
        for rank in range(0 if pipeline.multilabel else 1, ranking.shape[1]):
            columns[f"top_{rank + 1}"] = [pipeline.classes[i] for i in ranking[:, rank].tolist()]
            columns[f"top_{rank + 1}_confidence"] = ranked[:, rank].tolist()
    if options.label_columns:
        rows = labels if pipeline.multilabel else [None if x is None else [x] for x in labels]
        for label in pipeline.classes:
            indicators = [None if row is None else int(label in row) for row in rows]
            columns[make_unique_name(str(label), columns)] = indicators
    return columns


def _write_predictions(
    batches: Iterable[PredictedBatch], output: Path | None, separator: str, output_format: str = ""
) -> tuple[int, int]:
    """Returns the number of rows, and of rows whose prediction is not blank."""
    row_count = retained_count = 0

    def append_predictions() -> Iterator[Batch]:
        nonlocal row_count, retained_count
        names: list[str] = []
        for batch, predictions in batches:
            for name in list(predictions)[len(names) :]:
                names.append(make_unique_name(name, [*batch, *names]))
            if conflicting_names := batch.keys() & set(names):
                raise TextweaveError(
                    f"A later input has its own column {min(conflicting_names)!r}. Give that file "
                    "first, or write to a directory."
                )
            row_count += count_rows(batch)
            retained_count += sum(label is not None for label in predictions["prediction"])
            report_progress("Predicting", row_count, None, f"{row_count:,} rows")
            yield batch | dict(zip(names, predictions.values(), strict=True))

    write_batches(output, append_predictions(), separator, output_format)
    return row_count, retained_count
