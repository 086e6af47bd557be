import csv
import json
import re
from collections import Counter
from pathlib import Path

import pandas as pd
import pytest

from textweave import TextweaveError, load, read_table

INPUTS = Path(__file__).parents[1] / "inputs"
CLASSES = ["billing", "shipping", "login"]
LABEL_FLAGS = [argument for name in CLASSES for argument in ("--label", name)]


@pytest.fixture
def read_rows(tmp_path, caplog):
    caplog.set_level("INFO", "textweave")

    def read(rows, extension="jsonl", **options):
        path = tmp_path / f"rows.{extension}"
        if extension == "jsonl":
            path.write_text("".join(json.dumps(row) + "\n" for row in rows))
        else:
            getattr(pd.DataFrame(rows), f"to_{extension}")(path, index=False)
        return read_table(path, **options)

    return read


def create_rows(labels, key="label", **cells):
    return [{"text": f"some text {i}", key: label, **cells} for i, label in enumerate(labels)]


def create_annotation(*choices, control="topic", **fields):
    return {"result": [{"from_name": control, "value": {"choices": list(choices)}}], **fields}


@pytest.mark.parametrize("name", ["cats.jsonl", "accept_reject.jsonl", "label_studio.json"])
def test_export_has_eight_rows_a_class_and_passes_through_predict(
    name, run_cli, demo_directory, tmp_path
):
    path = INPUTS / name
    assert Counter(filter(None, read_table(path).labels)) == dict.fromkeys(CLASSES, 8)
    content = path.read_text()
    rows = json.loads(content) if name.endswith("json") else map(json.loads, content.splitlines())
    output = run_cli(
        "predict", demo_directory / "model", path, "--format", "jsonl"
    ).out.splitlines()
    for row, result in zip(rows, map(json.loads, output), strict=True):
        del result["prediction"], result["confidence"]
        assert result == row


def test_multilabel_files_agree():
    expected = list(map(set, read_table(INPUTS / "hash_joined.csv", label_sep="#").labels))
    assert len(expected) == 36
    assert list(map(set, read_table(INPUTS / "bare_lists.csv").labels)) == expected
    columns = read_table(INPUTS / "column_per_label.csv", label=CLASSES)
    assert list(map(set, columns.labels)) == expected
    indices = read_table(INPUTS / "multi_hot.jsonl").labels
    assert [{CLASSES[index] for index in row} for row in indices] == expected


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["[1, 0, 0]", "[0, 1, 1]", ""], [[0], [1, 2], None]),
        (["[1 0 0]", "[0 1 1]"], [[0], [1, 2]]),
        (["[1. 0. 0.]", "[0. 1. 1.]"], [[0], [1, 2]]),
        (["[ True False]", "[False False]"], [[0], []]),
        (["1,0,0", "0,1,1"], [[0], [1, 2]]),
        (["[3, 12]", "[1]"], [["3", "12"], ["1"]]),
        (["['a' 'b']", "('a',)", "{'b'}"], [["a", "b"], ["a"], ["b"]]),
        (['["caf\\u00e9", "a, b"]', "[]"], [["café", "a, b"], []]),
        (["[credit card, b]", "b"], [["credit card", "b"], ["b"]]),
        (["[deleted]", "spam"], ["[deleted]", "spam"]),
        (['{"choices": ["a", "b"]}', "a"], [["a", "b"], ["a"]]),
        (["{'a': True, 'b': False}", '{"a": 0, "b": 1}'], ["a", "b"]),
        (["1.0", "1.0", "1", "01", "1.5", "5"], ["1", "1", "1", "01", "1.5", "5"]),
        (["C", "C#", "C++", "very good", "good"], ["C", "C#", "C++", "very good", "good"]),
    ],
)
def test_parses_labels_in_csv_cells(read_rows, cells, expected):
    assert read_rows(create_rows(cells), "csv").labels == expected


@pytest.mark.parametrize("extension", ["jsonl", "parquet"])
def test_list_and_object_cells(read_rows, extension):
    assert read_rows(create_rows([[1.0, 0.0], [1.0, 1.0]]), extension).labels == [[0], [0, 1]]
    rows = create_rows([{"a": 1.0, "b": 1.0}, {"a": 0.0, "b": 0.0}, None], "cats")
    assert read_rows(rows, extension).labels == [["a", "b"], [], None]


@pytest.mark.parametrize("separator", ["#", "+", "/", "&", " ", "::", "_", "、", " and ", "||"])
def test_joined_labels_name_their_separator(read_rows, separator):
    rows = create_rows(["a", "b", f"a{separator}b"])
    with pytest.raises(TextweaveError) as error:
        read_rows(rows, "csv")
    assert f"`label_sep={separator!r}`" in str(error.value)
    assert read_rows(rows, "csv", label_sep=separator).labels == [["a"], ["b"], ["a", "b"]]


@pytest.mark.parametrize(("true", "false"), [("TRUE", "FALSE"), ("yes", "no"), ("x", "")])
def test_indicator_column_spellings(read_rows, true, false):
    cells = [(true, false), (true, true), ("", "")]
    rows = [{"text": "some text", "a": a, "b": b} for a, b in cells]
    assert read_rows(rows, "csv", label=["a", "b"]).labels == [["a"], ["a", "b"], None]
    with pytest.raises(TextweaveError, match=re.escape("`label=['a', 'b']`")):
        read_rows(rows, "csv")


