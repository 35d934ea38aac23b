"""Checks a command line before any work, and turns it into a launch.

An override is a string such as `seed=0,1`. Overrides come from the command line, and from an experiment's file.
Throughout, `base` is the config with the command's choices of groups but none of its values. A swept group, as in
`method=dgi,grace`, keeps its default there.
"""

import itertools
import math
import os
import re
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

from hydra.core.override_parser.types import Override
from omegaconf import DictConfig, OmegaConf

from gasser import checks
from gasser.config import composing, nested, report_parsing
from gasser.config.composer import Composed, Composer
from gasser.config.job import is_search
from gasser.config.keys import group_of, is_within, key_of, value_of
from gasser.config.overrides import num_values, override_values, parse_override, suggestion
from gasser.errors import GasserError
from gasser.jobs.identity import Identities
from gasser.jobs.launch import Launch
from gasser.jobs.search import planning

_GROUPS_WITH_CLASS = (*composing.COMPONENTS, "logger", "analysis")
_OPTIONAL_GROUPS = ("method", "analysis", "experiment", "pairing", "preset")
# `+key=value` may not add a key to these blocks, since no constructor would catch a misspelt one.
_CLOSED_BLOCKS = ("presets", "report", "schedule", "search")

ParsedOverrides = dict[str, Override]  # by key


def plan(
    overrides: list[str], multirun: bool, user_folders: Sequence[Path], program: list[str]
) -> tuple[Launch, list[str]]:
    """Returns the launch, and the command's overrides in the form that Hydra takes."""
    composing.check_user_folders(user_folders)
    composer = Composer(user_folders)
    experiment_overrides, cli_overrides = _checked_overrides(overrides, composer)
    parsed = _parse_by_key([*experiment_overrides, *cli_overrides])
    composed = composer.compose([str(override.input_line) for override in parsed.values()])
    config = composed.dict_config
    is_sweep = multirun or str(composed.hydra.get("mode")).upper().endswith("MULTIRUN")

    if is_search(composed.config):
        planning.check_budget(config)
    elif "seed" in map(key_of, cli_overrides) and config.seeds is not None:
        raise GasserError("seed has no effect beside seeds, which lists the seeds to run: give one of the two.")
    if not is_sweep:
        _check_nothing_is_swept(parsed)
    _check_num_jobs(parsed, config)

    output_root = Path(str(config.output_root)).expanduser()
    launch = Launch(
        folder=_new_launch_folder(output_root),
        output_root=output_root,
        program=_with_folder_flags(program, user_folders),
        composer=composer,
        identities=Identities(output_root),
        axes=_sweep_axes(parsed, is_sweep),
        is_sweep=is_sweep,
        num_seeds=_num_seeds(config),
        swept_keys=tuple(key for key, override in parsed.items() if override.is_sweep_override()),
        report=report_parsing.from_config(config, experiment_overrides, cli_overrides, user_folders),
        uses_launcher=_needs_launcher(composed, cli_overrides),
        max_hydra_tasks=config.max_tasks,
    )
    _check_hydra_settings(composed)
    _check_option_combinations(launch, cli_overrides)
    if is_search(composed.config):
        searches = planning.checked_searches(launch)
        launch = replace(launch, search_description=planning.describe_searches(searches, launch))
    return launch, cli_overrides


def _new_launch_folder(output_root: Path) -> Path:
    started = f"{datetime.now():%Y-%m-%d_%H-%M-%S.%f}"[:-3]  # to the millisecond
    return output_root / "launches" / f"{started}-{uuid.uuid4().hex[:4]}"


def _with_folder_flags(program: list[str], user_folders: Sequence[Path]) -> tuple[str, ...]:
    words = list(program)
    for folder in user_folders:
        words += ["-cd", os.fspath(folder)]  # short for Hydra's --config-dir
    return tuple(words)


def _checked_overrides(raw_overrides: list[str], composer: Composer) -> tuple[list[str], list[str]]:
    """Returns the experiment's overrides and the command's, checked and rewritten so that every job accepts them."""
    cli_overrides = _checked_groups(raw_overrides, composer.user_folders)
    base = composer.compose([override for override in cli_overrides if _is_group(key_of(override))])
    if is_search(base.config):
        cli_overrides = planning.sweeps_to_search_space(cli_overrides)

    # First pass: the experiment's sweep tells which options the jobs will have, and so which keys exist.
    preliminary_overrides = _experiment_overrides(base, composer.user_folders)
    _check_methods_not_overridden(preliminary_overrides, cli_overrides)
    parsed = _parse_by_key([*preliminary_overrides, *cli_overrides])
    cli_overrides = [_checked_override(override, base, parsed, composer) for override in cli_overrides]

    # Second pass: the experiment is read again, since its interpolations may refer to keys that the command line sets.
    experiment_overrides = _experiment_overrides(composer.compose(cli_overrides), composer.user_folders)
    experiment_overrides = [_checked_override(override, base, parsed, composer) for override in experiment_overrides]
    return experiment_overrides, cli_overrides


