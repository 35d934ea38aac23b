"""The training loop of every framework."""

import logging
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol

from tqdm import tqdm

from gasser.errors import GasserError
from gasser.support.tensor_files import Bundle
from gasser.training.capture import Captured
from gasser.training.checkpoints import Checkpoints
from gasser.training.epoch import EpochRunner

log = logging.getLogger(__name__)

# Reading the losses synchronises a GPU with the host, so it is done less often there.
_EPOCHS_BETWEEN_READINGS = {"cpu": 1, "cuda": 10}
_MAX_CURVE_POINTS = 200  # a stored result's loss curve is thinned to at most this many points

Row = dict[str, float]  # one epoch's `loss`, and `val_loss` if there is one


class Callback(Protocol):
    def __call__(self, epochs_done: int, is_finished: bool) -> None: ...


@dataclass
class History:
    curve: list[Row] = field(default_factory=list)  # a row for each epoch
    seconds: float = 0.0  # spent in the epochs alone
    cuda_graphs: bool = False
    augmentation: dict[str, Any] = field(default_factory=dict)  # the augmentation's report
    reused: bool = False  # whether the weights were trained by another job


def summarise_training(histories: list[History], seconds: dict[str, float]) -> dict[str, Any]:
    """The training fields of a job's result. `seconds` holds the time that was spent outside the epochs."""
    first = histories[0]
    stride = max(1, math.ceil(len(first.curve) / _MAX_CURVE_POINTS))
    curve = [{"epoch": number} | row for number, row in enumerate(first.curve, 1)]
    first_kept = (len(curve) - 1) % stride  # chosen so that the last epoch is kept too
    return {
        "augmentation": first.augmentation,
        "epochs": round(sum(len(history.curve) for history in histories) / len(histories)),
        "curve": curve[first_kept::stride],
        "reused_encoder": first.reused,
        "cuda_graphs": any(history.cuda_graphs for history in histories),
        "seconds": {
            "prepare": seconds["prepare"],
            "train": sum(history.seconds for history in histories),
            "evaluate": seconds["evaluate"],
        },
    }


def run_epochs(
    epoch: EpochRunner,
    stage: str,
    checkpoints: Checkpoints,
    log_epoch: Callable[[Row], None],
    capture: bool,
    progress: bool,
    callback: Callback | None = None,
) -> History:
    """Runs all epochs, resuming from the checkpoint of `stage` if there is one.

    The model ends with its last weights, or with its best ones if the framework uses early stopping.
    """
    run_epoch = Captured(epoch) if capture else epoch
    history = _resume(epoch, stage, checkpoints)
    disable = None if progress else True  # with None, tqdm shows the bar only on a terminal
    with tqdm(total=epoch.step.framework.epochs, desc=stage, unit="epoch", leave=False, disable=disable) as bar:
        _record_losses(epoch, history, log_epoch, bar)  # those that the checkpoint held, if any
        while epoch.num_remaining and epoch.stopped_after() is None:
            if checkpoints.is_due:
                checkpoints.save_if_due(stage, _checkpoint(epoch, history))
            if callback:
                callback(int(epoch.num_finished), is_finished=False)
            history.seconds += _run_until_next_reading(run_epoch, epoch)
            _record_losses(epoch, history, log_epoch, bar)
    checkpoints.save_if_due(stage, _checkpoint(epoch, history))
    if epoch.stopping:
        epoch.stopping.restore_best()
    if callback:
        callback(int(epoch.num_finished), is_finished=True)
    history.cuda_graphs = isinstance(run_epoch, Captured) and run_epoch.replaying
    return history


def _run_until_next_reading(run_epoch: Callable[[], None], epoch: EpochRunner) -> float:
    """Trains until the losses are next read, and returns the seconds that it took."""
    runtime = epoch.step.runtime
    num_epochs = min(_EPOCHS_BETWEEN_READINGS[runtime.device.type], epoch.num_remaining)
    started = time.perf_counter()
    for _ in range(num_epochs):
        run_epoch()
    runtime.wait()
    return time.perf_counter() - started


def _record_losses(epoch: EpochRunner, history: History, log_epoch: Callable[[Row], None], bar: tqdm) -> None:
    """Appends the losses of the newly finished epochs to the curve, logs them, and advances the progress bar."""
    stopped_after = epoch.stopped_after()
    # A GPU may have run a few epochs past an early stop. Their losses are left out.
    end = int(epoch.num_finished) if stopped_after is None else stopped_after
    for loss, stopping_loss in epoch.losses[len(history.curve) : end].tolist():
        if not (math.isfinite(loss) and math.isfinite(stopping_loss)):
            raise GasserError(
                f"The loss is not finite at epoch {len(history.curve) + 1}. Lower framework.lr, or scale the features "
                "with dataset.normalize."
            )
        row = {"loss": loss, "val_loss": stopping_loss} if epoch.step.objective.has_validation_loss else {"loss": loss}
        history.curve.append(row)
        log_epoch(row)
        if not bar.disable:
            bar.set_postfix(row, refresh=False)
            bar.update()


def _checkpoint(epoch: EpochRunner, history: History) -> Bundle:
    return Bundle(epoch.snapshot(), {"setting": _setting(epoch), "seconds": history.seconds})


def _resume(epoch: EpochRunner, stage: str, checkpoints: Checkpoints) -> History:
    """Restores the stage's checkpoint if there is one. The history holds the time spent so far, but no losses yet."""
    checkpoint = epoch.step.runtime.ranks.broadcast(checkpoints.load(stage))
    if checkpoint is None or checkpoint.notes["setting"] != _setting(epoch):
        return History()
    epoch.resume(dict(checkpoint.tensors))
    log.info("Going on from the checkpoint of %s at epoch %d.", stage, int(epoch.num_finished))
    return History(seconds=checkpoint.notes["seconds"])


def _setting(epoch: EpochRunner) -> list[str]:
    """The device, precision and kind of batches. A checkpoint is resumed only if they are unchanged."""
    runtime = epoch.step.runtime
    return [runtime.device.type, runtime.precision, type(epoch.feed).__name__]
