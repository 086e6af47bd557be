"""The commands that start from data: `train`, `compare`, `audit` and `graph`."""

from dataclasses import replace
from itertools import islice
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

if TYPE_CHECKING:
    from textweave.classifier.pipeline import FittedPipeline
    from textweave.io.table import Table

_MAX_AUDIT_ROWS = 10  # Printed for each list
_MAX_AUDIT_CELL_CHARACTERS = 50


@flags.add_read_flags
def train_model(
    read_options: ReadOptions,
    data: Annotated[list[Path], Argument(metavar="DATA...", help="Tables of texts and labels.")],
    output: Annotated[Path, Option("--output", "-o", help="The model directory to write.")],
    model: flags.ModelName = "weave",
    encoder: flags.Encoder = None,
    assignments: flags.Assignments = None,
    unlabeled: Annotated[list[Path] | None, Option(help="Unlabeled texts for the graph.")] = None,
    validation: Annotated[
        Path | None, Option(help="Validation rows, in place of held-out ones.")
    ] = None,
    group: flags.Group = None,
    balanced: Annotated[bool, Option("--balanced", help="Weight all classes equally.")] = False,
    seed: flags.Seed = 0,
    device: flags.Device = "auto",
    jobs: flags.Jobs = None,
    cluster: flags.Cluster = None,
) -> None:
    """Fit a model and save it."""
    with configure_runtime(jobs, device):
        from textweave.classifier.config import create_config
        from textweave.classifier.file_training import train_on_files
        from textweave.models.options import parse_assignments
        from textweave.serialization.directory import check_destination

        check_destination(output)
        config = create_config(
            model,
            encoder=encoder,
            options=parse_assignments(assignments or ()),
            class_weight="balanced" if balanced else None,
            seed=seed,
            checkpoint=f"{output.resolve()}.checkpoint",
        )
        read_options = replace(read_options, group=group)
        with train_on_files(
            config, data, read_options, unlabeled=unlabeled, validation=validation, cluster=cluster
        ) as result:
            result.warn_about_unpredicted_classes()
            result.pipeline.save(output)
            print_stderr(f"Saved to {output}.")
            baseline_scores = result.score_baseline()
    _print_validation(result.pipeline, baseline_scores)


def _print_validation(pipeline: FittedPipeline, baseline_scores: dict[str, float]) -> None:
    from textweave.metrics.scores import get_main_metric
    from textweave.models.registry import BASELINE_MODEL

    name, scores = pipeline.config.model, pipeline.validation.scores
    if not scores["rows"]:
        print_stdout("No validation score: no row could be held out.")
        return
    metric = get_main_metric(pipeline.multilabel)
    scores_by_name = {name: scores, f"{BASELINE_MODEL} (baseline)": baseline_scores}
    print_stdout(f"Validation on {scores['rows']:,} rows ({pipeline.validation.method}):")
    print_table(
        ("", metric.replace("_f1", " F1"), "macro F1"),
        [
            (row_name, format_percent(values[metric]), format_percent(values["macro_f1"]))
            for row_name, values in scores_by_name.items()
        ],
    )
    if baseline_scores[metric] > scores[metric] and name != BASELINE_MODEL:
        print_stdout(f"The baseline scored higher here. To use it: --model {BASELINE_MODEL}")


@flags.add_read_flags
def compare_models(
    read_options: ReadOptions,
    data: flags.Data,
    test: Annotated[
        Path | None, Option(help="Test rows. [default: a fifth of DATA for each seed]")
    ] = None,
    models: Annotated[
        str, Option(help="Comma-separated: NAME, NAME:OPTION=VALUE, or a model directory.")
    ] = "weave,tfidf-svm",
    seeds: Annotated[int, Option(min=1, help="Number of runs of each model.")] = 3,
    group: flags.Group = None,
    transductive: Annotated[
        bool, Option("--transductive", help="Add the test texts to the graph, without labels.")
    ] = False,
    encoder: Annotated[
        str | None, Option(help="For models that require one; for weave, weave:encoder=NAME.")
    ] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="Also write .json, .md or .html.")
    ] = None,
    runs_file: Annotated[
        Path | None, Option("--runs", help="Store finished runs in this file, and reuse them.")
    ] = None,
    as_json: flags.Json = False,
    as_markdown: Annotated[bool, Option("--markdown", help="Print Markdown.")] = False,
    device: flags.Device = "auto",
    jobs: flags.Jobs = None,
) -> None:
    """Compare models on the same splits."""
    with configure_runtime(jobs):
        from textweave.analysis.comparison import compare
        from textweave.io.table import read_all_rows
        from textweave.report.comparison import get_comparison_formatter, save_comparison
        from textweave.runtime.files import check_output

        check_output(output, [data, test])
        if output:
            get_comparison_formatter(output)  # Rejects an unknown format before any fit
        table = read_all_rows(data, replace(read_options, group=group))
        test_rows = None
        if test or table.has_split:
            test_table = (read_all_rows(test, read_options) if test else table).select_split("test")
            test_rows = (test_table.texts, test_table.labels) if test_table else None
        training_table = table.select_split("train")
        comparison = compare(
            training_table.texts,
            training_table.labels,
            models.split(","),
            test=test_rows,
            groups=training_table.groups,
            seeds=seeds,
            transductive=transductive,
            encoder=encoder,
            device=device,
            runs_file=runs_file,
        )
    if as_json:
        print_json(comparison.to_dict())
    elif as_markdown:
        print_stdout(comparison.to_markdown())
    else:
        header, *rows = comparison.table()
        print_table(header, rows)
        print_stdout(comparison.caption())
    if output:
        save_comparison(comparison, output)


