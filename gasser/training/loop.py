"""The training loop of every framework."""

import logging
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from tqdm import tqdm

from gasser.errors import GasserError
from gasser.support.tensor_files import Bundle
from gasser.training.capture import Captured
from gasser.training.checkpoints import Checkpoints
from gasser.training.epoch import Epoch

log = logging.getLogger(__name__)

# Reading the losses synchronises a GPU with the host, so it is done less often there.
_EPOCHS_BETWEEN_READINGS = {"cpu": 1, "cuda": 10}
_MAX_CURVE_POINTS = 200  # a stored result's loss curve is thinned to at most this many points

Row = dict[str, float]  # one epoch's `loss`, and `val_loss` if there is one
Watch = Callable[[int, bool], None]  # called with the number of finished epochs, and whether training has ended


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
    return {
        "augmentation": first.augmentation,
        "epochs": round(sum(len(history.curve) for history in histories) / len(histories)),
        "curve": curve[(len(curve) - 1) % stride :: stride],  # ends with the last epoch
        "reused_encoder": first.reused,
        "cuda_graphs": any(history.cuda_graphs for history in histories),
        "seconds": {
            "prepare": seconds["prepare"],
            "train": sum(history.seconds for history in histories),
            "evaluate": seconds["evaluate"],
        },
    }


def train(
    epoch: Epoch,
    stage: str,
    checkpoints: Checkpoints,
    log_epoch: Callable[[Row], None],
    capture: bool,
    progress: bool,
    watch: Watch | None = None,
) -> History:
    """Runs all epochs, resuming from the checkpoint of `stage` if there is one.

    The model ends with its last weights, or with its best ones if the framework uses early stopping.
    """
    runtime = epoch.step.runtime
    num_epochs = len(epoch.losses)
    run_epoch = Captured(epoch) if capture else epoch
    history = History()
    epochs_done = 0
    # A checkpoint is used only if it was written with the same setup.
    setup = [runtime.device.type, runtime.precision, type(epoch.feed).__name__]
    checkpoint = runtime.ranks.broadcast(checkpoints.load(stage))
    if checkpoint is not None and checkpoint.notes["setting"] == setup:
        epoch.resume(dict(checkpoint.tensors))
        epochs_done = checkpoint.notes["epochs"]
        history.seconds = checkpoint.notes["seconds"]
        log.info("Going on from the checkpoint of %s at epoch %d.", stage, epochs_done)

    with tqdm(total=num_epochs, desc=stage, unit="epoch", leave=False, disable=None if progress else True) as bar:
        while True:
            stopped_after = epoch.stopping.stopped_after() if epoch.stopping else None
            for row in _loss_rows(epoch, start=len(history.curve), end=stopped_after or epochs_done):
                history.curve.append(row)
                log_epoch(row)
                if not bar.disable:
                    bar.set_postfix(row, refresh=False)
                    bar.update()
            is_finished = stopped_after is not None or epochs_done == num_epochs
            if is_finished or checkpoints.is_due:
                notes = {"setting": setup, "epochs": epochs_done, "seconds": history.seconds}
                checkpoints.save_if_due(stage, Bundle(epoch.snapshot(), notes))
            if is_finished:
                break
            if watch:
                watch(epochs_done, False)
            epochs_to_run = min(_EPOCHS_BETWEEN_READINGS[runtime.device.type], num_epochs - epochs_done)
            started = time.perf_counter()
            for _ in range(epochs_to_run):
                run_epoch()
            runtime.wait()
            history.seconds += time.perf_counter() - started
            epochs_done += epochs_to_run
    if epoch.stopping:
        epoch.stopping.restore_best()
    if watch:
        watch(epochs_done, True)
    history.cuda_graphs = isinstance(run_epoch, Captured) and run_epoch.replaying
    return history


def _loss_rows(epoch: Epoch, start: int, end: int) -> list[Row]:
    rows = []
    for number, (loss, stopping_loss) in enumerate(epoch.losses[start:end].tolist(), start + 1):
        if not math.isfinite(loss + stopping_loss):
            raise GasserError(
                f"The loss is not finite at epoch {number}. Lower framework.lr, or scale the features "
                "with dataset.normalize."
            )
        has_validation_loss = epoch.step.objective.has_validation_loss
        rows.append({"loss": loss, "val_loss": stopping_loss} if has_validation_loss else {"loss": loss})
    return rows
