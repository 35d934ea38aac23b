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

# Reading the losses stalls a GPU, so it is done less often there.
_EPOCHS_BETWEEN_READINGS = {"cpu": 1, "cuda": 10}
_CURVE_POINTS = 200  # the most that a result keeps

Row = dict[str, float]
Watch = Callable[[int, bool], None]  # is told how many epochs are done, and whether training has ended


@dataclass
class History:
    curve: list[Row] = field(default_factory=list)  # a row for each epoch
    seconds: float = 0.0  # of the epochs alone
    cuda_graphs: bool = False
    augmentation: dict[str, Any] = field(default_factory=dict)  # its report
    reused: bool = False  # another job did the training


def summed(histories: list[History], seconds: dict[str, float]) -> dict[str, Any]:
    """Sums up a job's trainings for its result. `seconds` holds the time that was spent outside them."""
    first = histories[0]
    every = max(1, math.ceil(len(first.curve) / _CURVE_POINTS))
    curve = [{"epoch": number} | row for number, row in enumerate(first.curve, 1)]
    return {
        "augmentation": first.augmentation,
        "epochs": round(sum(len(history.curve) for history in histories) / len(histories)),
        "curve": curve[(len(curve) - 1) % every :: every],  # ends with the last epoch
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
    """Leaves the model with its last weights, or its best where the framework stops early."""
    runtime = epoch.step.runtime
    total = len(epoch.losses)
    run_epoch = Captured(epoch) if capture else epoch
    history = History()
    done = 0
    setting = [runtime.device.type, runtime.precision, type(epoch.feed).__name__]
    stored = runtime.ranks.broadcast(checkpoints.load(stage))
    if stored is not None and stored.notes["setting"] == setting:
        epoch.resume(dict(stored.tensors))
        done = stored.notes["epochs"]
        history.seconds = stored.notes["seconds"]
        log.info("Going on from the checkpoint of %s at epoch %d.", stage, done)

    with tqdm(total=total, desc=stage, unit="epoch", leave=False, disable=None if progress else True) as bar:
        while True:
            stopped_after = epoch.stopping.stopped_after() if epoch.stopping else None
            for row in _rows(epoch, start=len(history.curve), end=stopped_after or done):
                history.curve.append(row)
                log_epoch(row)
                if not bar.disable:
                    bar.set_postfix(row, refresh=False)
                    bar.update()
            finished = stopped_after is not None or done == total
            if finished or checkpoints.due:
                notes = {"setting": setting, "epochs": done, "seconds": history.seconds}
                checkpoints.offer(stage, Bundle(epoch.snapshot(), notes))
            if finished:
                break
            if watch:
                watch(done, False)
            count = min(_EPOCHS_BETWEEN_READINGS[runtime.device.type], total - done)
            started = time.perf_counter()
            for _ in range(count):
                run_epoch()
            runtime.wait()
            history.seconds += time.perf_counter() - started
            done += count
    if epoch.stopping:
        epoch.stopping.restore_best()
    if watch:
        watch(done, True)
    history.cuda_graphs = isinstance(run_epoch, Captured) and run_epoch.replaying
    return history


def _rows(epoch: Epoch, start: int, end: int) -> list[Row]:
    rows = []
    for number, (loss, watched) in enumerate(epoch.losses[start:end].tolist(), start + 1):
        if not math.isfinite(loss + watched):
            raise GasserError(
                f"The loss is not finite at epoch {number}. Lower framework.lr, or scale the features "
                "with dataset.normalize."
            )
        rows.append({"loss": loss, "val_loss": watched} if epoch.step.objective.validates else {"loss": loss})
    return rows
