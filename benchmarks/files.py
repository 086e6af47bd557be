"""CSV read throughput, memory of streaming prediction, and rejection of oversized input."""

import gzip
import os
import resource
import subprocess
import sys
import tempfile
import time
import zipfile
from functools import partial
from pathlib import Path

import harness

import textweave
from textweave.runtime import limits

MEMORY_LIMIT = 2**30  # bytes
READ_SIZE_MB = 100
PREDICT_SIZES_MB = (40, 400)


def run_command(*arguments, memory_limit=None, expect_failure=False):
    """Run the CLI. Return its duration and peak memory, and the last line of its stderr."""
    set_memory_limit = memory_limit and partial(
        resource.setrlimit, resource.RLIMIT_DATA, (memory_limit, memory_limit)
    )
    start_time = time.perf_counter()
    with subprocess.Popen(
        [sys.executable, "-m", "textweave", *map(str, arguments)],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=set_memory_limit,
    ) as process:
        messages = process.stderr.read().splitlines() or [""]
        _, wait_status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start_time
    exit_code = os.waitstatus_to_exitcode(wait_status)
    if (exit_code != 0) != expect_failure:
        raise RuntimeError(f"{arguments[0]} exited with code {exit_code}: {messages[-1]}")
    return {"seconds": seconds, "peak_mb": usage.ru_maxrss // 1024}, messages[-1]


def write_repeated_corpus(data_directory, corpus, path, size_mb):
    content = gzip.decompress((data_directory / corpus / "train.csv.gz").read_bytes())
    header, _, body = content.partition(b"\n")
    with path.open("wb") as file:
        file.write(header + b"\n")
        for _ in range(round(size_mb * 1e6 / len(body))):
            file.write(body)


def measure_reading(data_directory, directory, corpus):
    path = directory / "large.csv"
    write_repeated_corpus(data_directory, corpus, path, READ_SIZE_MB)
    _, seconds = harness.time_call(lambda: len(textweave.read_table(path)), repeat_count=2)
    return {"mb_per_s": path.stat().st_size / 1e6 / seconds}


def measure_prediction(data_directory, directory, size_mb):
    path = directory / "large.csv"
    write_repeated_corpus(data_directory, "r8", path, size_mb)
    measurements, _ = run_command("predict", directory / "model", path, "-o", directory / "out.csv")
    return measurements


def write_repeated_text(path, prefix, fragment, count, suffix=""):
    with (gzip.open if path.suffix == ".gz" else open)(path, "wt") as file:
        file.writelines([prefix, *[fragment] * count, suffix])


def write_excess_classes(path):
    lines = (f"a {index},c{index // 2}\n" for index in range(2 * limits.MAX_CLASSES + 2))
    path.write_text("text,label\n" + "".join(lines))


def write_wide_sheet(path):
    source_path = path.with_name("plain.xlsx")
    textweave.write_table(source_path, {"text": ["a"], "label": ["b"]})
    last_row = b'<row r="1000000"><c r="XFD1000000"><v>1</v></c></row></sheetData>'
    with zipfile.ZipFile(source_path) as source, zipfile.ZipFile(path, "w") as target:
        for member in source.namelist():
            target.writestr(member, source.read(member).replace(b"</sheetData>", last_row))


def write_large_json(path):
    with path.open("w") as file:
        file.write('[{"text": "a", "label": "b"},' + "\n" * 2**21)
        file.truncate(limits.MAX_WHOLE_FILE_BYTES + 2**20)


OVERSIZED_FILE_WRITERS = {
    "long-text.csv": partial(
        write_repeated_text,
        prefix="text,label\n",
        fragment="word " * 2000,
        count=600,
        suffix=",a\n",
    ),
    "long-line.jsonl": partial(
        write_repeated_text, prefix='{"text": "', fragment="word " * 2000, count=5000, suffix='"}\n'
    ),
    "many-classes.csv": write_excess_classes,
    "deep.jsonl": partial(
        write_repeated_text, prefix='{"text": "a", "label": "b", "x": ', fragment="[", count=10**5
    ),
    "packed.csv.gz": partial(
        write_repeated_text, prefix="text,label\n", fragment="a" * 10**6 + ",b\n", count=1000
    ),
    "wide.xlsx": write_wide_sheet,
    "large.json": write_large_json,
}


def measure_rejection(directory, file_name):
    path = directory / file_name
    OVERSIZED_FILE_WRITERS[file_name](path)
    measurements, message = run_command(
        "train", path, "-o", directory / "unused", memory_limit=MEMORY_LIMIT, expect_failure=True
    )
    if "limit" not in message:
        raise RuntimeError(f"Expected a limit error for {file_name}; got {message!r}.")
    return measurements


def main():
    arguments = harness.create_parser(__doc__, ["r8", "20ng", "trec", "shopping10"]).parse_args()
    data_directory = arguments.data_directory
    store = harness.ResultStore("files", arguments)
    with tempfile.TemporaryDirectory() as temporary_path:
        directory = Path(temporary_path)
        run_command("train", data_directory / "r8" / "train.csv.gz", "-o", directory / "model")
        # A child process inherits its parent's peak memory, so the in-process workload runs last.
        workloads = {
            "refuse": {
                file_name: partial(measure_rejection, directory, file_name)
                for file_name in OVERSIZED_FILE_WRITERS
            },
            "predict": {
                f"{size_mb} MB": partial(measure_prediction, data_directory, directory, size_mb)
                for size_mb in PREDICT_SIZES_MB
            },
            "read": {
                corpus: partial(measure_reading, data_directory, directory, corpus)
                for corpus in arguments.corpora
            },
        }
        for workload, cases in workloads.items():
            rows = [
                store.get_or_measure({"work": workload, "case": case}, measure)
                for case, measure in cases.items()
            ]
            harness.print_rows(rows)


if __name__ == "__main__":
    main()
