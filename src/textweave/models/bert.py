"""`bert`, `bertgcn` and `bgf`. The equations are in the modules of those names in `nn/networks`."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, fields, replace
from functools import partial
from typing import TYPE_CHECKING

from textweave.models.base import TrainingConfig
from textweave.models.neural.corpus_graph import GraphOptions, build_training_graph
from textweave.models.neural.encoders import (
    BERT_MODEL,
    EncoderOptions,
    PretrainedEncoder,
    open_encoder,
)
from textweave.models.neural.model import NetworkModel, TrainingData
from textweave.models.options import option, override_default
from textweave.models.registry import AnyModel
from textweave.nn.spec import NetworkSpec

if TYPE_CHECKING:
    from textweave.nn.networks.bertgcn import BertGcn, MemoryBankTraining


@dataclass(frozen=True)
class BertGcnOptions(EncoderOptions, GraphOptions):
    epochs: int = override_default(EncoderOptions, "epochs", 2)
    degree_regularization: float = override_default(GraphOptions, "degree_regularization", 0.0)
    encoder_epochs: int = option(3, "Epochs of the first stage, which fine-tunes the encoder alone")
    fine_tune: bool = option(True, "Train the encoder with the graph; otherwise cache its output")
    # The graph sees only a new text's words, so at the paper's 0.7 it overrides a better encoder.
    graph_share: float = option(0.3, "Weight of the graph in the output probabilities", 0, 1)


@dataclass(frozen=True)
class BgfOptions(BertGcnOptions):
    fusion: bool = option(True, "Fuse the encoder's vector with learned word vectors")
    multilayer: bool = option(True, "Combine all encoder layers, and both graph layers")
    interactive: bool = option(True, "Interpolate the encoder's prediction with the graph's")


def build_bertgcn(spec: NetworkSpec, options: BertGcnOptions) -> BertGcn:
    from textweave.nn.networks.bertgcn import BertGcn

    return BertGcn(
        spec,
        max_length=options.max_length,
        hidden_size=options.hidden,
        dropout=options.dropout,
        graph_weight=options.graph_share,
    )


def build_bgf(spec: NetworkSpec, options: BgfOptions) -> BertGcn:
    from textweave.nn.networks.bgf import Bgf

    return Bgf(
        spec,
        max_length=options.max_length,
        hidden_size=options.hidden,
        dropout=options.dropout,
        graph_weight=options.graph_share if options.interactive else 1.0,
        fusion=options.fusion,
        multilayer=options.multilayer,
    )


def create_memory_bank_training[OptionsT: BertGcnOptions](
    build_network: Callable[[NetworkSpec, OptionsT], BertGcn],
    data: TrainingData,
    config: TrainingConfig[OptionsT],
) -> MemoryBankTraining:
    """The encoder is first fine-tuned alone, unless it already has a head for these classes."""
    options = config.options
    encoder = open_encoder(config.encoder, options.prefix, data)
    from textweave.nn.networks.bertgcn import MemoryBankTraining

    graph, spec = build_training_graph(data, options)
    if options.encoder_epochs and not encoder.head_weights:
        encoder = _fine_tune_encoder(data, config)
    return MemoryBankTraining(
        encoder.initialize_network(build_network, spec, options, data.train),
        data.texts,
        data.create_target_tensors(),
        graph,
        batch_size=options.batch_size,
        encoder_learning_rate=options.encoder_rate,
        fine_tune=options.fine_tune,
    )


def _fine_tune_encoder[OptionsT: BertGcnOptions](
    data: TrainingData, config: TrainingConfig[OptionsT]
) -> PretrainedEncoder:
    values = asdict(config.options)
    options = EncoderOptions(**{field.name: values[field.name] for field in fields(EncoderOptions)})
    bert_config = TrainingConfig(
        model="bert",
        options=replace(options, epochs=config.options.encoder_epochs),
        encoder=config.encoder,
        seed=config.seed,
        checkpoint=config.checkpoint,
    )
    return PretrainedEncoder.from_predictor(BERT_MODEL.fit_once(data, bert_config).predictor)


MODELS: dict[str, AnyModel] = {
    "bert": BERT_MODEL,
    "bertgcn": NetworkModel(
        summary="BertGCN: an encoder's vectors on the corpus graph",
        options_type=BertGcnOptions,
        build_network=build_bertgcn,
        create_training=partial(create_memory_bank_training, build_bertgcn),
        requires_encoder=True,
    ),
    "bgf": NetworkModel(
        summary="BGF: BertGCN with fusion and multilayer integration",
        options_type=BgfOptions,
        build_network=build_bgf,
        create_training=partial(create_memory_bank_training, build_bgf),
        requires_encoder=True,
    ),
}
