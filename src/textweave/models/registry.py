"""Models by name: the built-in ones, those of installed packages, and those registered in code."""

import re
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from textweave.models.base import Model
from textweave.runtime.errors import TextweaveError, create_unknown_value_error

DEFAULT_MODEL = "weave"
BASELINE_MODEL = "tfidf-svm"
ENTRY_POINT_GROUP = "textweave.models"

type AnyModel = Model[Any]  # Each model has its own options type.

_MODEL_NAME = re.compile(r"[\w.-]+")  # `compare` separates names by commas and options by colons.
_registered_models: dict[str, AnyModel] = {}


def register_model(name: str, model: AnyModel | type[AnyModel]) -> None:
    """Make a model available under `name` in this process.

    To make it available to the command line too, declare it in the entry-point group
    `textweave.models` of an installed package.

    Parameters
    ----------
    name : str
        Letters, digits, dots, hyphens and underscores. Registering it again replaces the model.
    model : Model subclass or instance
        A subclass is instantiated without arguments.

    Raises
    ------
    TextweaveError
        If `name` is invalid or that of a built-in model, or `model` is not a `Model`.
    """
    is_valid_name = isinstance(name, str) and _MODEL_NAME.fullmatch(name)
    if not is_valid_name or name in _get_built_in_models():
        raise TextweaveError(
            f"name must be letters, digits, '.', '-' and '_', and not that of a built-in model; "
            f"got {name!r}."
        )
    instance = model() if isinstance(model, type) else model
    if not isinstance(instance, Model):
        raise TextweaveError(f"model must be a textweave.Model or a subclass; got {model!r}.")
    _registered_models[name] = instance


def list_model_names() -> list[str]:
    return list(_get_built_in_models() | _registered_models | _find_entry_points())


def get_model(name: object) -> AnyModel:
    if isinstance(name, str):
        if model := _get_built_in_models().get(name):
            return model
        if name not in _registered_models and (entry_point := _find_entry_points().get(name)):
            register_model(name, entry_point.load())
        if model := _registered_models.get(name):
            return model
    raise create_unknown_value_error("model", name, list_model_names())


def _find_entry_points() -> dict[str, EntryPoint]:
    return {entry_point.name: entry_point for entry_point in entry_points(group=ENTRY_POINT_GROUP)}


@cache
def _get_built_in_models() -> dict[str, AnyModel]:
    from textweave.models.built_in import BUILT_IN_MODELS

    return BUILT_IN_MODELS
