"""Checks a command line before any work, and turns it into a launch."""

import itertools
import math
import os
import re
import uuid
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from hydra.core.override_parser.types import Override
from hydra.errors import ConfigCompositionException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from gasser import checks
from gasser.config import composing, overrides, report_block
from gasser.config.keys import key_of, value_of
from gasser.errors import GasserError
from gasser.jobs.launch import Launch
from gasser.jobs.search import planning

_BUILT = (*composing.COMPONENTS, "logger", "analysis")
# No constructor would refuse a key that was added to these.
_CLOSED = ("presets", "report", "schedule", "search")


def plan(
    lines: list[str], multirun: bool, user_folders: Sequence[Path], program: list[str]
) -> tuple[Launch, list[str]]:
    """Also returns the overrides to hand to Hydra."""
    composing.check_user_folders(user_folders)
    if user_folders and "hydra.searchpath" in map(key_of, lines):
        raise GasserError("hydra.searchpath would replace the folders of -cd: give each folder with a -cd of its own.")
    lines = [_plain_group(line, user_folders) for line in lines]
    typed = {key_of(line): overrides.parse(line) for line in lines}
    _check_groups(typed, user_folders)

    choices = [line for line in lines if _is_group(key_of(line))]
    base = composing.composed(choices, user_folders, sweep=True)
    searching = planning.is_search(base)
    if searching:
        lines = planning.search_lines(lines)
        typed = {key_of(line): overrides.parse(line) for line in lines}
    experiment_axes = OmegaConf.select(base, "hydra.sweeper.params", default=None) or {}
    rewriting = {"framework", "augmentation"} & set(typed)
    if rewriting and "method" in experiment_axes and "method" not in typed:
        raise GasserError(
            f"{rewriting.pop()}= would rewrite every row of this experiment. Pick rows with method=, "
            f"from: {experiment_axes['method']}."
        )
    axes = {key_of(key): overrides.parse(f"{key}={value}") for key, value in experiment_axes.items()} | typed
    lines = [_checked_key(line, base, axes, user_folders) for line in lines]
    lines = [_with_experiments_prefix(line, experiment_axes) for line in lines]

    config = composing.composed(lines, user_folders, sweep=True)
    sweep = multirun or config.hydra.mode == RunMode.MULTIRUN
    if searching:
        axes |= planning.trial_axis(config)
    elif "seed" in typed and config.seeds is not None:
        raise GasserError("seed has no effect beside seeds, which lists the seeds to run: give one of the two.")
    swept = tuple(key for key, axis in axes.items() if axis.is_sweep_override())
    if swept and not sweep:
        line = axes[swept[0]].input_line
        raise GasserError(f"{line} has several values. Add -m to sweep them, or write [a,b] for a list.")
    trials = OmegaConf.select(config, "hydra.sweeper.n_trials", default=None)
    jobs = math.prod(map(overrides.size, axes.values())) if trials is None else trials
    _check_size(jobs, config)

    output_root = Path(str(config.output_root)).expanduser()
    started = f"{datetime.now():%Y-%m-%d_%H-%M-%S.%f}"[:-3]  # to the millisecond
    for user_folder in user_folders:
        program = [*program, "-cd", os.fspath(user_folder)]
    launch = Launch(
        folder=output_root / "launches" / f"{started}-{uuid.uuid4().hex[:4]}",
        output_root=output_root,
        program=tuple(program),
        user_folders=user_folders,
        sweep=sweep,
        jobs=jobs,
        seeds=_num_seeds(config),
        swept=swept,
        report=report_block.checked(config, lines, user_folders),
    )
    if searching:
        launch = replace(launch, searches=planning.describe_searches(lines, axes, launch))
    return launch, lines


def _num_seeds(config: DictConfig) -> int:
    return len(config.seeds) if config.seeds else 1


def _with_experiments_prefix(line: str, experiment_axes: Iterable[str]) -> str:
    """Hydra replaces an experiment's axis only with one that has the same + signs."""
    for axis in experiment_axes:
        if key_of(axis) == key_of(line) and not line.startswith("~"):
            return f"{axis}={value_of(line)}"
    return line


def _is_group(key: str) -> bool:
    return key in composing.GROUPS or key in ("pairing", "preset") or key.startswith("hydra/")


