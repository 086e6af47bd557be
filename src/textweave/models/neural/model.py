"""The `Model` of every network: validation, checkpoints and progress around the training loop."""

import hashlib
import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import Placeholder, partial
from operator import itemgetter
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from textweave.dataset.dataset import NO_FOLD, Dataset
from textweave.dataset.sharding import ShardedDataset
from textweave.models.base import (
    FitResult,
    HistoryRecord,
    Model,
    Predictor,
    TrainingConfig,
    score_out_of_fold,
)
from textweave.models.neural.predictor import NetworkBuilder, NetworkPredictor, require_torch
from textweave.models.options import option
from textweave.nn.spec import NetworkSpec
from textweave.runtime.progress import report_progress
from textweave.runtime.schema import State
from textweave.serialization.directory import remove_directory

if TYPE_CHECKING:
    from textweave.nn.network import Network, TargetTensors
    from textweave.nn.training.module import TrainingModule


@dataclass(frozen=True)
class NetworkOptions:
    epochs: int = option(200, "Maximum number of passes over the training rows", 1)
    patience: int = option(10, "Stop after this many epochs without a lower validation loss", 1)
    learning_rate: float = option(0.02, "Learning rate of Adam", 1e-9)
    weight_decay: float = option(0.0, "Decoupled weight decay", 0, 10)
    dropout: float = option(0.5, "Dropout rate", 0, 0.95)
    refit: bool = option(True, "Train again with the held-out rows, for the best number of epochs")
    decays_learning_rate: ClassVar[bool] = False


@dataclass(frozen=True, kw_only=True)
class TrainingData:
    """The rows of one fit, gathered in this process."""

    train: Dataset
    validation: Dataset | None
    unlabeled_texts: list[str]
    public_word_keys: np.ndarray  # The words whose spellings a saved model may contain
    is_refit: bool = False

    @classmethod
    def from_dataset(cls, dataset: ShardedDataset) -> TrainingData:
        rows = dataset.gather()
        return cls(
            train=rows.select_labeled(),
            validation=dataset.held_out if dataset.has_validation_set else None,
            unlabeled_texts=rows.select(rows.weights == 0).texts,
            public_word_keys=dataset.public_word_keys,
        )

    @property
    def texts(self) -> list[str]:
        """The training texts, then the unlabeled ones."""
        return self.train.texts + self.unlabeled_texts

    def create_spec(self) -> NetworkSpec:
        targets = self.train.targets
        return NetworkSpec(class_count=len(targets.classes), multilabel=targets.multilabel)

    def create_target_tensors(self) -> TargetTensors:
        from textweave.nn.device import get_current_device
        from textweave.nn.network import TargetTensors

        device = get_current_device()
        return TargetTensors.from_targets(self.train.targets, self.train.weights, device)


