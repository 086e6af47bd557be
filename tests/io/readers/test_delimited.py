import csv
import gzip
import logging
import unicodedata

import pytest
from reader_samples import INPUTS, LABELS, ROWS, TEXTS, format_table, read_content

from textweave import TextweaveError, read_table
from textweave.runtime import limits

EXPORT_VARIANTS = {
    "semicolons": format_table(separator=";"),
    "tabs": format_table(separator="\t"),
    "pipes": format_table(separator="|"),
    "bom": format_table().encode("utf-8-sig"),
    "utf-16": format_table(separator="\t", end="\r\n").encode("utf-16"),
    "cp1252": format_table().encode("cp1252"),
    "gzip": gzip.compress(format_table().encode()),
    "cr": format_table(end="\r"),
    "crlf": format_table(end="\r\n"),
    "spaces after separators": format_table(
        [row[::-1] for row in ROWS], ("label", "text"), join=", "
    ),
    "empty rows": "\n" + format_table(end="\n,\n\n"),
    "empty trailing columns": format_table(end=",,\n"),
    "title rows": "Customer reviews\nExported, March\n\n" + format_table(),
    "padded title": "Customer reviews;\n;\n" + format_table(separator=";"),
    "sep line": "sep=;\n" + format_table(separator=";"),
    "header spelling": format_table(header=(" Text ", "LABEL")),
    "extra columns": format_table(
        [[str(i), y, "x", x] for i, (x, y) in enumerate(ROWS)], ("", "label", "note", "text")
    ),
    "other names": format_table(header=("review", "sentiment")),
    "other names under a title": "Reviews\n"
    + format_table([row[::-1] for row in ROWS], ("v1", "v2")),
    "no last line end": format_table().rstrip(),
}


@pytest.mark.parametrize("variant", EXPORT_VARIANTS)
def test_export_variants_match_the_clean_file(tmp_path, variant):
    table = read_content(tmp_path, EXPORT_VARIANTS[variant])
    assert (table.texts, table.labels) == (TEXTS, LABELS)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Отличный товар, быстрая доставка и хорошая упаковка", "cp1251"),
        ("物流很快，质量非常好，下次还会再来购买", "gb18030"),
        ("とても良い商品で、配送も早かったです", "shift_jis"),
    ],
)
def test_legacy_encodings_are_detected_and_logged(tmp_path, caplog, text, encoding):
    with caplog.at_level(logging.INFO, "textweave"):
        assert read_content(
            tmp_path, format_table([[text, "a"], [text, "b"]]).encode(encoding)
        ).texts == [text, text]
    assert "`encoding`" in caplog.text


def test_non_ascii_and_quotes_after_the_sample(tmp_path):
    rows = [["plain words here", "a"]] * 30_000 + [["un café, s'il vous plaît\nmerci", "b"]]
    for encoding in ("utf-8", "cp1252"):
        assert read_content(tmp_path, format_table(rows).encode(encoding)).texts[-1] == rows[-1][0]


def test_special_characters_are_preserved_and_the_global_field_limit_is_unchanged(tmp_path):
    texts = [
        "word " * 40_000,
        "two\nlines",
        "a\0b",
        "😀",
        unicodedata.normalize("NFD", "é"),
        "a\xa0b",
        "\x1b(B",
    ]
    assert read_content(tmp_path, format_table([[text, "x"] for text in texts])).texts == texts
    assert csv.field_size_limit() == 131_072


def test_tsv_with_bare_quotes_keeps_every_row(tmp_path):
    texts = ['"so it begins', "middle", 'and ends"', '"quoted" start']
    assert (
        read_content(
            tmp_path, "text\tlabel\n" + "".join(f"{text}\tx\n" for text in texts), "data.tsv"
        ).texts
        == texts
    )
    assert (
        read_content(
            tmp_path, "text\tlabel\n" + "".join(f"{text}\tx\n" for text in texts[:3]), "data.tsv"
        ).texts
        == texts[:3]
    )
    assert read_content(
        tmp_path, format_table([["two\nlines", "x"]], separator="\t"), "data.tsv"
    ).texts == ["two\nlines"]


def test_headerless_file_requires_the_no_header_option(tmp_path):
    content = format_table(header=())
    assert (
        read_content(tmp_path, content, header=False, text=1, label=2).texts
        == read_content(tmp_path, content, header=False).texts
        == TEXTS
    )
    for options in ({}, {"text": 1, "label": 2}, {"labelled": False}):
        with pytest.raises(TextweaveError, match="`header=False`"):
            read_content(tmp_path, content, **options)


