"""Where a job's config, curves and summary go, beside its folder."""

import logging
import os
import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gasser import checks
from gasser.errors import GasserError

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RunInfo:
    name: str
    group: str | None
    config: dict[str, Any]
    folder: Path
    output_root: Path


@dataclass(frozen=True)
class Run:
    log_epoch: Callable[[dict[str, float]], None] = lambda row: None
    log_summary: Callable[[dict[str, Any]], None] = lambda summary: None


class NoLogger:
    @contextmanager
    def run(self, info: RunInfo) -> Iterator[Run]:
        yield Run()


@dataclass(kw_only=True)
class WandbLogger:
    """Never prompts: with no key it runs offline."""

    project: str = "gasser"
    entity: str | None = None
    mode: str = "auto"
    group: str | None = None
    tags: Sequence[str] = ()

    def __post_init__(self) -> None:
        checks.choice("mode", self.mode, ("auto", "online", "offline", "disabled"))
        if not checks.is_list(self.tags) or not all(0 < len(str(tag)) <= 64 for tag in self.tags):
            raise checks.refuse("tags", self.tags, "a list of words of at most 64 characters")

    @contextmanager
    def run(self, info: RunInfo) -> Iterator[Run]:
        mode = os.environ.get("WANDB_MODE", "auto") if self.mode == "auto" else self.mode
        if mode == "disabled":
            yield Run()
            return
        # W&B's service would otherwise write its own logs to the user's home.
        os.environ.setdefault("WANDB_CACHE_DIR", str(info.output_root.resolve() / ".wandb"))
        os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
        os.environ.setdefault("WANDB_SILENT", "true")
        import wandb  # seconds to import

        try:
            with wandb.init(
                project=str(self.project),
                entity=self.entity,
                name=info.name,
                group=info.group if self.group is None else str(self.group),
                tags=[str(tag) for tag in self.tags],
                config=info.config,
                dir=info.folder,
                mode=(mode := self._usable(mode, wandb)),  # type: ignore[arg-type]
                reinit="finish_previous",
                settings=wandb.Settings(console="off", disable_git=True, x_disable_meta=mode == "offline"),
            ) as run:
                if run.offline:
                    folder = shlex.quote(str(info.folder / "wandb" / Path(run.dir).parent.name))
                    log.info("W&B is offline. To upload this run: wandb sync %s", folder)
                else:
                    log.info("W&B: %s", run.url)
                yield Run(run.log, run.summary.update)
        except wandb.Error as error:
            raise GasserError(f"W&B failed: {error} Use logger.mode=offline or logger=none.") from error

    @staticmethod
    def _usable(mode: str, wandb: Any) -> str:
        if mode == "offline":
            return mode
        if wandb.login(prompt=False, verify=False):
            return "online"
        if mode != "auto":
            log.warning("W&B has no key, so this run stays offline. Run `wandb login` to go online.")
        return "offline"
