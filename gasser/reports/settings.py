"""A run's settings as text, so that `1e-3` from a command line equals `0.001` from a result."""

import re
import shlex
from functools import lru_cache
from typing import Any

import pandas as pd

from gasser.config.keys import PROBLEM_GROUPS, group_of, key_of, value_of

# The column `own_files` says whether the user's modules and config files have been edited since a run.
CURRENT, EDITED = "current", "edited"

# A report shows these in its own way: as the spread, by a mark, or in a graph's name.
_NOT_CHANGES = {
    *("seed", "device", "threads", "cuda_graphs", "experiment", "schedule"),
    *("dataset", "dataset.path", "dataset.name", "dataset._target_"),
}
_NUMBER = re.compile(r"-?\d*\.?\d+(e[+-]?\d+)?")


def is_problem(key: str) -> bool:
    """Whether the key says what is to be solved. Scores compete only where all such keys are equal."""
    return group_of(key) in PROBLEM_GROUPS


def text_of(value: Any) -> str:
    """A value as the command line writes it, or "" for a setting that a run lacks."""
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}:{text_of(inner)}" for key, inner in value.items()) + "}"
    if isinstance(value, list):
        return f"[{','.join(map(text_of, value))}]"
    if pd.isna(value) or value == "null":
        return ""
    text = str(value)
    if text in ("True", "False"):
        return text.lower()
    return f"{float(text):.8g}" if is_number(text) else text


def is_number(text: str) -> bool:
    return _NUMBER.fullmatch(text) is not None


@lru_cache(maxsize=100_000)
def typed(overrides: str) -> dict[str, str]:
    """Parses the column `overrides` into keys and their values."""
    return {key_of(line): text_of(value_of(line)) for line in shlex.split(overrides)}


def changes(runs: pd.DataFrame) -> pd.DataFrame:
    """A column for each key that a command or a sweep set. It is NaN for the runs that left the key alone."""
    settings = pd.DataFrame(list(map(typed, runs["overrides"])), index=runs.index, dtype=object)
    return settings.drop(columns=list(_NOT_CHANGES), errors="ignore")


def setting(runs: pd.DataFrame, key: str) -> pd.Series:
    """The value that each run had, however it was set."""
    if key == "dataset":
        return runs["graph"]
    if key == "method":
        return runs["method_file"].where(runs["method_file"] != "", runs["framework"] + "+" + runs["augmentation"])
    if key not in runs:
        return pd.Series("", index=runs.index)
    return runs[key].map(text_of).astype(str)


def having(runs: pd.DataFrame, key: str, values: list[Any]) -> pd.Series:
    wanted = list(map(text_of, values))
    matches = setting(runs, key).isin(wanted)
    return matches | runs["dataset"].isin(wanted) if key == "dataset" else matches
