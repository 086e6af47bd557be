"""Shared benchmark code: arguments, corpora, timing, process isolation and the result store."""

import argparse
import json
import multiprocessing
import os
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from filelock import FileLock

import textweave
from textweave.cli.display import print_table
from textweave.runtime.files import open_atomic_writer

os.environ.setdefault("TEXTWEAVE_CACHE", "")  # A timed fit must not read cached embeddings.

RESULTS_DIRECTORY = Path(__file__).parent / "results"
MULTILABEL_CORPORA = ("reuters90", "goemotions")


def parse_comma_list(value):
    return value.split(",")


def create_parser(description, corpora=(), requires_data=True):
    """Create the common arguments. The data directory holds NAME/train.* and NAME/test.*."""
    parser = argparse.ArgumentParser(description=description)
    if requires_data:
        parser.add_argument("data_directory", type=Path, help="directory of the corpora")
    if corpora:
        parser.add_argument(
            "--corpora", type=parse_comma_list, default=list(corpora), help="comma-separated names"
        )
    parser.add_argument(
        "--results", type=Path, default=RESULTS_DIRECTORY, help="directory of the result files"
    )
    parser.add_argument("--again", action="store_true", help="repeat runs that have a result")
    return parser


def read_corpus(data_directory, corpus):
    """Return the training table and the test table of `corpus`."""
    label_sep = "|" if corpus in MULTILABEL_CORPORA else None
    paths = [next((data_directory / corpus).glob(f"{split}.*")) for split in ("train", "test")]
    return [textweave.read_table(path, label_sep=label_sep) for path in paths]


def read_reference_corpus(data_directory, corpus):
    """Read a corpus as preprocessed by Yao et al. (2019); its training rows come first."""
    return textweave.read_table(data_directory / "reference" / f"{corpus}.csv.gz")


def sample_labeled_indices(labels, labels_per_class, seed):
    permutation = np.random.default_rng(seed).permutation(len(labels))
    shuffled_labels = np.array(labels)[permutation]
    return np.concatenate(
        [permutation[shuffled_labels == label][:labels_per_class] for label in np.unique(labels)]
    )


def compute_accuracy(predictions, labels):
    return float(np.mean(np.array(predictions) == np.array(labels)))


def warm_up_classifier(classifier):
    """Fit on four rows, so that a timed fit excludes imports and kernel loading."""
    return classifier.fit(["a b", "a c", "d, e", "d f"], [0, 0, 1, 1])


def time_call(function, repeat_count=1):
    """Return the last result of `function` and its minimum duration in seconds."""
    durations = []
    for _ in range(repeat_count):
        start_time = time.perf_counter()
        result = function()
        durations.append(time.perf_counter() - start_time)
    return result, min(durations)


def record_training_timestamps(classifier, texts, labels, **fit_arguments):
    """Fit `classifier` and return the time of each progress report of its training stage."""
    timestamps = []

    def record_timestamp(progress):
        if progress.stage == "Training":
            timestamps.append(time.perf_counter())

    with textweave.watch_progress(record_timestamp):
        classifier.fit(texts, labels, **fit_arguments)
    return timestamps


def get_peak_memory_mb():
    status_path = Path("/proc/self/status")
    if status_path.exists():  # Unlike ru_maxrss, VmHWM excludes the parent's memory.
        return int(status_path.read_text().split("VmHWM:")[1].split()[0]) / 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def _measure_with_peak_memory(measure, *arguments):
    return measure(*arguments) | {"peak_mb": round(get_peak_memory_mb())}


def run_in_subprocess(measure, *arguments):
    """Call `measure` in a new process, and add the peak memory of that process to its result."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_measure_with_peak_memory, measure, *arguments).result()


def matches_key(row, key):
    return key.items() <= row.items()


def read_result_file(path):
    return json.loads(path.read_text()) if path.exists() else []


class ResultStore:
    """A JSON file with one row for each run. Several processes may write to it."""

    def __init__(self, name, arguments):
        self.path = arguments.results / f"{name}.json"
        self.overwrite = arguments.again

    def find_row(self, key):
        return next((row for row in read_result_file(self.path) if matches_key(row, key)), None)

    def get_or_measure(self, key, measure):
        """Return the stored row for `key`. Call `measure` if there is none, or with --again."""
        if not self.overwrite and (row := self.find_row(key)):
            return row
        return self.save_row(key, measure())

    def save_row(self, key, measurements):
        row = key | {name: _round_measurement(value) for name, value in measurements.items()}
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(self.path.with_suffix(".lock")), open_atomic_writer(self.path) as file:
            other_rows = [
                stored for stored in read_result_file(self.path) if not matches_key(stored, key)
            ]
            lines = ",\n".join(map(json.dumps, [*other_rows, row]))
            file.write(f"[\n{lines}\n]\n".encode())
        print(json.dumps(row)[:260], flush=True)
        return row


def _round_measurement(value):
    return float(f"{value:.5g}") if isinstance(value, float) else value


def print_rows(rows):
    fields = list(dict.fromkeys(field for row in rows for field in row))
    print_table(
        fields, [[row.get(field, "") for field in fields] for row in rows], left_aligned=(0, 1)
    )
