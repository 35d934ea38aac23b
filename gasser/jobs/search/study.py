"""Stores one search's trials as files below the output root. Writes are atomic, so a killed job damages none."""

import math
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import quantiles
from typing import Any

from filelock import FileLock

from gasser.errors import GasserError
from gasser.jobs.search.space import Dimension
from gasser.support.files import read_json, write_json

# A trial can be pruned only if this many earlier trials have a score at the same stage of training.
_MIN_EARLIER_TRIALS = 3


@dataclass
class Trial:
    number: int
    settings: dict[str, Any]  # the sampled hyperparameters, by dotted key
    state: str = "running"  # or finished, pruned or failed; a trial that was killed stays running
    # All scores are on validation, and negated if lower is better.
    intermediate_scores: dict[str, float] = field(default_factory=dict)  # by stage of training
    score: float | None = None  # the final score, averaged over the seeds

    @property
    def sort_key(self) -> tuple[float, float]:
        """Higher is better. Finished trials rank first, by score; others by stages reached, then by last score."""
        if self.score is not None:
            return math.inf, self.score  # as if it had passed every stage
        stage_scores = list(self.intermediate_scores.values())
        last_score = stage_scores[-1] if stage_scores else -math.inf
        return len(stage_scores), last_score


@dataclass
class Study:
    folder: Path
    label: str  # the overrides that identify it, such as dataset=cora method=grace
    dimensions: dict[str, Dimension]
    seeds: list[int]
    shortened: bool = False  # whether schedule=short has capped its epochs
    metric: str | None = None  # known once a trial has finished

    @classmethod
    def read(cls, folder: Path) -> "Study":
        stored = _read(folder / "search.json")
        dimensions = {key: Dimension(**dimension) for key, dimension in stored.pop("dimensions").items()}
        return cls(folder, dimensions=dimensions, **stored)

    def write(self) -> None:
        stored = asdict(self)
        del stored["folder"]
        write_json(self.folder / "search.json", stored)

    def lock(self, name: str) -> FileLock:
        self.folder.mkdir(parents=True, exist_ok=True)
        return FileLock(self.folder / f".{name}.lock")

    def trials(self) -> list[Trial]:
        trials = [Trial(**_read(path)) for path in self.folder.glob("trials/*.json")]
        return sorted(trials, key=lambda trial: trial.number)

    def store(self, trial: Trial) -> None:
        write_json(self.folder / "trials" / f"{trial.number:04d}.json", asdict(trial))

    def should_prune(self, trial: Trial, stage: str) -> bool:
        """Whether to prune the trial: its score is outside the best third of the earlier trials' at that stage."""
        earlier = [other for other in self.trials() if other.number < trial.number]
        earlier_scores = [other.intermediate_scores[stage] for other in earlier if stage in other.intermediate_scores]
        if len(earlier_scores) < _MIN_EARLIER_TRIALS:
            return False
        _, upper_tertile = quantiles(earlier_scores, n=3, method="inclusive")
        return trial.intermediate_scores[stage] < upper_tertile


def _read(path: Path) -> dict[str, Any]:
    try:
        return dict(read_json(path))
    except (ValueError, TypeError) as error:
        raise GasserError(f"{path} is damaged: delete it, and run the search again.") from error
