import json
import shutil

import pytest

from textweave import load, read_table, write_table


@pytest.mark.parametrize(
    ("content", "flags", "message"),
    [
        ("", [], "is empty"),
        ("text,label\n", [], "no rows"),
        ("text,label\na,x\nb,x\n", [], "at least 2 classes"),
        ("text,label\na,x\nb,y,z\n", [], "Line 3"),
        (
            "text,label\na,x\nb,y\n",
            ["--text", "body"],
            "no column 'body'. Its columns are 'text', 'label'",
        ),
        ("text,label\na,x\nb,y\n", ["--set", "cost"], "name=value"),
    ],
)
def test_train_reports_invalid_input_and_keeps_the_existing_model(
    run_cli, demo_directory, tmp_path, content, flags, message
):
    model, data = tmp_path / "model", tmp_path / "data.csv"
    shutil.copytree(demo_directory / "model", model)
    data.write_text(content)
    assert message in run_cli("train", data, "-o", model, *flags, status=1).err
    assert len(load(model).classes_) == 4


def test_train_merges_numeric_and_string_labels_across_files(run_cli, tmp_path):
    write_table(tmp_path / "a.csv", {"text": ["a b", "c d", "c e"], "label": [0, 1, 1]})
    write_table(tmp_path / "b.jsonl", {"text": ["a f", "a g", "c h"], "label": [0, 0, 1]})
    run_cli("train", tmp_path / "a.csv", tmp_path / "b.jsonl", "-o", tmp_path / "model")
    assert load(tmp_path / "model").classes_.tolist() == ["0", "1"]


def test_compare_reports_the_transductive_protocol(run_cli, demo_directory, tmp_path):
    command, output = ["compare", demo_directory / "train.csv"], tmp_path / "table.md"
    flags = ["--models", "weave,textgcn:epochs=1", "--seeds", 1, "--transductive", "--json"]
    result = json.loads(run_cli(*command, *flags, "-o", output).out)
    assert [row["model"] for row in result["results"]] == ["weave", "textgcn:epochs=1"]
    assert result["results"][1]["p_value"] < 0.05
    assert "transductive" in result["protocol"]
    assert "transductive" in output.read_text()
    assert "Choose from: epochs" in run_cli(*command, "--models", "hgat:x=1", status=1).err


def test_compare_accepts_a_model_directory(run_cli, demo_directory, monkeypatch):
    monkeypatch.chdir(demo_directory)
    command = ["compare", "train.csv", "--models", "model,tfidf-svm", "--seeds", 1]
    lines = run_cli(*command, "--test", "test.csv").out.splitlines()
    assert [line.split()[0] for line in lines[1:3] if "not refitted" in line] == ["model"]
    assert "requires --test" in run_cli(*command, status=1).err


def test_audit_writes_three_files(run_cli, corpus, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    labels = corpus.labels + [None] * 120
    write_table("data.csv", {"text": corpus.texts + corpus.test_texts, "label": labels})
    flags = ["-o", "a.csv", "--conflicts", "b.csv", "--to-label", "c.xlsx"]
    assert "Texts to label next: 20" in run_cli("audit", "data.csv", *flags).out
    assert list(read_table("a.csv").columns) == ["row", "text", "label", "suggested", "score"]
    assert "group,row,text,label" in (tmp_path / "b.csv").read_text()
    assert len(read_table("c.xlsx", labelled=False)) == 20
    assert "is an input" in run_cli("audit", "data.csv", "-o", "data.csv", status=1).err
