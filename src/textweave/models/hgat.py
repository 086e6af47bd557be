"""`hgat` and `hgcnla`. The equations are in `nn/networks/hgat.py` and `nn/networks/hgcnla.py`."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from textweave.graph.prototypes import build_prototypes
from textweave.models.base import TrainingConfig
from textweave.models.neural.corpus_graph import GraphOptions, build_training_graph
from textweave.models.neural.model import NetworkModel, TrainingData
from textweave.models.options import option, override_default
from textweave.models.registry import AnyModel
from textweave.models.residual import ResidualModel, ResidualOptions
from textweave.nn.spec import NetworkSpec

if TYPE_CHECKING:
    from textweave.nn.networks.hgat import Hgat, HgatTraining
    from textweave.nn.networks.hgcnla import Hgcnla, HgcnlaTraining


@dataclass(frozen=True)
class HgatOptions(GraphOptions):
    learning_rate: float = override_default(GraphOptions, "learning_rate", 0.08)
    hidden: int = override_default(GraphOptions, "hidden", 64)
    degree_regularization: float = override_default(GraphOptions, "degree_regularization", 5.0)
    node_attention: bool = option(True, "Use attention among the neighbors of each type")
    word_word_attention: bool = option(False, "Use node-level attention on word-word edges too")
    type_attention: bool = option(True, "Use attention among the neighbor types")
    gamma: float = option(0.1, "Fraction of an edge's weight that node-level attention sets", 0, 1)
    own_weight: float = option(1.0, "Scale of a document's own feature", 0)


@dataclass(frozen=True)
class HgcnlaOptions(ResidualOptions, HgatOptions):
    patience: int = override_default(HgatOptions, "patience", 25)
    label_nodes: bool = option(True, "Add label nodes and their edges")
    contrastive: bool = option(True, "Add the contrastive losses between documents and labels")
    neighbours: int = option(10, "Nearest neighbors linked to each document; 0 for none")
    neighbour_weight: float = option(0.02, "Total weight of a document's nearest-neighbor edges")
    label_weight: float = option(0.1, "Weight of a document's edge to its label")
    visible: float = option(0.7, "Fraction of rows that have label edges in a step", 0.01, 0.99)
    contrast_hidden: float = option(0.3, "Weight of the contrastive loss on the hidden layer")
    contrast_output: float = option(0.1, "Weight of the contrastive loss on the output layer")
    label_relay: float = option(60.0, "Weight of the label in a document's message to its words")
    temperature: float = option(0.1, "Temperature of the contrastive losses", 1e-3)


def build_hgat(spec: NetworkSpec, options: HgatOptions) -> Hgat:
    from textweave.nn.networks.hgat import Hgat

    return Hgat(
        spec,
        hidden_size=options.hidden,
        dropout=options.dropout,
        gamma=options.gamma if options.node_attention else 0.0,
        type_attention=options.type_attention,
        feature_scale=options.own_weight,
    )


def create_hgat_training(data: TrainingData, config: TrainingConfig[HgatOptions]) -> HgatTraining:
    from textweave.nn.networks.hgat import HgatTraining

    options = config.options
    graph, spec = build_training_graph(data, options)
    network, targets = build_hgat(spec, options), data.create_target_tensors()
    return HgatTraining(
        network,
        graph,
        targets,
        learning_rate=options.learning_rate,
        word_word_attention=options.word_word_attention,
    )


def build_hgcnla(spec: NetworkSpec, options: HgcnlaOptions) -> Hgcnla:
    from textweave.nn.networks.hgcnla import Hgcnla

    return Hgcnla(
        spec,
        hidden_size=options.hidden,
        dropout=options.dropout,
        gamma=options.gamma if options.node_attention else 0.0,
        type_attention=options.type_attention,
        feature_scale=options.own_weight,
        label_nodes=options.label_nodes,
        neighbor_count=options.neighbours,
        neighbor_weight=options.neighbour_weight,
    )


def create_hgcnla_training(
    data: TrainingData, config: TrainingConfig[HgcnlaOptions]
) -> HgcnlaTraining:
    from textweave.nn.networks.hgcnla import HgcnlaTraining, LabelConfig

    options, prototypes = config.options, None
    graph, spec = build_training_graph(data, options)
    if options.neighbours:
        prototypes = build_prototypes(
            graph.documents.l2_normalized, spec.vocabulary_size, config.seed
        )
    spec = replace(spec, matrix=prototypes.term_weights if prototypes else None)
    return HgcnlaTraining(
        build_hgcnla(spec, options),
        graph,
        data.create_target_tensors(),
        learning_rate=options.learning_rate,
        word_word_attention=options.word_word_attention,
        labels=data.train.targets,
        prototypes=prototypes,
        seed=config.seed,
        config=LabelConfig(
            visible_fraction=options.visible,
            edge_weight=options.label_weight,
            relay_weight=options.label_relay,
            hidden_loss_weight=options.contrast_hidden if options.contrastive else 0.0,
            output_loss_weight=options.contrast_output if options.contrastive else 0.0,
            temperature=options.temperature,
        ),
    )


MODELS: dict[str, AnyModel] = {
    "hgat": NetworkModel(
        summary="HGAT: node-level and type-level attention",
        options_type=HgatOptions,
        build_network=build_hgat,
        create_training=create_hgat_training,
    ),
    "hgcnla": ResidualModel(
        summary="HGCNLA: label nodes, dual attention and contrastive losses",
        options_type=HgcnlaOptions,
        build_network=build_hgcnla,
        create_training=create_hgcnla_training,
    ),
}
