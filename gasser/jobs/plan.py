"""Checks a command line before any work, and turns it into a launch.

A `line` is one override as text, such as `seed=0,1`. An `axis` is a parsed override, which may sweep several values.
"""

import itertools
import math
import os
import re
import uuid
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from hydra.core.override_parser.types import Override
from omegaconf import DictConfig, OmegaConf

from gasser import checks
from gasser.config import composing, nested, overrides, report_block
from gasser.config.composer import Composed, Composer
from gasser.config.keys import group_of, key_of, value_of
from gasser.errors import GasserError
from gasser.jobs.identity import Identities
from gasser.jobs.launch import Launch
from gasser.jobs.search import planning

_GROUPS_WITH_CLASS = (*composing.COMPONENTS, "logger", "analysis")
_OPTIONAL_GROUPS = ("method", "analysis", "experiment", "pairing", "preset", "hydra/")
# `+key=value` may not add a key to these blocks, since no constructor would catch a misspelt one.
_CLOSED_BLOCKS = ("presets", "report", "schedule", "search")


def plan(
    lines: list[str], multirun: bool, user_folders: Sequence[Path], program: list[str]
) -> tuple[Launch, list[str]]:
    """Returns the launch, and the command's overrides in the form that Hydra takes."""
    composing.check_user_folders(user_folders)
    composer = Composer(user_folders)
    lines = _checked_groups(lines, user_folders)

    # `base` has the command's choices of groups, but none of its values.
    base = composer.compose([line for line in lines if _is_group(key_of(line))])
    is_search = planning.is_search(base.config)
    if is_search:
        lines = planning.search_lines(lines)
    experiment_lines, lines = _checked_lines(lines, base, composer, user_folders)
    axes = _parse_axes([*experiment_lines, *lines])
    composed = composer.compose([str(axis.input_line) for axis in axes.values()])
    config = composed.dict_config
    if is_search:
        planning.check_budget(config)
    elif "seed" in map(key_of, lines) and config.seeds is not None:
        raise GasserError("seed has no effect beside seeds, which lists the seeds to run: give one of the two.")
    is_sweep = multirun or str(composed.hydra.get("mode")).upper().endswith("MULTIRUN")
    swept_keys = tuple(key for key, axis in axes.items() if axis.is_sweep_override())
    if swept_keys and not is_sweep:
        line = axes[swept_keys[0]].input_line
        raise GasserError(f"{line} has several values. Add -m to sweep them, or write [a,b] for a list.")
    _check_max_jobs(math.prod(map(overrides.size, axes.values())), config)

    output_root = Path(str(config.output_root)).expanduser()
    started = f"{datetime.now():%Y-%m-%d_%H-%M-%S.%f}"[:-3]  # to the millisecond
    for user_folder in user_folders:
        program = [*program, "-cd", os.fspath(user_folder)]
    launch = Launch(
        folder=output_root / "launches" / f"{started}-{uuid.uuid4().hex[:4]}",
        output_root=output_root,
        program=tuple(program),
        composer=composer,
        identities=Identities(output_root),
        axes=_expand_axes(axes, is_sweep),
        sweep=is_sweep,
        seeds=_num_seeds(config),
        swept=swept_keys,
        report=report_block.checked(config, experiment_lines, lines, user_folders),
        max_tasks=config.max_tasks if _needs_launcher(composed, lines) else None,
    )
    _check_choices(launch, swept_by_command=set(swept_keys) & set(map(key_of, lines)))
    if is_search:
        launch = replace(launch, search_description=planning.describe_searches(launch))
    return launch, lines


def _checked_lines(
    lines: list[str], base: Composed, composer: Composer, user_folders: Sequence[Path]
) -> tuple[list[str], list[str]]:
    """The experiment's overrides and the command's, once every job is known to have each of their keys."""
    experiment_lines = _experiment_lines(base, user_folders)
    _check_methods_not_overridden(experiment_lines, lines)
    axes = _parse_axes([*experiment_lines, *lines])
    lines = [_checked_key(line, base, axes, composer) for line in lines]
    # The experiment is read again, since its interpolations may refer to keys that the command line sets.
    experiment_lines = _experiment_lines(composer.compose(lines), user_folders)
    return [_checked_key(line, base, axes, composer) for line in experiment_lines], lines


def _parse_axes(lines: list[str]) -> dict[str, Override]:
    """If a key comes twice, it keeps its first position and its last value."""
    return {key_of(line): overrides.parse(line) for line in lines}


