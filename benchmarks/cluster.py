"""Network traffic of `weave` training and prediction on a local Dask cluster of two workers."""

import tempfile
from functools import partial
from pathlib import Path

import harness
import psutil
from distributed import Client
from synthetic import generate_documents

import textweave

ROWS_PER_FILE = 50_000


def get_loopback_bytes():
    return psutil.net_io_counters(pernic=True)["lo"].bytes_sent


def measure_traffic(function):
    """Return the duration of `function` in seconds, and the loopback traffic in MB."""
    initial_bytes = get_loopback_bytes()
    _, seconds = harness.time_call(function)
    return seconds, (get_loopback_bytes() - initial_bytes) / 1e6


def measure_cluster(row_count):
    with tempfile.TemporaryDirectory() as temporary_path:
        directory = Path(temporary_path)
        for index in range(row_count // ROWS_PER_FILE):
            texts, labels = generate_documents(ROWS_PER_FILE, seed=10 + index)
            textweave.write_table(directory / f"{index:03}.csv", {"text": texts, "label": labels})
        input_bytes = sum(path.stat().st_size for path in directory.iterdir())
        input_pattern = directory / "*.csv"
        output_directory = directory / "predictions"
        output_directory.mkdir()
        classifier = textweave.TextClassifier()
        with Client(n_workers=2, threads_per_worker=1, dashboard_address=None) as client:
            fit_seconds, fit_traffic_mb = measure_traffic(
                lambda: classifier.fit_files(input_pattern, cluster=client)
            )
            predict_seconds, predict_traffic_mb = measure_traffic(
                lambda: classifier.predict_files(input_pattern, output_directory, cluster=client)
            )
            worker_peaks_mb = client.run(harness.get_peak_memory_mb).values()
    return {
        "text_mb": input_bytes / 1e6,
        "fit_s": fit_seconds,
        "fit_moved_mb": fit_traffic_mb,
        "predict_s": predict_seconds,
        "predict_moved_mb": predict_traffic_mb,
        "workers_peak_mb": round(sum(worker_peaks_mb)),
        "accuracy": classifier.validation_scores_["accuracy"],
    }


def main():
    parser = harness.create_parser(__doc__, requires_data=False)
    parser.add_argument("--rows", nargs="+", type=int, default=[250_000, 1_000_000])
    arguments = parser.parse_args()
    store = harness.ResultStore("cluster", arguments)
    rows = []
    for row_count in arguments.rows:
        measure = partial(harness.run_in_subprocess, measure_cluster, row_count)
        rows.append(store.get_or_measure({"rows": row_count}, measure))
    harness.print_rows(rows)


if __name__ == "__main__":
    main()
