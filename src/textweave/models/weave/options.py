"""The options of `weave`, and the hyperparameter candidates that validation selects from."""

from dataclasses import dataclass, replace

import numpy as np

from textweave.linear.solver import Hyperparameters
from textweave.models.neural.encoders import PrefixOption
from textweave.models.options import ThesaurusOption, option


@dataclass(frozen=True)
class WeaveOptions(PrefixOption, ThesaurusOption):
    words: bool = option(True, "Use word features")
    pairs: bool = option(True, "Use word bigram features")
    pieces: bool = option(True, "Use character n-grams, which also cover out-of-vocabulary words")
    graph: bool = option(True, "Use spectral word embeddings of the PPMI word graph")
    label_edges: bool = option(True, "Scale each feature by its log-count ratio for the class")
    synonyms: bool = option(False, "Share weights among synonyms from WordNet or the thesaurus")
    weighting: str = option("tfidf", "Term weighting of words", choices=("tfidf", "tfiwf"))
    lead: float = option(2.5, "Additional weight of terms at the start of a text", 0, 100)
    cost: float = option(0.5, "Inverse regularization strength C", 1e-4, 100)
    tune: bool = option(True, "Select the channel weights on validation data")
    tolerance: float = option(
        0.005, "Relative increase of the dual objective at which the solver stops", 1e-9, 1
    )
    window: int = option(20, "Co-occurrence window of the word graph, in tokens", 2, 1000)
    state_size: int = option(
        0, "Size of the word embeddings; 0 means 96, or 192 with few labels", 0, 1024
    )
    graph_words: int = option(
        0, "Number of words in the word graph; 0 means 12,000 to 50,000, by the row count"
    )
    graph_tokens: int = option(5_000_000, "Number of tokens sampled for the word graph", 1)
    max_words: int = option(200_000, "Maximum number of words, by document frequency", 1)
    max_pairs: int = option(300_000, "Maximum number of bigrams, by document frequency", 1)
    max_pieces: int = option(150_000, "Maximum number of character n-grams, by frequency", 1)
    neighbours: int = option(
        15, "With unlabeled text: nearest neighbors for label propagation; 0 disables it"
    )
    landmarks: int = option(
        1024, "With an encoder: maximum number of Nystrom landmarks of the RBF kernel", 0, 4096
    )
    tuning_epochs: int = option(
        3, "With an encoder and few labels: epochs of contrastive fine-tuning"
    )
    max_length: int = option(512, "With an encoder: maximum number of subword tokens per text", 1)
    int8: bool = option(True, "With an encoder: use 8-bit quantization on an x86 CPU")
    max_weights: int = option(
        100_000_000,
        "Limit on features times classes; scales down max_words, max_pairs and max_pieces",
        1000,
    )


# A one-vs-rest margin underfits rare classes, so rows get balanced class weights to this power.
CLASS_BALANCE_EXPONENT = 0.4

_DEFAULT_CHANNEL_SCALES = {
    "words": 0.6,
    "pairs": 1.0,
    "pieces": 1.0,
    "synonyms": 0.5,
    "graph": 0.6,
    "bias": 1.0,
}
# Each candidate is a factor of `cost`, and overrides of the channel scales.
_CANDIDATES = [
    (1.0, {}),
    (1.0, {"pairs": 1.6}),  # For tasks that depend on word order: questions, headlines
    (0.3, {"graph": 0.9}),  # For noisy labels
]
_ENCODER_CANDIDATES = [
    (1.0, {"encoder": 0.7, "landmarks": 2.0}),
    (1.0, {"encoder": 0.3, "landmarks": 1.2}),  # For tasks that depend on keywords
]
_FEW_LABEL_CHANNEL_SCALES = {"graph": 1.0, "encoder": 1.5, "landmarks": 2.0}
_LOG_RATIO_WEIGHT = 0.8  # See `Hyperparameters`
_FEW_LABEL_LOG_RATIO_WEIGHT = 0.5  # Ratios of small counts are noisy.
_FEW_LABEL_THRESHOLD = 50  # Mean labeled rows per class
_REGULARIZED_COST_FACTOR = 0.16  # Multiplies `cost`


def regularize_options(options: WeaveOptions) -> WeaveOptions:
    """Stronger regularization, and no label propagation: pseudo-labels reinforce label errors."""
    return replace(options, cost=_REGULARIZED_COST_FACTOR * options.cost, neighbours=0)


def has_few_labels(class_counts: np.ndarray) -> bool:
    return bool(class_counts.mean() < _FEW_LABEL_THRESHOLD)


def list_candidate_hyperparameters(
    options: WeaveOptions, has_encoder: bool
) -> list[Hyperparameters]:
    """The first candidate is the default."""
    candidates = _ENCODER_CANDIDATES if has_encoder else _CANDIDATES
    return [
        _create_hyperparameters(options, cost_factor, overrides, _LOG_RATIO_WEIGHT)
        for cost_factor, overrides in (candidates if options.tune else candidates[:1])
    ]


def create_few_label_hyperparameters(options: WeaveOptions) -> Hyperparameters:
    """Fixed values that favor unsupervised features: few labels cannot rank candidates."""
    return _create_hyperparameters(
        options, 1.0, _FEW_LABEL_CHANNEL_SCALES, _FEW_LABEL_LOG_RATIO_WEIGHT
    )


def _create_hyperparameters(
    options: WeaveOptions, cost_factor: float, overrides: dict[str, float], log_ratio_weight: float
) -> Hyperparameters:
    channel_scales = _DEFAULT_CHANNEL_SCALES | overrides
    if not options.words:
        channel_scales["words"] = 0.0
    return Hyperparameters(
        cost=options.cost * cost_factor,
        channel_scales=channel_scales,
        log_ratio_weight=log_ratio_weight if options.label_edges else 0.0,
    )
