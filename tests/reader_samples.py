"""Sample rows for the reader tests."""

from pathlib import Path

from textweave import read_table

INPUTS = Path(__file__).parent / "inputs"
ROWS = [
    ["Great value, arrived early", "good"],
    ['The "new" lid broke; again', "bad"],
    ["Café crème was délicieux", "good"],
    ["Never ordering here again", "bad"],
]
TEXTS, LABELS = map(list, zip(*ROWS, strict=True))


def format_table(rows=ROWS, header=("text", "label"), separator=",", end="\n", join=None):
    def quote_cell(value):
        return (
            '"{}"'.format(value.replace('"', '""'))
            if set(value) & {separator, '"', "\n"}
            else value
        )

    return "".join(
        (join or separator).join(map(quote_cell, row)) + end for row in [header, *rows] if row
    )


def read_content(directory, content, name="data.csv", **options):
    (directory / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return read_table(directory / name, **options)
