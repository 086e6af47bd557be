"""Compares named models, scikit-learn estimators and saved models on shared splits."""

import hashlib
import json
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import nullcontext, suppress
from dataclasses import asdict, dataclass, replace
from functools import cache
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING

from textweave.analysis.evaluation import JsonObject
from textweave.analysis.ranking import Comparison, rank_models
from textweave.analysis.splits import Split, create_splits, describe_protocol
from textweave.classifier.config import create_config, validate_count
from textweave.classifier.pipeline import FittedPipeline
from textweave.classifier.training import train_on_rows
from textweave.dataset.labels import LabeledRows
from textweave.metrics.scores import get_main_metric
from textweave.models.base import TrainingConfig
from textweave.models.built_in import BUILT_IN_MODELS
from textweave.models.options import Options, parse_assignments
from textweave.models.registry import BASELINE_MODEL, DEFAULT_MODEL, get_model, list_model_names
from textweave.runtime.device import use_device
from textweave.runtime.errors import TextweaveError
from textweave.runtime.files import get_cache_directory, open_atomic_writer
from textweave.runtime.progress import logger
from textweave.runtime.threads import limit_threads

if TYPE_CHECKING:
    from sklearn.base import BaseEstimator

type ComparedModel = str | PathLike[str] | BaseEstimator

_DATA_KEY_LENGTH = 24  # Hexadecimal digits
_RUNS_FILE_KEY = "textweave_runs"


@dataclass(frozen=True, kw_only=True)
class _Candidate:
    """One entry of `models`."""

    run: Callable[[Split, int], JsonObject]  # Takes a split and a seed
    warm_up: Callable[[Split], object]  # Loads libraries and kernels before any run is timed
    cache_config: TrainingConfig[Options] | None = None  # Only if it fully identifies the model


def compare(
    texts: object,
    labels: object,
    models: Iterable[ComparedModel] | Mapping[str, ComparedModel] = (DEFAULT_MODEL, BASELINE_MODEL),
    *,
    test: tuple[object, object] | None = None,
    groups: object = None,
    seeds: int = 3,
    transductive: bool = False,
    encoder: str | None = None,
    device: str = "auto",
    runs_file: str | PathLike[str] | None = None,
) -> Comparison:
    """Compare models on the same splits, over several seeds.

    Parameters
    ----------
    texts : array-like of str
        The texts.
    labels : array-like
        As in `TextClassifier.fit`.
    models : list or dict, default=("weave", "tfidf-svm")
        A list of models, or a dictionary from display names to models. Each model is one of:

        - A registered name, optionally with options: `"weave:graph=off"`.
        - A `TextClassifier`, or any scikit-learn estimator or `Pipeline` that accepts raw texts.
          It is cloned for each seed, and every `random_state` in it is set to that seed.
          Multi-label targets are passed as an indicator matrix.
        - A saved model's directory. It is scored without refitting, so it requires `test`.
    test : (texts, labels), optional
        The test rows. By default each seed holds out a different fifth of the labeled rows.
    groups : array-like, optional
        One id for each row. A group never straddles a split.
    seeds : int, default=3
        The number of runs of each model.
    transductive : bool, default=False
        Give each model the test texts as unlabeled texts. An estimator's `fit` must have an
        `unlabeled` parameter.
    encoder : str, optional
        The encoder for models that require one and specify none.
    device : str, default="auto"
        Where networks and encoders run.
    runs_file : str or path, optional
        A file that stores finished runs of built-in models, which are then not repeated. By
        default they are cached until the comparison completes. Other models always run.

    Returns
    -------
    Comparison

    Raises
    ------
    TextweaveError
        If a model is invalid, or does not support `transductive` or the absence of `test`.
    """
    validate_count("seeds", seeds, minimum=1)
    candidates = {
        name: _create_candidate(name, model, encoder, transductive, has_test=test is not None)
        for name, model in _assign_names(models).items()
    }
    splits = list(create_splits(LabeledRows.from_columns(texts, labels, groups), test, seeds))
    with use_device(device):
        runs = _run_candidates(candidates, splits, transductive, runs_file)
    protocol = describe_protocol(splits[0], transductive)
    if saved_names := dict.fromkeys(run["model"] for run in runs if run["fit_seconds"] is None):
        protocol += (
            f"; saved and not refitted, so not checked for overlap with the test texts: "
            f"{', '.join(saved_names)}"
        )
    metric = get_main_metric(splits[0].multilabel)
    return Comparison(
        protocol=protocol,
        metric=metric,
        seeds=seeds,
        test_rows=len(splits[0].test_ids),
        results=rank_models(runs, [split.test_ids for split in splits], metric),
        runs=[{key: value for key, value in run.items() if key != "row_scores"} for run in runs],
    )


