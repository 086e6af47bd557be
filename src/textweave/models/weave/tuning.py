"""Contrastive fine-tuning of the encoder, for datasets with few labels."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from textweave.dataset.dataset import NO_FOLD
from textweave.dataset.folds import SLOW_MODEL_FOLD_COUNT, assign_folds
from textweave.dataset.sharding import ShardedDataset
from textweave.models.base import FitResult, TrainingConfig
from textweave.models.neural.encoders import (
    EncoderOptions,
    PretrainedEncoder,
    create_encoder_training,
    open_encoder,
)
from textweave.models.neural.model import NetworkModel, TrainingData, fit_with_validation
from textweave.models.weave.options import WeaveOptions, has_few_labels
from textweave.nn.spec import NetworkSpec
from textweave.runtime.executor import Executor

if TYPE_CHECKING:
    from textweave.nn.networks.bert import ContrastiveBert, EncoderTraining

_MAX_LABELED_ROWS = 300
_MAX_UNLABELED_ROWS_PER_FOLD = 300  # Each fold's encoder must encode them again.
_TUNING_OPTIONS = EncoderOptions(encoder_rate=1.2e-4, max_length=64, batch_size=8)


def should_tune_encoder(dataset: ShardedDataset) -> bool:
    is_local = type(dataset.executor) is Executor
    is_small = dataset.labeled_count <= _MAX_LABELED_ROWS
    return is_local and is_small and has_few_labels(dataset.class_counts)


def fit_with_tuned_encoder(
    dataset: ShardedDataset,
    config: TrainingConfig[WeaveOptions],
    fit_classifier: Callable[[ShardedDataset, PretrainedEncoder], FitResult],
) -> FitResult:
    """A tuned encoder has seen its rows' labels, so each validation fold tunes its own."""
    data = TrainingData.from_dataset(dataset)
    pretrained = open_encoder(config.encoder, config.options.prefix, data)

    def fit_rows(subset: TrainingData, is_fold: bool) -> FitResult:
        epochs = max(1, round(len(subset.train) / len(data.train) * config.options.tuning_epochs))
        encoder = tune_encoder(pretrained, subset, epochs, config.seed)
        texts = subset.unlabeled_texts
        stride = len(texts) // _MAX_UNLABELED_ROWS_PER_FOLD + 1 if is_fold else 1
        rows = replace(subset.train, folds=np.full_like(subset.train.folds, NO_FOLD))
        rows = rows.append_unlabeled(texts[::stride])
        return fit_classifier(dataset.replace_rows(rows, subset.validation), encoder)

    # The same rows are held out, in fewer folds.
    train = data.train
    folds = assign_folds(train.group_ids, train.targets, SLOW_MODEL_FOLD_COUNT, config.seed)
    folds = np.where(train.folds == NO_FOLD, NO_FOLD, np.maximum(folds, 0))
    return fit_with_validation(replace(data, train=replace(train, folds=folds)), fit_rows)


def tune_encoder(
    encoder: PretrainedEncoder, data: TrainingData, epochs: int, seed: int
) -> PretrainedEncoder:
    def create_training(
        data: TrainingData, config: TrainingConfig[EncoderOptions]
    ) -> EncoderTraining:
        network = replace(encoder, head_weights=None).initialize_network(
            _build_contrastive_bert, data.create_spec(), config.options, data.train
        )
        training = create_encoder_training(network, data, config.options)
        network.initialize_labels(training.inputs, data.train.targets)
        return training

    model = NetworkModel(
        summary="Contrastive fine-tuning",
        options_type=EncoderOptions,
        build_network=_build_contrastive_bert,
        create_training=create_training,
    )
    options = replace(_TUNING_OPTIONS, epochs=epochs)
    result = model.fit_once(
        replace(data, validation=None, unlabeled_texts=[]),
        TrainingConfig(model="contrastive", options=options, seed=seed),
    )
    return PretrainedEncoder.from_predictor(result.predictor)


def _build_contrastive_bert(spec: NetworkSpec, options: EncoderOptions) -> ContrastiveBert:
    from textweave.nn.networks.bert import ContrastiveBert

    return ContrastiveBert(spec, max_length=options.max_length)