def test_compression_ratio_limit_is_enforced(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "UNCHECKED_DECOMPRESSED_BYTES", 0)
    with pytest.raises(TextweaveError, match="unpacks to over"):
        read_content(tmp_path, gzip.compress(b"text,label\n" + b"a,b\n" * 5_000_000))


def test_ascii_file_logs_no_encoding_notice(tmp_path, caplog):
    (path := tmp_path / "ascii.csv").write_text("text,label\none,a\ntwo,b\n")
    with caplog.at_level("INFO", "textweave"):
        assert read_table(path).texts == ["one", "two"]
    assert not caplog.text


def test_nul_in_the_sample_is_preserved(tmp_path):
    (tmp_path / "data.csv").write_text("id;text;label\n1;one\0two;a\n2;three, four;b\n")
    assert read_table(tmp_path / "data.csv").texts == ["one\0two", "three, four"]


def test_data_cell_named_text_is_not_a_header(tmp_path):
    (tmp_path / "data.csv").write_text(",message,type\n0,add a line,text\n1,send a photo,image\n")
    assert read_table(tmp_path / "data.csv", labelled=False).texts == ["add a line", "send a photo"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (format_table() + "a, stray comma,good\n", "Line 6 .* 3 fields where 2"),
        (format_table() + "no label field\n", "Line 6 .* 1 field where 2"),
        ('text,label\na,x\n"open,y\nb,x\n', "Line 3 .* unclosed"),
        ("text,label\n'Tis good, really,x\nthe dogs',y\n", "Line 2 .* 3 fields.*`quote`"),
        ("text,label\n" + "a" * (limits.MAX_TEXT_CHARACTERS + 1) + ",x\n", "Line 2 .* limit"),
        (gzip.compress(format_table().encode())[:-9], "damaged gzip"),
        ((INPUTS / "one_bad_line.csv").read_bytes(), "utf-8 text at line 26"),
        (format_table(ROWS * 9).encode("cp1252") + "déjà,x\n".encode(), "at line 4"),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_malformed_file_error_names_the_cause(tmp_path, content, message):
    with pytest.raises(TextweaveError, match=message):
        read_content(tmp_path, content)


@pytest.mark.parametrize("separator", [",", ";", "\t"])
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize("doublequote", [True, False])
@pytest.mark.parametrize("quote", ['"', "'"])
def test_dialect_of_csv_writer_is_detected(tmp_path, separator, quoting, doublequote, quote):
    texts = ["plain text", "it's a,b;c\td", 'the "new" lid,;\tagain', "two\nlines", "C:\\temp"]
    with (tmp_path / "data.csv").open("w", newline="") as file:
        csv.writer(
            file,
            delimiter=separator,
            quotechar=quote,
            quoting=quoting,
            doublequote=doublequote,
            escapechar=None if doublequote else "\\",
        ).writerows([("text", "label"), *((text, "x") for text in texts)])
    assert read_table(tmp_path / "data.csv").texts == texts


def test_single_quoted_sample():
    texts = read_table(INPUTS / "single_quoted.csv").texts
    assert (len(texts), texts[2]) == (24, '"Urgent" my password is rejected today; thanks')


@pytest.mark.parametrize(
    ("field", "options", "expected"),
    [
        ("'quoted words'", {}, "'quoted words'"),
        ("'quoted words'", {"quote": "'"}, "quoted words"),
        ('"open', {"quote": "none"}, '"open'),
        (r"a \"b\"", {}, r"a \"b\""),
        (r"a \"b\" C:\new", {"escape": "\\"}, r'a "b" C:\new'),
        (r'"C:\new\"', {"escape": "none"}, "C:\\new\\"),
    ],
)
def test_quote_and_escape_options(tmp_path, field, options, expected):
    assert read_content(tmp_path, f"text,label\n{field},x\n", **options).texts == [expected]


def test_multicharacter_quote_is_rejected(tmp_path):
    with pytest.raises(TextweaveError, match="`quote` must be"):
        read_content(tmp_path, format_table(), quote="single")


def test_multiline_text_in_a_single_column_tsv():
    texts = read_table(INPUTS / "one_column_multiline.tsv", labelled=False).texts
    assert [text.count("\n") for text in texts] == [1, 2]