def test_model_remembers_and_writes_indicator_columns(run_cli, tmp_path):
    data, model, output = INPUTS / "column_per_label.csv", tmp_path / "model", tmp_path / "out.csv"
    run_cli("train", data, "-o", model, "--model", "tfidf-svm", *LABEL_FLAGS)
    assert json.loads(run_cli("evaluate", model, data, "--json").out)["micro_f1"] > 0.9
    stdout = run_cli("predict", model, INPUTS / "new.txt", "--label-columns").out
    rows = list(csv.DictReader(stdout.splitlines()))
    assert [[name for name in CLASSES if row[name] == "1"] for row in rows] == [
        [name] for name in CLASSES
    ]
    load(model).predict_files(data, output, label_columns=True)
    frame = pd.read_csv(output)
    assert frame[CLASSES].equals(pd.read_csv(data)[CLASSES])
    assert frame["login_2"].tolist() == ["login" in cell for cell in frame["prediction"]]


def test_float_labels_match_across_files(run_cli, tmp_path):
    frame = pd.read_csv(INPUTS / "float_labels.csv")
    floats, integers, model = tmp_path / "a.csv", tmp_path / "b.csv", tmp_path / "model"
    frame.to_csv(floats, index=False)
    frame.astype({"label": int}).to_csv(integers, index=False)
    run_cli("train", floats, "-o", model, "--model", "tfidf-svm")
    assert json.loads(run_cli("evaluate", model, integers, "--json").out)["accuracy"] == 1
    run_cli("train", floats, integers, "-o", model, "--model", "tfidf-svm")
    assert load(model).classes_.tolist() == ["0", "1", "2"]


def test_reads_prodigy_answers(read_rows):
    answers = ["accept", "reject", "ignore"]
    rows = [{"text": "some text", "accept": ["a", "b"], "answer": x} for x in answers]
    assert read_rows(rows).labels == [["a", "b"], None, None]
    assert read_rows(rows, label="answer").labels == ["accept", "reject", None]
    pairs = [("a", "accept"), ("b", "accept"), ("c", "reject")]
    rows = [{"text": "some text", "label": label, "answer": x} for label, x in pairs]
    assert read_rows(rows).labels == [["a", "b"], ["a", "b"], None]


def test_reads_label_studio_tasks(read_rows, caplog):
    a, b = create_annotation("a"), create_annotation("b")
    tasks = [[a | {"was_cancelled": True}, b], [a, b, a], [a, b], [a, b | {"ground_truth": 1}], []]
    rows = [{"data": {"body": f"some text {i}"}, "annotations": x} for i, x in enumerate(tasks)]
    for options in ({}, {"text": "data.body", "label": "annotations"}):
        table = read_rows(rows, **options)
        assert (table.texts[1], table.labels) == ("some text 1", ["b", "a", None, "b", None])
    assert "disagree on 2 rows" in caplog.text
    rows[4]["annotations"] = [create_annotation("calm", control="tone")]
    with pytest.raises(TextweaveError, match="'annotations.tone', 'annotations.topic'"):
        read_rows(rows)
    assert read_rows(rows, label="tone").labels == [None] * 4 + ["calm"]


@pytest.mark.parametrize("extension", ["jsonl", "csv"])
def test_reads_label_studio_flat_export(read_rows, extension):
    rows = create_rows("aabbbb", "topic", annotator=1, annotation_id=1, lead_time=2.5)
    rows = [row | {"id": max(index, 2)} for index, row in enumerate(rows)]
    assert read_rows(rows, extension).labels == list("aaabbb")


def test_doccano_rows_without_annotations_are_unlabeled(read_rows):
    rows = create_rows([["a"], ["b"], []], id=1, Comments=[])
    assert read_rows(rows).labels == ["a", "b", None]


def test_missing_text_key_names_the_line(run_cli, demo_directory, tmp_path):
    path = tmp_path / "rows.jsonl"
    path.write_text("\n" + (INPUTS / "missing_key.jsonl").read_text())
    with pytest.raises(TextweaveError, match="'text' is missing .* line 7"):
        read_table(path)
    assert all(read_table(path, text=["text", "body"]).texts)
    assert "line 7" in run_cli("predict", demo_directory / "model", path).err


@pytest.mark.parametrize("extension", ["jsonl", "csv", "parquet"])
def test_labeled_empty_text_is_reported(read_rows, caplog, extension):
    read_rows([*create_rows("ab"), {"text": None, "label": "a"}], extension)
    assert "empty text: 1. The first is data row 3" in caplog.text


def test_remembered_position_must_hold_text(run_cli, tmp_path):
    model, path = tmp_path / "model", tmp_path / "dates.csv"
    run_cli("train", INPUTS / "headerless_train.csv", "--no-header", "-o", model, "-m", "tfidf-svm")
    output = run_cli("predict", model, INPUTS / "headerless_other_order.csv", "--no-header")
    assert [row["prediction"] for row in csv.DictReader(output.out.splitlines())] == CLASSES * 2
    assert "'column_1'" in output.err
    pd.read_csv(INPUTS / "headerless_train.csv", header=None)[[1, 0]].to_csv(
        path, header=False, index=False
    )
    assert (
        json.loads(run_cli("evaluate", model, path, "--no-header", "--json").out)["accuracy"] == 1
    )
    path.write_text("1,1 March 2024\n2,2 March 2024\n")
    assert "--text" in run_cli("predict", model, path, "--no-header", status=1).err
