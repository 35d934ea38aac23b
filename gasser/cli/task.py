"""What Hydra runs for each job: skip it or do it, and leave a receipt either way."""

import errno
import logging
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from statistics import fmean
from typing import TYPE_CHECKING

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf

from gasser.cli.identity import Identity, KnownGraph, analysis_identity, job_identity
from gasser.cli.launch import Launch
from gasser.cli.logs import JobLog, job_log
from gasser.cli.request import Request
from gasser.cli.summary import progress_line
from gasser.errors import GasserError
from gasser.keys import TASK_GROUPS, group_of, key_of
from gasser.results.receipts import Receipt, searched
from gasser.results.store import WEIGHTS, Result

if TYPE_CHECKING:
    from gasser.cli.work import Work

log = logging.getLogger(__name__)


def run_task(launch: Launch, config: DictConfig) -> float:
    """Returns the mean validation score, or 0 after a failure: an exception would end the whole sweep."""
    if launch.user_folder is not None and (folder := str(launch.user_folder.resolve())) not in sys.path:
        sys.path.append(folder)
    number = OmegaConf.select(HydraConfig.get(), "job.num", default=0)  # type: ignore[arg-type]
    try:
        requests = Request.from_hydra(config).each_seed()
    except GasserError as error:
        if not launch.sweep:
            raise
        Receipt(list(HydraConfig.get().overrides.task), number, error=str(error)).write(launch.folder)
        return 0.0
    return fmean(Job(request, launch, number).run() or 0.0 for request in requests)


class Job:
    def __init__(self, request: Request, launch: Launch, number: int) -> None:
        self._request, self._launch, self._number = request, launch, number
        self._may_skip = launch.sweep and not request.config["force"]

    def run(self) -> float | None:
        if "analysis" in self._request.config:
            self._receipted("analysis", self._analyse)
        return self._receipted("job", self._train).validation if self._request.config["train"] else None

    @cached_property
    def _work(self) -> "Work":
        from gasser.cli.work import Work  # imports torch

        return Work(self._request, self._launch)

    def _receipted(self, kind: str, step: Callable[[Receipt, JobLog], None]) -> Receipt:
        request, launch = self._request, self._launch
        task = [line for line in request.overrides if group_of(line) in TASK_GROUPS]
        rewritten = request.given("framework") or request.given("augmentation")
        receipt = Receipt(
            request.overrides,
            self._number,
            sweep=launch.sweep,
            kind=kind,
            experiment=request.choices.get("experiment"),
            method=None if rewritten else request.choices.get("method"),
            seed=request.config["seed"],
            task=" ".join(line for line in task if key_of(line) not in request.ignored),
            metric=request.config["metric"],
            shortened=request.shortened,
            tuned=searched(request.presets),
        )
        with job_log(quiet=launch.sweep) as kept:
            try:
                step(receipt, kept)
            except Exception as error:
                mendable = isinstance(error, GasserError | OSError)
                receipt.status, receipt.error = "failed", describe(error)
                log.error("%s", receipt.error, exc_info=not mendable)
                if not launch.sweep:
                    raise
        with suppress(OSError):  # on a full disk, the summary counts this job as unfinished
            receipt.write(launch.folder)
        if launch.sweep and receipt.status != "skipped":
            print(progress_line(receipt, launch), flush=True)
        return receipt

    def _train(self, receipt: Receipt, kept: JobLog) -> None:
        request, launch = self._request, self._launch
        save = not launch.sweep if request.config["save"] is None else request.config["save"]
        identity, result = self._once(
            lambda fingerprint: job_identity(request, fingerprint, launch.output_root),
            lambda identity: self._work.train(identity, save),
            receipt,
            kept,
            needs=WEIGHTS if save else None,
        )
        receipt.series, receipt.validation = identity.series, result["metrics"].get(f"val_{receipt.metric}")

    def _analyse(self, receipt: Receipt, kept: JobLog) -> None:
        request, launch = self._request, self._launch
        needs_graph = request.config["analysis"].get("_needs_graph_", True)
        self._once(
            lambda fingerprint: analysis_identity(request, fingerprint if needs_graph else None, launch.output_root),
            lambda identity: self._work.analyse(identity),
            receipt,
            kept,
        )

    def _once(
        self,
        identify: Callable[[str], Identity],
        work: Callable[[Identity], None],
        receipt: Receipt,
        kept: JobLog,
        needs: str | None = None,
    ) -> tuple[Identity, Result]:
        """Does the work under the folder's lock, unless a sweep finds it stored, with the file that it `needs`."""

        def reusable(identity: Identity) -> Result | None:
            receipt.folder = identity.folder.path.relative_to(self._launch.output_root).as_posix()
            whole = needs is None or (identity.folder.path / needs).exists()
            if self._may_skip and whole and (result := identity.folder.stored()):
                receipt.status = "skipped"
                return result
            return None

        known = KnownGraph(self._request, self._launch.output_root).fingerprint() if self._may_skip else None
        if known and (result := reusable(identity := identify(known))):
            return identity, result
        receipt.folder = None
        identity = identify(self._work.graph.fingerprint)
        with identity.folder.lock():
            if result := reusable(identity):
                return identity, result
            kept.write_to(identity.folder.path / "log.txt")
            work(identity)
            receipt.status, result = "done", identity.folder.stored()
        assert result is not None
        return identity, result


def describe(error: Exception) -> str:
    if isinstance(error, GasserError):
        return str(error)
    if not isinstance(error, OSError):
        return f"{type(error).__name__}: {error}"
    place = f" ({error.filename})" if error.filename else ""
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return f"The disk is full{place}. Free some space or set output_root, then run the same command again."
    return f"{error.strerror or error}{place}. Check that output_root and data_root are folders that you can write to."
