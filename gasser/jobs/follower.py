"""What every rank but the first does under torchrun: it trains, and stores and prints nothing."""

import logging

from gasser.attacks.base import Attack
from gasser.batches.base import Batches
from gasser.cache import Cache
from gasser.config.components import build, build_method, build_task, runtime_of
from gasser.jobs.launch import Launch
from gasser.run import hold_out, train
from gasser.support.runtime import as_guest
from gasser.training.trainer import Trainer


def follow(launch: Launch) -> None:
    logging.disable(logging.WARNING)
    job = launch.job(launch.overrides_of(0))
    runtime = runtime_of(job)
    method = build_method(job)
    dataset = build(job, "dataset")
    if not (job.config["train"] and method.framework.takes_steps):
        return
    batches = build(job, "batches", Batches)
    task = build_task(job)
    attack = build(job, "attack", Attack)
    cache = Cache(job.data_root / "cache")
    trainer = Trainer(runtime, job.config["seed"], progress=False, cache=cache, batches=batches)
    with as_guest(runtime.device):
        graph = dataset.load(job.data_root)
        graph, held_out = hold_out(graph, dataset.scored_splits, method, task, attack, trainer)
        train(graph, held_out, method, task, attack, trainer)
