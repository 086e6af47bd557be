"""Line-oriented formats: one text per line, fastText and TextGCN."""

import re
from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path

from textweave.io.batch import Batch, batch_rows
from textweave.io.readers.dialect import SEPARATOR_PATTERN
from textweave.io.readers.grid import transpose_rows
from textweave.io.source import TextSource
from textweave.runtime.errors import TextweaveError

LABEL_PREFIX = "__label__"
LABEL_PATTERN = re.compile(rf"(?<!\S){LABEL_PREFIX}(\S+)[ \t]?")
_SAMPLE_LINES = 20


def read_lines(source: TextSource) -> Iterator[Batch]:
    """A blank line is an empty text, so output lines match input lines."""
    if not source.peek_head(1):
        raise TextweaveError(f"{source.name} is empty.")
    for lines in batch_rows(strip_terminators(source), len, source.is_idle):
        yield {"text": lines}


def strip_terminators(source: TextSource, terminators: str = "\r\n") -> Iterator[str]:
    """Yield lines without terminators. If `terminators` is only LF, a lone CR stays in its line."""
    pending = ""
    for line in source.lines():
        pending += line
        if line[-1:] in terminators:
            yield pending.rstrip("\r\n")
            pending = ""
    if pending:
        yield pending.rstrip("\r\n")


def read_fasttext(source: TextSource) -> Iterator[Batch]:
    """Lines of the form `__label__NAME text`."""
    _reject_delimited_labels(source)
    is_multilabel = not source.is_rereadable or any(
        len(LABEL_PATTERN.findall(line)) > 1 for line in source.lines()
    )
    for lines in batch_rows(filter(str.strip, strip_terminators(source)), len):
        yield {
            "text": [LABEL_PATTERN.sub("", line).strip() for line in lines],
            "label": [
                (labels if is_multilabel else labels[0]) if labels else None
                for labels in map(LABEL_PATTERN.findall, lines)
            ],
        }


def _reject_delimited_labels(source: TextSource) -> None:
    """In `__label__x,some text`, the first word would become part of the label."""
    lines = enumerate(source.peek_head(_SAMPLE_LINES), 1)
    labels = {
        number: matches[-1] for number, line in lines if (matches := LABEL_PATTERN.findall(line))
    }
    if labels and all(map(SEPARATOR_PATTERN.search, labels.values())):
        line_number, label = next(iter(labels.items()))
        separator = SEPARATOR_PATTERN.findall(label)[0]
        raise TextweaveError(
            f"Line {line_number} of {source.name} has {separator!r} after its {LABEL_PREFIX} "
            f"label ({LABEL_PREFIX + label!r:.60}), but the fastText format needs a space there. "
            "Replace it, or read the file as CSV with `header=False`, `label=1` and `text=2`."
        )


def get_corpus_path(path: Path) -> Path:
    return path.parent / "corpus" / path.name


def read_textgcn(source: TextSource, corpus: TextSource) -> Iterator[Batch]:
    """`source` has `id<TAB>split<TAB>label` lines, and `corpus` has one text per line."""
    return transpose_rows(_join_files(source, corpus), ["id", "split", "label", "text"])


def _join_files(source: TextSource, corpus: TextSource) -> Iterator[list[str]]:
    pairs = zip_longest(strip_terminators(source), strip_terminators(corpus, "\n"))
    for line_number, (entry, text) in enumerate(pairs, 1):
        if not (entry or text):
            continue
        if text is None or len(fields := (entry or "").split("\t")) != 3:
            raise TextweaveError(
                f"Line {line_number} of {source.name} must have a tab-separated id, split and "
                f"label, and {corpus.name} must have a text for it."
            )
        yield [*fields, text]
