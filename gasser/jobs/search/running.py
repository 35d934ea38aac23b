"""Runs one trial of a search, or takes up one that was begun."""

from dataclasses import asdict
from functools import partial
from statistics import fmean

from gasser.config import overrides
from gasser.config.job import Job
from gasser.config.keys import group_of, key_of
from gasser.errors import GasserError
from gasser.jobs.launch import Launch
from gasser.jobs.logs import job_log
from gasser.jobs.receipts import Receipt
from gasser.jobs.resuming import Attempt, InSearch
from gasser.jobs.search.space import is_given, space_of
from gasser.jobs.search.study import Study, Trial
from gasser.support.files import digest


def run_search_trial(job: Job, launch: Launch, number: int) -> None:
    """`job` has the untuned settings, and the trial's number in its `search`."""
    assert job.search is not None
    study = _study(job, launch)
    # Two commands may run the same search at once.
    with study.lock(f"trial-{job.search['trial']}"):
        trial = _stored_or_drawn(study, job)
        drawn = [f"{key}={overrides.written(value)}" for key, value in trial.settings.items()]
        is_weak = partial(_is_weak, study, trial) if job.search["prune"] else None
        name = " ".join([f"{label_of(job, launch)}, trial {trial.number + 1},", *(drawn or ["untuned"])])
        receipts = []
        for seed_job in _trial_job(job, drawn, launch).per_seed():
            attempt = Attempt(seed_job, launch, number, InSearch(study.folder.name, name, is_weak))
            receipt = attempt.pruned() if trial.state == "pruned" else attempt.run()
            receipts.append(receipt)
            if receipt.score is None:
                break
            is_weak = None  # a trial that got through its first seed runs them all
        _finish(study, trial, receipts)


def _trial_job(job: Job, drawn: list[str], launch: Launch) -> Job:
    lines = [line for line in job.overrides if group_of(line) != "search"]
    for line in drawn:
        group, _, name = key_of(line).partition(".")
        lines.append(line if name in job.config[group] else f"++{line}")
    if not job.overrides_key("experiment"):
        lines.append(f"experiment={job.choices['experiment']}")
    return launch.job(lines)


def label_of(job: Job, launch: Launch) -> str:
    keys = ["dataset", "method"] if job.method else ["dataset", "framework", "augmentation"]
    words = {key: f"{key}={job.choices[key]}" for key in keys}
    for line in job.overrides:
        if key_of(line) in launch.swept and group_of(line) != "search":
            words[key_of(line)] = line.lstrip("+")
    return " ".join(words.values())


def _study(job: Job, launch: Launch) -> Study:
    """A study's id covers all that decides a trial's score, but not the number of trials, so that it can grow."""
    assert job.search is not None
    dimensions = space_of(job, launch.composer).dimensions
    seeds = [seed_job.config["seed"] for seed_job in job.per_seed()]
    series = launch.identities.of_job(job, _fingerprint(job, launch)).series
    space = {key: asdict(dimension) for key, dimension in dimensions.items()}
    forced_by = launch.folder.name if job.config["force"] else False
    study_id = digest(series, job.method, space, seeds, job.search["seed"], job.search["prune"], forced_by)
    name = f"{job.choices['dataset']}-{job.method or job.choices['framework']}-{study_id}"
    label = " ".join(dict.fromkeys([*label_of(job, launch).split(" "), *job.problem]))
    return Study(launch.output_root / "searches" / name, label, dimensions, seeds, job.shortened)


def _fingerprint(job: Job, launch: Launch) -> str:
    known = launch.identities.known_fingerprint(job)
    if known:
        return known
    from gasser.jobs.execution import Execution  # imports torch

    with job_log(launch):
        return Execution(job, launch).graph.named_fingerprint


def _stored_or_drawn(study: Study, job: Job) -> Trial:
    assert job.search is not None
    number = job.search["trial"]
    with study.lock("drawing"):
        trials = study.trials()
        for trial in trials:
            if trial.number == number:
                return trial
        from gasser.jobs.search.sampling import draw  # imports Optuna

        settings = draw(study.dimensions, trials, [job.search["seed"], number])
        if number == 0:
            settings = _first_settings(settings, job)
        trial = Trial(number, settings)
        study.store(trial)
    return trial


def _first_settings(drawn: dict[str, object], job: Job) -> dict[str, object]:
    """The first trial keeps the untuned settings, apart from those that `search.space` gives values for."""
    kept = {key for key in drawn if is_given(key, job)}
    if "encoder.layers" in kept:
        kept.add("encoder.hidden")  # an untuned list of widths would contradict that depth
    return {key: value for key, value in drawn.items() if key in kept}


def _is_weak(study: Study, trial: Trial, point: str, score: float) -> bool:
    trial.probes.setdefault(point, score)  # the first score stays: a resumed job may be past that point
    study.store(trial)
    return study.is_weak(trial, point)


def _finish(study: Study, trial: Trial, receipts: list[Receipt]) -> None:
    """Stores how the trial ended. A failed one keeps its settings, and runs again when the command does."""
    scores = [receipt.score for receipt in receipts if receipt.score is not None]
    if receipts[-1].status in ("done", "skipped") and receipts[-1].score is None:
        raise GasserError("A search needs validation scores, and this graph has no labels: try task=links.")
    if len(scores) == len(study.seeds):
        trial.state = "finished"
        trial.score = fmean(scores)
        study.metric = receipts[0].metric
        study.write()
    else:
        trial.state = "pruned" if receipts[-1].status == "pruned" else "failed"
        trial.score = None
    study.store(trial)
