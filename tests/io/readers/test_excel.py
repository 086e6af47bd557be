"""Reading workbooks."""

from zipfile import ZipFile

import openpyxl
import pandas as pd
import pytest

from textweave import TextClassifier, TextweaveError, read_table, write_table


def test_sheet_selection_title_rows_and_numeric_cells(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Notes on the data"])
    sheet = workbook.create_sheet("Reviews")
    for row in [
        ["Title"],
        [],
        [None, "text", "label"],
        [None, "fine", 1],
        [None, 404, "01"],
        [None, "blank"],
    ]:
        sheet.append(row)
    workbook.save(tmp_path / "a.xlsx")
    table = read_table(tmp_path / "a.xlsx")
    assert (table.texts, table.labels) == (["fine", "404", "blank"], ["1", "01", None])
    workbook.copy_worksheet(sheet)
    workbook.save(tmp_path / "a.xlsx")
    assert read_table(tmp_path / "a.xlsx", sheet="reviews").texts == table.texts
    with pytest.raises(TextweaveError, match="`sheet`"):
        read_table(tmp_path / "a.xlsx")


def test_cell_limit_is_enforced_regardless_of_the_declared_dimension(tmp_path):
    write_table(tmp_path / "plain.xlsx", {"text": ["a"], "label": ["b"]})
    distant_cell = b'<row r="900000"><c r="XFD900000"><v>1</v></c></row></sheetData>'
    with (
        ZipFile(tmp_path / "plain.xlsx") as plain,
        ZipFile(tmp_path / "distant_cell.xlsx", "w") as edited,
    ):
        for name in plain.namelist():
            edited.writestr(name, plain.read(name).replace(b"</sheetData>", distant_cell))
    with pytest.raises(TextweaveError, match="reaches cell XFD900000"):
        read_table(tmp_path / "distant_cell.xlsx")


def write_workbook(directory, header, rows, number_format="General"):
    workbook = openpyxl.Workbook()
    workbook.active.append(["text", *header])
    for index, row in enumerate(rows):
        workbook.active.append([f"some text {index}", *row])
    for cell in workbook.active["B"]:
        cell.number_format = number_format
    workbook.save(directory / "rows.xlsx")
    return directory / "rows.xlsx"


@pytest.mark.parametrize(
    ("true", "false"), [(1, 0), (1.0, 0.0), (True, False), ("x", None), ("yes", "no"), (1, "#N/A")]
)
def test_indicator_columns(tmp_path, true, false):
    path = write_workbook(tmp_path, ["a", "b"], [(true, false), (true, true), (None, None)])
    assert read_table(path, label=["a", "b"]).labels == [["a"], ["a", "b"], None]
    with pytest.raises(TextweaveError, match="If each label has its own column"):
        read_table(path)


def test_indicator_columns_with_numeric_headings_have_string_classes(tmp_path):
    path = write_workbook(tmp_path, [2023, 2024], [(1, 0), (1, 1)])
    labels = read_table(path, label=["2023", "2024"]).labels
    assert labels == [["2023"], ["2023", "2024"]]
    assert {type(label) for row in labels for label in row} == {str}


@pytest.mark.parametrize("number_format", ["General", "0.0", "0.00"])
def test_float_labels_match_their_text_forms(tmp_path, number_format):
    cells = [1.0, 1, "1.0", 2.5, "2.5", None, "#DIV/0!"]
    path = write_workbook(tmp_path, ["label"], [[cell] for cell in cells], number_format)
    labels = read_table(path).labels
    assert labels == ["1", "1", "1", "2.5", "2.5", None, None]
    assert set(map(type, labels)) == {str, type(None)}


def test_group_column_has_plain_strings_and_error_cells_have_no_group(tmp_path):
    rows = zip([7, 7.0, "7", 8, None, "#N/A"], "ababab", strict=True)
    table = read_table(write_workbook(tmp_path, ["author", "topic"], rows), group="author")
    assert table.label_column == "topic"
    assert table.groups == ["7", "7", "7", "8", "", None]
    assert set(map(type, table.groups)) == {str, type(None)}


def test_training_from_a_workbook_equals_training_from_lists(multilabel_corpus, tmp_path):
    texts, labels = multilabel_corpus.texts, multilabel_corpus.labels
    classes = sorted({label for row in labels for label in row})
    groups = [index // 4 for index in range(len(texts))]
    indicators = {name: [1.0 if name in row else 0.0 for row in labels] for name in classes}
    pd.DataFrame({"text": texts, "author": groups, **indicators}).to_excel(tmp_path / "a.xlsx")
    actual = TextClassifier("tfidf-svm").fit_files(
        tmp_path / "a.xlsx", label=classes, group="author"
    )
    expected = TextClassifier("tfidf-svm").fit(texts, labels, groups=groups)
    assert actual.classes_.tolist() == classes
    assert actual.validation_scores_ == expected.validation_scores_