def _plain_group(line: str, user_folders: Sequence[Path]) -> str:
    """Accepts Hydra's idiom `+experiment=x` and a name in quotes, and spells out `glob(*)`."""
    key = key_of(line)
    if key not in composing.GROUPS or line.startswith("~"):
        return line
    line = line.lstrip("+")
    if value_of(line).startswith("glob("):
        names = overrides.parse(line).value().filter(composing.options(key, user_folders))  # type: ignore[union-attr]
        return f"{key}={','.join(names)}"
    return re.sub(r"""(['"])([\w-]+)\1""", r"\2", line)


def _check_groups(typed: dict[str, Override], user_folders: Sequence[Path]) -> None:
    for group in set(composing.GROUPS) & set(typed):
        known = composing.options(group, user_folders)
        optional = group in ("method", "analysis", "experiment")
        for name in overrides.values(typed[group]):
            if name not in known and not (optional and name == "null"):
                raise GasserError(f"There is no {group}={name}. {overrides.suggestion(name, known)}")
    for key in {"experiment", "output_root"} & set(typed):
        if typed[key].is_sweep_override():
            raise GasserError(f"{key} cannot be swept: run the command once for each.")


def _checked_key(line: str, base: DictConfig, axes: dict[str, Override], user_folders: Sequence[Path]) -> str:
    """Refuses a key that some job lacks. A key that only Hydra's defaults lack gets `++`."""
    key = key_of(line)
    if _is_group(key) or key.startswith("hydra."):
        return line
    group = key.partition(".")[0]
    if _has(base, key):
        return line
    closed = group in _CLOSED and key.split(".")[1:2] not in (["caps"], ["space"])
    if line.startswith("+") and "." in key and group in (*base, "analysis") and not closed:
        return line  # the component's constructor decides
    deciding = [name for name in dict.fromkeys(["method", "framework", group]) if name in axes and _is_group(name)]
    fixed = [f"{name}={overrides.values(axis)[0]}" for name, axis in axes.items() if _is_group(name)]
    for values in itertools.product(*(overrides.values(axes[name]) for name in deciding)):
        chosen = [f"{name}={value}" for name, value in zip(deciding, values, strict=True)]
        config = composing.composed([*fixed, *chosen], user_folders) if deciding else base
        if not _has(config, key) and not _may_take(config, key):
            raise _unknown_key(key, config)
    return "++" + line.lstrip("+")


def _may_take(config: DictConfig, key: str) -> bool:
    """A user's YAML file need not list every argument of its class, so there too the constructor decides."""
    group = key.partition(".")[0]
    if group not in _BUILT or group not in config or key.count(".") != 1:
        return key.startswith("encoder.arguments.")
    return config.hydra.runtime.choices[group] not in composing.options(group)


def _has(config: DictConfig, key: str) -> bool:
    parent, _, name = key.rpartition(".")
    node = OmegaConf.select(config, parent) if parent else config
    return isinstance(node, DictConfig) and name in list(node.keys())


def _unknown_key(key: str, config: DictConfig) -> GasserError:
    parent, _, name = key.rpartition(".")
    node = OmegaConf.select(config, parent) if parent else config
    if not isinstance(node, DictConfig):
        parent = ""
        name = key.partition(".")[0]
        node = config
    known = {str(sibling) for sibling in node if not str(sibling).startswith("_")}
    if not parent:
        known.update(composing.GROUPS)
    choice = config.hydra.runtime.choices.get(parent)
    where = f" with {parent}={choice}" if choice else ""
    return GasserError(f"There is no key {key}{where}. {overrides.suggestion(name, known - {'hydra'})}")


def _check_size(jobs: int, config: DictConfig) -> None:
    checks.whole("max_jobs", config.max_jobs)
    if config.seeds is not None:
        checks.indexes("seeds", config.seeds)
    checks.whole("The sweep's number of jobs", jobs)
    total = jobs * _num_seeds(config)
    if total > config.max_jobs:
        raise GasserError(
            f"This sweep has {total:,} jobs, over the limit of {config.max_jobs:,}. Narrow it, sample the "
            f"space with experiment=search, or lift the limit with max_jobs={total}."
        )


def from_hydra(error: Exception) -> GasserError:
    """Hydra's message, without its advice to add a key that nothing would read."""
    found = re.match(r"Could not override '(.+?)'", str(error))
    if found and isinstance(error, ConfigCompositionException):
        return GasserError(
            f"Some job of this sweep has no key {found[1]}. Sweep only the options that have it, or leave it out."
        )
    message = str(error).partition("Config search path")[0]
    lines = [line.strip() for line in message.splitlines() if line.strip()]
    return GasserError(" ".join(lines[:12]))
