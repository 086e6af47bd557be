"""Typed records to a tree of JSON values and arrays, and back.

Decoding follows the record's annotations, so a saved file never names a class to instantiate.
Annotations and trees are inspected at run time, which is why they are typed as `Any`.
"""

from dataclasses import is_dataclass
from functools import cache
from types import UnionType
from typing import (
    Annotated,
    Any,
    NamedTuple,
    TypeAliasType,
    TypeVar,
    get_args,
    get_origin,
    get_type_hints,
)

from textweave.runtime.schema import Stored, Validated
from textweave.serialization.checks import ensure


class StoredField(NamedTuple):
    attribute: str
    key: str
    annotation: Any


@cache
def get_stored_fields(record_type: type) -> list[StoredField]:
    """The fields marked `Stored`; empty for a type that is not a record."""
    return [
        StoredField(attribute, marker.key, get_args(hint)[0])
        for attribute, hint in get_type_hints(record_type, include_extras=True).items()
        if get_origin(hint) is Annotated
        for marker in get_args(hint)[1:]
        if isinstance(marker, Stored)
    ]


def to_tree(value: Any) -> Any:
    if fields := get_stored_fields(value.__class__):
        return {field.key: to_tree(getattr(value, field.attribute)) for field in fields}
    if is_dataclass(value):  # Options, whose names are public and so part of the format
        return dict(vars(value))
    if isinstance(value, dict):
        return {key: to_tree(item) for key, item in value.items()}
    return [to_tree(item) for item in value] if isinstance(value, list | tuple) else value


def from_tree[Record](record_type: type[Record], tree: Any, **attributes: object) -> Record:
    """A key that `tree` lacks takes its field's default, so a new field needs no migration.

    `attributes` are the fields that are not stored.
    """
    ensure(isinstance(tree, dict), "a record has the wrong type")
    return _decode_record(record_type, tree, "a record", **attributes)


def _decode(annotation: Any, tree: Any, key: str) -> Any:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if isinstance(annotation, TypeAliasType):
        return _decode(annotation.__value__, tree, key)
    if annotation is Any or isinstance(annotation, TypeVar):  # The caller decodes it.
        return tree
    if origin is UnionType:
        members = [member for member in arguments if isinstance(tree, _get_tree_type(member))]
        ensure(members, f"{key} has the wrong type")
        return _decode(members[0], tree, key)
    ensure(isinstance(tree, _get_tree_type(annotation)), f"{key} has the wrong type")
    if get_stored_fields(origin or annotation):
        return _decode_record(origin or annotation, tree, key)
    if origin is list:
        return [_decode(arguments[0], item, key) for item in tree]
    if origin is dict:
        return {name: _decode(arguments[1], item, name) for name, item in tree.items()}
    return tree


def _get_tree_type(annotation: Any) -> type | tuple[type, ...]:
    python_type = get_origin(annotation) or annotation
    if get_stored_fields(python_type):
        return dict
    return (int, float) if python_type is float else python_type


def _decode_record(record_type: type, tree: Any, key: str, /, **attributes: object) -> Any:
    fields = {field.key: field for field in get_stored_fields(record_type)}
    ensure(tree.keys() <= fields.keys(), f"{key} has unknown fields")
    record = record_type(
        **attributes,
        **{
            fields[name].attribute: _decode(fields[name].annotation, item, name)
            for name, item in tree.items()
        },
    )
    if isinstance(record, Validated):
        record.validate()
    return record
