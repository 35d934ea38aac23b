"""How jobs appear in an experiment tracker: their names, their groups and a sweep agent's mean."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from statistics import fmean
from typing import Any

from gasser.config.job import Job
from gasser.config.keys import key_of, value_of
from gasser.errors import GasserError
from gasser.jobs.identity import Identity
from gasser.jobs.launch import Launch
from gasser.jobs.receipts import read_receipts
from gasser.results.run_info import RunInfo
from gasser.results.store import RESULT, read_result
from gasser.results.wandb_run import agent_run

log = logging.getLogger(__name__)
_LONGEST_NAME = 60
_LONG_DECIMAL = re.compile(r"\d+\.\d{5,}(e-?\d+)?")


def run_info(job: Job, launch: Launch, identity: Identity) -> RunInfo:
    config = job.config | {"choices": job.choices, "id": identity.id}
    name = _name(job, launch, identity)
    part = identity.id[:8] if _has_several_runs(launch) else None
    return RunInfo(name, _group(job, launch), config, identity.folder.path, launch.output_root, launch.folder, part)


def logged_summary(summary: dict[str, Any]) -> dict[str, Any]:
    """What a tracker gets of a job's result: its metrics and its costs."""
    return summary["metrics"] | {name: summary.get(name) for name in ("epochs", "seconds", "attack")}


def _has_several_runs(launch: Launch) -> bool:
    """A sweep of one job counts too, since it may skip that job."""
    return launch.sweep or launch.seeds > 1


def _group(job: Job, launch: Launch) -> str | None:
    kind = job.choices.get("experiment") or ("sweep" if launch.sweep else "seeds")
    return f"{kind}-{agent_run() or launch.folder.name}" if _has_several_runs(launch) else None


def _name(job: Job, launch: Launch, identity: Identity) -> str:
    """The job's swept values, or else its folder's name. Unless it gives those values in full, it ends with the id."""
    typed = {key_of(line): value_of(line) for line in job.overrides}
    words = []
    for key, value in typed.items():
        if launch.swept and key in (*launch.swept, "seed"):
            words.append(value if key in job.choices else f"{key.rpartition('.')[2]}={value}")
    whole = " ".join(words) or identity.folder.path.name.rpartition("-")[0]
    short = _LONG_DECIMAL.sub(lambda number: f"{float(number[0]):.3g}", whole)
    if words and short == whole and len(short) <= _LONGEST_NAME:
        return short
    suffix = (" " if words else "-") + identity.id[:6]
    return short[: _LONGEST_NAME - len(suffix)].rstrip() + suffix


@contextmanager
def mean_for_agent(jobs: list[Job], launch: Launch) -> Iterator[None]:
    """W&B's sweep agent reads just one run. If each seed has a run of its own, this logs their mean to the agent's."""
    try:
        yield
    finally:
        run_id = agent_run()
        if run_id and _has_several_runs(launch) and jobs[0].config["train"]:
            if launch.jobs == 1:
                _log_mean(jobs, launch, run_id)
            else:
                log.warning("W&B's agent gets no score from a sweep of several settings: use seeds=[0,1], without -m.")


def _log_mean(jobs: list[Job], launch: Launch, run_id: str) -> None:
    from gasser.config.components import build  # imports torch

    seeds = [job.config["seed"] for job in jobs]
    job = jobs[0]
    receipts = read_receipts(launch.folder)
    finished = [receipt for receipt in receipts if receipt.kind == "job" and receipt.status != "failed"]
    config = job.config | {"choices": job.choices, "seed": None, "seeds": seeds}
    info = RunInfo(f"mean-{run_id}", _group(job, launch), config, launch.folder, launch.output_root)
    # The error marks the run as failed. The job that caused it has reported it already.
    with suppress(GasserError), build(job, "logger").run(info) as run:
        if len(finished) < len(jobs):
            raise GasserError("A mean over fewer seeds would mislead the sweep.")
        results = [read_result(launch.output_root / str(receipt.folder) / RESULT) for receipt in finished]
        run.log_summary(_mean([logged_summary(result) for result in results]))


def _mean(summaries: list[dict[str, Any]]) -> dict[str, Any]:
    """The mean of each number that all the summaries hold, at any depth."""
    means: dict[str, Any] = {}
    for name in summaries[0]:
        values: list[Any] = [summary.get(name) for summary in summaries]
        if all(isinstance(value, dict) for value in values):
            means[name] = _mean(values)
        elif all(isinstance(value, int | float) for value in values):
            means[name] = fmean(values)
    return means
