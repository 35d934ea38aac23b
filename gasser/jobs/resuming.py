"""Runs a job, or skips it if its result is stored, and writes a receipt either way."""

import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from gasser.config.job import Job
from gasser.config.keys import is_hyperparameter
from gasser.errors import GasserError, PrunedError
from gasser.jobs.identity import Identity
from gasser.jobs.launch import Launch
from gasser.jobs.logs import JobLog, job_log
from gasser.jobs.receipts import Receipt
from gasser.jobs.summary import progress_line
from gasser.results.store import RESULT, WEIGHTS, Result, folds_to_report
from gasser.support.files import describe_error
from gasser.support.imports import pause_gc

if TYPE_CHECKING:
    from gasser.jobs.execution import Execution

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TrialContext:
    search: str  # the name of the search's folder
    label: str  # the trial's name on the console
    should_prune: Callable[[str, float], bool] | None  # takes a stage of training and its score


class Attempt:
    """Runs, resumes or skips one job of a launch, and its analysis if it has one."""

    def __init__(self, job: Job, launch: Launch, setting_index: int, trial: TrialContext | None = None) -> None:
        self._job = job
        self._launch = launch
        self._setting_index = setting_index
        self._trial = trial
        self._may_skip = launch.is_sweep and not job.config["force"]
        save = job.config["save"]
        self._save = not launch.is_sweep if save is None else save  # by default, only a single run saves its model

    def run(self) -> Receipt:
        """Returns the receipt of the training, or of the analysis if `train=false`."""
        if not self._job.config["train"]:
            return self._run_with_receipt("analysis", self._analyse)
        if "analysis" in self._job.config:
            self._run_with_receipt("analysis", self._analyse)
        return self._run_with_receipt("job", self._train)

    def is_stored(self) -> bool:
        """Whether all its results are stored, so that `run` would skip it without loading the graph."""
        job, identities = self._job, self._launch.identities
        fingerprint = identities.cached_fingerprint(job)
        if fingerprint is None:
            return False
        if "analysis" in job.config and not self._reusable_result(identities.of_analysis(job, fingerprint)):
            return False
        return not job.config["train"] or bool(self._reusable_result(identities.of_job(job, fingerprint)))

    def record_pruned(self) -> Receipt:
        """Writes the receipt of a job that its search pruned in an earlier launch."""
        receipt = self._new_receipt("job")
        receipt.status = "pruned"
        receipt.write(self._launch.folder)
        return receipt

    @cached_property
    def _execution(self) -> "Execution":
        with pause_gc():
            from gasser.jobs.execution import Execution  # imports torch

        return Execution(self._job, self._launch)

    def _new_receipt(self, kind: str) -> Receipt:
        job, launch, tuning = self._job, self._launch, self._job.tuning
        configured_keys = tuning.applied | tuning.explicit_keys
        return Receipt(
            job.overrides,
            self._setting_index,
            sweep=launch.is_sweep,
            kind=kind,
            experiment=job.choices.get("experiment"),
            seed=job.config["seed"],
            problem=" ".join(job.problem_overrides),
            shortened=job.shortened,
            sources=job.file_digests,
            tuned_trials=tuning.num_trials,
            tuned_seeds=tuning.num_seeds,
            inherited_from=tuning.inherited_from,
            configured_hyperparameters=[key for key in configured_keys if is_hyperparameter(key)],
            search=self._trial.search if self._trial else None,
            trial=self._trial.label if self._trial else None,
            method=job.method,
            name=job.report_value("name") or job.method,
            control=job.report_value("control"),
        )

    def _run_with_receipt(self, kind: str, step: Callable[[Receipt, JobLog], None]) -> Receipt:
        """Runs the step, and records how it ended. In a sweep an error is not raised, so that other jobs go on."""
        launch = self._launch
        receipt = self._new_receipt(kind)
        with job_log(launch) as log_file:
            try:
                step(receipt, log_file)
            except PrunedError:
                receipt.status = "pruned"
                receipt.folder = None
            except Exception as error:
                is_user_error = isinstance(error, GasserError | OSError)
                receipt.status = "failed"
                receipt.error = describe_error(error)
                log.error("%s", receipt.error, exc_info=not is_user_error)
                if not launch.is_sweep:
                    raise
        with suppress(OSError):  # on a full disk, the summary counts this job as unfinished
            receipt.write(launch.folder)
        if launch.is_sweep and receipt.status != "skipped":
            print(progress_line(receipt, launch), flush=True)
        return receipt

    def _train(self, receipt: Receipt, log_file: JobLog) -> None:
        job = self._job
        should_prune = self._trial.should_prune if self._trial else None
        identity, result = self._reuse_or_run(
            self._launch.identities.of_job,
            lambda identity: self._execution.run_and_store(identity, self._save, should_prune),
            receipt,
            log_file,
        )
        folds = folds_to_report(result)
        # `receipt.problem` names the dataset and task, and only scores with the same one are ranked together.
        # If the method chose cross-validation by itself, add `dataset.folds`, since that is not the default split.
        if folds and not job.has_override("dataset.folds"):
            receipt.problem = f"{receipt.problem} dataset.folds={folds}".strip()
        receipt.tuned = job.counts_as_tuned(result["graph"]["fingerprint"])
        receipt.series = identity.series
        receipt.metric = result["metric"] or ""
        receipt.validation = result["metrics"].get(f"val_{receipt.metric}")

    def _analyse(self, receipt: Receipt, log_file: JobLog) -> None:
        identify = self._launch.identities.of_analysis
        self._reuse_or_run(identify, lambda identity: self._execution.analyse(identity), receipt, log_file)

    def _reuse_or_run(
        self,
        identify: Callable[[Job, str], Identity],
        work: Callable[[Identity], Result],
        receipt: Receipt,
        log_file: JobLog,
    ) -> tuple[Identity, Result]:
        """Reuses the stored result if a sweep finds one. Otherwise calls `work` under the folder's lock.

        Callers pass `work` as a lambda, so that `_execution`, which imports torch, is not built for a skipped job.
        """
        # A graph whose files are unchanged need not be loaded to find the job's folder.
        fingerprint = self._launch.identities.cached_fingerprint(self._job) if self._may_skip else None
        if fingerprint:
            identity = identify(self._job, fingerprint)
            result = self._reuse(identity, receipt)
            if result is not None:
                return identity, result

        fingerprint = self._execution.load_graph().named_fingerprint
        identity = identify(self._job, fingerprint)
        receipt.folder = self._relative_folder(identity)
        with identity.folder.lock():
            result = self._reuse(identity, receipt)
            if result is None:
                log_file.write_to(identity.folder.path / "log.txt")
                result = work(identity) | {"warnings": log_file.warnings}
                identity.folder.save(result)
                receipt.status = "done"
                receipt.warnings = log_file.warnings
        return identity, result

    def _reusable_result(self, identity: Identity) -> Result | None:
        folder = identity.folder
        is_training = folder.record_name == RESULT  # an analysis has no model
        lacks_model = self._save and is_training and not (folder.path / WEIGHTS).exists()
        return folder.load() if self._may_skip and not lacks_model else None

    def _reuse(self, identity: Identity, receipt: Receipt) -> Result | None:
        """Returns the reusable result, if there is one, and then marks the receipt as skipped."""
        result = self._reusable_result(identity)
        if result is not None:
            receipt.status = "skipped"
            receipt.folder = self._relative_folder(identity)
            receipt.warnings = result["warnings"]
        return result

    def _relative_folder(self, identity: Identity) -> str:
        return identity.folder.path.relative_to(self._launch.output_root).as_posix()
