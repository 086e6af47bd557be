"""Validates a user's settings before any data is read."""

import math
import secrets
from collections.abc import Mapping
from numbers import Integral, Real
from os import PathLike, fspath
from pathlib import Path

from textweave.dataset.labels import normalize_labels
from textweave.dataset.targets import ClassWeight
from textweave.models.base import TrainingConfig
from textweave.models.options import Options, parse_options
from textweave.models.registry import DEFAULT_MODEL, get_model
from textweave.runtime.errors import TextweaveError

_MAX_SEED = 2**32 - 1


def create_config(
    model: str = DEFAULT_MODEL,
    *,
    encoder: str | PathLike[str] | None = None,
    options: Mapping[str, object] | None = None,
    class_weight: object = None,
    seed: int | None = 0,
    checkpoint: str | PathLike[str] | None = None,
) -> TrainingConfig[Options]:
    """A `seed` of None draws a random one. Option values may be strings, as on a command line."""
    definition = get_model(model)
    if encoder and not definition.takes_encoder:
        raise TextweaveError(f"The model {model} takes no encoder. Leave out `encoder`.")
    if not isinstance(options, Mapping | None):
        raise TextweaveError(f"options must be a dictionary; got {options!r:.60}.")
    seed = secrets.randbits(31) if seed is None else seed
    if not (isinstance(seed, Integral) and 0 <= seed <= _MAX_SEED):
        raise TextweaveError(
            f"`random_state` must be an integer from 0 to {_MAX_SEED}; got {seed!r}."
        )
    return TrainingConfig(
        model=model,
        options=parse_options(definition.options_type, options or {}, model),
        encoder=None if encoder is None else fspath(encoder),
        class_weight=_validate_class_weight(class_weight),
        seed=int(seed),
        checkpoint=None if checkpoint is None else Path(checkpoint).expanduser(),
    )


def validate_count(name: str, value: object, minimum: int) -> None:
    if not (isinstance(value, Integral) and int(value) >= minimum):
        raise TextweaveError(f"`{name}` must be an integer of at least {minimum}; got {value!r}.")


def _validate_class_weight(class_weight: object) -> ClassWeight:
    if class_weight is None or (isinstance(class_weight, str) and class_weight == "balanced"):
        return class_weight
    if isinstance(class_weight, Mapping) and all(
        isinstance(weight, Real) and 0 < float(weight) < math.inf
        for weight in class_weight.values()
    ):
        pairs = zip(normalize_labels(list(class_weight)), class_weight.values(), strict=True)
        return [[label, float(weight)] for label, weight in pairs]
    raise TextweaveError(
        "class_weight must be None, 'balanced', or a dictionary from labels to positive numbers; "
        f"got {class_weight!r:.80}."
    )
