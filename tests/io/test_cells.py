import csv
import json
import pickle
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path

import openpyxl
import pyarrow as pa
import pytest
from pyarrow import parquet

from textweave import TextweaveError, read_table, write_table
from textweave.io.cells import PaddedCell, create_cell
from textweave.io.output import write_batches

# Column name: value, number format, CSV text, JSON value
WORKBOOK_CELLS = {
    "tiny": (1.23e-10, None, "1.23e-10", 1.23e-10),
    "huge": (1.5e300, None, "1.5e+300", 1.5e300),
    "integer": (1234567890123456, None, "1234567890123456", 1234567890123456),
    "percent": (0.125, "0.00%", "0.125", 0.125),
    "boolean": (True, None, "true", True),
    "date": (date(2024, 3, 4), None, "2024-03-04", "2024-03-04"),
    "time": (time(9, 30), None, "09:30:00", "09:30:00"),
    "midnight": (datetime(2024, 3, 4), None, "2024-03-04T00:00:00", "2024-03-04T00:00:00"),
    "first_day": (datetime(1900, 1, 1, 5), None, "1900-01-01T05:00:00", "1900-01-01T05:00:00"),
    "duration": (timedelta(days=70, minutes=5), None, "1680:05:00", "1680:05:00"),
    "error": ("#DIV/0!", None, "#DIV/0!", "#DIV/0!"),
    "zip": (501, "00000", "00501", "00501"),
    "account": (1234567, r"000\-00\-0000", "001-23-4567", "001-23-4567"),
    "digits": ("007", None, "007", "007"),
    "blank": (None, None, "", None),
}
# Column name: Arrow array, CSV text, JSON value, Excel value. `...` stands for the CSV text.
ARROW_CELLS = {
    "id": (pa.array([7], pa.int16()), "7", 7, 7),
    "long": (pa.array([2**60 + 1]), "1152921504606846977", 2**60 + 1, ...),
    "float": (pa.array([0.1 + 0.2]), "0.30000000000000004", 0.1 + 0.2, 0.1 + 0.2),
    "day": (pa.array([date(2020, 1, 2)]), "2020-01-02", ..., datetime(2020, 1, 2)),
    "old": (pa.array([date(1850, 1, 2)]), "1850-01-02", ..., ...),
    "zoned": (pa.array([datetime(2020, 1, 2, tzinfo=UTC)]), "2020-01-02T00:00:00+00:00", ..., ...),
    "nanoseconds": (
        pa.array([1_000_000_001], pa.timestamp("ns", "Europe/Paris")),
        "1970-01-01T01:00:01.000000001+01:00",
        ...,
        ...,
    ),
    "elapsed": (pa.array([1], pa.duration("ns")), "00:00:00.000000001", ..., ...),
    "price": (pa.array([Decimal("1.10")]), "1.10", ..., 1.1),
    "precise": (pa.array([Decimal("1.234567890123456789")]), "1.234567890123456789", ..., ...),
    "binary": (pa.array([b"\xff\x00"]), "/wA=", ..., ...),
    "nan": (pa.array([float("nan")]), "nan", None, None),
    "infinity": (pa.array([float("inf")]), "inf", "Infinity", ...),
    "list": (pa.array([[1.5, float("nan")]]), "[1.5, null]", [1.5, None], ...),
    "struct": (
        pa.array([{"a": date(2020, 1, 2)}]),
        '{"a": "2020-01-02"}',
        {"a": "2020-01-02"},
        ...,
    ),
    "map": (pa.array([[("a", 1)]], pa.map_(pa.string(), pa.int8())), '{"a": 1}', {"a": 1}, ...),
}


@pytest.fixture
def predict(classifier, tmp_path):
    def predict_file(source, extension):
        classifier.predict_files(source, output := tmp_path / f"output.{extension}")
        return output

    return predict_file


