import pytest
from hypothesis import given
from hypothesis import strategies as st
from reader_samples import ROWS, format_table, read_content

from textweave import TextweaveError
from textweave.io.readers import arrow_csv, delimited

PREFIX = format_table(ROWS * 30)


def enable_arrow(patch):
    patch.setattr(delimited, "LARGE_FILE_BYTES", 0)
    patch.setattr(arrow_csv, "BLOCK_BYTES", 500)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_well_formed_file_is_parsed_by_arrow(tmp_path, monkeypatch, encoding):
    enable_arrow(monkeypatch)
    monkeypatch.delattr(delimited, "transpose_rows")
    rows = [*ROWS, ["two\r\nlines\n", "NA"], ["", "01"]] * 40
    content = "Résumé\n\n" + format_table(rows, end="\r\n").rstrip()
    table = read_content(tmp_path, content.encode(encoding))
    assert list(map(list, zip(table.texts, table.labels, strict=True))) == rows


@given(
    st.lists(
        st.sampled_from([*'",\n\r é\0\ufeff', ",x\n", '"a,\nb",x\n', "text,label\n"]), max_size=8
    )
)
def test_arrow_and_the_csv_module_agree(tmp_path_factory, fragments):
    def read_columns():
        content = PREFIX + "".join(fragments) + format_table(ROWS * 5, header=())
        options = {"quote": '"', "escape": "none", "labelled": False}
        try:
            return read_content(tmp_path_factory.getbasetemp(), content, **options).columns
        except TextweaveError as error:
            return str(error)

    expected = read_columns()
    with pytest.MonkeyPatch.context() as patch:
        enable_arrow(patch)
        assert read_columns() == expected


@pytest.mark.parametrize("line", [b'"a"b,x\n', b"a,b,c\n", b'"open,x\n', b"d\xe9j\xe0,x\n"])
def test_late_error_names_its_line(tmp_path, monkeypatch, line):
    enable_arrow(monkeypatch)
    with pytest.raises(TextweaveError, match="[Ll]ine 122"):
        read_content(tmp_path, PREFIX.encode() + line)