def parse_model(text: str, encoder: str | None = None) -> TrainingConfig[Options]:
    """Parses `name:option=value:...`. `encoder` is the default for a model that requires one."""
    name, *assignments = text.strip().split(":")
    options = parse_assignments(assignments)
    default_encoder = encoder if get_model(name).requires_encoder else None
    return create_config(name, encoder=options.pop("encoder", default_encoder), options=options)


def fit_and_score(
    config: TrainingConfig[Options],
    split: Split,
    transductive: bool,
    checkpoint: Path | None = None,
) -> tuple[JsonObject, FittedPipeline]:
    """Fits on the training rows. Returns the test scores and times, and the pipeline."""
    start_time = time.perf_counter()
    result = train_on_rows(
        replace(config, checkpoint=checkpoint),
        LabeledRows(texts=split.texts, labels=split.labels, groups=split.groups),
        split.get_unlabeled_texts(transductive),
    )
    pipeline, fit_end_time = result.pipeline, time.perf_counter()
    predicted = pipeline.predict_targets(split.test_texts)
    predict_seconds = time.perf_counter() - fit_end_time
    if transductive:
        predicted = pipeline.select_targets(result.predict_unlabeled(split.test_texts))
    record = split.score_predictions(
        predicted, fit_seconds=fit_end_time - start_time, predict_seconds=predict_seconds
    )
    return record, pipeline


def _assign_names(models: object) -> dict[str, ComparedModel]:
    named_models: dict[str, ComparedModel] = {}
    if isinstance(models, Mapping):
        named_models = {str(name): model for name, model in models.items()}
    elif isinstance(models, Iterable) and not isinstance(models, str):
        for model in models:
            name = base_name = _get_default_name(model)
            suffix = 1
            while name in named_models and named_models[name] != model:
                suffix += 1
                name = f"{base_name} ({suffix})"
            named_models[name] = model
    if not named_models:
        raise TextweaveError(
            f"`models` must be a non-empty list or dictionary of models; got {models!r:.60}."
        )
    return named_models


def _get_default_name(model: ComparedModel) -> str:
    if isinstance(model, str | PathLike):
        return fspath(model)
    from textweave.analysis.estimators import describe_estimator

    return describe_estimator(model)


def _create_candidate(
    name: str, model: ComparedModel, encoder: str | None, transductive: bool, *, has_test: bool
) -> _Candidate:
    if isinstance(model, str) and not _is_directory_name(model):
        return _create_config_candidate(parse_model(model, encoder), transductive)
    if not isinstance(model, str | PathLike):
        return _create_estimator_candidate(name, model, encoder, transductive)
    pipeline = FittedPipeline.load(model)
    if not has_test:
        raise TextweaveError(
            f"The saved model {name} is not refitted, so it requires `test`: rows held out "
            "from the data may have been in its training set."
        )
    if transductive:
        raise TextweaveError(
            f"The saved model {name} is not refitted, so it cannot take unlabeled texts. "
            "Remove it, or omit `transductive=True`."
        )
    return _Candidate(
        run=lambda split, _: _score_saved_model(pipeline, split),
        warm_up=lambda split: pipeline.predict_targets(split.test_texts[:1]),
    )


def _is_directory_name(text: str) -> bool:
    """A registered name takes precedence over a directory of that name."""
    if text.strip().partition(":")[0] in list_model_names():
        return False
    return bool(text) and (Path(text).expanduser().is_dir() or "/" in text.partition(":")[0])


