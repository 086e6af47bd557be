"""Escapes untrusted text for terminal output."""

import re

_CONTROL_CHARACTER = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
)


def escape_control_characters(text: object) -> str:
    """Replace control and bidirectional formatting characters with Python escapes."""
    return _CONTROL_CHARACTER.sub(lambda match: ascii(match[0])[1:-1], str(text))