def _parse_by_key(overrides: list[str]) -> ParsedOverrides:
    """If a key comes twice, it keeps its first position and its last value."""
    return {key_of(override): parse_override(override) for override in overrides}


def _experiment_overrides(composed: Composed, user_folders: Sequence[Path]) -> list[str]:
    """The experiment's `hydra.sweeper.params`, as overrides."""
    if "sweeper" not in composed.hydra:
        return []
    overrides = []
    try:
        for key, value in (composed.dict_config.hydra.sweeper.get("params") or {}).items():
            if OmegaConf.is_config(value):
                raise GasserError(f'{key} must be a text: "a,b" to sweep two values, or "[a,b]" for one list.')
            overrides.append(f"{key}={'null' if value is None else value}")
        overrides = _checked_groups(overrides, user_folders)
    except GasserError as error:
        raise GasserError(f"experiment/{composed.choices['experiment']}.yaml, in params: {error}") from error
    if not is_search(composed.config):
        return overrides
    # The sweep over trials stays a sweep. It comes first, so that all searches run trial 0 before any runs trial 1.
    trial_sweep = [override for override in overrides if key_of(override) == planning.TRIAL_KEY]
    others = [override for override in overrides if key_of(override) != planning.TRIAL_KEY]
    return trial_sweep + planning.sweeps_to_search_space(others)


def _check_methods_not_overridden(experiment_overrides: list[str], cli_overrides: list[str]) -> None:
    """Refuses `framework=` or `augmentation=` with an experiment that sweeps methods: it would change them all."""
    cli_keys = set(map(key_of, cli_overrides))
    method_groups = sorted({"framework", "augmentation"} & cli_keys)
    for override in experiment_overrides:
        if key_of(override) == "method" and method_groups and "method" not in cli_keys:
            raise GasserError(
                f"{method_groups[0]}= would rewrite every row of this experiment. Pick rows with method=, "
                f"from: {value_of(override)}."
            )


def _sweep_axes(parsed: ParsedOverrides, is_sweep: bool) -> list[list[str]]:
    """One list for each key, such as ["seed=0", "seed=1"]. In a sweep, values are formatted as Hydra formats them."""
    axes = []
    for key, override in parsed.items():
        is_hydra_key = group_of(key) == "hydra"
        if override.is_sweep_override() and (is_hydra_key or not override.is_discrete_sweep()):
            raise GasserError(
                f"{override.input_line} cannot be swept. experiment=search draws settings from an interval."
            )
        if is_hydra_key:
            continue
        if is_sweep and not override.is_delete():
            values = override_values(override, limit=None)
            axes.append([f"{override.get_key_element()}={value}" for value in values])
        else:
            axes.append([str(override.input_line)])
    return axes


def _check_hydra_settings(composed: Composed) -> None:
    if composed.choices["hydra/sweeper"] != "basic":
        raise GasserError("hydra/sweeper cannot be changed: experiment=search runs Optuna under any launcher.")
    if "searchpath" in composed.hydra:
        raise GasserError("hydra.searchpath is not read: give each folder with a -cd of its own.")


def _needs_launcher(composed: Composed, cli_overrides: list[str]) -> bool:
    """Whether the command or its files configure Hydra beyond the sweep's parameters, such as by a launcher."""
    settings = [key for key in nested.flattened(composed.hydra) if not key.startswith(("mode", "sweeper.params"))]
    hydra_choices = [override for override in cli_overrides if key_of(override).startswith("hydra/")]
    return bool(settings or hydra_choices or composed.choices["hydra/launcher"] != "basic")


def _check_option_combinations(launch: Launch, cli_overrides: list[str]) -> None:
    """Composes each combination of options, so that a faulty file stops the sweep at its start.

    Also refuses to sweep a key that no job uses. An option's file lists its unused keys under `_ignored_`.
    """
    # Each group takes all its options, and any other key only its first value.
    axes = [axis if _is_group(key_of(axis[0])) else axis[:1] for axis in launch.axes]
    always_ignored = set(launch.swept_keys) & set(map(key_of, cli_overrides))
    for combination in itertools.product(*axes):
        config = launch.composer.compose(combination).config
        always_ignored = {key for key in always_ignored if _is_ignored(key, config)}
    if always_ignored:
        key = sorted(always_ignored)[0]
        raise GasserError(f"{key} has no effect on any job of this sweep: choose another {group_of(key)}=.")


def _is_ignored(key: str, config: nested.Config) -> bool:
    name = key.partition(".")[2]
    return name in nested.select(config, f"{group_of(key)}._ignored_", ())


def _num_seeds(config: DictConfig) -> int:
    return len(config.seeds) if config.seeds else 1


def _is_group(key: str) -> bool:
    return key in composing.GROUPS or _is_optional_group(key)


def _is_optional_group(key: str) -> bool:
    return key in _OPTIONAL_GROUPS or key.startswith("hydra/")


