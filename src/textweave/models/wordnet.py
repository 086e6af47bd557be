"""The three `wordnet-*` models. The equations are in `nn/networks/wordnet.py`."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from textweave.io.readers.thesaurus import read_senses, read_thesaurus
from textweave.models.neural.encoders import EncoderOptions, create_fine_tuned_model
from textweave.models.neural.model import TrainingData
from textweave.models.neural.word_vectors import (
    WordOptions,
    build_vocabulary,
    create_word_vector_model,
)
from textweave.models.options import ThesaurusOption, option, override_default
from textweave.models.registry import AnyModel
from textweave.models.text_level import ReachOption
from textweave.nn.spec import NetworkSpec
from textweave.text.corpus import Corpus
from textweave.text.senses import Senses
from textweave.text.synonyms import Synonyms

if TYPE_CHECKING:
    from textweave.nn.networks.wordnet import WordNetBertGcn, WordNetGcn


@dataclass(frozen=True)
class WordNetOptions(ThesaurusOption, ReachOption, WordOptions):
    synonyms: bool = option(True, "Add each content word's synonyms to the graph")
    synonym_weight: float = option(0.5, "Weight of the edge between a word and a synonym")
    senses: bool = option(True, "With synonyms, add WordNet hypernyms and glosses to word vectors")
    hidden: int = option(200, "Output size of the two graph convolutions", 1)


@dataclass(frozen=True)
class WordNetLstmOptions(WordNetOptions):
    lstm_size: int = option(96, "Hidden size of each LSTM direction", 1)


@dataclass(frozen=True)
class WordNetBertOptions(ThesaurusOption, ReachOption, EncoderOptions):
    synonyms: bool = override_default(WordNetOptions, "synonyms", True)
    synonym_weight: float = override_default(WordNetOptions, "synonym_weight", 0.5)
    hidden: int = override_default(WordNetOptions, "hidden", 200)
    max_words: int = override_default(WordOptions, "max_words", 30_000)


def add_synonyms(
    spec: NetworkSpec, corpus: Corpus, options: WordNetOptions | WordNetBertOptions
) -> NetworkSpec:
    if not options.synonyms:
        return spec
    assert spec.vocabulary is not None
    thesaurus = read_thesaurus(options.thesaurus)
    return replace(spec, synonyms=Synonyms.from_thesaurus(thesaurus, spec.vocabulary.words))


def add_synonyms_and_senses(
    spec: NetworkSpec, corpus: Corpus, options: WordNetOptions
) -> NetworkSpec:
    if options.synonyms and options.senses and (inventory := read_senses(options.thesaurus)):
        assert spec.vocabulary is not None
        spec = replace(spec, senses=Senses.from_inventory(inventory, spec.vocabulary))
    return add_synonyms(spec, corpus, options)


def create_bert_spec(data: TrainingData, options: WordNetBertOptions) -> NetworkSpec:
    vocabulary, corpus = build_vocabulary(data, options.max_words)
    # The encoder tokenizes a synonym's spelling, so only words with a saved spelling qualify.
    vocabulary = vocabulary.hide_rare_words(data.public_word_keys)
    return add_synonyms(replace(data.create_spec(), vocabulary=vocabulary), corpus, options)


def build_wordnet_gcn(spec: NetworkSpec, options: WordNetOptions) -> WordNetGcn:
    from textweave.nn.networks.wordnet import WordNetGcn

    return WordNetGcn(
        spec,
        max_length=options.max_length,
        hidden_size=options.hidden,
        radius=options.reach,
        synonym_weight=options.synonym_weight,
        dropout=options.dropout,
        lstm_size=options.lstm_size if isinstance(options, WordNetLstmOptions) else None,
    )


def build_wordnet_bert_gcn(spec: NetworkSpec, options: WordNetBertOptions) -> WordNetBertGcn:
    from textweave.nn.networks.wordnet import WordNetBertGcn

    return WordNetBertGcn(
        spec,
        max_length=options.max_length,
        hidden_size=options.hidden,
        radius=options.reach,
        synonym_weight=options.synonym_weight,
        dropout=options.dropout,
    )


MODELS: dict[str, AnyModel] = {
    "wordnet-gcn": create_word_vector_model(
        summary="A graph for each text, with WordNet synonyms",
        options_type=WordNetOptions,
        build_network=build_wordnet_gcn,
        extend_spec=add_synonyms_and_senses,
    ),
    "wordnet-bilstm-gcn": create_word_vector_model(
        summary="That graph over BiLSTM states",
        options_type=WordNetLstmOptions,
        build_network=build_wordnet_gcn,
        extend_spec=add_synonyms_and_senses,
    ),
    "wordnet-bert-gcn": create_fine_tuned_model(
        summary="That graph over an encoder's states",
        options_type=WordNetBertOptions,
        build_network=build_wordnet_bert_gcn,
        create_spec=create_bert_spec,
    ),
}
