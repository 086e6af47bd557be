"""Translates the backticked Python parameters in library messages to command-line flags."""

import ast
import re
import shlex

_SAME_NAME_PARAMETERS = (
    "cluster", "data", "device", "encoder", "encoding", "escape", "format", "group", "host",
    "label", "label_sep", "max_bytes", "max_texts", "min_confidence", "model", "models", "output",
    "port", "precision", "quote", "seeds", "sheet", "test", "text", "token", "tokenizer", "top",
    "unlabeled", "validation", "weighting", "window",
)  # fmt: skip
_VALUE_FLAGS = {name: f"--{name.replace('_', '-')}" for name in _SAME_NAME_PARAMETERS} | {
    "groups": "--group",
    "n_jobs": "--jobs",
    "random_state": "--seed",
    "runs_file": "--runs",
    "to_label": "--count",
}
# A flag that takes no value, and the one parameter value that it stands for
_SWITCHES: dict[str, tuple[str, object]] = {
    "class_weight": ("--balanced", "balanced"),
    "header": ("--no-header", False),
    "label_columns": ("--label-columns", True),
    "no_token": ("--no-token", True),
    "transductive": ("--transductive", True),
}
_STRING_LITERAL = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""  # It may contain a backtick.
_PARAMETER = re.compile(rf"""`(?P<name>\w+)(?:=(?P<literal>(?:{_STRING_LITERAL}|[^`'"])+))?`""")


def translate_parameters(message: str) -> str:
    """Replaces, for example, `label_sep='#'` with --label-sep '#'. Unknown names are unchanged."""
    return _PARAMETER.sub(
        lambda match: _format_flag(match["name"], match["literal"]) or match[0], message
    )


def _format_flag(name: str, literal: str | None) -> str | None:
    if name in _SWITCHES:
        flag, switch_value = _SWITCHES[name]
        return flag if literal is None or _parse_literal(literal) == switch_value else None
    if name not in _VALUE_FLAGS:
        return None
    flag = _VALUE_FLAGS[name]
    if literal is None:
        return flag
    value = _parse_literal(literal)
    values = value if isinstance(value, list | tuple) else [value]
    return " ".join(f"{flag} {_quote_argument(str(item))}" for item in values if item is not None)


def _parse_literal(literal: str) -> object:
    try:
        return ast.literal_eval(literal)
    except ValueError, SyntaxError:  # A placeholder, such as NAME
        return literal


def _quote_argument(value: str) -> str:
    """Shell syntax. Lone punctuation is always quoted, to distinguish it from the sentence's."""
    if not value.isprintable():
        return f"${value!r}"
    if len(value) == 1 and not value.isalnum() and value != "'":
        return f"'{value}'"
    return shlex.quote(value)
