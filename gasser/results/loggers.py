"""The options of the `logger` group: experiment trackers that get a job's config, curves and summary."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from gasser import checks
from gasser.results.run_info import RunInfo
from gasser.results.wandb_run import WandbRun


@dataclass(frozen=True)
class Run:
    """The callbacks of an open tracker run. By default they do nothing."""

    log_epoch: Callable[[dict[str, float]], None] = lambda row: None
    log_summary: Callable[[dict[str, Any]], None] = lambda summary: None


class NoLogger:
    @contextmanager
    def run(self, info: RunInfo) -> Iterator[Run]:
        yield Run()


@dataclass(kw_only=True)
class WandbLogger:
    """Logs to W&B. It never prompts or fails a job. A setting left at None comes from W&B's environment variable."""

    project: str | None = None
    entity: str | None = None
    mode: str = "auto"
    name: str | None = None
    group: str | None = None
    tags: Sequence[str] | None = None

    def __post_init__(self) -> None:
        checks.choice("mode", self.mode, ("auto", "online", "offline", "disabled"))
        tags = () if self.tags is None else self.tags
        if not checks.is_list(tags) or not all(0 < len(str(tag)) <= 64 for tag in tags):
            raise checks.refuse("tags", tags, "a list of words of at most 64 characters")
        if self.project is not None:
            project = str(self.project)
            if not 0 < len(project) <= 128 or set(project) & set("/\\#?%:"):
                raise checks.refuse("project", project, "a name of at most 128 characters, with none of /\\#?%:")

    @contextmanager
    def run(self, info: RunInfo) -> Iterator[Run]:
        names = {"project": self.project, "entity": self.entity, "name": self.name, "group": self.group}
        init_arguments: dict[str, Any] = {key: str(name) for key, name in names.items() if name is not None}
        if self.tags is not None:
            init_arguments["tags"] = [str(tag) for tag in self.tags]
        mode = os.environ.get("WANDB_MODE") if self.mode == "auto" else self.mode
        if mode == "disabled":
            yield Run()
            return
        with WandbRun(info, mode or None, init_arguments).opened() as run:
            yield Run(run.log_epoch, run.log_summary)
