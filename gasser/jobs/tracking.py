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
from gasser.results.wandb_run import agent_run_id

log = logging.getLogger(__name__)
_MAX_NAME_LENGTH = 60
_LONG_DECIMAL = re.compile(r"\d+\.\d{5,}(e-?\d+)?")


def run_info(job: Job, launch: Launch, identity: Identity) -> RunInfo:
    config = job.config | {"choices": job.choices, "id": identity.id}
    name = _run_name(job, launch, identity)
    group = _run_group(job, launch)
    job_id = identity.id[:8] if _has_several_runs(launch) else None
    return RunInfo(name, group, config, identity.folder.path, launch.output_root, launch.folder, job_id)


def logged_summary(summary: dict[str, Any]) -> dict[str, Any]:
    """The part of a job's result that is sent to the tracker: its metrics, epochs, times and attack statistics."""
    return summary["metrics"] | {name: summary.get(name) for name in ("epochs", "seconds", "attack")}


def _has_several_runs(launch: Launch) -> bool:
    """True for a sweep of one job too, since that job may be skipped and open no run."""
    return launch.sweep or launch.seeds > 1


def _run_group(job: Job, launch: Launch) -> str | None:
    kind = job.choices.get("experiment") or ("sweep" if launch.sweep else "seeds")
    return f"{kind}-{agent_run_id() or launch.folder.name}" if _has_several_runs(launch) else None


def _run_name(job: Job, launch: Launch, identity: Identity) -> str:
    """The job's swept values, or else its folder's name. The job's id is appended unless all values appear in full."""
    values = {key_of(line): value_of(line) for line in job.overrides}
    words = []
    for key, value in values.items():
        if launch.swept and key in (*launch.swept, "seed"):
            words.append(value if key in job.choices else f"{key.rpartition('.')[2]}={value}")
    full_name = " ".join(words) or identity.folder.path.name.rpartition("-")[0]
    name = _LONG_DECIMAL.sub(lambda number: f"{float(number[0]):.3g}", full_name)
    if words and name == full_name and len(name) <= _MAX_NAME_LENGTH:
        return name
    suffix = (" " if words else "-") + identity.id[:6]
    return name[: _MAX_NAME_LENGTH - len(suffix)].rstrip() + suffix


@contextmanager
def log_mean_for_agent(jobs: list[Job], launch: Launch) -> Iterator[None]:
    """W&B's sweep agent reads one run per command. With a run per seed, this logs their mean to the agent's run."""
    try:
        yield
    finally:
        run_id = agent_run_id()
        if run_id and _has_several_runs(launch) and jobs[0].config["train"]:
            if launch.num_settings == 1:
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
    info = RunInfo(f"mean-{run_id}", _run_group(job, launch), config, launch.folder, launch.output_root)
    # Raising inside the run marks it as failed. The error is then suppressed, since the failed job reported its own.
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
