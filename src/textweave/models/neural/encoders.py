"""Opens a model's pretrained encoder, and defines fine-tuning, which several models share."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from textweave.dataset.dataset import Dataset
from textweave.dataset.duplicates import hash_texts
from textweave.models.base import Predictor, TrainingConfig
from textweave.models.neural.model import NetworkModel, NetworkOptions, TrainingData
from textweave.models.neural.predictor import NetworkPredictor
from textweave.models.options import option, override_default
from textweave.nn.encoders.spec import EncoderSpec
from textweave.nn.spec import NetworkSpec
from textweave.runtime.errors import TextweaveError, require_extra
from textweave.runtime.progress import logger
from textweave.serialization.directory import MANIFEST_NAME, translate_load_errors
from textweave.serialization.migrations import read_model_tree

if TYPE_CHECKING:
    from textweave.nn.networks.bert import Bert, EncoderTraining

DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
_AUTO_PREFIX = "auto"


@dataclass(frozen=True)
class PrefixOption:
    prefix: str = option(
        _AUTO_PREFIX, "With an encoder: text prepended to each input; auto means the encoder's own"
    )


@dataclass(frozen=True)
class EncoderOptions(PrefixOption, NetworkOptions):
    epochs: int = override_default(NetworkOptions, "epochs", 4)
    patience: int = override_default(NetworkOptions, "patience", 2)
    learning_rate: float = override_default(NetworkOptions, "learning_rate", 0.001)
    weight_decay: float = override_default(NetworkOptions, "weight_decay", 0.01)
    refit: bool = override_default(NetworkOptions, "refit", False)
    encoder_rate: float = option(
        0.0, "Learning rate of the encoder; 0 means 3e-5 x 768 / its hidden size"
    )
    batch_size: int = option(16, "Texts in a mini-batch", 1)
    max_length: int = option(128, "Maximum number of subword tokens read from a text", 1)
    decays_learning_rate: ClassVar[bool] = True


@dataclass(frozen=True, kw_only=True)
class PretrainedEncoder:
    """An encoder's weights, and those of its classification head if it was fine-tuned."""

    spec: EncoderSpec
    weights: dict[str, np.ndarray]
    head_weights: dict[str, np.ndarray] | None = None

    @classmethod
    def from_predictor(cls, predictor: Predictor) -> PretrainedEncoder:
        """The encoder of a trained `Bert` network."""
        assert isinstance(predictor, NetworkPredictor)
        assert predictor.spec.encoder

        def select_weights(prefix: str) -> dict[str, np.ndarray]:
            return {
                key.removeprefix(prefix): array
                for key, array in predictor.weights.items()
                if key.startswith(prefix)
            }

        return cls(
            spec=predictor.spec.encoder,
            weights=select_weights("encoder."),
            head_weights=select_weights("head."),
        )

    def initialize_network[BertT: Bert, OptionsT](
        self,
        build_network: Callable[[NetworkSpec, OptionsT], BertT],
        spec: NetworkSpec,
        options: OptionsT,
        train: Dataset,
    ) -> BertT:
        """A network that starts from these weights, and records that it is trained on `train`."""
        from textweave.nn.weights import load_weights

        spec = replace(spec, encoder=self.spec, training_set_hash=_hash_training_set(train))
        network = build_network(spec, options)
        load_weights(network.encoder, self.weights)
        if self.head_weights:
            load_weights(network.head, self.head_weights)
        return network


def open_encoder(
    name: str | None, prefix: str, data: TrainingData | None = None
) -> PretrainedEncoder:
    """Open a hub model, a directory or a saved `bert` model.

    A saved model's head is kept if its prefix is `prefix` and its classes are those of `data`.
    """
    require_extra("neural", "An encoder", "torch", "transformers")
    from textweave.nn.encoders.loading import load_pretrained

    name = name or DEFAULT_ENCODER
    directory = Path(name).expanduser()
    if not (directory / MANIFEST_NAME).exists() or (directory / "config.json").exists():
        spec, weights = load_pretrained(name, None if prefix == _AUTO_PREFIX else prefix)
        return PretrainedEncoder(spec=spec, weights=weights)
    tree = read_model_tree(directory)
    config = tree["config"]
    if config["model"] != "bert":
        raise TextweaveError(
            f"{name} is a saved {config['model']}; only a saved bert is an encoder."
        )
    with translate_load_errors(directory):
        predictor = BERT_MODEL.load_predictor(
            tree["predictor"], EncoderOptions(**config["options"])
        )
    saved_hash = predictor.spec.training_set_hash
    if data and data.validation and saved_hash != _hash_training_set(data.train):
        logger.warning(
            f"{name} was trained on other rows than these. If they included the current validation "
            "rows, the validation score is too high: train both on the same data and seed."
        )
    encoder = PretrainedEncoder.from_predictor(predictor)
    if prefix not in (_AUTO_PREFIX, encoder.spec.prefix):
        spec = replace(encoder.spec, prefix=prefix, joint_tokenization=True)
        return PretrainedEncoder(spec=spec, weights=encoder.weights)
    has_same_classes = data and tree["classes"] == data.train.targets.classes
    return encoder if has_same_classes else replace(encoder, head_weights=None)


def _hash_training_set(rows: Dataset) -> int:
    return zlib.crc32(np.sort(hash_texts(rows.texts)).tobytes())


def create_encoder_training(
    network: Bert, data: TrainingData, options: EncoderOptions
) -> EncoderTraining:
    from textweave.nn.networks.bert import EncoderTraining

    return EncoderTraining(
        network,
        data.train.texts,
        data.create_target_tensors(),
        batch_size=options.batch_size,
        encoder_learning_rate=options.encoder_rate,
    )


def create_fine_tuned_model[OptionsT: EncoderOptions](
    *,
    summary: str,
    options_type: type[OptionsT],
    build_network: Callable[[NetworkSpec, OptionsT], Bert],
    create_spec: Callable[[TrainingData, OptionsT], NetworkSpec] | None = None,
) -> NetworkModel[OptionsT]:
    """A model that fine-tunes its encoder. `create_spec` is for a network with a vocabulary."""

    def create_training(data: TrainingData, config: TrainingConfig[OptionsT]) -> EncoderTraining:
        options = config.options
        spec = create_spec(data, options) if create_spec else data.create_spec()
        encoder = open_encoder(config.encoder, options.prefix, data)
        network = encoder.initialize_network(build_network, spec, options, data.train)
        return create_encoder_training(network, data, options)

    return NetworkModel(
        summary=summary,
        options_type=options_type,
        build_network=build_network,
        create_training=create_training,
        requires_encoder=True,
    )


def build_bert(spec: NetworkSpec, options: EncoderOptions) -> Bert:
    from textweave.nn.networks.bert import Bert

    return Bert(spec, max_length=options.max_length)


BERT_MODEL = create_fine_tuned_model(
    summary="A pretrained encoder, fine-tuned",
    options_type=EncoderOptions,
    build_network=build_bert,
)
