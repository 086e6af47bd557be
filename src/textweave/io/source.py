"""A file or standard input as decoded lines, and character encoding detection."""

import codecs
import gzip
import io
import re
import sys
import zlib
from collections.abc import Buffer, Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import chain, count, islice
from pathlib import Path
from typing import IO, cast

from textweave.runtime import limits
from textweave.runtime.errors import TextweaveError
from textweave.runtime.progress import logger

_BLOCK_BYTES = 2**16
_ENCODING_SAMPLE_BYTES = 2**20
_GZIP_MAGIC = b"\x1f\x8b"
_EXCLUDED_ENCODINGS = [
    "utf-7",
    "hz",
    "iso2022_jp_2",
    "iso2022_jp_2004",
    "iso2022_jp_ext",
    "iso2022_kr",
]
# UTF-8 accents and punctuation. As cp1252 they are mojibake, such as "Ã©".
_LATIN_UTF8 = re.compile(rb"\xc3[\xa1-\xbf]|\xe2\x80[\x93-\xa6]")


class TextSource:
    """Lines of `path`, or of standard input if it is None. Only a regular file is rereadable."""

    def __init__(self, path: Path | None, encoding: str | None = None) -> None:
        self.path = path
        self.name = str(path or "standard input")
        self.is_rereadable = bool(path and path.is_file())
        self._explicit_encoding = encoding
        self._peeked_lines: list[str] = []
        self._is_buffer_empty = False

    def peek_head(self, line_count: int) -> list[str]:
        """Return the first `line_count` lines without consuming them."""
        return list(islice(self.peek_lines(), line_count))

    def lines(self) -> Iterator[str]:
        """Iterate over all lines, with their terminators. This consumes a pipe."""
        if self.is_rereadable:
            return chain.from_iterable(map(_split_lines, self._decode_blocks()))
        return chain(self._peeked_lines, self._pipe_lines)

    def peek_lines(self) -> Iterator[str]:
        """Iterate like `lines`, but buffer a pipe's lines so that they can be read again."""
        if self.is_rereadable:
            yield from self.lines()
            return
        for index in count():
            if index == len(self._peeked_lines):
                if (line := next(self._pipe_lines, None)) is None:
                    return
                self._peeked_lines.append(line)
            yield self._peeked_lines[index]

    def is_idle(self) -> bool:
        """Whether the next line of a pipe needs another read, which may block."""
        return self._is_buffer_empty

    @cached_property
    def encoding(self) -> str:
        if self._explicit_encoding or not self.is_rereadable:
            return self._explicit_encoding or "utf-8"
        encoding = detect_encoding(self._read_encoding_sample())
        if not is_unicode_encoding(encoding):
            logger.info(f"Reading {self.name} as {encoding}. If that is wrong, set `encoding`.")
        return encoding

    @contextmanager
    def open_bytes(self) -> Iterator[io.BufferedIOBase]:
        """Open the undecoded stream, decompressing gzip."""
        if not self.path:
            yield cast(io.BufferedIOBase, sys.stdin.buffer)
            return
        with self.path.open("rb") as file:
            try:
                if self.is_rereadable and file.peek(2).startswith(_GZIP_MAGIC):
                    yield io.BufferedReader(_LimitedGzipReader(file, self.name), _BLOCK_BYTES)
                else:
                    yield file
            except (EOFError, gzip.BadGzipFile, zlib.error) as error:
                raise TextweaveError(f"{self.name} is a damaged gzip file: {error}.") from None

    @cached_property
    def _pipe_lines(self) -> Iterator[str]:
        for block in self._decode_blocks():
            *lines, last_line = _split_lines(block)
            self._is_buffer_empty = False
            yield from lines
            self._is_buffer_empty = True
            yield last_line

    def _read_encoding_sample(self) -> bytes:
        """Return the first block and later non-ASCII blocks, which distinguish encodings."""
        sample = b""
        with self.open_bytes() as stream:
            while len(sample) < _ENCODING_SAMPLE_BYTES and (block := stream.read(_BLOCK_BYTES)):
                block += stream.readline(_BLOCK_BYTES)
                if not (sample and block.isascii()):
                    sample += block
        return sample

    def _decode_blocks(self) -> Iterator[str]:
        """Yield the complete lines of each read as one string."""
        try:
            decoder = codecs.getincrementaldecoder(self.encoding)()
        except LookupError:
            raise TextweaveError(f"`encoding={self.encoding!r}` is not a known encoding.") from None
        pending: list[str] = []
        line_count, bom = 0, "\ufeff"
        with self.open_bytes() as stream:
            try:
                while data := stream.read1(_BLOCK_BYTES):
                    text = decoder.decode(data)
                    # A final CR may be the first half of CRLF.
                    if end := max(text.rfind("\n"), text.rfind("\r", 0, -1)) + 1:
                        block = "".join([*pending, text[:end]]).lstrip(bom)
                        pending, bom = [], ""
                        line_count += _count_terminators(block)
                        yield block
                    pending.append(text[end:])
                    if sum(map(len, pending)) >= limits.MAX_LINE_CHARACTERS:
                        raise TextweaveError(
                            f"Line {line_count + 1} of {self.name} exceeds the limit of "
                            f"{limits.MAX_LINE_CHARACTERS:,} characters."
                        )
                pending.append(decoder.decode(b"", final=True))
            except UnicodeError as error:
                if isinstance(error, UnicodeDecodeError):
                    pending.append(error.object[: error.start].decode(self.encoding, "replace"))
                line_number = line_count + _count_terminators("".join(pending)) + 1
                raise TextweaveError(
                    f"{self.name} is not valid {self.encoding} text at line {line_number}. "
                    "Save every line as UTF-8, or name the file's encoding with `encoding`."
                ) from None
        if block := "".join(pending).lstrip(bom):
            yield block


def _split_lines(block: str) -> list[str]:
    return io.StringIO(block, newline="").readlines()


def _count_terminators(text: str) -> int:
    return text.count("\n") or text.count("\r")


class _LimitedGzipReader(io.RawIOBase):
    """Decompresses gzip and enforces the compression ratio limit."""

    def __init__(self, file: IO[bytes], name: str) -> None:
        self._file, self._name, self._gzip = file, name, gzip.GzipFile(fileobj=file)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Buffer) -> int:
        limits.check_compression_ratio(self._name, self._file.tell(), self._gzip.tell())
        return self._gzip.readinto(buffer)


def detect_encoding(data: bytes) -> str:
    """Return the encoding of `data`.

    Partly valid UTF-8 is reported as UTF-8, so that decoding fails at the invalid line. A legacy
    code page would decode it without error and corrupt the valid lines.
    """
    # UTF-16 and ISO-2022 can also be valid UTF-8, but they contain NUL or ESC.
    if b"\0" not in data and b"\x1b$" not in data and _is_mostly_utf8(data):
        return "utf-8"
    import chardet

    encoding = chardet.detect(
        data,
        max_bytes=len(data),
        prefer_superset=True,
        compat_names=False,
        exclude_encodings=_EXCLUDED_ENCODINGS,
    )["encoding"]
    if not encoding or (encoding == "cp1252" and (data.isascii() or _LATIN_UTF8.search(data))):
        return "utf-8"
    return encoding


def is_unicode_encoding(encoding: str) -> bool:
    return encoding.lower().startswith("utf")


def _is_mostly_utf8(data: bytes) -> bool:
    valid_text = data.decode(errors="ignore")
    invalid_byte_count = len(data) - len(valid_text.encode())
    multibyte_count = len(valid_text) - len(valid_text.encode("ascii", "ignore"))
    return multibyte_count >= invalid_byte_count
