"""Runs one trial of a search, or resumes an interrupted one."""

from dataclasses import asdict
from functools import partial
from statistics import fmean

from gasser.config.job import Job
from gasser.config.keys import group_of, key_of
from gasser.config.overrides import format_value
from gasser.errors import GasserError
from gasser.jobs.launch import Launch
from gasser.jobs.logs import job_log
from gasser.jobs.receipts import Receipt
from gasser.jobs.resuming import Attempt, TrialContext
from gasser.jobs.search.space import is_listed_in_search_space, space_of
from gasser.jobs.search.study import Study, Trial
from gasser.support.files import digest


def run_search_trial(job: Job, launch: Launch, setting_index: int) -> None:
    """Runs one trial on each seed. `job` holds the untuned settings, and `job.search` the trial's number."""
    assert job.search is not None
    study = _study(job, launch)
    # Two commands may run the same search at once.
    with study.lock(f"trial-{job.search['trial']}"):
        trial = _load_or_sample_trial(study, job)
        sampled = [f"{key}={format_value(value)}" for key, value in trial.settings.items()]
        pruning_callback = partial(_record_and_check_pruning, study, trial) if job.search["prune"] else None
        settings_text = " ".join(sampled) if sampled else "untuned"
        name = f"{label_of(job, launch)}, trial {trial.number + 1}, {settings_text}"
        receipts = []
        for seed_job in _trial_job(job, sampled, launch).per_seed():
            attempt = Attempt(seed_job, launch, setting_index, TrialContext(study.folder.name, name, pruning_callback))
            receipt = attempt.record_pruned() if trial.state == "pruned" else attempt.run()
            receipts.append(receipt)
            if receipt.validation is None:
                break  # this seed failed, was pruned or has no labels, so the trial cannot finish
            pruning_callback = None  # only a trial's first seed can be pruned
        _finish(study, trial, receipts)


def _trial_job(job: Job, sampled: list[str], launch: Launch) -> Job:
    overrides = [override for override in job.overrides if group_of(override) != "search"]
    for override in sampled:
        group, _, name = key_of(override).partition(".")
        if name in job.config[group]:
            overrides.append(override)
        else:
            overrides.append(f"++{override}")  # ++ adds a key that the config lacks
    if not job.has_override("experiment"):  # `job.overrides` omits a built-in experiment, but the trial needs its file
        overrides.append(f"experiment={job.choices['experiment']}")
    return launch.job(overrides)


def label_of(job: Job, launch: Launch) -> str:
    """The overrides that identify the job's search, such as "dataset=cora method=grace"."""
    keys = ["dataset", "method"] if job.method else ["dataset", "framework", "augmentation"]
    words = {key: f"{key}={job.choices[key]}" for key in keys}
    for override in job.overrides:
        if key_of(override) in launch.swept_keys and group_of(override) != "search":
            words[key_of(override)] = override.lstrip("+")
    return " ".join(words.values())


def _study(job: Job, launch: Launch) -> Study:
    """The job's study. Its id covers all that decides a score, but not the number of trials, so more can be added."""
    assert job.search is not None
    dimensions = space_of(job, launch.composer).dimensions
    seeds = [seed_job.config["seed"] for seed_job in job.per_seed()]
    id_without_seed = launch.identities.of_job(job, _fingerprint(job, launch)).series
    space = {key: asdict(dimension) for key, dimension in dimensions.items()}
    salt = launch.folder.name if job.config["force"] else None  # force=true starts a new study
    study_id = digest(id_without_seed, job.method, space, seeds, job.search["seed"], job.search["prune"], salt)
    name = f"{job.choices['dataset']}-{job.method or job.choices['framework']}-{study_id}"
    label_words = label_of(job, launch).split(" ") + job.problem_overrides
    label = " ".join(dict.fromkeys(label_words))
    return Study(launch.output_root / "searches" / name, label, dimensions, seeds, job.shortened)


def _fingerprint(job: Job, launch: Launch) -> str:
    cached = launch.identities.cached_fingerprint(job)
    if cached:
        return cached
    from gasser.jobs.execution import Execution  # imports torch

    with job_log(launch):
        return Execution(job, launch).load_graph().named_fingerprint


def _load_or_sample_trial(study: Study, job: Job) -> Trial:
    assert job.search is not None
    number = job.search["trial"]
    with study.lock("drawing"):
        trials = study.trials()
        for trial in trials:
            if trial.number == number:
                return trial
        from gasser.jobs.search.sampling import draw  # imports Optuna

        settings = draw(study.dimensions, trials, seed=[job.search["seed"], number])
        if number == 0:
            settings = _first_trial_settings(settings, job)
        trial = Trial(number, settings)
        study.store(trial)
    return trial


def _first_trial_settings(sampled: dict[str, object], job: Job) -> dict[str, object]:
    """Trial 0 is the untuned baseline, so it drops the values sampled from the components' own `search:` blocks.

    It keeps the sampled values of the keys that the experiment or the command line lists under `search.space`.
    """
    keys_to_sample = {key for key in sampled if is_listed_in_search_space(key, job)}
    if "encoder.layers" in keys_to_sample:
        keys_to_sample.add("encoder.hidden")  # an untuned list of widths would contradict that depth
    return {key: value for key, value in sampled.items() if key in keys_to_sample}


def _record_and_check_pruning(study: Study, trial: Trial, stage: str, score: float) -> bool:
    """Records the trial's intermediate score, and returns whether to prune it."""
    # The first score is kept, since a resumed job may be past that stage.
    trial.intermediate_scores.setdefault(stage, score)
    study.store(trial)
    return study.should_prune(trial, stage)


def _finish(study: Study, trial: Trial, receipts: list[Receipt]) -> None:
    """Stores how the trial ended. A failed one keeps its settings, and is retried when the command is run again."""
    scores = [receipt.signed_score for receipt in receipts if receipt.signed_score is not None]
    if receipts[-1].status in ("done", "skipped") and receipts[-1].signed_score is None:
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
