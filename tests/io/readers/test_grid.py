import pytest
from reader_samples import INPUTS, LABELS, ROWS, TEXTS, format_table, read_content

from textweave import TextweaveError, read_table
from textweave.io.batch import ReadOptions
from textweave.io.readers.grid import read_grid

QUALTRICS = [
    ["StartDate", "Q1", "Q2"],
    ["Start Date", "What do you think?", "Rate us"],
    ['{"ImportId":"startDate"}', '{"ImportId":"QID1_TEXT"}', '{"ImportId":"QID2"}'],
]
SURVEYMONKEY = [["Respondent ID", "Q1", "Q2"], ["", "Open-Ended Response", "Response"]]


@pytest.fixture(autouse=True)
def capture_notices(caplog):
    caplog.set_level("INFO", "textweave")


@pytest.mark.parametrize("header", ["text,label", '\ufeff"Text","Label"'])
def test_repeated_header_is_skipped_with_a_notice(tmp_path, caplog, header):
    content = format_table() + header + "\n" + format_table(header=())
    assert read_content(tmp_path, content).labels == LABELS * 2
    assert "line 6: skipped as a repeated header" in caplog.text


def test_reordered_repeated_header_is_rejected(tmp_path):
    with pytest.raises(TextweaveError, match="Line 6 .* another order"):
        read_content(tmp_path, format_table() + "label,text\ngood,fine\n")


@pytest.mark.parametrize("header_rows", [QUALTRICS, QUALTRICS[:2], SURVEYMONKEY])
def test_survey_header_rows_are_skipped_with_a_notice(tmp_path, caplog, header_rows):
    content = format_table([*header_rows, *(["17", *row] for row in ROWS)], header=())
    table = read_content(tmp_path, content * 2, text="Q1", label="Q2")
    assert (table.texts, table.labels) == (TEXTS * 2, LABELS * 2)
    assert "survey export" in caplog.text


def test_sheet_cells_keep_their_identity():
    class TypedCell(str):
        pass

    row = [TypedCell(cell) for cell in ("17", "some text", "1")]
    rows = enumerate([*SURVEYMONKEY, row], 1)
    (batch,) = read_grid(rows, ReadOptions(), "sheet")
    assert [id(cell) for (cell,) in batch.values()] == list(map(id, row))


def test_overflow_is_joined_to_a_last_text_column(caplog):
    table = read_table(INPUTS / "trailing_columns.csv")
    assert (len(table), list(table.columns)) == (24, ["v1", "v2"])
    assert table.texts[20].endswith('last week, really, truly, and\\" soon"')
    assert "line 22: fields in unnamed columns" in caplog.text


def test_overflow_that_shifts_the_label_is_rejected(tmp_path):
    with pytest.raises(TextweaveError, match="Line 6 .* 3 fields where 2"):
        read_content(tmp_path, format_table(end=",,\n") + "nice, really,good,\n")


def test_note_in_an_unnamed_column_is_kept(tmp_path):
    table = read_content(tmp_path, format_table(end=",\n") + "nice,good,check this\n")
    assert (table.labels[-1], table.columns["column_3"][-1]) == ("good", "check this")
