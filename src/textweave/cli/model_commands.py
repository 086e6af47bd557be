"""The commands that load a saved model: `predict`, `evaluate`, `explain`, `report` and `serve`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from textweave.cli import flags
from textweave.cli.display import (
    configure_runtime,
    format_percent,
    print_json,
    print_stderr,
    print_stdout,
    print_table,
    truncate_text,
)
from textweave.io.batch import ReadOptions
from textweave.runtime.errors import TextweaveError

if TYPE_CHECKING:
    from textweave.analysis.evaluation import JsonObject
    from textweave.classifier.explanation import Explanation
    from textweave.classifier.pipeline import FittedPipeline
    from textweave.io.table import Table

_MAX_PRINTED_CONFUSIONS = 8
_METRIC_NAMES = {"accuracy": "accuracy", "macro_f1": "macro F1", "micro_f1": "micro F1"}


@flags.add_read_flags
def predict_labels(
    read_options: ReadOptions,
    model: flags.ModelDirectory,
    data: Annotated[
        list[Path] | None, Argument(metavar="[DATA]...", help="Texts. [default: standard input]")
    ] = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", help="A file, whose extension sets the format, or a directory."),
    ] = None,
    output_format: Annotated[
        str, Option("--format", help="csv, tsv or jsonl, for standard output or a directory.")
    ] = "",
    min_confidence: flags.MinConfidence = 0.0,
    precision: flags.Precision = None,
    top: Annotated[int, Option(min=1, metavar="K", help="List the K most probable classes.")] = 1,
    label_columns: Annotated[
        bool, Option("--label-columns", help="Also write a 0/1 column for each class.")
    ] = False,
    device: flags.Device = "auto",
    jobs: flags.Jobs = None,
    cluster: flags.Cluster = None,
) -> None:
    """Add a prediction and a confidence to each row."""
    output = None if str(output) == "-" else output
    if output and output.resolve().is_relative_to(model.resolve()):
        raise TextweaveError("The model directory is an input. Set --output to a path outside it.")
    with configure_runtime(jobs, device, show_progress=bool(output) or not sys.stdout.isatty()):
        from textweave.classifier.file_prediction import PredictionOptions, predict_files
        from textweave.io.table import expand_paths

        pipeline = _load_pipeline(model)
        options = PredictionOptions(
            min_confidence=pipeline.resolve_min_confidence(precision, min_confidence),
            top=top,
            label_columns=label_columns,
        )
        paths = expand_paths(data) if data else []
        row_count = predict_files(
            pipeline, paths, output, read_options, options, output_format, cluster
        )
    if output:
        print_stderr(f"Wrote {row_count:,} rows to {output}.")


@flags.add_read_flags
def evaluate_model(
    read_options: ReadOptions,
    model: flags.ModelDirectory,
    data: flags.Data,
    min_confidence: flags.MinConfidence = 0.0,
    precision: flags.Precision = None,
    as_json: flags.Json = False,
    device: flags.Device = "auto",
    jobs: flags.Jobs = None,
) -> None:
    """Score a model on labeled rows."""
    with configure_runtime(jobs, device):
        from textweave.analysis.evaluation import evaluate

        pipeline = _load_pipeline(model)
        table = _read_rows(pipeline, data, read_options).select_split("test")
        scores = evaluate(
            pipeline, table.texts, table.labels, precision=precision, min_confidence=min_confidence
        )
    if as_json:
        print_json(scores)
    else:
        _print_scores(scores)


@flags.add_read_flags
def explain_text(
    read_options: ReadOptions,
    model: flags.ModelDirectory,
    input_text: Annotated[str, Argument(metavar="TEXT", help="The text to classify.")],
    data: Annotated[Path | None, Option(help="Rows in which to find similar texts.")] = None,
    class_name: Annotated[
        str | None, Option("--class", help="The class to explain. [default: the most probable]")
    ] = None,
    as_json: flags.Json = False,
    device: flags.Device = "auto",
) -> None:
    """Show each word's contribution to a text's class."""
    with configure_runtime(device=device):
        from textweave.classifier.explanation import explain

        pipeline = _load_pipeline(model)
        table = _read_rows(pipeline, data, read_options) if data else None
        rows = (table.texts, table.labels) if table else None
        explanation = explain(pipeline, input_text, class_name, rows)
    if as_json:
        print_json(explanation.to_dict())
    else:
        _print_explanation(explanation)


@flags.add_read_flags
def write_report(
    read_options: ReadOptions,
    model: flags.ModelDirectory,
    data: flags.Data,
    output: Annotated[Path, Option("--output", "-o", help="The HTML file.")] = Path("report.html"),
    device: flags.Device = "auto",
    jobs: flags.Jobs = None,
) -> None:
    """Write an offline HTML report."""
    with configure_runtime(jobs, device):
        from textweave.report.model_report import save_report
        from textweave.runtime.files import check_output

        check_output(output, [data, model])
        pipeline = _load_pipeline(model)
        table = _read_rows(pipeline, data, read_options).select_split("test")
        title = f"{model.resolve().name} on {data.resolve().name}"
        save_report(pipeline, table.texts, table.labels, output, title)
    print_stderr(f"Wrote {output}.")


def serve_model(
    model: flags.ModelDirectory,
    host: Annotated[str, Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 selects a free port.")] = 8000,
    token: Annotated[
        str | None, Option(envvar="TEXTWEAVE_TOKEN", help="The bearer token that clients send.")
    ] = None,
    no_token: Annotated[
        bool, Option("--no-token", help="Accept unauthenticated requests on any address.")
    ] = False,
    max_bytes: Annotated[int, Option(min=1, help="Maximum size of a request body.")] = 10_000_000,
    max_texts: Annotated[int, Option(min=1, help="Maximum texts in a request.")] = 10_000,
    device: flags.Device = "auto",
    jobs: flags.Jobs = None,
) -> None:
    """Serve predictions over HTTP."""
    with configure_runtime(jobs, device, show_progress=False):
        from textweave.server.run import serve

        serve(
            model,
            host,
            port,
            token=token,
            no_token=no_token,
            max_bytes=max_bytes,
            max_texts=max_texts,
        )


def _load_pipeline(directory: Path) -> FittedPipeline:
    from textweave.classifier.pipeline import FittedPipeline

    return FittedPipeline.load(directory)


def _read_rows(pipeline: FittedPipeline, path: Path, read_options: ReadOptions) -> Table:
    from textweave.io.table import read_all_rows

    return read_all_rows(path, pipeline.resolve_read_options(read_options))


def _print_scores(scores: JsonObject) -> None:
    print_table(
        (f"{scores['rows']:,} rows", "score", "95% interval"),
        [
            (name, format_percent(scores[key]), _format_interval(scores["intervals"][key]))
            for key, name in _METRIC_NAMES.items()
        ],
    )
    if "selective" in scores:
        print_stdout()
        _print_selective_scores(scores["selective"])
    print_stdout()
    keys = ("precision", "recall", "f1")
    print_table(
        ("class", "precision", "recall", "F1", "rows"),
        [
            (row["label"], *(format_percent(row[key]) for key in keys), row["rows"])
            for row in scores["per_class"]
        ],
    )
    if confusions := scores["confusions"][:_MAX_PRINTED_CONFUSIONS]:
        rows = [(row["label"], row["predicted"], row["rows"]) for row in confusions]
        print_stdout()
        print_table(("label", "mistaken for", "rows"), rows, left_aligned=(0, 1))


def _print_selective_scores(scores: JsonObject) -> None:
    print_stdout(
        f"A minimum confidence of {scores['min_confidence']:.4f} keeps {scores['rows']:,} rows "
        f"({format_percent(scores['coverage'])})."
    )
    if scores["precision"] is not None:
        print_stdout(
            f"Their precision is {format_percent(scores['precision'])} "
            f"(95% interval: {_format_interval(scores['precision_interval'])})."
        )


def _format_interval(bounds: list[float]) -> str:
    return " to ".join(map(format_percent, bounds))


def _print_explanation(explanation: Explanation) -> None:
    print_stdout(f"{explanation.label} ({format_percent(explanation.confidence)})")
    for title, words in (("for", explanation.words_for), ("against", explanation.words_against)):
        if words:
            rows = [(item.word, f"{item.share:+.3f}", ", ".join(item.neighbours)) for item in words]
            neighbor_title = "graph neighbors" if any(item.neighbours for item in words) else ""
            print_stdout()
            print_table((title, "share", neighbor_title), rows, left_aligned=(0, 2))
    if explanation.method == "exact":
        shares = {"words": sum(item.share for item in explanation.words)} | explanation.rest
        terms = ", ".join(f"{name} {share:+.3f}" for name, share in shares.items())
        print_stdout(f"\nThe score is {explanation.score:+.3f}: {terms}.")
    else:
        print_stdout("\nA share is the decrease in log-odds when the word is deleted.")
    if explanation.similar:
        rows = [
            (str(row.row), str(row.label), truncate_text(row.text)) for row in explanation.similar
        ]
        print_stdout()
        print_table(("like row", "label", "text"), rows, left_aligned=(1, 2))
