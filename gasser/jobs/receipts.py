"""A receipt records how a job was launched and how it ended. Imports nothing heavy."""

import json
import os
import platform
import sys
from collections import defaultdict
from dataclasses import dataclass, field, fields
from pathlib import Path
from statistics import fmean, stdev

from gasser.evaluation.names import signed
from gasser.results import migration
from gasser.support.files import digest

# The warning about an unused key reads KEY + NO_EFFECT + REASON. Reports find such warnings by this text.
NO_EFFECT = " has no effect: "


@dataclass
class Receipt:
    """One job of one launch. It is kept apart from the job's result, which several launches can share."""

    overrides: list[str]
    setting_index: int = 0  # which of the launch's combinations of swept values the job ran
    sweep: bool = True  # whether the launch was a sweep
    status: str = "failed"  # done, skipped, failed, or pruned by its search
    kind: str = "job"  # job or analysis
    folder: str | None = None  # below the output root
    experiment: str | None = None
    method: str | None = None
    name: str | None = None  # the method's name in tables
    control: str | None = None  # the method that it is compared with
    seed: int | None = None
    series: str | None = None  # as in result.json: the id that jobs share if they differ only in their seed
    problem: str = ""  # the graph, the attack and the task: scores of different problems are not ranked together
    metric: str = "accuracy"
    validation: float | None = None
    shortened: bool = False  # whether schedule=short capped its epochs
    tuned: bool | None = None  # whether it ran with a search's best settings; if None, reports infer it from the result
    tuned_trials: int | None = None  # that search's budget
    tuned_seeds: int | None = None  # the number of seeds in each of its trials
    inherited_from: str | None = None  # the method whose tuned settings the job took, if not its own
    configured_hyperparameters: list[str] = field(default_factory=list)  # set by a preset, a file or an override
    sources: dict[str, str] = field(default_factory=dict)  # digests of the user's modules and config files, by path
    search: str | None = None  # the folder of the search that it is a trial of, below searches/
    trial: str | None = None  # the trial's label on the console
    error: str | None = None
    warnings: list[str] = field(default_factory=list)

    @property
    def signed_score(self) -> float | None:
        """The validation score, negated if lower is better."""
        return None if self.validation is None else signed(self.metric, self.validation)

    def write(self, launch: Path) -> None:
        """Appends the receipt to this process's own file, since processes cannot safely share a file on a cluster."""
        path = launch / "receipts" / f"{digest(platform.node(), os.getpid())}.jsonl"
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a", encoding="utf-8") as file:
            file.write("\n" + json.dumps(vars(self)))  # the leading newline ends any line that a full disk cut short


def read_receipts(launch: Path) -> list[Receipt]:
    """A launch's receipts, in the order of their settings."""
    field_names = {attribute.name for attribute in fields(Receipt)}
    receipts = []
    for path in sorted(launch.glob("receipts/*.json*")):  # earlier releases wrote .json files
        for line in filter(None, migration.receipt_lines(path)):
            try:
                stored = migration.upgrade_receipt(json.loads(line))
                receipts.append(Receipt(**{name: value for name, value in stored.items() if name in field_names}))
            except (ValueError, TypeError, KeyError, AttributeError):
                print(f"Left out: a receipt in {path} is damaged. Run its command again.", file=sys.stderr)
    return sorted(receipts, key=lambda receipt: receipt.setting_index)


@dataclass
class Setting:
    """Jobs that differ only in their seed."""

    receipt: Receipt  # of the first job
    scores: dict[int | None, float] = field(default_factory=dict)  # on validation, by seed

    @property
    def mean(self) -> float:
        return fmean(self.scores.values())

    @property
    def std(self) -> float | None:
        return stdev(self.scores.values()) if len(self.scores) > 1 else None


def rank_settings(receipts: list[Receipt]) -> dict[str, list[Setting]]:
    """For each problem, its settings from the best mean validation score down.

    A setting that lacks some of the seeds comes after those that have them all.
    """
    problems: dict[str, dict[str | None, Setting]] = defaultdict(dict)
    for receipt in receipts:
        if receipt.validation is None:
            continue
        settings_by_id = problems[receipt.problem]
        setting_id = receipt.series
        setting = settings_by_id.setdefault(setting_id, Setting(receipt))
        setting.scores[receipt.seed] = receipt.validation
    return {problem: sorted(settings.values(), key=_sort_key, reverse=True) for problem, settings in problems.items()}


def _sort_key(setting: Setting) -> tuple[int, float]:
    return len(setting.scores), signed(setting.receipt.metric, setting.mean)