def _experiment_lines(composed: Composed, user_folders: Sequence[Path]) -> list[str]:
    """The experiment's `hydra.sweeper.params`, as overrides."""
    if "sweeper" not in composed.hydra:
        return []
    lines = []
    try:
        for key, value in (composed.dict_config.hydra.sweeper.get("params") or {}).items():
            if OmegaConf.is_config(value):
                raise GasserError(f'{key} must be a text: "a,b" to sweep two values, or "[a,b]" for one list.')
            lines.append(f"{key}={'null' if value is None else value}")
        lines = _checked_groups(lines, user_folders)
    except GasserError as error:
        raise GasserError(f"experiment/{composed.choices['experiment']}.yaml, in params: {error}") from error
    if not planning.is_search(composed.config):
        return lines
    trial_lines = [line for line in lines if key_of(line) == planning.TRIAL]
    return trial_lines + planning.search_lines([line for line in lines if line not in trial_lines])


def _check_methods_not_overridden(experiment_lines: list[str], lines: list[str]) -> None:
    """Refuses `framework=` or `augmentation=` with an experiment that sweeps methods, since all would get it."""
    command_keys = set(map(key_of, lines))
    method_groups = {"framework", "augmentation"} & command_keys
    for line in experiment_lines:
        if key_of(line) == "method" and method_groups and "method" not in command_keys:
            raise GasserError(
                f"{min(method_groups)}= would rewrite every row of this experiment. Pick rows with method=, "
                f"from: {value_of(line)}."
            )


def _expand_axes(axes: dict[str, Override], is_sweep: bool) -> list[list[str]]:
    """For each key, an override for each of its values. In a sweep, values are formatted as Hydra formats them."""
    expanded = []
    for key, axis in axes.items():
        if axis.is_sweep_override() and (group_of(key) == "hydra" or not axis.is_discrete_sweep()):
            raise GasserError(f"{axis.input_line} cannot be swept. experiment=search draws settings from an interval.")
        if group_of(key) == "hydra":
            continue
        if is_sweep and not axis.is_delete():
            values = overrides.values(axis, limit=None)
            expanded.append([f"{axis.get_key_element()}={value}" for value in values])
        else:
            expanded.append([str(axis.input_line)])
    return expanded


def _needs_launcher(composed: Composed, lines: list[str]) -> bool:
    """Whether the command or its files configure Hydra beyond the sweep's parameters, such as by a launcher."""
    if composed.choices["hydra/sweeper"] != "basic":
        raise GasserError("hydra/sweeper cannot be changed: experiment=search runs Optuna under any launcher.")
    if "searchpath" in composed.hydra:
        raise GasserError("hydra.searchpath is not read: give each folder with a -cd of its own.")
    settings = [key for key in nested.flattened(composed.hydra) if not key.startswith(("mode", "sweeper.params"))]
    hydra_choices = [line for line in lines if key_of(line).startswith("hydra/")]
    return bool(settings or hydra_choices or composed.choices["hydra/launcher"] != "basic")


def _check_choices(launch: Launch, swept_by_command: set[str]) -> None:
    """Composes each combination of options, so that a faulty file stops the sweep at its start.

    A swept key that every combination ignores is refused too.
    """
    # Each group takes all its options, and any other key only its first value.
    lines_by_axis = [lines if _is_group(key_of(lines[0])) else lines[:1] for lines in launch.axes]
    always_ignored = set(swept_by_command)
    for lines in itertools.product(*lines_by_axis):
        config = launch.composer.compose(lines).config
        for key in swept_by_command:
            ignored_names = nested.select(config, f"{group_of(key)}._ignored_", ())
            name = key.partition(".")[2]
            if name not in ignored_names:
                always_ignored.discard(key)
    if always_ignored:
        key = min(always_ignored)
        raise GasserError(f"{key} has no effect on any job of this sweep: choose another {group_of(key)}=.")


def _num_seeds(config: DictConfig) -> int:
    return len(config.seeds) if config.seeds else 1


def _is_group(key: str) -> bool:
    return key in composing.GROUPS or key in ("pairing", "preset") or key.startswith("hydra/")


def _normalised_group_override(line: str, user_folders: Sequence[Path]) -> str:
    """Turns `+experiment=x` into `experiment=x`, expands `glob(*)`, and removes the quotes around an option."""
    key = key_of(line)
    if key not in composing.GROUPS or line.startswith("~"):
        return line
    line = line.lstrip("+")
    if value_of(line).startswith("glob("):
        names = overrides.parse(line).value().filter(composing.options(key, user_folders))  # type: ignore[union-attr]
        return f"{key}={','.join(names)}"
    return re.sub(r"""(['"])([\w-]+)\1""", r"\2", line)


