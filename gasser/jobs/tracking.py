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
# A run's id and its name may end with this many digits of the job's id.
_RUN_ID_DIGITS = 8
_RUN_NAME_DIGITS = 6
_LONG_DECIMAL = re.compile(r"\d+\.\d{5,}(e-?\d+)?")


def run_info(job: Job, launch: Launch, identity: Identity) -> RunInfo:
    config = job.config | {"choices": job.choices, "id": identity.id}
    name = _run_name(job, launch, identity)
    group = _run_group(job, launch)
    id_suffix = identity.id[:_RUN_ID_DIGITS] if _has_run_per_job(launch) else None
    return RunInfo(name, group, config, identity.folder.path, launch.output_root, launch.folder, id_suffix)


def logged_summary(summary: dict[str, Any]) -> dict[str, Any]:
    """The part of a job's result that is sent to the tracker: its metrics, epochs, times and attack statistics."""
    return summary["metrics"] | {name: summary.get(name) for name in ("epochs", "seconds", "attack")}


def _has_run_per_job(launch: Launch) -> bool:
    """Whether each job gets a run of its own in a group. Otherwise one run stands for the whole command."""
    return launch.is_sweep or launch.num_seeds > 1


def _run_group(job: Job, launch: Launch) -> str | None:
    if not _has_run_per_job(launch):
        return None
    prefix = job.choices.get("experiment") or ("sweep" if launch.is_sweep else "seeds")
    return f"{prefix}-{agent_run_id() or launch.folder.name}"


def _run_name(job: Job, launch: Launch, identity: Identity) -> str:
    """The job's swept values, or else its folder's name. A name that may be ambiguous ends with the job's id."""
    short_id = identity.id[:_RUN_NAME_DIGITS]
    swept_values = _swept_values(job, launch)
    if not swept_values:
        folder_name = identity.folder.path.name.removesuffix(f"-{identity.id}")
        return _shortened(folder_name, suffix=f"-{short_id}")
    fits_unchanged = _shortened(swept_values) == swept_values
    if fits_unchanged:
        return swept_values
    return _shortened(swept_values, suffix=f" {short_id}")


def _swept_values(job: Job, launch: Launch) -> str:
    """Such as "cora lr=0.01 seed=1", for `dataset=cora framework.lr=0.01 seed=1`. Empty if nothing is swept."""
    if not launch.swept_keys:
        return ""
    values = {key_of(override): value_of(override) for override in job.overrides}
    words = []
    for key, value in values.items():
        if key in launch.swept_keys or key == "seed":
            short_key = key.split(".")[-1]
            is_config_group = key in job.choices
            words.append(value if is_config_group else f"{short_key}={value}")
    return " ".join(words)


def _shortened(name: str, suffix: str = "") -> str:
    """Rounds long decimals to three digits, and cuts the name so that it fits with the suffix."""
    rounded = _LONG_DECIMAL.sub(lambda match: f"{float(match[0]):.3g}", name)
    return rounded[: _MAX_NAME_LENGTH - len(suffix)].rstrip() + suffix


@contextmanager
def log_mean_for_wandb_agent(jobs: list[Job], launch: Launch) -> Iterator[None]:
    """W&B's sweep agent reads one run per command. With a run per seed, this logs their mean to the agent's run."""
    try:
        yield
    finally:
        run_id = agent_run_id()
        is_analysis_only = not jobs[0].config["train"]
        if run_id and _has_run_per_job(launch) and not is_analysis_only:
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