@flags.add_read_flags
def audit_labels(
    read_options: ReadOptions,
    data: flags.Data,
    output: Annotated[
        Path | None, Option("--output", "-o", help="Write all probable label errors here.")
    ] = None,
    conflicts: Annotated[Path | None, Option(help="Write conflicting duplicates here.")] = None,
    to_label: Annotated[Path | None, Option(help="Write the texts to label next here.")] = None,
    count: Annotated[int, Option(min=0, help="Number of unlabeled rows to suggest.")] = 20,
    group: flags.Group = None,
    model: flags.ModelName = "weave",
    encoder: flags.Encoder = None,
    assignments: flags.Assignments = None,
    seed: flags.Seed = 0,
    device: flags.Device = "auto",
    jobs: flags.Jobs = None,
) -> None:
    """Find probable label errors, and the texts to label next."""
    sections = [
        ("suspects", "Likely wrong labels", output),
        ("conflicts", "Rows in conflicting duplicates", conflicts),
        ("to_label", "Texts to label next", to_label),
    ]
    with configure_runtime(jobs):
        from textweave.analysis.audit import audit
        from textweave.io.label_cells import get_output_separator
        from textweave.io.output import check_table_outputs, write_table
        from textweave.io.table import read_all_rows
        from textweave.models.options import parse_assignments

        check_table_outputs([path for _, _, path in sections if path], [data])
        table = read_all_rows(data, replace(read_options, group=group))
        result = audit(
            table.texts,
            table.labels,
            groups=table.groups,
            model=model,
            encoder=encoder,
            options=parse_assignments(assignments or ()),
            to_label=count,
            device=device,
            random_state=seed,
        )
        separator = get_output_separator(read_options.label_sep)
        for part, _, path in sections:
            if path:
                write_table(path, result.columns(part), separator)
    for part, title, path in sections:
        columns = result.columns(part)
        suffix = f", written to {path}" if path else ""
        print_stdout(f"{title}: {len(columns['row']):,}{suffix}")
        rows = [
            [truncate_text(str(cell), _MAX_AUDIT_CELL_CHARACTERS) for cell in row]
            for row in islice(zip(*columns.values(), strict=True), _MAX_AUDIT_ROWS)
        ]
        if rows:
            print_table(list(columns), rows, left_aligned=range(1, len(columns)))
            print_stdout()


@flags.add_read_flags
def export_graph(
    read_options: ReadOptions,
    data: flags.Data,
    output: Annotated[
        Path, Option("--output", "-o", help="A .html picture, .graphml, or .parquet for edges.")
    ],
    model: Annotated[
        Path | None, Option(help="For .html: a saved model, whose attention or scores to show.")
    ] = None,
    rows: Annotated[
        list[int] | None,
        Option("--row", metavar="N", help="For .html: a row to include, from 1. Repeatable."),
    ] = None,
    window: Annotated[int, Option(help="Co-occurrence window size, in words.")] = 20,
    tokenizer: Annotated[str, Option(help="unicode or whitespace.")] = "unicode",
    weighting: Annotated[str, Option(help="tfidf or tfiwf.")] = "tfidf",
    device: flags.Device = "auto",
    jobs: flags.Jobs = None,
) -> None:
    """Draw or export the graph of words and documents."""
    with configure_runtime(jobs, device):
        from textweave.classifier.pipeline import FittedPipeline
        from textweave.graph.corpus_graph import build_graph
        from textweave.graph.export import get_graph_writer
        from textweave.io.table import read_all_rows
        from textweave.report.graph_page import save_graph_page
        from textweave.runtime.errors import TextweaveError
        from textweave.runtime.files import check_output

        check_output(output, [data, model])
        get_graph_writer(output)  # Rejects an unknown format before the graph is built
        if output.suffix.lower() == ".html":
            pipeline = FittedPipeline.load(model) if model else None
            read_options = pipeline.resolve_read_options(read_options) if pipeline else read_options
            table = _read_optional_labels(data, read_options)
            graph = build_graph(table.texts, window, tokenizer, weighting)
            title = f"Graph of {data.resolve().name}"
            save_graph_page(
                graph,
                output,
                table.texts,
                table.labels,
                model=pipeline,
                rows=rows or (),
                title=title,
            )
        elif model or rows:
            raise TextweaveError(f"--model and --row require a .html output; got {output.name}.")
        else:
            texts = read_all_rows(data, read_options, labeled=False).texts
            graph = build_graph(texts, window, tokenizer, weighting)
            graph.save(output)
    size = f"{len(graph.words):,} words and {graph.doc_word.shape[0]:,} documents"
    is_picture = output.suffix.lower() == ".html"
    print_stderr(f"Wrote {'a picture of ' if is_picture else ''}{size} to {output}.")


def _read_optional_labels(data: Path, options: ReadOptions) -> Table:
    """Without a label flag, a file whose labels cannot be read is unlabeled."""
    from textweave.io.table import read_all_rows
    from textweave.runtime.errors import TextweaveError
    from textweave.runtime.progress import logger

    has_label_flag = bool(options.label or options.indicator_columns)
    if has_label_flag or not data.expanduser().exists() or data.is_fifo():  # A stream is read once.
        return read_all_rows(data, options, labeled=has_label_flag)
    try:
        return read_all_rows(data, options)
    except TextweaveError as error:
        table = read_all_rows(data, options, labeled=False)
        logger.warning(f"No labels were read. {error}")
        return table
