"""Removes rare identifiers from training texts, so that no model keeps them, even as hashes.

An identifier is an email address, a handle, a URL, a number of six or more digits, or a code of
eight or more characters with four digits. Hashes would not protect one: its character n-grams and
word pairs can be enumerated and chained.
"""

import re
from collections import Counter
from collections.abc import Iterable, Set
from typing import NamedTuple

MIN_PUBLIC_TEXTS = 3  # Distinct texts that must hold a word or an identifier
_MIN_CODE_LENGTH = 8
_MAX_PREFIX_LENGTH = 64

# Each pattern starts at a rare character, which `re` finds many times faster than a word's start.
_LETTERS = r"0-9A-Za-z\u00c0-\u052f_"
_HOST = rf"[{_LETTERS}-]++(?:\.[{_LETTERS}-]++)*+"
# In a script without spaces, prose can follow a URL directly. So other letters are part of a host
# only before a port or a path, and a path ends at whitespace or at non-ASCII punctuation.
_NON_ASCII = r"[^\x00-\x7f\s\xab\xbb\u2018-\u201f\u3001\u3002\u3008-\u3011\uff01\uff0c\uff1b\uff1f]"
_INTERNATIONAL_HOST = rf"(?:[{_LETTERS}.-]|{_NON_ASCII}){{1,253}}+(?=/|:\d)"
_URL_HOST = rf"(?P<host>{_INTERNATIONAL_HOST}|{_HOST})"
_URL_PATH = rf"(?:\.?(?::\d++)?[/?#](?:[!#-;=?-~]|{_NON_ASCII})*+|[!#-;=?-~]*+)"
_URL_TAIL = rf"(?:[^\s/@]{{1,256}}+@)?{_URL_HOST}{_URL_PATH}"
_URL_MARKERS = ("://", "www.", "Www.", "WWW.")
_URLS = {marker: re.compile(re.escape(marker) + _URL_TAIL) for marker in _URL_MARKERS}
_EMAIL = re.compile(f"@(?P<host>{_HOST})")
_DIGIT_SEPARATOR = r"(?:[.,/_]|[-\s()\u2010-\u2015]{0,3}+)"
_NUMBER = re.compile(
    rf"\d(?:(?P<long>(?:{_DIGIT_SEPARATOR}\d){{5,}}+)|(?:[A-Za-z]*+\d){{3,}}+)[0-9A-Za-z]*+"
)
_REVERSED_MAILBOX = re.compile(rf"[{_LETTERS}%+'.-]*")
_REVERSED_CODE_PREFIX = re.compile("[0-9A-Za-z]*")


class Identifier(NamedTuple):
    start: int
    end: int
    value: str
    marker: str = ""  # What separates an address from its host
    host: str = ""


def find_identifiers(text: str) -> list[Identifier]:
    """Ordered by start. They overlap where, for example, a URL holds a number."""
    identifiers = []

    def add_match(match: re.Match[str], start: int, marker: str = "") -> None:
        value, host = text[start : match.end()].lower(), match["host"].lower() if marker else ""
        identifiers.append(
            Identifier(start=start, end=match.end(), value=value, marker=marker, host=host)
        )

    for marker, pattern in _URLS.items():
        for match in pattern.finditer(text) if marker in text else ():
            add_match(match, match.start(), marker)
    for match in _EMAIL.finditer(text) if "@" in text else ():
        add_match(match, _extend_backward(text, match.start(), _REVERSED_MAILBOX), "@")
    for match in _NUMBER.finditer(text):
        start = _extend_backward(text, match.start(), _REVERSED_CODE_PREFIX)
        if match["long"] or match.end() - start >= _MIN_CODE_LENGTH:
            add_match(match, start)
    return sorted(identifiers)


def count_identifiers(identifiers_by_text: Iterable[list[Identifier]]) -> Counter[str]:
    """In how many texts each identifier, and each address's host, occurs."""
    counts: Counter[str] = Counter()
    for identifiers in identifiers_by_text:
        counts.update({name for item in identifiers for name in (item.value, item.host) if name})
    return counts


def redact_text(text: str, identifiers: list[Identifier], public_values: Set[str]) -> str:
    """`text` without the identifiers that are not public. An address keeps a public host."""
    parts, position = [], 0
    for start, end, value, marker, host in identifiers:
        if value not in public_values and end > position:
            parts += [text[position:start], marker, host if host in public_values else "", " "]
            position = end
    return "".join([*parts, text[position:]])


def _extend_backward(text: str, index: int, reversed_pattern: re.Pattern[str]) -> int:
    match = reversed_pattern.match(text[max(0, index - _MAX_PREFIX_LENGTH) : index][::-1])
    return index - match.end() if match else index