class NetworkModel[OptionsT: NetworkOptions](Model[OptionsT]):
    """A model defined by two functions, which import torch only when they are called.

    Parameters
    ----------
    summary, options_type, requires_encoder
        As in `Model`.
    build_network : callable
        Builds an untrained network from a spec and the options. It must be picklable.
    create_training : callable
        Builds a spec from the data, and returns the module that trains its network.
    """

    def __init__(
        self,
        *,
        summary: str,
        options_type: type[OptionsT],
        build_network: Callable[[NetworkSpec, OptionsT], Network],
        create_training: Callable[[TrainingData, TrainingConfig[OptionsT]], TrainingModule],
        requires_encoder: bool = False,
    ) -> None:
        self.summary = summary
        self.options_type = options_type
        self.build_network = build_network
        self.create_training = create_training
        self.takes_encoder = self.requires_encoder = requires_encoder

    def fit(self, dataset: ShardedDataset, config: TrainingConfig[OptionsT]) -> FitResult:
        require_torch()

        def fit_rows(data: TrainingData, is_fold: bool) -> FitResult:
            return self.fit_once(data, replace(config, checkpoint=None) if is_fold else config)

        data = TrainingData.from_dataset(dataset)
        result = fit_with_validation(data, fit_rows)
        if config.options.refit and not data.validation and "validation_loss" in result.history[0]:
            result = self._refit(data, config, result)
        if config.checkpoint and config.checkpoint.is_dir():
            for stage_directory in config.checkpoint.iterdir():
                remove_directory(stage_directory)
            with suppress(OSError):  # The directory also contains the user's files.
                config.checkpoint.rmdir()
        return result

    def fit_once(self, data: TrainingData, config: TrainingConfig[OptionsT]) -> FitResult:
        """Train on all of `data.train`, with early stopping if there is `data.validation`."""
        import torch

        from textweave.nn.device import seed_torch
        from textweave.nn.training.trainer import Checkpoint, Schedule, Trainer
        from textweave.nn.weights import export_weights

        options, validation, checkpoint = config.options, None, None
        schedule = Schedule(
            epochs=options.epochs,
            patience=options.patience,
            learning_rate=options.learning_rate,
            weight_decay=options.weight_decay,
            seed=config.seed,
            use_linear_decay=options.decays_learning_rate,
        )
        with seed_torch(config.seed) as device:
            module = self.create_training(data, config).to(device)
            if data.validation:
                validation = module.create_validator(data.validation.texts), data.validation.targets
            if config.checkpoint:
                fingerprint = _compute_fingerprint(data, config, str(device))
                stage = f"{config.model}-refit" if data.is_refit else config.model
                checkpoint = Checkpoint(config.checkpoint / stage, fingerprint)
            group_ids = data.validation.group_ids if data.validation else None
            trainer = Trainer(module, schedule, validation, checkpoint, group_ids)
            for step, step_count, history in trainer.run():
                report_progress("Training", step, step_count, _format_last_epoch(history))
            with torch.no_grad():
                logits = module.compute_transductive_logits() if data.unlabeled_texts else None
        spec, selector = module.network.spec, trainer.state.selector
        if spec.vocabulary:
            spec = replace(spec, vocabulary=spec.vocabulary.hide_rare_words(data.public_word_keys))
        no_scores = np.zeros((0, spec.class_count), np.float32)
        return FitResult(
            predictor=NetworkPredictor(
                spec=spec,
                weights=export_weights(module.network),
                build_network=self._bind_options(options),
            ),
            held_out_scores=selector.scores if selector else no_scores,
            history=trainer.state.history,
            transductive_scores=(
                None if logits is None else logits[len(data.train) :].float().cpu().numpy()
            ),
        )

    def load_predictor(self, state: State, options: OptionsT) -> NetworkPredictor:
        return NetworkPredictor.from_state(state, self._bind_options(options))

    def import_libraries(self, config: TrainingConfig[OptionsT]) -> None:
        require_torch()
        import torch._dynamo  # noqa: F401  # The optimizer imports it.

        if self.requires_encoder:
            import textweave.nn.encoders.loading  # noqa: F401

    def _refit(
        self, data: TrainingData, config: TrainingConfig[OptionsT], validated: FitResult
    ) -> FitResult:
        """Train on the held-out rows too. Scores and history stay those of `validated`."""
        best_record = min(validated.history, key=itemgetter("validation_loss"))
        options = replace(config.options, epochs=int(best_record["epoch"]))
        result = self.fit_once(replace(data, is_refit=True), replace(config, options=options))
        return replace(result, held_out_scores=validated.held_out_scores, history=validated.history)

    def _bind_options(self, options: OptionsT) -> NetworkBuilder:
        return partial(self.build_network, Placeholder, options)  # type: ignore[arg-type]


def fit_with_validation(
    data: TrainingData, fit_rows: Callable[[TrainingData, bool], FitResult]
) -> FitResult:
    """Fit once with a validation set or a single fold, and otherwise cross-validate.

    Several folds mean too few rows for early stopping, so those fits get no validation rows. The
    second argument of `fit_rows` is true if the result only scores a fold and is then discarded.
    """
    rows = data.train
    if data.validation:
        return fit_rows(data, False)
    is_held_out = rows.folds != NO_FOLD
    if len(np.unique(rows.folds[is_held_out])) == 1:
        split = replace(data, train=rows.select(~is_held_out), validation=rows.select_held_out())
        return fit_rows(split, False)

    def fit_fold(fold_rows: Dataset) -> Predictor:
        return fit_rows(replace(data, train=fold_rows), True).predictor

    held_out_scores = score_out_of_fold(rows, fit_fold)
    return replace(fit_rows(data, False), held_out_scores=held_out_scores)


def _format_last_epoch(history: list[HistoryRecord]) -> str:
    if not history:
        return ""
    record = history[-1]
    return f"epoch {record['epoch']}, loss {record.get('validation_loss', record['loss']):.3f}"


def _compute_fingerprint[OptionsT: NetworkOptions](
    data: TrainingData, config: TrainingConfig[OptionsT], device: str
) -> str:
    """A hash of everything that must be equal for a checkpoint to be resumed."""
    labeled = [
        (rows.texts, rows.targets.ids.tolist()) for rows in (data.train, data.validation) if rows
    ]
    inputs: list[object] = [labeled, data.unlabeled_texts, data.train.weights.tolist()]
    settings = [config.encoder, config.seed, repr(config.options), device]
    return hashlib.sha256(json.dumps([*inputs, *settings]).encode()).hexdigest()
