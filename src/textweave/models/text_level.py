"""`text-level-gnn` and `text-level-bertgcn`. The equations are in `nn/networks/text_level.py`."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, ClassVar

from textweave.models.neural.encoders import EncoderOptions, create_fine_tuned_model
from textweave.models.neural.model import TrainingData
from textweave.models.neural.word_vectors import (
    WordOptions,
    build_vocabulary,
    create_word_vector_model,
    find_repeated_pairs,
)
from textweave.models.options import option, override_default
from textweave.models.registry import AnyModel
from textweave.nn.spec import NetworkSpec
from textweave.text.corpus import Corpus
from textweave.text.ngrams import list_window_offsets

if TYPE_CHECKING:
    from textweave.nn.networks.text_level import TextLevelBertGcn, TextLevelGnn


@dataclass(frozen=True)
class ReachOption:
    reach: int = option(3, "Words on each side that a word is linked to", 1, 20)


@dataclass(frozen=True)
class TextLevelOptions(ReachOption, WordOptions):
    learning_rate: float = override_default(WordOptions, "learning_rate", 0.004)
    max_length: int = override_default(WordOptions, "max_length", 2000)
    initial_vector_norm: ClassVar[float] = 1.0  # A larger norm needs more epochs for no gain.


@dataclass(frozen=True)
class TextLevelBertOptions(ReachOption, EncoderOptions):
    max_length: int = override_default(EncoderOptions, "max_length", 512)
    max_words: int = override_default(WordOptions, "max_words", 30_000)
    graph_share: float = option(0.5, "Weight of the graph in the loss and the probabilities", 0, 1)


def add_window_pairs(spec: NetworkSpec, corpus: Corpus, options: ReachOption) -> NetworkSpec:
    return replace(spec, pair_keys=find_repeated_pairs(corpus, list_window_offsets(options.reach)))


def create_bert_spec(data: TrainingData, options: TextLevelBertOptions) -> NetworkSpec:
    vocabulary, corpus = build_vocabulary(data, options.max_words)
    return add_window_pairs(replace(data.create_spec(), vocabulary=vocabulary), corpus, options)


def build_text_level_gnn(spec: NetworkSpec, options: TextLevelOptions) -> TextLevelGnn:
    from textweave.nn.networks.text_level import TextLevelGnn

    return TextLevelGnn(
        spec, max_length=options.max_length, radius=options.reach, dropout=options.dropout
    )


def build_text_level_bertgcn(spec: NetworkSpec, options: TextLevelBertOptions) -> TextLevelBertGcn:
    from textweave.nn.networks.text_level import TextLevelBertGcn

    return TextLevelBertGcn(
        spec,
        max_length=options.max_length,
        radius=options.reach,
        dropout=options.dropout,
        graph_weight=options.graph_share,
    )


MODELS: dict[str, AnyModel] = {
    "text-level-gnn": create_word_vector_model(
        summary="Text-Level GNN: one graph for each text",
        options_type=TextLevelOptions,
        build_network=build_text_level_gnn,
        extend_spec=add_window_pairs,
    ),
    "text-level-bertgcn": create_fine_tuned_model(
        summary="Text-Level-BertGCN: that graph over an encoder's word states",
        options_type=TextLevelBertOptions,
        build_network=build_text_level_bertgcn,
        create_spec=create_bert_spec,
    ),
}
