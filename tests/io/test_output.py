import sys

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from textweave import (
    TextweaveError,
    build_graph,
    compare,
    read_table,
    save_comparison,
    save_report,
    write_table,
)
from textweave.io.output import write_batches


def test_control_characters_are_escaped_on_a_terminal(capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    write_batches(None, [{"text": ["a\x1b[2Jb\u202e"]}], "|")
    assert capsys.readouterr().out.splitlines()[1] == "a\\x1b[2Jb\\u202e"


def test_writers_expand_the_home_directory(classifier, corpus, tmp_path, monkeypatch):
    home, texts, labels = tmp_path / "home", corpus.test_texts[::6], corpus.test_labels[::6]
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.chdir(tmp_path)
    write_table("~/a.csv", {"text": texts})
    classifier.predict_files("~/a.csv", "~/b.csv")
    build_graph(texts).save("~/c.graphml")
    save_report(classifier, texts, labels, "~/d.html")
    save_comparison(compare(texts, labels, ["weave"], seeds=1, runs_file="~/e.json"), "~/f.md")
    assert sorted(path.stem for path in home.iterdir()) == list("abcdef")
    assert not (tmp_path / "~").exists()


SPECIAL_TEXTS = st.text(",;\t|\"'\n\r =+<>&_xa1é物😀\\") | st.text(st.characters(codec="utf-8"))


@pytest.mark.parametrize("extension", ["csv", "tsv", "csv.gz", "jsonl", "json", "parquet", "xlsx"])
@given(texts=st.lists(SPECIAL_TEXTS, min_size=1, max_size=6))
def test_write_and_read_round_trip(tmp_path_factory, extension, texts):
    path = tmp_path_factory.getbasetemp() / f"round-trip.{extension}"
    write_table(path, {"text": texts, "label": ["x"] * len(texts)})
    assert read_table(path).texts == texts


def test_columns_of_unequal_lengths_are_rejected(tmp_path):
    with pytest.raises(TextweaveError, match="equal lengths"):
        write_table(tmp_path / "a.csv", {"text": ["a", "b"], "label": ["x"]})
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("extension", ["csv", "xlsx"])
def test_flat_lists_are_joined_and_nested_values_are_json(tmp_path, extension):
    write_table(path := tmp_path / f"a.{extension}", {"text": [["a", 1], [], [[1]], {"a": 1}]}, "#")
    assert read_table(path, labelled=False).texts == ["a#1", "[]", "[[1]]", '{"a": 1}']


def test_formulas_are_written_as_text(tmp_path):
    cells = [
        "=1+1",
        "@SUM(A1)",
        "+a",
        "-a",
        " =x",
        "-1",
        "+2.5e3",
        "<script>",
        "<r>x</r>",
        "http://a.b",
    ]
    for extension in ("csv", "xlsx"):
        write_table(tmp_path / f"a.{extension}", {"text": cells})
    assert (tmp_path / "a.csv").read_text().replace('"', "").splitlines()[1:] == [
        *(f"'{cell}" for cell in cells[:5]),
        *cells[5:],
    ]
    written = [row[0] for row in openpyxl.load_workbook(tmp_path / "a.xlsx").active][1:]
    assert [(cell.value, cell.data_type, cell.hyperlink) for cell in written] == [
        (cell, "s", None) for cell in cells
    ]
