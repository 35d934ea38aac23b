"""A run's settings as text, so that `1e-3` from a command line equals `0.001` from a result."""

import re
import shlex
from functools import lru_cache
from typing import Any

import pandas as pd

from gasser.config.keys import PROBLEM_GROUPS, group_of, key_of, value_of

# The values of a run's column `own_files`: whether the user's own modules or config files changed after the run.
CURRENT, EDITED = "current", "edited"

# Overrides of these keys get no column or note of their own in a report.
_HIDDEN_KEYS = [
    "seed",  # seeds are summarised as mean ± standard deviation
    "schedule",  # a score from a shortened schedule is marked with †
    "dataset", "dataset.path", "dataset.name", "dataset._target_",  # these make up the graph's name
    "device", "threads", "cuda_graphs", "experiment",  # these only say where and how a job was launched
]  # fmt: skip
_NUMBER = re.compile(r"-?\d*\.?\d+(e[+-]?\d+)?")


def is_problem_key(key: str) -> bool:
    """Whether the key defines the problem, not the method. Scores are ranked only among runs of the same problem."""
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
def parse_overrides(overrides: str) -> dict[str, str]:
    """Parses a run's overrides, such as `seed=0 framework.lr=1e-3`, into keys and their values as text."""
    return {key_of(override): text_of(value_of(override)) for override in shlex.split(overrides)}


def override_table(runs: pd.DataFrame) -> pd.DataFrame:
    """A column for each key that a command or a sweep set, except `_HIDDEN_KEYS`. NaN means not overridden."""
    settings = pd.DataFrame(list(map(parse_overrides, runs["overrides"])), index=runs.index, dtype=object)
    return settings.drop(columns=_HIDDEN_KEYS, errors="ignore")


def setting_values(runs: pd.DataFrame, key: str) -> pd.Series:
    """Each run's value of the key as text, whether it came from an override, a preset or a default."""
    if key == "dataset":
        return runs["graph"]
    if key == "method":  # the name of the method's config file, or FRAMEWORK+AUGMENTATION if the run has none
        return runs["method_file"].where(runs["method_file"] != "", runs["framework"] + "+" + runs["augmentation"])
    if key not in runs:
        return pd.Series("", index=runs.index)
    return runs[key].map(text_of).astype(str)


def has_setting(runs: pd.DataFrame, key: str, values: list[Any]) -> pd.Series:
    """Whether each run has one of these values for the key. A dataset matches by its graph's name or its option."""
    texts = list(map(text_of, values))
    matches = setting_values(runs, key).isin(texts)
    if key == "dataset":
        matches |= runs["dataset"].isin(texts)
    return matches
