"""What the training loop trains: a network, with its data and its loss."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from torch import Tensor, nn

from textweave.nn.batching import create_shuffled_batches, get_lengths
from textweave.nn.network import Network, TargetTensors

type ParameterGroup = dict[str, Any]  # As torch's optimizers take it

_MIN_BATCHES_PER_EPOCH = 10
_MIN_BATCH_SIZE = 8  # Texts; a small dataset's batches shrink to this


class TrainingModule(nn.Module):
    """`network` classifies new texts and is saved. Other parameters exist only in training."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network
        self.epoch_metrics: dict[
            str, float
        ] = {}  # Metrics that are added to each epoch's history record

    def get_parameter_groups(self) -> list[ParameterGroup]:
        return [{"params": list(self.parameters())}]

    def split_parameters(
        self, parameters: Sequence[nn.Parameter], learning_rate: float
    ) -> list[ParameterGroup]:
        """Groups in which `parameters` have `learning_rate`, and the others the optimizer's."""
        selected = set(parameters)
        others = [parameter for parameter in self.parameters() if parameter not in selected]
        return [{"params": others}, {"params": list(parameters), "lr": learning_rate}]

    def create_batches(self, rng: np.random.Generator) -> Sequence[Any]:
        """The arguments of `compute_loss` for one epoch. A full-batch epoch has only `rng`."""
        return [rng]

    def compute_loss(self, batch: Any) -> Tensor:
        raise NotImplementedError

    def start_training(self) -> None:
        """Runs in evaluation mode before the first step, unless training is resumed."""

    def finish_epoch(self) -> None:
        """Runs in evaluation mode, and updates the states that `network` needs for new texts."""

    def create_validator(self, texts: list[str]) -> Callable[[], np.ndarray]:
        """A function that computes the current logits of `texts`, as new texts."""
        inputs = self.network.preprocess_texts(texts)
        return lambda: self.network.run_inference(inputs)[0]

    def compute_transductive_logits(self) -> Tensor | None:
        """The logits of every document in the training graph, if there is one."""
        return None


class MinibatchTraining(TrainingModule):
    """Trains on mini-batches of texts. `targets` label the first of `texts`."""

    def __init__(
        self, network: Network, texts: list[str], targets: TargetTensors, *, batch_size: int
    ) -> None:
        super().__init__(network.to(targets.labels.device))
        self.inputs: Sequence[Any] = network.preprocess_texts(texts)
        self.targets = targets
        self.lengths = get_lengths(self.inputs[: targets.row_count])
        self.batch_size = min(
            batch_size, max(_MIN_BATCH_SIZE, targets.row_count // _MIN_BATCHES_PER_EPOCH)
        )

    def create_batches(self, rng: np.random.Generator) -> list[np.ndarray]:
        """A small dataset is repeated, so that an epoch is never only a few steps."""
        batches: list[np.ndarray] = []
        while len(batches) < _MIN_BATCHES_PER_EPOCH:
            batches += create_shuffled_batches(self.lengths, self.batch_size, rng)
        return batches

    def compute_loss(self, batch: np.ndarray) -> Tensor:
        inputs = [self.inputs[row] for row in batch.tolist()]
        return self.network.compute_loss(inputs, self.targets.take(batch))
