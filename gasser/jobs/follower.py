"""What every rank but the first does under torchrun: it trains, and stores and prints nothing."""

import logging
from collections.abc import Sequence
from pathlib import Path

from gasser.attacks.base import Attack
from gasser.batches.base import Batches
from gasser.cache import Cache
from gasser.config.components import build, build_method, build_task, runtime_of
from gasser.config.composing import make_importable
from gasser.config.job import Job
from gasser.run import train
from gasser.support.runtime import as_guest
from gasser.support.stopwatch import Stopwatch
from gasser.training.trainer import Trainer


def follow(overrides: list[str], user_folders: Sequence[Path]) -> None:
    logging.disable(logging.WARNING)
    make_importable(user_folders)
    job = Job.composed(overrides, user_folders)
    runtime, method, dataset = runtime_of(job), build_method(job), build(job, "dataset")
    if not (job.config["train"] and method.framework.takes_steps):
        return
    batches, attack = build(job, "batches", Batches), build(job, "attack", Attack)
    trainer = Trainer(
        runtime, job.config["seed"], progress=False, cache=Cache(job.data_root / "cache"), batches=batches
    )
    with as_guest(runtime.device):
        train(dataset.load(job.data_root), dataset.scored_splits, method, build_task(job), attack, trainer, Stopwatch())