def _checked_groups(lines: list[str], user_folders: Sequence[Path]) -> list[str]:
    lines = [_normalised_group_override(line, user_folders) for line in lines]
    axes = _parse_axes(lines)
    for group in set(composing.GROUPS) & set(axes):
        options = composing.options(group, user_folders)
        for name in overrides.values(axes[group]):
            if name not in options and not (group in _OPTIONAL_GROUPS and name == "null"):
                raise GasserError(f"There is no {group}={name}. {overrides.suggestion(name, options)}")
    for key, axis in axes.items():
        if axis.is_sweep_override() and key in ("experiment", "output_root"):
            raise GasserError(f"{key} cannot be swept: run the command once for each.")
        if axis.is_sweep_override() and key == "seeds":
            raise GasserError("seeds cannot be swept: write seed=0,1 for a job each, or seeds=[0,1] for their mean.")
        if axis.is_delete() and "." not in key and not key.startswith(_OPTIONAL_GROUPS):
            raise GasserError(f"Every job needs {key}: give it a value in place of ~{key}.")
    return lines


def _checked_key(line: str, base: Composed, axes: dict[str, Override], composer: Composer) -> str:
    """Refuses a key that some job lacks. If the jobs have the key but `base` does not, returns the line with `++`."""
    key = key_of(line)
    group = key.partition(".")[0]
    if _is_group(key) or group == "hydra" or nested.has(base.config, key):
        return line
    is_free_mapping = f"{key}.".startswith((f"{group}.caps.", f"{group}.space."))  # schedule.caps and search.space
    is_closed = group in _CLOSED_BLOCKS and not is_free_mapping
    if line.startswith("+") and "." in key and group in (*base.config, "analysis") and not is_closed:
        return line  # the component's constructor checks the key
    # Which keys a job has depends on its choices in these groups, so each combination of them is tried.
    candidates = dict.fromkeys(["method", "framework", group])
    deciding_groups = [name for name in candidates if name in axes and _is_group(name)]
    first_choices = [f"{name}={overrides.values(axis)[0]}" for name, axis in axes.items() if name in composing.GROUPS]
    for values in itertools.product(*(overrides.values(axes[name]) for name in deciding_groups)):
        combination = [f"{name}={value}" for name, value in zip(deciding_groups, values, strict=True)]
        composed = composer.compose([*first_choices, *combination]) if deciding_groups else base
        if not nested.has(composed.config, key) and not _is_checked_by_constructor(composed, key, composer):
            raise _unknown_key_error(key, composed)
    return "++" + line.lstrip("+")


def _is_checked_by_constructor(composed: Composed, key: str, composer: Composer) -> bool:
    """Whether the key is left for a constructor to check: a user's YAML file need not list every argument."""
    group = key.partition(".")[0]
    if key.startswith("encoder.arguments."):
        return True
    is_argument = group in _GROUPS_WITH_CLASS and group in composed.config and key.count(".") == 1
    return is_argument and not composer.is_shipped(group, composed.choices[group])


def _unknown_key_error(key: str, composed: Composed) -> GasserError:
    parent, _, name = key.rpartition(".")
    node = nested.select(composed.config, parent)
    if not isinstance(node, dict):
        parent = ""
        name = key.partition(".")[0]
        node = composed.config
    valid_keys = {str(sibling) for sibling in node if not str(sibling).startswith("_")}
    if not parent:
        valid_keys.update(composing.GROUPS)
    choice = composed.choices.get(parent)
    where = f" with {parent}={choice}" if choice else ""
    return GasserError(f"There is no key {key}{where}. {overrides.suggestion(name, valid_keys)}")


def _check_max_jobs(num_settings: int, config: DictConfig) -> None:
    checks.whole("max_jobs", config.max_jobs)
    checks.whole("max_tasks", config.max_tasks)
    if config.seeds is not None:
        checks.indexes("seeds", config.seeds)
    checks.whole("The sweep's number of jobs", num_settings)
    total = num_settings * _num_seeds(config)
    if total > config.max_jobs:
        raise GasserError(
            f"This sweep has {total:,} jobs, over the limit of {config.max_jobs:,}. Narrow it, sample the "
            f"space with experiment=search, or lift the limit with max_jobs={total}."
        )
