from datetime import datetime

import pyarrow as pa
import pytest
from pyarrow import parquet

from textweave import TextweaveError, read_table


def write_part(path, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    parquet.write_table(pa.table(columns), path, flavor="spark")


@pytest.fixture(params=["events", "events.parquet", "year=2020/events"])
def directory(request, tmp_path):
    root = tmp_path / request.param
    write_part(root / "label=0/part-0.parquet", text=pa.array([], pa.string()))
    write_part(root / "label=01/part-2.snappy.parquet", text=["a"])
    write_part(root / "label=01/part-10.snappy.parquet", text=["b"])
    write_part(root / "label=2/000000_0", text=["c"], end=[datetime(9999, 12, 31)])
    write_part(root / "label=__HIVE_DEFAULT_PARTITION__/part-0.parquet", text=["d"])
    write_part(root / "label=a%2Fb c+é/part-0.parquet", text=["e"])
    write_part(root / "_temporary/0/part-0.parquet", text=["uncommitted"])
    (root / "_SUCCESS").touch()
    (root / "label=01/.part-2.snappy.parquet.crc").write_bytes(b"crc\0")
    return root


def test_partitions_become_string_columns(directory):
    assert read_table(directory).columns == {
        "text": list("abcde"),
        "end": [None, None, datetime(9999, 12, 31), None, None],
        "label": ["01", "01", "2", None, "a/b c+é"],
    }


def test_predict_to_an_output_directory(run_cli, demo_directory, directory, tmp_path):
    run_cli("predict", demo_directory / "model", directory, "-o", tmp_path / "output")
    table = parquet.read_table(tmp_path / "output/events.parquet")
    assert table["label"].to_pylist() == ["01", "01", "2", None, "a/b c+é"]
    assert table["prediction"].null_count == 0


def test_nested_partitions_and_a_relative_path(tmp_path, monkeypatch):
    write_part(tmp_path / "_day=07/label=x/part-0.parquet", text=["a"], label=["x"])
    monkeypatch.chdir(tmp_path)
    assert read_table(".").columns == {"text": ["a"], "label": ["x"], "_day": ["07"]}


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["train/0.parquet", "test/0.parquet"], "several Parquet datasets"),
        (["train-0.parquet", "test-0.parquet"], "several Parquet datasets"),
        (["0.parquet", "_delta_log/0.checkpoint.parquet"], "Delta Lake"),
        (["_temporary/0.parquet"], "no Parquet files"),
    ],
)
def test_ambiguous_directories_are_rejected(tmp_path, names, message):
    for name in names:
        write_part(tmp_path / "a.parquet" / name, text=["a"], label=["x"])
    with pytest.raises(TextweaveError, match=message):
        read_table(tmp_path / "a.parquet")


def test_a_truncated_part_is_named(tmp_path):
    write_part(tmp_path / "part-0.parquet", text=["a"], label=["x"])
    (tmp_path / "part-1.parquet").write_bytes(b"PAR1")
    with pytest.raises(TextweaveError, match="part-1.parquet"):
        read_table(tmp_path)
