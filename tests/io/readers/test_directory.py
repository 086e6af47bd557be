import pytest
from reader_samples import INPUTS, ROWS

from textweave import TextweaveError, read_table


def create_files(directory, paths):
    """Create files whose text is their top-level directory."""
    for path in paths:
        (directory / path).parent.mkdir(parents=True, exist_ok=True)
        (directory / path).write_text(path.split("/")[0])


def test_one_directory_per_label(tmp_path):
    for index, (text, label) in enumerate(ROWS):
        (tmp_path / label).mkdir(exist_ok=True)
        (tmp_path / label / f"{index}.txt").write_text(text, "utf-16" if index else "utf-8")
    (tmp_path / "good" / ".DS_Store").write_bytes(b"\0\1")
    table = read_table(tmp_path)
    assert sorted(map(list, zip(table.texts, table.labels, strict=True))) == sorted(ROWS)


def test_split_directories_in_ascii_log_no_notice(caplog):
    with caplog.at_level("INFO", "textweave"):
        table = read_table(INPUTS / "split_directories")
    assert not caplog.text
    assert set(table.labels) == {"billing", "login", "shipping"}
    assert (len(table.select_split("train")), len(table.select_split("test"))) == (18, 6)


@pytest.mark.parametrize(
    ("splits", "expected_train", "expected_test"),
    [
        (["train", "val", "test"], "train", "test"),
        (["Train", "dev"], "Train", "dev"),
        (["news-train", "news-test"], "news-train", "news-test"),
        (["train"], "train", "train"),
        (["test"], "test", "test"),
    ],
)
def test_split_selection(tmp_path, splits, expected_train, expected_test):
    create_files(tmp_path, ["README", *(f"{s}/{label}/1.txt" for s in splits for label in "ab")])
    table = read_table(tmp_path)
    assert table.select_split("train").labels == ["a", "b"]
    assert table.select_split("train").texts == [expected_train] * 2
    assert table.select_split("test").texts == [expected_test] * 2


@pytest.mark.parametrize("paths", [["test/1", "train/1"], ["bus/2020/1", "train/2020/1"]])
def test_class_named_train_is_not_a_split(tmp_path, paths):
    create_files(tmp_path, paths)
    assert read_table(tmp_path).labels == [path.split("/")[0] for path in paths]


def test_unknown_directory_beside_splits_is_rejected(tmp_path):
    create_files(tmp_path, ["train/a/1", "test/a/1", "extra/a/1"])
    with pytest.raises(TextweaveError, match="'extra' is not a split"):
        read_table(tmp_path)


@pytest.mark.parametrize("name", ["Test", "validation"])
def test_select_split_raises_on_an_unknown_name(name):
    with pytest.raises(TextweaveError, match=name):
        read_table(INPUTS / "split_directories").select_split(name)
