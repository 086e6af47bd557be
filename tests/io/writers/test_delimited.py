import codecs
import csv

import pytest

from textweave import read_table, write_table
from textweave.io.output import write_batches
from textweave.io.readers import delimited

TEXTS = ["@bob hi", "'@bob hi", "''=1", "'tis", "'-1", "-1", "- a, b", "'", "\tx", "plain"]


@pytest.mark.parametrize("name", ["a.csv", "a.tsv"])
@pytest.mark.parametrize("large_file_bytes", [0, delimited.LARGE_FILE_BYTES])
def test_formula_guards_round_trip(tmp_path, monkeypatch, name, large_file_bytes):
    monkeypatch.setattr(delimited, "LARGE_FILE_BYTES", large_file_bytes)
    columns = {"text": TEXTS, "=note": TEXTS[::-1]}
    write_table(tmp_path / name, columns)
    assert read_table(tmp_path / name, labelled=False).columns == columns


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_apostrophes_of_another_writer_are_kept(tmp_path, quoting):
    texts = ["'@bob hi", "'=1, 2"]
    with (tmp_path / "a.csv").open("w", newline="") as file:
        csv.writer(file, quoting=quoting).writerows(
            [("text", "label"), *zip(texts, "ab", strict=True)]
        )
    assert read_table(tmp_path / "a.csv").texts == texts


@pytest.mark.parametrize(("text", "prefix"), [("cafe", b""), ("café", codecs.BOM_UTF8)])
def test_bom_is_written_only_if_some_batch_is_not_ascii(tmp_path, text, prefix):
    write_batches(tmp_path / "a.csv", [{"text": ["a"]}, {"text": [text]}, {"text": ["b"]}], "|")
    assert (tmp_path / "a.csv").read_bytes() == prefix + f"text\r\na\r\n{text}\r\nb\r\n".encode()


def test_standard_output_has_no_bom(capsysbinary):
    write_batches(None, [{"text": ["café"]}], "|")
    assert capsysbinary.readouterr().out == "text\r\ncafé\r\n".encode()
