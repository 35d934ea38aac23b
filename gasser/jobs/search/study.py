"""One search's trials, as files below the output root. Each is written whole, so a kill damages none."""

import math
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import quantiles
from typing import Any

from filelock import FileLock

from gasser.errors import GasserError
from gasser.jobs.search.space import Dimension
from gasser.support.files import read_json, write_json

# A trial is stopped only where this many others have been probed at the same point.
_FEWEST_RIVALS = 3


@dataclass
class Trial:
    number: int
    settings: dict[str, Any]  # those drawn, by dotted key
    state: str = "running"  # or finished, pruned or failed; a trial that was killed stays running
    probes: dict[str, float] = field(default_factory=dict)  # quick validation scores, by the point in training
    score: float | None = None  # the mean over the seeds, on validation; all scores are signed so that more is better

    @property
    def sort_key(self) -> tuple[float, float]:
        """Higher is better. Finished trials go by their score; below them, others by how far they came."""
        if self.score is not None:
            return math.inf, self.score
        last_score = next(reversed(self.probes.values()), -math.inf)
        return len(self.probes), last_score


@dataclass
class Study:
    folder: Path
    label: str  # the overrides that set it apart, such as dataset=cora method=grace
    dimensions: dict[str, Dimension]
    seeds: list[int]
    shortened: bool = False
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

    def is_weak(self, trial: Trial, point: str) -> bool:
        """Whether it is outside the best third of the earlier trials at that point in training."""
        earlier = [other for other in self.trials() if other.number < trial.number]
        rivals = [other.probes[point] for other in earlier if point in other.probes]
        if len(rivals) < _FEWEST_RIVALS:
            return False
        return trial.probes[point] < quantiles(rivals, n=3, method="inclusive")[-1]


def _read(path: Path) -> dict[str, Any]:
    try:
        return dict(read_json(path))
    except (ValueError, TypeError) as error:
        raise GasserError(f"{path} is damaged: delete it, and run the search again.") from error