def read_csv_row(path):
    return next(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


def read_json_row(path):
    return json.loads(path.read_text("utf-8"), parse_constant=pytest.fail)[0]


def read_excel_row(path):
    header, row, *_ = openpyxl.load_workbook(path).active
    return {name.value: cell for name, cell in zip(header, row, strict=True)}


def test_workbook_cells_pass_through_predict(predict, tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["text", *WORKBOOK_CELLS])
    workbook.active["A2"] = "log a record"
    for column, (value, number_format, *_) in enumerate(WORKBOOK_CELLS.values(), 2):
        cell = workbook.active.cell(2, column, value)
        cell.number_format = number_format or cell.number_format
    workbook.save(source := tmp_path / "input.xlsx")
    source_row, excel_row = read_excel_row(source), read_excel_row(predict(source, "xlsx"))
    csv_row, json_row = read_csv_row(predict(source, "csv")), read_json_row(predict(source, "json"))
    parquet_row = parquet.read_table(predict(source, "parquet")).to_pylist()[0]
    for name, (value, _, text, json_value) in WORKBOOK_CELLS.items():
        assert csv_row[name] == text
        assert repr(json_row[name]) == repr(json_value)
        assert repr(parquet_row[name]) == repr(value)
        for attribute in ("value", "data_type", "number_format"):
            assert getattr(excel_row[name], attribute) == getattr(source_row[name], attribute)


def test_typed_cells_sample(predict):
    row = read_csv_row(predict(Path(__file__).parents[1] / "inputs/typed_cells.xlsx", "csv"))
    expected = ["1.23e-10", "48.858370123456", "2024-03-04", "09:30:00", "00501"]
    assert list(row.values())[1:6] == expected


def test_parquet_values_pass_through_predict(predict, tmp_path):
    table = pa.table({"text": ["log a record"]} | {k: v[0] for k, v in ARROW_CELLS.items()})
    parquet.write_table(table, source := tmp_path / "input.parquet")
    output = parquet.read_table(predict(source, "parquet")).select(table.column_names)
    assert str(output) == str(parquet.read_table(source))  # `equals` is false for NaN.
    csv_row, json_row = read_csv_row(predict(source, "csv")), read_json_row(predict(source, "json"))
    excel_row = read_excel_row(predict(source, "xlsx"))
    for name, (_, text, json_value, excel_value) in ARROW_CELLS.items():
        assert csv_row[name] == text
        assert json_row[name] == (text if json_value is ... else json_value)
        assert excel_row[name].value == (text if excel_value is ... else excel_value)


@pytest.mark.parametrize("batch_size", [1, 2])
@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([None, "a"], [None, "a"]),
        ([1, 2.5], [1.0, 2.5]),
        ([True, 2.5], ["true", "2.5"]),
        ([2**60 + 1, 0.5], ["1152921504606846977", "0.5"]),
        ([2**70, 1], ["1180591620717411303424", "1"]),
        ([date(2020, 1, 2), 5], ["2020-01-02", "5"]),
        ([date(2020, 1, 2), datetime(2020, 1, 2, 3)], [datetime(2020, 1, 2, h) for h in (0, 3)]),
        ([create_cell("00501", 501, "00000", PaddedCell), "K1A"], ["00501", "K1A"]),
        ([{"a": 1}, {"b": "x"}], [{"a": 1, "b": None}, {"a": None, "b": "x"}]),
        ([{}, [1]], ["{}", "[1]"]),
        ([[], ["a"]], [[], ["a"]]),
    ],
)
def test_mixed_columns_in_parquet(tmp_path, cells, expected, batch_size):
    batches = [{"x": cells[start : start + batch_size]} for start in range(0, 2, batch_size)]
    write_batches(tmp_path / "a.parquet", batches, "|")
    assert parquet.read_table(tmp_path / "a.parquet")["x"].to_pylist() == expected


def test_workbook_texts_and_labels_are_plain_strings(tmp_path):
    workbook = openpyxl.Workbook()
    for row in [[], ["text", "label"], [404, 1], ["b", "01"], ["#N/A", "#N/A"], ["d", 7]]:
        workbook.active.append([None, *row])
    workbook.active["C6"].number_format = "000"
    workbook.save(tmp_path / "a.xlsx")
    table = read_table(tmp_path / "a.xlsx")
    assert (table.texts, table.labels) == (["404", "b", "", "d"], ["1", "01", None, "007"])
    assert set(map(type, table.texts + table.labels)) == {str, type(None)}
    cell = pickle.loads(pickle.dumps(table.columns["label"][3]))  # As cluster workers send it
    assert (cell, cell.value, cell.number_format) == ("007", 7, "000")


def test_text_over_the_excel_cell_limit_is_rejected(tmp_path):
    with pytest.raises(TextweaveError, match="Row 1 does not fit Excel"):
        write_table(tmp_path / "a.xlsx", {"text": ["a" * 40_000]})
    assert not list(tmp_path.iterdir())
