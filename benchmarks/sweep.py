"""Duration of every command, and of every model through Python, the CLI and HTTP, at two sizes.

Networks train for one epoch. Models that fine-tune an encoder run only at the small size.
"""

import tempfile
from dataclasses import fields
from functools import partial
from pathlib import Path

import harness
import httpx
import numpy as np
from files import run_command
from serving import serve_textweave, start_server

import textweave
from textweave.models.registry import get_model, list_model_names

TRAINING_ROW_COUNTS = {"small": 500, "large": 10_000}
TEST_ROW_COUNT = 500
ONE_EPOCH_OPTIONS = {"epochs": 1, "encoder_epochs": 0, "refit": False}


def write_sample(path, table, row_count):
    indices = np.random.default_rng(0).permutation(len(table))[:row_count]
    columns = {name: [values[index] for index in indices] for name, values in table.columns.items()}
    textweave.write_table(path, columns)


def time_command(*arguments):
    measurements, _ = run_command(*arguments)
    return measurements["seconds"]


def measure_commands(directory):
    train_path = directory / "train.csv"
    model_directory = directory / "model"
    arguments_by_command = {
        "--help": [],
        "models": [],
        "train": [train_path, "-o", model_directory],
        "predict": [model_directory, train_path, "-o", directory / "out.csv"],
        "evaluate": [model_directory, train_path],
        "explain": [model_directory, "a small domestic animal", "--data", train_path],
        "audit": [train_path],
        "report": [model_directory, train_path, "-o", directory / "report.html"],
        "graph": [train_path, "-o", directory / "edges.parquet"],
        "compare": [train_path, "--test", directory / "test.csv", "--seeds", 1],
    }
    return {
        command: time_command(command, *arguments)
        for command, arguments in arguments_by_command.items()
    }


def has_option(model, option):
    return any(field.name == option for field in fields(get_model(model).options_type))


def measure_model(directory, model, include_cli_and_http):
    train = textweave.read_table(directory / "train.csv")
    test = textweave.read_table(directory / "test.csv")
    options = {name: value for name, value in ONE_EPOCH_OPTIONS.items() if has_option(model, name)}
    classifier = textweave.TextClassifier(model, options=options, device="cpu")
    timings = {}
    _, timings["fit_s"] = harness.time_call(lambda: classifier.fit(train.texts, train.labels))
    classifier.predict(test.texts[:2])  # Warm-up
    _, timings["python_s"] = harness.time_call(lambda: classifier.predict(test.texts))
    _, timings["explain_s"] = harness.time_call(lambda: classifier.explain(test.texts[0]))
    if include_cli_and_http:
        classifier.save(directory / "saved")
        timings["command_s"] = time_command("predict", directory / "saved", directory / "test.csv")
        with (
            start_server(serve_textweave, classifier) as url,
            httpx.Client(trust_env=False, timeout=600) as client,
        ):
            _, timings["http_s"] = harness.time_call(
                lambda: client.post(f"{url}/predict", json={"texts": test.texts}).raise_for_status()
            )
    return timings


def measure_size(arguments, directory, size):
    train, test = harness.read_corpus(arguments.data_directory, "glosses")
    write_sample(directory / "train.csv", train, TRAINING_ROW_COUNTS[size])
    write_sample(directory / "test.csv", test, TEST_ROW_COUNT)
    store = harness.ResultStore("sweep_commands", arguments)
    harness.print_rows([store.get_or_measure({"size": size}, partial(measure_commands, directory))])
    store = harness.ResultStore("sweep_models", arguments)
    rows = []
    for model in arguments.models:
        largest_size = "small" if has_option(model, "encoder_rate") else "large"
        if size in ("small", largest_size):
            measure = partial(
                measure_model, directory, model, include_cli_and_http=size == largest_size
            )
            rows.append(store.get_or_measure({"model": model, "size": size}, measure))
    harness.print_rows(rows)


def main():
    parser = harness.create_parser(__doc__)
    parser.add_argument("--models", nargs="*", default=list_model_names())
    arguments = parser.parse_args()
    for size in TRAINING_ROW_COUNTS:
        with tempfile.TemporaryDirectory() as temporary_path:
            measure_size(arguments, Path(temporary_path), size)


if __name__ == "__main__":
    main()
