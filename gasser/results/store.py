"""The folders that jobs leave below the output root. Imports nothing heavy."""

import re
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock

from gasser.errors import GasserError
from gasser.results import migration
from gasser.support.files import read_json, write_json

FORMAT = 3  # the version of the stored files' layout
# A job's id includes this number, and a hash of the modules that the job runs.
# Increment it when results change through code outside those modules, so that stored jobs run again.
REVISION = 1

RESULT = "result.json"
ANALYSIS = "analysis.json"
WEIGHTS = "weights.safetensors"
EMBEDDINGS = "embeddings.npy"
_MAX_NAME_LENGTH = 120

Result = dict[str, Any]


class _DamagedResultError(GasserError):
    pass


@dataclass(frozen=True)
class JobFolder:
    """A job's folder. Its record (result.json) is written last and atomically, so a folder that has one is complete."""

    path: Path
    record_name: str = RESULT

    @classmethod
    def named(cls, root: Path, name_parts: list[str], job_id: str, record_name: str = RESULT) -> "JobFolder":
        name = re.sub(r"[^\w.-]", "_", "-".join(name_parts))[:_MAX_NAME_LENGTH]
        parent = "jobs" if record_name == RESULT else "analyses"
        return cls(root / parent / f"{name}-{job_id}", record_name)

    def lock(self) -> FileLock:
        self.path.mkdir(parents=True, exist_ok=True)
        return FileLock(self.path / ".lock")

    def load(self) -> Result | None:
        """The folder's result, or None if it is missing or damaged. A later release's result raises an error."""
        try:
            return read_result(self.path / self.record_name)
        except (FileNotFoundError, _DamagedResultError):
            return None

    def save(self, result: Result) -> None:
        write_json(self.path / self.record_name, {"format": FORMAT, **result})
        shutil.rmtree(self.path / "checkpoint", ignore_errors=True)
        for partial_file in self.path.glob(".*.part"):  # left by a write that was killed
            partial_file.unlink()


def read_result(path: Path) -> Result:
    try:
        result = read_json(path)
        version = int(result["format"])
    except (ValueError, KeyError, TypeError) as error:
        message = f"{path} is not a result that gasser wrote: delete it, or run its job again."
        raise _DamagedResultError(message) from error
    if version > FORMAT:
        raise GasserError(f"{path} has format {version}, from a later release: upgrade gasser to read it.")
    return migration.upgrade_result(result)


def folds_to_report(result: Result) -> int | None:
    """The number of cross-validation folds, or None if there is none to report."""
    is_graph_set = "graphs" in result["graph"]
    if is_graph_set:
        return None  # cross-validation is the default for a set of graphs, so it needs no mention
    if result["graph"].get("own_splits"):
        return None  # the splits that come with a graph are used instead of folds
    folds = result["settings"]["dataset"].get("folds")
    was_cross_validated = folds == len(result["splits"])  # a task such as links ignores `dataset.folds`
    return folds if was_cross_validated else None
