import io
import os
import sys

import pytest
from reader_samples import INPUTS, LABELS, ROWS, TEXTS, read_content

from textweave import TextweaveError, read_table
from textweave.io.batch import ReadOptions
from textweave.io.formats import open_rows


@pytest.mark.parametrize(
    "lines",
    [
        ["first, one", "", "third"],
        ["Text, call or email me", "Where is my parcel, please"],
        ["Text; please", "Call; later"],
        ["Hello,world", "no separator here"],
    ],
)
def test_each_line_is_one_text(tmp_path, lines):
    assert read_content(tmp_path, "\n".join(lines), "a.txt", labelled=False).texts == lines


def test_standard_input_is_read_before_it_closes(monkeypatch):
    read_descriptor, write_descriptor = os.pipe()
    os.set_blocking(read_descriptor, False)  # A read that would block fails the test instead.
    with (
        os.fdopen(read_descriptor) as stdin,
        os.fdopen(write_descriptor, "wb", buffering=0) as pipe,
    ):
        monkeypatch.setattr(sys, "stdin", stdin)
        pipe.write(b"Text, call or email me\n")
        batches = open_rows(None, ReadOptions()).batches
        assert next(batches) == {"text": ["Text, call or email me"]}
        pipe.write(b"Second, line\n")
        assert next(batches) == {"text": ["Second, line"]}


def test_dialect_is_detected_on_standard_input(monkeypatch):
    content = (INPUTS / "single_quoted.csv").read_bytes()
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    assert read_table(None).texts == read_table(INPUTS / "single_quoted.csv").texts


@pytest.mark.parametrize("name", ["a.txt", "a.csv"])
def test_reads_fasttext_format(tmp_path, name):
    table = read_content(tmp_path, "".join(f"__label__{y} {x}\n" for x, y in ROWS), name)
    assert (table.texts, table.labels) == (TEXTS, LABELS)
    table = read_content(tmp_path, "__label__a __label__b one\n__label__a two\n", name)
    assert table.labels == [["a", "b"], ["a"]]


@pytest.mark.parametrize("name", ["a.txt", "a.csv"])
def test_fasttext_label_followed_by_a_comma(tmp_path, name):
    content = "__label__a,first text\n__label__b,second text\n"
    with pytest.raises(TextweaveError, match="Line 1 .* ',' after its __label__"):
        read_content(tmp_path, content, name)
    table = read_content(tmp_path, content, name, header=False, label=1, text=2)
    assert table.texts == ["first text", "second text"]


def test_reads_textgcn_format(tmp_path):
    (tmp_path / "corpus").mkdir()
    (tmp_path / "corpus" / "R2.txt").write_text("\n".join(TEXTS), "utf-8")
    content = "0\ttrain\tgood\n1\ttrain\tbad\n2\ttest\tgood\n3\ttrain\tbad"
    table = read_content(tmp_path, content, "R2.txt")
    assert (table.texts, table.labels) == (TEXTS, LABELS)
    assert (table.select_split("test").texts, len(table.select_split("train"))) == ([TEXTS[2]], 3)


@pytest.mark.parametrize(
    ("content", "name", "format_name"),
    [
        ((INPUTS / "tickets.arff").read_bytes(), "a.arff", "ARFF"),
        (b"% comment\n" + (INPUTS / "tickets.arff").read_bytes(), "a.txt", "ARFF"),
        (b'<?xml version="1.0"?>\n<rows/>', "a.csv", "XML"),
        (b"<!DOCTYPE html>\n<html>", "a.csv", "HTML"),
        (b"<table><tr><td>text", "a.xls", "HTML"),
        (b"SQLite format 3\0\x10", "data", "SQLite"),
        (b"$FL2@(#) SPSS", "a.sav", "SPSS"),
        (b"\x72\x02", "a.dta", "Stata"),
        (b"PK\x03\x04", "a.csv", "ZIP"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_unsupported_format_is_named(tmp_path, content, name, format_name):
    with pytest.raises(TextweaveError, match=f"{format_name} .* CSV, TSV, JSON"):
        read_content(tmp_path, content, name)
