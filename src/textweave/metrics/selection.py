"""Model selection on held-out rows, without optimistic bias in the reported scores."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from textweave.dataset.folds import renumber_groups
from textweave.dataset.targets import Targets
from textweave.metrics.losses import compute_log_losses, fit_platt_scaling
from textweave.runtime.schema import Stored


@dataclass
class ModelSelector:
    """Selects the candidate with the lowest held-out loss, and cross-fits the held-out scores.

    Rows of even groups keep the scores of the candidate that is best on odd groups, and vice versa.
    """

    logits: Annotated[np.ndarray, Stored("logits")]
    is_even: Annotated[np.ndarray, Stored("is_even")]  # The parity of each row's group
    min_losses: Annotated[np.ndarray, Stored("min_losses")]  # On even, odd and all groups
    platt_parameters: Annotated[np.ndarray, Stored("scale")]  # The slope and offset of `best`
    best: Annotated[Any, Stored("best")] = None  # `Any` makes the decoder accept every candidate.

    @classmethod
    def from_targets(cls, targets: Targets, group_ids: np.ndarray | None = None) -> ModelSelector:
        """Without `group_ids`, each row is its own group."""
        groups = np.arange(len(targets)) if group_ids is None else renumber_groups(group_ids)
        return cls(
            logits=np.zeros((len(targets), len(targets.classes)), np.float32),
            is_even=groups % 2 == 0,
            min_losses=np.full(3, np.inf),
            platt_parameters=np.array([1.0, 0.0]),
        )

    @property
    def scores(self) -> np.ndarray:
        """The cross-fitted scores on the scale of `best`, whose calibration is fitted on them."""
        slope, offset = self.platt_parameters
        return ((self.logits - offset) / slope).astype(np.float32)

    def add_candidate(self, candidate: object, scores: np.ndarray, targets: Targets) -> float:
        """Returns the mean cross-entropy of `scores` after Platt scaling."""
        slope, offset = fit_platt_scaling(scores, targets)
        logits = scores * slope + offset
        losses = compute_log_losses(logits, targets)
        is_even, is_odd = self.is_even, ~self.is_even
        total_losses = np.array([losses[is_even].sum(), losses[is_odd].sum(), losses.sum()])
        is_best_on_even, is_best_on_odd, is_best = total_losses < self.min_losses
        self.min_losses = np.minimum(self.min_losses, total_losses)
        if is_best_on_even:
            self.logits[is_odd] = logits[is_odd]
        if is_best_on_odd:
            self.logits[is_even] = logits[is_even]
        if is_best:
            self.best, self.platt_parameters = candidate, np.array([slope, offset])
        return float(total_losses[-1]) / max(1, len(losses))
