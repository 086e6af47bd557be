"""`textgcn`, `inductgcn` and `pt-inductgcn`. The equations are in `nn/networks/textgcn.py`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from textweave.models.base import TrainingConfig
from textweave.models.neural.corpus_graph import GraphOptions, build_training_graph
from textweave.models.neural.model import NetworkModel, TrainingData
from textweave.models.options import option, override_default
from textweave.nn.spec import NetworkSpec

if TYPE_CHECKING:
    from textweave.nn.networks.textgcn import TextGcn, TextGcnTraining


@dataclass(frozen=True)
class TextGcnOptions(GraphOptions):
    edge_dropout: float = option(0.0, "Dropout rate of the second layer's word edges", 0, 0.95)


@dataclass(frozen=True)
class InductGcnOptions(TextGcnOptions):
    learning_rate: float = override_default(GraphOptions, "learning_rate", 0.04)
    hidden: int = override_default(GraphOptions, "hidden", 64)
    degree_regularization: float = override_default(GraphOptions, "degree_regularization", 3.0)
    edge_dropout: float = override_default(TextGcnOptions, "edge_dropout", 0.3)
    min_count: int = override_default(GraphOptions, "min_count", 2)
    max_share: float = override_default(GraphOptions, "max_share", 0.2)


@dataclass(frozen=True)
class PtInductGcnOptions(InductGcnOptions):
    weighting: str = override_default(GraphOptions, "weighting", "tfiwf")
    weight_exponent: float = override_default(GraphOptions, "weight_exponent", 3.0)


def build_textgcn(spec: NetworkSpec, options: TextGcnOptions) -> TextGcn:
    from textweave.nn.networks.textgcn import TextGcn

    return TextGcn(
        spec,
        hidden_size=options.hidden,
        dropout=options.dropout,
        edge_dropout=options.edge_dropout,
        inductive=isinstance(options, InductGcnOptions),
    )


def create_textgcn_training[OptionsT: TextGcnOptions](
    data: TrainingData, config: TrainingConfig[OptionsT]
) -> TextGcnTraining:
    from textweave.nn.networks.textgcn import TextGcnTraining

    options = config.options
    graph, spec = build_training_graph(data, options)
    network, targets = build_textgcn(spec, options), data.create_target_tensors()
    return TextGcnTraining(network, graph, targets, learning_rate=options.learning_rate)


MODELS = {
    name: NetworkModel(
        summary=summary,
        options_type=options_type,
        build_network=build_textgcn,
        create_training=create_textgcn_training,
    )
    for name, options_type, summary in [
        ("textgcn", TextGcnOptions, "TextGCN: two convolutions over the corpus graph"),
        ("inductgcn", InductGcnOptions, "InducT-GCN: a GCN built from training text alone"),
        ("pt-inductgcn", PtInductGcnOptions, "PT-InducTGCN: the same with PPMI and TF-IWF"),
    ]
}
