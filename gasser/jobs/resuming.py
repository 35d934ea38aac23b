"""Skips a job or does it, and leaves a receipt either way."""

import logging
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from gasser.config.job import Job
from gasser.config.keys import PROBLEM_GROUPS, group_of, key_of
from gasser.errors import GasserError
from gasser.jobs.identity import Identity, KnownGraph, analysis_identity, job_identity
from gasser.jobs.launch import Launch
from gasser.jobs.logs import JobLog, job_log
from gasser.jobs.receipts import Receipt, searched
from gasser.jobs.summary import progress_line
from gasser.results.store import WEIGHTS, Result
from gasser.support.files import describe

if TYPE_CHECKING:
    from gasser.jobs.execution import Execution

log = logging.getLogger(__name__)


class Attempt:
    def __init__(self, job: Job, launch: Launch, number: int) -> None:
        self._job, self._launch, self._number = job, launch, number
        self._may_skip = launch.sweep and not job.config["force"]

    def run(self) -> float | None:
        """The validation score, signed so that more is better."""
        if "analysis" in self._job.config:
            self._receipted("analysis", self._analyse)
        return self._receipted("job", self._train).merit if self._job.config["train"] else None

    @cached_property
    def _execution(self) -> "Execution":
        from gasser.jobs.execution import Execution  # imports torch

        return Execution(self._job, self._launch)

    def _receipted(self, kind: str, step: Callable[[Receipt, JobLog], None]) -> Receipt:
        job, launch = self._job, self._launch
        problem = [
            line for line in job.overrides if group_of(line) in PROBLEM_GROUPS and key_of(line) not in job.ignored
        ]
        receipt = Receipt(
            job.overrides,
            self._number,
            sweep=launch.sweep,
            kind=kind,
            experiment=job.choices.get("experiment"),
            seed=job.config["seed"],
            problem=" ".join(problem),
            shortened=job.shortened,
            tuned=searched(job.presets),
            **job.report,  # type: ignore[arg-type]
        )
        with job_log(launch) as kept:
            try:
                step(receipt, kept)
            except Exception as error:
                fixable = isinstance(error, GasserError | OSError)
                receipt.status, receipt.error = "failed", describe(error)
                log.error("%s", receipt.error, exc_info=not fixable)
                if not launch.sweep:
                    raise
        with suppress(OSError):  # on a full disk, the summary counts this job as unfinished
            receipt.write(launch.folder)
        if launch.sweep and receipt.status != "skipped":
            print(progress_line(receipt, launch), flush=True)
        return receipt

    def _train(self, receipt: Receipt, kept: JobLog) -> None:
        job, launch = self._job, self._launch
        save = not launch.sweep if job.config["save"] is None else job.config["save"]
        identity, result = self._once(
            lambda fingerprint: job_identity(job, fingerprint, launch.output_root),
            lambda identity: self._execution.train(identity, save),
            receipt,
            kept,
            needs=WEIGHTS if save else None,
        )
        folds = job.config["dataset"].get("folds")
        if folds == len(result["splits"]) and not job.given("dataset.folds"):  # the method's choice
            receipt.problem = f"{receipt.problem} dataset.folds={folds}".strip()
        receipt.series, receipt.metric = identity.series, result["metric"] or ""
        receipt.validation = result["metrics"].get(f"val_{receipt.metric}")

    def _analyse(self, receipt: Receipt, kept: JobLog) -> None:
        job, launch = self._job, self._launch
        needs_graph = job.config["analysis"].get("_needs_graph_", True)
        self._once(
            lambda fingerprint: analysis_identity(job, fingerprint if needs_graph else None, launch.output_root),
            lambda identity: self._execution.analyse(identity),
            receipt,
            kept,
        )

    def _once(
        self,
        identify: Callable[[str], Identity],
        work: Callable[[Identity], Result],
        receipt: Receipt,
        kept: JobLog,
        needs: str | None = None,
    ) -> tuple[Identity, Result]:
        """Does the work under the folder's lock, unless a sweep finds it stored, with the file that it `needs`."""

        def reusable(identity: Identity) -> Result | None:
            receipt.folder = identity.folder.path.relative_to(self._launch.output_root).as_posix()
            whole = needs is None or (identity.folder.path / needs).exists()
            if self._may_skip and whole and (result := identity.folder.stored()):
                receipt.status, receipt.warnings = "skipped", result["warnings"]
                return result
            return None

        known = KnownGraph(self._job, self._launch.output_root).fingerprint() if self._may_skip else None
        if known and (result := reusable(identity := identify(known))):
            return identity, result
        receipt.folder = None
        identity = identify(self._execution.graph.named_fingerprint)
        with identity.folder.lock():
            if result := reusable(identity):
                return identity, result
            kept.write_to(identity.folder.path / "log.txt")
            result = work(identity) | {"warnings": kept.warnings}
            identity.folder.store(result)
            receipt.status, receipt.warnings = "done", kept.warnings
        return identity, result
