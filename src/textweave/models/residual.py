"""A residual path, which takes a text's own features to a network's logits. All of it is ours.

    z = z_network + w z_linear

z_linear is `weave` without its word graph and label propagation: a linear function of words,
bigrams and character n-grams. It is fitted apart, since a path that fits the training rows exactly
would leave the network no gradient. Validation selects w.
"""

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

from textweave.dataset.dataset import Dataset
from textweave.dataset.sharding import ShardedDataset
from textweave.metrics.calibration import ClassScores
from textweave.metrics.losses import fit_platt_scaling
from textweave.metrics.selection import ModelSelector
from textweave.models.base import FitResult, TrainingConfig
from textweave.models.neural.model import NetworkModel, NetworkOptions
from textweave.models.neural.predictor import NetworkPredictor
from textweave.models.options import option
from textweave.models.weave.options import WeaveOptions
from textweave.models.weave.predictor import WeavePredictor
from textweave.models.weave.training import fit_shards
from textweave.runtime.schema import State, Stored
from textweave.serialization.checks import ensure

_LINEAR_OPTIONS = WeaveOptions(graph=False, neighbours=0)
_WEIGHT_RATIOS = (1.0, 1 / 3, 3.0)  # Of the linear scores to the network's, both calibrated


@dataclass(frozen=True)
class ResidualOptions(NetworkOptions):
    residual: bool = option(True, "Add a linear path from words, bigrams and character n-grams")


@dataclass(frozen=True, kw_only=True)
class ResidualPredictor(NetworkPredictor):
    linear: Annotated[WeavePredictor, Stored("linear")]
    linear_weight: Annotated[float, Stored("linear_weight")]

    def validate(self) -> None:
        super().validate()
        ensure(self.linear.class_count == self.class_count, "its class counts differ")
        ensure(0 <= self.linear_weight < np.inf, "its linear_weight is negative or not finite")

    def decision_function(self, texts: list[str]) -> ClassScores:
        scores, has_words = super().decision_function(texts)
        linear_scores, has_features = self.linear.decision_function(texts)
        return ClassScores(scores + self.linear_weight * linear_scores, has_words | has_features)


class ResidualModel[OptionsT: ResidualOptions](NetworkModel[OptionsT]):
    def fit(self, dataset: ShardedDataset, config: TrainingConfig[OptionsT]) -> FitResult:
        result = super().fit(dataset, config)
        if not config.options.residual:
            return result
        network = result.predictor
        linear_result = fit_shards(dataset, _LINEAR_OPTIONS, config.seed, None)
        linear = linear_result.predictor
        assert isinstance(network, NetworkPredictor)
        assert isinstance(linear, WeavePredictor)
        weight, held_out_scores = select_linear_weight(
            result.held_out_scores, linear_result.held_out_scores, dataset.held_out
        )
        if (in_graph := result.transductive_scores) is not None:
            rows = dataset.gather()
            texts = rows.select(rows.weights == 0).texts
            in_graph = in_graph + weight * linear.decision_function(texts).scores
        predictor = ResidualPredictor(
            spec=network.spec,
            weights=network.weights,
            build_network=network.build_network,
            linear=linear,
            linear_weight=weight,
        )
        return replace(
            result,
            predictor=predictor,
            held_out_scores=held_out_scores,
            transductive_scores=in_graph,
        )

    def load_predictor(self, state: State, options: OptionsT) -> NetworkPredictor:
        predictor_type = ResidualPredictor if options.residual else NetworkPredictor
        return predictor_type.from_state(state, self._bind_options(options))


def select_linear_weight(
    network_scores: np.ndarray, linear_scores: np.ndarray, held_out: Dataset
) -> tuple[float, np.ndarray]:
    """The weight w with the lowest held-out loss, and the cross-fitted sums of the scores."""
    targets = held_out.targets
    network_slope, _ = fit_platt_scaling(network_scores, targets)
    linear_slope, _ = fit_platt_scaling(linear_scores, targets)
    selector = ModelSelector.from_targets(targets, held_out.group_ids)
    for ratio in _WEIGHT_RATIOS:
        weight = float(ratio * linear_slope / network_slope)
        selector.add_candidate(weight, network_scores + weight * linear_scores, targets)
    return selector.best, selector.scores
