import csv
import io
import json

import numpy as np

from textweave import load, write_table


def parse_csv(text):
    return list(csv.DictReader(io.StringIO(text)))


def test_train_evaluate_predict(run_cli, demo_directory, corpus, classifier, tmp_path):
    model, test_path = tmp_path / "model", demo_directory / "test.csv"
    output = run_cli("train", demo_directory / "train.csv", "-o", model)
    assert "Read 320 rows" in output.err
    assert "weave" in output.out
    assert "tfidf-svm" in output.out
    scores = json.loads(run_cli("evaluate", model, test_path, "--json").out)
    assert scores["rows"] == 120
    assert scores["accuracy"] == classifier.score(corpus.test_texts, corpus.test_labels)
    assert "mistaken for" in run_cli("evaluate", model, test_path).out
    rows = parse_csv(run_cli("predict", model, test_path).out)
    assert list(rows[0]) == ["text", "label", "prediction", "confidence"]
    assert [row["prediction"] for row in rows] == classifier.predict(corpus.test_texts).tolist()


def test_model_stores_its_columns_and_separator(run_cli, multilabel_corpus, tmp_path):
    model, data, texts = tmp_path / "model", tmp_path / "data.csv", multilabel_corpus.texts
    columns = {"subject": texts, "body": texts, "tags": multilabel_corpus.labels}
    write_table(data, columns | {"prediction": ["existing"] * 320}, label_sep=";")
    flags = ["--text", "subject", "--text", "2", "--label", "tags", "--label-sep", ";"]
    run_cli("train", data, "-o", model, *flags, "--set", "graph=off", "--balanced")
    assert load(model).options == {"graph": False}
    assert json.loads(run_cli("evaluate", model, data, "--json").out)["micro_f1"] > 0.95
    row = parse_csv(run_cli("predict", model, data).out)[80]
    assert row["prediction"] == "existing"
    assert sorted(row["prediction_2"].split(";")) == ["email", "formats"]
    assert len(row["confidence"].split(";")) == 2


def test_predict_preserves_json_lines(run_cli, demo_directory, tmp_path):
    input_path, output_path = tmp_path / "in.jsonl", tmp_path / "out.jsonl"
    rows = [{"id": 1, "text": "log a record", "meta": {"a": [1]}}, {"text": None, "late": True}]
    input_path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    run_cli("predict", demo_directory / "model", input_path, "-o", output_path)
    first, second = map(json.loads, output_path.read_text().splitlines())
    assert first == rows[0] | {"prediction": "logging", "confidence": first["confidence"]}
    assert second == rows[1] | {"prediction": "asyncio", "confidence": 0.25}


def test_multiple_inputs_share_prediction_columns(run_cli, demo_directory, tmp_path):
    model = demo_directory / "model"
    (first := tmp_path / "a.csv").write_text("text,prediction\nlog a record,old\n")
    (second := tmp_path / "b.csv").write_text("text\nparse the xml element\n")
    rows = parse_csv(run_cli("predict", model, first, second, "-o", "-").out)
    assert [(x["prediction"], x["prediction_2"]) for x in rows] == [("old", "logging"), ("", "xml")]
    assert "its own column" in run_cli("predict", model, second, first, status=1).err
    run_cli("predict", model, second, "-o", tmp_path / "output")
    assert parse_csv((tmp_path / "output" / "b.csv").read_text())[0]["prediction"] == "xml"
    conflicting_flags = ["-o", tmp_path / "out.csv", "--format", "jsonl"]
    assert "Omit --format" in run_cli("predict", model, first, *conflicting_flags, status=1).err
    assert "model directory" in run_cli("predict", model, first, "-o", model, status=1).err


def test_predict_reads_a_table_from_standard_input(run_cli, demo_directory, monkeypatch):
    content = b"id,message\n1,log a record\n2,parse the xml element\n"
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(content)))
    rows = parse_csv(run_cli("predict", demo_directory / "model").out)
    assert [(row["id"], row["prediction"]) for row in rows] == [("1", "logging"), ("2", "xml")]


def test_predict_command_applies_thresholds_and_ranks_classes(
    run_cli, demo_directory, classifier, corpus
):
    def run_predict(*flags):
        stdout = run_cli(
            "predict", demo_directory / "model", demo_directory / "test.csv", *flags
        ).out
        return list(csv.DictReader(io.StringIO(stdout)))

    probabilities = classifier.predict_proba(corpus.test_texts)
    rows = run_predict("--min-confidence", 0.8, "--top", 2)
    assert [bool(row["prediction"]) for row in rows] == (probabilities.max(axis=1) >= 0.8).tolist()
    assert [row["top_2"] for row in rows] == classifier.classes_[
        probabilities.argsort()[:, -2]
    ].tolist()
    labels = classifier.predict(corpus.test_texts, min_confidence=0.8)
    assert [label or "" for label in labels] == [row["prediction"] for row in rows]
    is_correct = [
        row["prediction"] == row["label"]
        for row in run_predict("--precision", 0.9)
        if row["prediction"]
    ]
    assert 30 < len(is_correct) < 120
    assert np.mean(is_correct) > 0.9


def test_explain_prints_label_and_similar_rows(run_cli, demo_directory):
    arguments = [
        "explain",
        demo_directory / "model",
        "log a \x1b[31m record",
        "--data",
        demo_directory / "train.csv",
    ]
    stdout = run_cli(*arguments).out
    assert stdout.startswith("logging (")
    assert "like row" in stdout
    assert json.loads(run_cli(*arguments, "--class", "xml", "--json").out)["label"] == "xml"
