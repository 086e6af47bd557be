"""The training loop: AdamW, early stopping with the best weights, and checkpoints."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from textweave.dataset.targets import Targets
from textweave.metrics.losses import compute_log_losses
from textweave.metrics.selection import ModelSelector
from textweave.nn.device import copy_to_device, get_random_states, set_random_states
from textweave.nn.training.module import TrainingModule
from textweave.nn.weights import export_weights, flatten_weights, load_weights
from textweave.runtime.errors import ModelFileError, TextweaveError
from textweave.runtime.files import create_private_directory
from textweave.runtime.progress import logger
from textweave.runtime.schema import Stored
from textweave.serialization.directory import VERSION, read_directory, write_directory
from textweave.serialization.records import from_tree, to_tree

CHECKPOINT_INTERVAL_SECONDS = 20.0  # The interval; longer if a save takes more than a second
_WARMUP_FRACTION = 0.1  # Of all steps
_MAX_GRADIENT_NORM = 1.0
_MAX_LOGIT = 1e12  # A larger magnitude means that training diverged.
_LOSS_READ_INTERVAL = 32  # Steps; reading a loss waits for the device.

type History = list[dict[str, float]]  # One record per epoch


class Schedule(NamedTuple):
    epochs: int
    patience: int
    learning_rate: float
    weight_decay: float
    seed: int
    use_linear_decay: bool = False  # Linear warmup and decay, with gradient clipping


class Checkpoint(NamedTuple):
    directory: Path
    run_id: str  # Differs whenever the data or the options do


@dataclass
class TrainerState:
    """What a checkpoint stores apart from weights, optimizer and generator states."""

    run_id: Annotated[str, Stored("run")] = ""
    epoch: Annotated[int, Stored("epoch")] = 0
    step: Annotated[int, Stored("step")] = 0
    loss: Annotated[float, Stored("loss")] = 0.0
    selector: Annotated[ModelSelector | None, Stored("selector")] = None
    best_weights: Annotated[dict[str, np.ndarray], Stored("best_weights")] = field(
        default_factory=dict
    )
    history: Annotated[History, Stored("history")] = field(default_factory=list)
    raw_losses: Annotated[list[float], Stored("raw_losses")] = field(default_factory=list)


class Trainer:
    def __init__(
        self,
        module: TrainingModule,
        schedule: Schedule,
        validation: tuple[Callable[[], np.ndarray], Targets] | None = None,
        checkpoint: Checkpoint | None = None,
        group_ids: np.ndarray | None = None,  # Of the validation rows
    ) -> None:
        self.module, self.schedule = module, schedule
        self.validation, self.checkpoint = validation, checkpoint
        self.optimizer = torch.optim.AdamW(
            module.get_parameter_groups(),
            schedule.learning_rate,
            weight_decay=schedule.weight_decay,
            fused=True,
        )
        self.base_learning_rates = [group["lr"] for group in self.optimizer.param_groups]
        self.state = TrainerState(
            selector=ModelSelector.from_targets(validation[1], group_ids) if validation else None
        )
        # These stay on the device, and `state` is updated from them when it is needed.
        self._best_weights: dict[str, Tensor] = {}
        self._unread_losses: list[Tensor] = []

    def run(self) -> Iterator[tuple[int, int, History]]:
        """Yield the step number, step count and history per step, then load the best weights."""
        if not self._load_checkpoint():
            self.module.eval().start_training()
        state, schedule = self.state, self.schedule
        next_save_time = time.monotonic() + CHECKPOINT_INTERVAL_SECONDS
        while state.epoch < schedule.epochs and not self._should_stop_early():
            batches = self.module.train().create_batches(
                np.random.default_rng([schedule.seed, state.epoch])
            )
            total_steps = schedule.epochs * len(batches)
            for batch in batches[state.step :]:
                completed_steps = state.epoch * len(batches) + state.step + 1
                factor = _compute_learning_rate_factor(completed_steps, total_steps)
                self._run_step(batch, factor if schedule.use_linear_decay else 1.0)
                if state.step == len(batches):
                    self._finish_epoch()
                if self.checkpoint and (save_start := time.monotonic()) >= next_save_time:
                    self._save_checkpoint(self.checkpoint)
                    next_save_time = time.monotonic() + CHECKPOINT_INTERVAL_SECONDS * max(
                        1, time.monotonic() - save_start
                    )
                yield completed_steps, total_steps, state.history
        if (
            self.checkpoint and self.checkpoint.directory.exists()
        ):  # A later stage may be interrupted.
            self._save_checkpoint(self.checkpoint)
        if self._best_weights:
            for key, tensor in flatten_weights(self.module).items():
                tensor.copy_(self._best_weights[key])
        self.module.eval()

    def _run_step(self, batch: object, learning_rate_factor: float) -> None:
        loss = self.module.compute_loss(batch)
        self.optimizer.zero_grad()
        loss.backward()
        if self.schedule.use_linear_decay:
            nn.utils.clip_grad_norm_(self.module.parameters(), _MAX_GRADIENT_NORM, foreach=True)
        for group, base_rate in zip(
            self.optimizer.param_groups, self.base_learning_rates, strict=True
        ):
            group["lr"] = learning_rate_factor * base_rate
        self.optimizer.step()
        self.state.step += 1
        self._unread_losses.append(loss.detach())
        if len(self._unread_losses) == _LOSS_READ_INTERVAL:
            self._read_losses()

    def _read_losses(self) -> None:
        for loss in self._unread_losses:
            self.state.loss += loss.item()
        self._unread_losses.clear()
        if not math.isfinite(self.state.loss):
            raise self._create_divergence_error()

    def _finish_epoch(self) -> None:
        state = self.state
        self._read_losses()
        self.module.eval().finish_epoch()
        record = {
            "epoch": state.epoch + 1,
            "loss": state.loss / state.step,
            **self.module.epoch_metrics,
        }
        state.epoch, state.step, state.loss = state.epoch + 1, 0, 0.0
        if self.validation and state.selector:
            compute_scores, targets = self.validation
            if not np.abs(scores := compute_scores()).max() < _MAX_LOGIT:
                raise self._create_divergence_error()
            record["validation_loss"] = state.selector.add_candidate(state.epoch, scores, targets)
            state.raw_losses.append(float(compute_log_losses(scores, targets).mean()))
            if state.selector.best == state.epoch:
                self._copy_best_weights()
        state.history.append(record)

    def _copy_best_weights(self) -> None:
        for key, tensor in flatten_weights(self.module).items():
            if key in self._best_weights:
                self._best_weights[key].copy_(tensor)
            else:
                self._best_weights[key] = tensor.clone()

    def _should_stop_early(self) -> bool:
        """While a network learns the class priors, only its uncalibrated loss decreases."""
        selector = self.state.selector
        if not (selector and selector.best):
            return False
        best_raw_epoch = 1 + int(np.argmin(self.state.raw_losses))
        return self.state.epoch - max(selector.best, best_raw_epoch) >= self.schedule.patience

    def _create_divergence_error(self) -> TextweaveError:
        return TextweaveError(
            f"The loss became NaN or infinite by epoch {self.state.epoch + 1}. Lower the option "
            f"learning_rate (now {self.schedule.learning_rate:g})."
        )

    def _save_checkpoint(self, checkpoint: Checkpoint) -> None:
        self._read_losses()
        self.state.run_id = checkpoint.run_id
        self.state.best_weights = {
            key: tensor.cpu().numpy() for key, tensor in self._best_weights.items()
        }
        optimizer_state = self.optimizer.state_dict()["state"]
        tree = {
            "state": to_tree(self.state),
            "weights": export_weights(self.module),
            "moments": {
                str(index): {name: tensor.cpu().numpy() for name, tensor in tensors.items()}
                for index, tensors in optimizer_state.items()
            },
            "random": [state.numpy() for state in get_random_states(self.module.network.device)],
        }
        create_private_directory(checkpoint.directory)
        write_directory(checkpoint.directory, tree)

    def _load_checkpoint(self) -> bool:
        if not (self.checkpoint and self.checkpoint.directory.exists()):
            return False
        try:
            version, tree = read_directory(self.checkpoint.directory)
        except ModelFileError:
            return False
        if version != VERSION or tree.get("state", {}).get("run") != self.checkpoint.run_id:
            return False
        self.state = from_tree(TrainerState, tree["state"])
        load_weights(self.module, tree["weights"])
        device = self.module.network.device
        self._best_weights = {
            key: copy_to_device(array, device) for key, array in self.state.best_weights.items()
        }
        optimizer_state = {
            int(index): {name: torch.from_numpy(array) for name, array in arrays.items()}
            for index, arrays in tree["moments"].items()
        }
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": optimizer_state})
        set_random_states(device, list(map(torch.from_numpy, tree["random"])))
        logger.info(f"Resuming at epoch {self.state.epoch + 1}, step {self.state.step + 1}.")
        return True


def _compute_learning_rate_factor(step: int, total_steps: int) -> float:
    """Linear warmup, then linear decay. `step` starts at 1."""
    return min(
        step / max(1, _WARMUP_FRACTION * total_steps),
        (total_steps - step + 1) / max(1, (1 - _WARMUP_FRACTION) * total_steps),
        1,
    )