def _create_config_candidate(
    config: TrainingConfig[Options],
    transductive: bool,
    *,
    device: str = "auto",
    n_jobs: int | None = None,
) -> _Candidate:
    def run_seed(split: Split, seed: int) -> JsonObject:
        with limit_threads(n_jobs), nullcontext() if device == "auto" else use_device(device):
            return fit_and_score(replace(config, seed=seed), split, transductive)[0]

    def warm_up(_: Split) -> None:
        get_model(config.model).import_libraries(config)
        _load_kernels()

    # Any other name can be registered again for a different implementation.
    is_built_in = config.model in BUILT_IN_MODELS
    return _Candidate(run=run_seed, warm_up=warm_up, cache_config=config if is_built_in else None)


def _create_estimator_candidate(
    name: str, estimator: BaseEstimator, encoder: str | None, transductive: bool
) -> _Candidate:
    from textweave.analysis.estimators import run_estimator, validate_estimator, warm_up_estimator
    from textweave.classifier.estimator import TextClassifier

    if type(estimator) is TextClassifier:  # A subclass may override `fit` or `predict`.
        default_encoder = encoder if get_model(estimator.model).requires_encoder else None
        config = create_config(
            estimator.model,
            encoder=estimator.encoder or default_encoder,
            options=estimator.options,
            class_weight=estimator.class_weight,
        )
        return _create_config_candidate(
            config, transductive, device=estimator.device, n_jobs=estimator.n_jobs
        )
    validate_estimator(name, estimator, transductive)
    return _Candidate(
        run=lambda split, seed: run_estimator(name, estimator, split, seed, transductive),
        warm_up=lambda split: warm_up_estimator(estimator, split),
    )


def _score_saved_model(pipeline: FittedPipeline, split: Split) -> JsonObject:
    start_time = time.perf_counter()
    predicted = pipeline.predict_targets(split.test_texts)
    predict_seconds = time.perf_counter() - start_time
    return split.score_predictions(predicted, fit_seconds=None, predict_seconds=predict_seconds)


@cache
def _load_kernels() -> None:
    rows = LabeledRows(texts=["a b", "a, c", "d e", "d f"], labels=[0, 0, 1, 1])
    train_on_rows(create_config(), rows).pipeline.predict_targets(rows.texts)


def _run_candidates(
    candidates: dict[str, _Candidate],
    splits: list[Split],
    transductive: bool,
    runs_file: str | PathLike[str] | None,
) -> list[JsonObject]:
    data_json = json.dumps([splits[0], transductive])
    data_key = hashlib.sha256(data_json.encode()).hexdigest()[:_DATA_KEY_LENGTH]
    cache_path = Path(runs_file).expanduser() if runs_file else None
    if not cache_path and (cache_directory := get_cache_directory()):
        cache_path = cache_directory / f"runs-{data_key}.json"
    cached_runs = _read_runs(cache_path)
    for candidate in candidates.values():
        candidate.warm_up(splits[0])
    runs = []
    for seed, split in enumerate(splits):
        for name, candidate in candidates.items():
            if candidate.cache_config is None:
                record = candidate.run(split, seed)
            else:
                key = json.dumps([data_key, asdict(replace(candidate.cache_config, seed=seed))])
                if key not in cached_runs:
                    cached_runs[key] = candidate.run(split, seed)
                    _write_runs(cache_path, cached_runs)
                record = cached_runs[key]
            runs.append({"model": name, "seed": seed, **record})
            logger.info(f"{name}, seed {seed}: micro F1 {100 * record['micro_f1']:.2f}")
    if cache_path and not runs_file:
        cache_path.unlink(missing_ok=True)
    return runs


def _read_runs(path: Path | None) -> dict[str, JsonObject]:
    if not (path and path.exists()):
        return {}
    with suppress(ValueError, LookupError, TypeError):
        return dict(json.loads(path.read_bytes())[_RUNS_FILE_KEY])
    raise TextweaveError(f"{path} is not a file of comparison runs, so it is not replaced.")


def _write_runs(path: Path | None, runs: dict[str, JsonObject]) -> None:
    if path:
        with open_atomic_writer(path) as file:
            file.write(json.dumps({_RUNS_FILE_KEY: runs}).encode())
