"""`read_table` across formats."""

import json
import logging

import pandas as pd
import pytest
from reader_samples import LABELS, TEXTS, format_table, read_content

from textweave import TextweaveError, read_table


def test_label_variants_merge_into_the_most_frequent_spelling(tmp_path, caplog):
    labels = ["NA", "null", "01", "1", "-1", "Spam", "Spam", " spam ", "ＳＰＡＭ", ""]
    with caplog.at_level(logging.INFO, "textweave"):
        table = read_content(tmp_path, format_table([["some text", label] for label in labels]))
    assert table.labels == [*labels[:5], *["Spam"] * 4, None]
    assert "' spam ' as 'Spam'" in caplog.text


def test_cell_with_several_labels_is_split(tmp_path):
    content = format_table([["one", "a|b"], ["two", "b"], ["three", "[]"], ["four", ""]])
    assert read_content(tmp_path, content, label_sep="|").labels == [["a", "b"], ["b"], [], None]
    assert read_content(tmp_path, content, label_sep="none").labels[0] == "a|b"
    assert read_content(tmp_path, format_table([["one", "['a', 'b']"], ["two", "[]"]])).labels == [
        ["a", "b"],
        [],
    ]


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("text,label\na,x|y\n", "a.csv", "`label_sep='\\|'`"),
        (
            "subject,body,topic\n" + "".join(f"on {i} x,about {i} y,{i % 2}\n" for i in range(9)),
            "a.csv",
            "'subject', 'body', 'topic'.*`text`",
        ),
        ('{"text": "a", "label": "x"}\n{"text": \n', "a.jsonl", "Line 2 .* not valid JSON"),
        ('{"text": "a", "label": "x"}\n3\n', "a.jsonl", "Line 2 .* not an object"),
        ('{"text": ' + "[" * 100_000, "a.jsonl", "limit of 64 levels"),
        ('{"text": ' + "[" * 70 + "]" * 70 + "}", "a.jsonl", "limit of 64 levels"),
        ("not a workbook", "a.xlsx", "not a readable workbook"),
        ("not parquet", "a.parquet", "not a readable Parquet"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_ambiguous_or_malformed_file_error_names_the_cause(tmp_path, content, name, message):
    with pytest.raises(TextweaveError, match=message):
        read_content(tmp_path, content, name)


def test_reads_files_written_by_pandas(tmp_path):
    frame = pd.DataFrame({"text": TEXTS, "label": LABELS})
    frame.to_parquet(tmp_path / "a.parquet")
    frame.to_excel(tmp_path / "a.xlsx")
    frame.to_json(tmp_path / "a.json", orient="records", indent=2)
    frame.to_json(tmp_path / "a.jsonl", orient="records", lines=True)
    for path in tmp_path.iterdir():
        assert (read_table(path).texts, read_table(path).labels) == (TEXTS, LABELS), path
    assert read_content(
        tmp_path, json.dumps([{"text": 5, "label": 1}, {"text": "b", "label": 0}]), "b.json"
    ).labels == [1, 0]


def test_id_column_is_not_inferred_as_text(tmp_path):
    (tmp_path / "data.csv").write_text("id,label\n1,a\n2,b\n")
    with pytest.raises(TextweaveError, match="Which column .* holds the text"):
        read_table(tmp_path / "data.csv")