def _normalised_group_override(override: str, user_folders: Sequence[Path]) -> str:
    """Turns `+experiment=x` into `experiment=x`, expands `glob(*)`, and removes the quotes around an option."""
    key = key_of(override)
    if key not in composing.GROUPS or override.startswith("~"):
        return override
    override = override.lstrip("+")
    if value_of(override).startswith("glob("):
        glob: Any = parse_override(override).value()
        return f"{key}={','.join(glob.filter(composing.options(key, user_folders)))}"
    return re.sub(r"""(['"])([\w-]+)\1""", r"\2", override)


def _checked_groups(overrides: list[str], user_folders: Sequence[Path]) -> list[str]:
    """Normalises the choices of groups. Refuses an unknown option, and a key that cannot be swept or deleted."""
    overrides = [_normalised_group_override(override, user_folders) for override in overrides]
    parsed = _parse_by_key(overrides)
    for group in set(composing.GROUPS) & set(parsed):
        options = composing.options(group, user_folders)
        for name in override_values(parsed[group]):
            is_unset = name == "null" and _is_optional_group(group)
            if name not in options and not is_unset:
                raise GasserError(f"There is no {group}={name}. {suggestion(name, options)}")
    for key, override in parsed.items():
        if override.is_sweep_override() and key in ("experiment", "output_root"):
            raise GasserError(f"{key} cannot be swept: run the command once for each.")
        if override.is_sweep_override() and key == "seeds":
            raise GasserError("seeds cannot be swept: write seed=0,1 for a job each, or seeds=[0,1] for their mean.")
        if override.is_delete() and "." not in key and not _is_optional_group(key):
            raise GasserError(f"Every job needs {key}: give it a value in place of ~{key}.")
    return overrides


def _checked_override(override: str, base: Composed, parsed: ParsedOverrides, composer: Composer) -> str:
    """Returns the override in a form that Hydra accepts. Refuses it if some job lacks its key.

    If every job has the key but `base` does not, the override gets `++`, which sets a key even if it is new. So with
    `method=grace,gca`, `framework.tau=0.5` becomes `++framework.tau=0.5`.
    """
    key = key_of(override)
    group = key.partition(".")[0]
    if _is_group(key) or group == "hydra" or nested.has(base.config, key):
        return override
    if override.startswith("+") and _can_be_added(key, base):
        return override
    for composed in _configs_that_may_differ_in(group, base, parsed, composer):
        if not nested.has(composed.config, key) and not _is_checked_by_constructor(composed, key, composer):
            raise _unknown_key_error(key, composed)
    return "++" + override.lstrip("+")


def _can_be_added(key: str, base: Composed) -> bool:
    """Whether `+key=value` may add this key, which is then checked by the code that reads it."""
    group, _, name = key.partition(".")
    is_known_block = group in base.config or group == "analysis"
    if not name or not is_known_block:
        return False
    return group not in _CLOSED_BLOCKS or is_within(key, "schedule.caps") or is_within(key, "search.space")


def _configs_that_may_differ_in(
    group: str, base: Composed, parsed: ParsedOverrides, composer: Composer
) -> Iterator[Composed]:
    """Yields a config for each combination of the options that decide which keys the group has."""
    deciding_groups = [name for name in parsed if name in ("method", "framework", group) and _is_group(name)]
    if not deciding_groups:
        yield base
        return
    axes = []
    for name, override in parsed.items():
        if name in deciding_groups:
            axes.append([f"{name}={option}" for option in override_values(override)])
        elif name in composing.GROUPS:
            axes.append([f"{name}={override_values(override)[0]}"])  # any option will do
    for combination in itertools.product(*axes):
        yield composer.compose(combination)


def _is_checked_by_constructor(composed: Composed, key: str, composer: Composer) -> bool:
    """Whether the key is left for a constructor to check: a user's YAML file need not list every argument."""
    group = key.partition(".")[0]
    if key.startswith("encoder.arguments."):
        return True
    is_argument = group in _GROUPS_WITH_CLASS and group in composed.config and key.count(".") == 1
    return is_argument and not composer.is_builtin(group, composed.choices[group])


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
    return GasserError(f"There is no key {key}{where}. {suggestion(name, valid_keys)}")


def _check_nothing_is_swept(parsed: ParsedOverrides) -> None:
    for override in parsed.values():
        if override.is_sweep_override():
            raise GasserError(
                f"{override.input_line} has several values. Add -m to sweep them, or write [a,b] for a list."
            )


def _check_num_jobs(parsed: ParsedOverrides, config: DictConfig) -> None:
    num_settings = math.prod(map(num_values, parsed.values()))
    checks.whole("max_jobs", config.max_jobs)
    checks.whole("max_tasks", config.max_tasks)
    if config.seeds is not None:
        checks.indexes("seeds", config.seeds)
    if num_settings == 0:
        raise GasserError("This sweep has no jobs: give each swept key at least one value, as in seed=range(0,3).")
    total = num_settings * _num_seeds(config)
    if total > config.max_jobs:
        raise GasserError(
            f"This sweep has {total:,} jobs, over the limit of {config.max_jobs:,}. Narrow it, sample the "
            f"space with experiment=search, or lift the limit with max_jobs={total}."
        )
