"""How jobs appear in an experiment tracker: their names, their groups and a sweep agent's mean."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from statistics import fmean
from typing import Any

from gasser.config.job import Job
from gasser.config.keys import key_of
from gasser.errors import GasserError
from gasser.jobs.identity import Identity
from gasser.jobs.launch import Launch
from gasser.jobs.receipts import read_receipts
from gasser.results.loggers import RunInfo
from gasser.results.store import RESULT, read_result
from gasser.results.wandb_run import agent_run

log = logging.getLogger(__name__)
_LONGEST_NAME = 60


def run_info(job: Job, launch: Launch, identity: Identity) -> RunInfo:
    config = job.config | {"choices": job.choices, "id": identity.id}
    name, part = _name(job, launch, identity), identity.id[:8] if _several(launch) else None
    return RunInfo(name, _group(job, launch), config, identity.folder.path, launch.output_root, launch.folder, part)


def _several(launch: Launch) -> bool:
    """A sweep of one job counts too, since it may skip that job."""
    return launch.sweep or launch.seeds > 1


def _group(job: Job, launch: Launch) -> str | None:
    kind = job.choices.get("experiment") or ("sweep" if launch.sweep else "seeds")
    return f"{kind}-{agent_run() or launch.folder.name}" if _several(launch) else None


def _name(job: Job, launch: Launch, identity: Identity) -> str:
    """What sets the job apart in its sweep, else its folder's name. The id stands for all that is left out."""
    given = {key_of(line): line.partition("=")[2] for line in job.overrides}
    swept = {key: value for key, value in given.items() if key in (*launch.swept, "seed")} if launch.swept else {}
    words = [value if key in job.choices else f"{key.rpartition('.')[2]}={value}" for key, value in swept.items()]
    whole = " ".join(words) or identity.folder.path.name.rpartition("-")[0]
    short = re.sub(r"\d+\.\d{5,}(e-?\d+)?", lambda number: f"{float(number[0]):.3g}", whole)
    if words and short == whole and len(short) <= _LONGEST_NAME:
        return short
    return f"{short[: _LONGEST_NAME - 7].rstrip()}{' ' if words else '-'}{identity.id[:6]}"


@contextmanager
def mean_for_agent(jobs: list[Job], launch: Launch) -> Iterator[None]:
    """W&B's agent reads one run for each setting. Where each job has a run of its own, that one gets their mean."""
    try:
        yield
    finally:
        if (run_id := agent_run()) and _several(launch) and jobs[0].config["train"]:
            if launch.jobs == 1:
                _log_mean(jobs, launch, run_id)
            else:
                log.warning("W&B's agent gets no score from a sweep of several settings: use seeds=[0,1], without -m.")


def _log_mean(jobs: list[Job], launch: Launch, run_id: str) -> None:
    from gasser.config.components import build  # imports torch

    job, seeds = jobs[0], [each.config["seed"] for each in jobs]
    receipts = [each for each in read_receipts(launch.folder) if each.kind == "job" and each.status != "failed"]
    config = job.config | {"choices": job.choices, "seed": None, "seeds": seeds}
    info = RunInfo(f"mean-{run_id}", _group(job, launch), config, launch.folder, launch.output_root)
    # The error marks the run as failed. The job that caused it has reported it already.
    with suppress(GasserError), build(job, "logger").run(info) as run:
        if len(receipts) < len(jobs):
            raise GasserError("A mean over fewer seeds would mislead the sweep.")
        results = [read_result(launch.output_root / str(each.folder) / RESULT) for each in receipts]
        costs = [{name: each.get(name) for name in ("epochs", "seconds", "attack")} for each in results]
        run.log_summary(_mean([each["metrics"] for each in results]) | _mean(costs))


def _mean(summaries: list[dict[str, Any]]) -> dict[str, Any]:
    """Of every number that all of them hold, at any depth."""
    means: dict[str, Any] = {}
    for name in summaries[0]:
        values: list[Any] = [each.get(name) for each in summaries]
        if all(isinstance(value, dict) for value in values):
            means[name] = _mean(values)
        elif all(isinstance(value, int | float) for value in values):
            means[name] = fmean(values)
    return means
