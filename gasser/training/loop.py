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
_EPOCHS_BETWEEN_SYNCS = {"cpu": 1, "cuda": 10}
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
    runner: EpochRunner,
    stage: str,
    checkpoints: Checkpoints,
    log_epoch: Callable[[Row], None],
    capture: bool,
    progress: bool,
    callback: Callback | None = None,
) -> History:
    """Runs all epochs, resuming from the checkpoint of `stage` if there is one.

    `runner` holds the state of the whole training, and each call of it trains for one epoch.
    The model ends with its last weights, or with its best ones if the framework uses early stopping.
    """
    run_epoch = Captured(runner) if capture else runner
    history = _resume(runner, stage, checkpoints)
    disable = None if progress else True  # with None, tqdm shows the bar only on a terminal
    with tqdm(total=runner.step.framework.epochs, desc=stage, unit="epoch", leave=False, disable=disable) as bar:
        _record_losses(runner, history, log_epoch, bar)  # those that the checkpoint held, if any
        while runner.num_remaining and runner.stopped_after() is None:
            if checkpoints.is_due:  # checked first, since a snapshot copies the whole state
                checkpoints.save_if_due(stage, _checkpoint(runner, history))
            if callback:
                callback(int(runner.num_finished), is_finished=False)
            history.seconds += _run_until_next_sync(run_epoch, runner)
            _record_losses(runner, history, log_epoch, bar)
    checkpoints.save_if_due(stage, _checkpoint(runner, history))
    if runner.stopping:
        runner.stopping.restore_best()
    if callback:
        callback(int(runner.num_finished), is_finished=True)
    history.cuda_graphs = isinstance(run_epoch, Captured) and run_epoch.replaying
    return history


def _run_until_next_sync(run_epoch: Callable[[], None], runner: EpochRunner) -> float:
    """Trains until the losses are next read, and returns the seconds that it took."""
    runtime = runner.step.runtime
    num_epochs = min(_EPOCHS_BETWEEN_SYNCS[runtime.device.type], runner.num_remaining)
    started = time.perf_counter()
    for _ in range(num_epochs):
        run_epoch()
    runtime.wait()
    return time.perf_counter() - started


def _record_losses(runner: EpochRunner, history: History, log_epoch: Callable[[Row], None], bar: tqdm) -> None:
    """Appends the losses of the newly finished epochs to the curve, logs them, and advances the progress bar."""
    stopped_after = runner.stopped_after()
    # A GPU may have run a few epochs past an early stop. Their losses are left out.
    end = int(runner.num_finished) if stopped_after is None else stopped_after
    for loss, stopping_loss in runner.losses[len(history.curve) : end].tolist():
        if not (math.isfinite(loss) and math.isfinite(stopping_loss)):
            raise GasserError(
                f"The loss is not finite at epoch {len(history.curve) + 1}. Lower framework.lr, or scale the features "
                "with dataset.normalize."
            )
        row = {"loss": loss, "val_loss": stopping_loss} if runner.step.objective.has_validation_loss else {"loss": loss}
        history.curve.append(row)
        log_epoch(row)
        if not bar.disable:
            bar.set_postfix(row, refresh=False)
            bar.update()


def _checkpoint(runner: EpochRunner, history: History) -> Bundle:
    return Bundle(runner.snapshot(), {"setting": _resume_conditions(runner), "seconds": history.seconds})


def _resume(runner: EpochRunner, stage: str, checkpoints: Checkpoints) -> History:
    """Restores the stage's checkpoint if there is one. The history holds the time spent so far, but no losses yet."""
    checkpoint = runner.step.runtime.ranks.broadcast(checkpoints.load(stage))
    if checkpoint is None or checkpoint.notes["setting"] != _resume_conditions(runner):
        return History()
    runner.resume(dict(checkpoint.tensors))
    log.info("Going on from the checkpoint of %s at epoch %d.", stage, int(runner.num_finished))
    return History(seconds=checkpoint.notes["seconds"])


def _resume_conditions(runner: EpochRunner) -> list[str]:
    """The device, precision and kind of batches. A checkpoint is resumed only if they are unchanged."""
    runtime = runner.step.runtime
    return [runtime.device.type, runtime.precision, type(runner.feed).__name__]
