import os
import signal
from contextlib import contextmanager

import numpy as np
import pytest
from distributed import Client

from textweave import TextClassifier, TextweaveError, load, read_table, watch_progress, write_table
from textweave.dataset import sharding

pytestmark = pytest.mark.xdist_group("cluster")


@pytest.fixture(scope="module")
def client():
    with Client(
        n_workers=2, threads_per_worker=1, dashboard_address=None, set_as_default=False
    ) as client:
        yield client


@pytest.fixture(autouse=True)
def limit_shard_size(monkeypatch):
    monkeypatch.setattr(sharding, "MAX_SHARD_ROWS", 100)


def write_parts(directory, texts, labels, rows_per_file=40):
    """Most files contain a single class."""
    for start in range(0, len(texts), rows_per_file):
        part = {
            "text": texts[start : start + rows_per_file],
            "label": labels[start : start + rows_per_file],
        }
        write_table(directory / "parts" / f"{start:03}.csv", part)
    return directory / "parts" / "*.csv"


def assert_models_equal(first, second, texts):
    np.testing.assert_allclose(first.predict_proba(texts), second.predict_proba(texts), atol=1e-4)
    assert first.validation_scores_ == second.validation_scores_


@contextmanager
def kill_worker_during(client, stage, update_number=1):
    """Kills a worker at a progress update, and asserts that the scheduler lost that worker."""
    client.wait_for_workers(2)
    address, process_id = min(client.run(os.getpid).items())
    stages = []

    def kill_worker(progress):
        stages.append(progress.stage)
        if progress.stage == stage and stages.count(stage) == update_number:
            os.kill(process_id, signal.SIGKILL)

    with watch_progress(kill_worker):
        yield
    assert stages.count(stage) >= update_number
    process_ids = client.run(os.getpid, on_error="ignore")
    assert address not in process_ids
    assert process_id not in process_ids.values()


@pytest.mark.parametrize("case", ["plain", "multi-label", "balanced"])
def test_cluster_model_equals_local_model(client, corpus, multilabel_corpus, tmp_path, case):
    rows, read_options = (
        (multilabel_corpus, {"label_sep": "|"}) if case == "multi-label" else (corpus, {})
    )
    pattern = write_parts(tmp_path, rows.texts[30:], rows.labels[30:])
    weight = "balanced" if case == "balanced" else None
    local = TextClassifier(class_weight=weight).fit(rows.texts[30:], rows.labels[30:])
    remote = TextClassifier(class_weight=weight).fit_files(pattern, cluster=client, **read_options)
    assert_models_equal(local, remote, corpus.test_texts)


def test_groups_duplicates_and_identifiers_span_files(client, corpus, tmp_path):
    texts = [f"{text} [ref {row}] 555-01{row:04}" for row, text in enumerate(corpus.texts[::4] * 3)]
    labels, groups = ["a", "b"] * 120, [f"user {row % 40}" for row in range(240)]
    for start in range(0, 240, 80):
        columns = {"text": texts, "label": labels, "user": groups}
        write_table(
            tmp_path / f"{start:03}.csv", {k: v[start : start + 80] for k, v in columns.items()}
        )
    local = TextClassifier().fit(texts, labels, groups=groups)
    remote = TextClassifier().fit_files(tmp_path / "*.csv", group="user", cluster=client)
    assert_models_equal(local, remote, corpus.test_texts)
    assert remote.validation_scores_["accuracy"] < 0.7


def test_worker_failure_preserves_model_and_rows(client, corpus, tmp_path):
    pattern = write_parts(tmp_path, corpus.texts, corpus.labels)
    with kill_worker_during(client, "Learning"):
        model = TextClassifier().fit_files(pattern, cluster=client)
    assert_models_equal(model, TextClassifier().fit_files(pattern), corpus.test_texts)
    with kill_worker_during(client, "Predicting", update_number=3):
        assert model.predict_files(pattern, tmp_path / "out.csv", cluster=client) == 320
    written = read_table(tmp_path / "out.csv")
    assert written.texts == corpus.texts
    assert written.columns["prediction"] == model.predict(corpus.texts).tolist()


def test_cli_trains_and_predicts_on_cluster(
    run_cli, client, corpus, demo_directory, tmp_path, monkeypatch
):
    monkeypatch.setattr(sharding, "MAX_PARTS_PER_SHARD", 3)
    labels = [label.upper() if row < 40 else label for row, label in enumerate(corpus.labels)]
    parts = write_parts(tmp_path, corpus.texts[10:], labels[10:], rows_per_file=30)
    flags = ["--cluster", client.scheduler.address]
    extra_flags = [
        "--unlabeled",
        demo_directory / "test.csv",
        "--validation",
        demo_directory / "test.csv",
    ]
    output = run_cli("train", parts, "-o", tmp_path / "model", *extra_flags, *flags)
    assert "Read 430 rows" in output.err
    assert "120 rows (your validation set)" in output.out
    model = load(tmp_path / "model")
    assert model.classes_.tolist() == ["asyncio", "email", "logging", "xml"]
    assert model.score(corpus.test_texts, corpus.test_labels) > 0.75
    run_cli("predict", tmp_path / "model", parts, "-o", tmp_path / "out", *flags)
    written = [read_table(path).texts for path in sorted((tmp_path / "out").glob("*.csv"))]
    assert [text for part in written for text in part] == corpus.texts[10:]
    assert (
        "is an input"
        in run_cli("predict", tmp_path / "model", parts, "-o", parts.parent, status=1).err
    )


def test_worker_exception_propagates_to_caller(client, tmp_path):
    (tmp_path / "bad.csv").write_text("text,label\na,b\nc,d,e\n")
    with pytest.raises(TextweaveError, match="Line 3"):
        TextClassifier().fit_files(tmp_path / "bad.csv", cluster=client)
    with pytest.raises(TextweaveError, match="one machine"):
        TextClassifier("textgcn").fit_files(tmp_path / "bad.csv", cluster=client)
