"""Checks a search's command line and its search spaces before any work, and describes what will vary."""

import itertools
from dataclasses import replace
from typing import NamedTuple

from hydra.core.override_parser.types import Quote, QuotedString
from omegaconf import DictConfig

from gasser import checks
from gasser.config import composing
from gasser.config.composer import Composer
from gasser.config.job import Job
from gasser.config.keys import TUNABLE_GROUPS, is_hyperparameter, key_of, value_of
from gasser.config.overrides import format_value, override_values, parse_override
from gasser.errors import GasserError
from gasser.jobs.launch import Launch
from gasser.jobs.search.running import label_of
from gasser.jobs.search.space import Space, is_listed_in_search_space, space_of, user_class_arguments
from gasser.support.text import counted

TRIAL_KEY = "search.trial"


class Search(NamedTuple):
    job: Job  # untuned
    space: Space  # what its trials vary


def sweeps_to_search_space(overrides: list[str]) -> list[str]:
    """Rewrites `seed=0,1` as `seeds=[0,1]`, and a swept hyperparameter as an entry of `search.space`."""
    return [_rewrite_override(override) for override in overrides]


def _rewrite_override(override: str) -> str:
    key, parsed = key_of(override), parse_override(override)
    is_swept = parsed.is_sweep_override()
    if key == TRIAL_KEY or (key == "search.trials" and is_swept):
        raise GasserError(f"{override}: all searches need the same budget. Give one value, as in search.trials=20.")
    if key == "seed":
        return f"seeds=[{','.join(override_values(parsed))}]"
    if key.startswith("search.space.") or (is_swept and is_hyperparameter(key)):
        values = value_of(override)
        if is_swept:
            values = QuotedString(values, Quote.double).with_quotes()  # so that Hydra does not sweep them itself
        return f"++search.space.{key.removeprefix('search.space.')}={values}"
    return override


def check_budget(config: DictConfig) -> None:
    checks.whole("search.trials", config.search.trials)
    checks.whole("search.seed", config.search.seed, least=0)
    checks.flag("search.prune", config.search.prune)
    if not config.train:
        raise GasserError("A search needs scores: leave out train=false.")


def checked_searches(launch: Launch) -> list[Search]:
    """The launch's searches, one for each combination of its swept keys. Refuses a space that cannot be searched."""
    # An axis lists the overrides of one key, such as ["dataset=cora", "dataset=actor"].
    axes_without_trial = [axis for axis in launch.axes if key_of(axis[0]) != TRIAL_KEY]
    searches = []
    for overrides in itertools.product(*axes_without_trial):
        job = launch.job(list(overrides))
        _check_search_block_placement(job, launch.composer)
        space = space_of(job, launch.composer)
        _check_values(job, space)
        searches.append(Search(job, space))
    _check_keys_take_effect(searches)
    return searches


def describe_searches(searches: list[Search], launch: Launch) -> str:
    """Searches that vary the same values share one paragraph."""
    labels_by_description: dict[str, list[str]] = {}
    for job, space in searches:
        labels_by_description.setdefault(_describe_space(job, space), []).append(label_of(job, launch))
    num_trials = launch.num_settings // len(searches)  # the launch sweeps `search.trial` for each search
    budget = f"{counted(num_trials, 'trial')} with {counted(launch.num_seeds, 'seed')}"
    paragraphs = [f"{counted(len(searches), 'search', 'searches')}, each of {budget}."]
    paragraphs += ["\n".join([*labels, description]) for description, labels in labels_by_description.items()]
    return "\n\n".join(paragraphs) + "\n"


def _check_keys_take_effect(searches: list[Search]) -> None:
    """Each key that the user put in `search.space` must be varied, or disabled with null or [], in some search."""
    effective_keys = set()
    for _, space in searches:
        effective_keys |= space.dimensions.keys() | space.disabled_keys
    for job, space in searches:
        for key, declaration in space.declarations.items():
            is_listed_by_user = is_listed_in_search_space(key, job) and not declaration.is_builtin
            if is_listed_by_user and key not in effective_keys:
                raise declaration.error(f"cannot take effect: every job of this search fixes {key} or lacks it.")


def _check_search_block_placement(job: Job, composer: Composer) -> None:
    """Refuses a top-level `search:` block in a `# @package _global_` file, where it belongs to no component."""
    for group in ("method", *composing.COMPONENTS):
        for file in composer.lineage(f"{group}/{job.choices.get(group)}"):
            if "search" in file.content and file.is_global:
                raise GasserError(
                    f"{file.path}: search must go below its component in a file with `# @package _global_`, as in "
                    "framework: {search: {lr: [1e-3, 5e-3]}}."
                )


def _check_values(job: Job, space: Space) -> None:
    """Builds the component with each value that the user listed, and with both ends of each of the user's intervals."""
    for key, dimension in space.dimensions.items():
        declaration = space.declarations[key]
        if declaration.is_builtin:
            continue
        from gasser.config.components import build  # imports torch

        group = key.partition(".")[0]
        build(job, group)  # first unchanged, so that the search's values are not blamed for another fault
        for value in dimension.values_to_check:
            try:
                build(_with_value(job, key, value, space), group)
            except (GasserError, TypeError, ValueError) as error:
                raise declaration.error(f"cannot be {format_value(value)}. {error}") from error


def _with_value(job: Job, key: str, value: object, space: Space) -> Job:
    """The job with `key=value`. The encoder's `hidden` and `layers` are kept consistent, as they are in a trial."""
    group, _, name = key.partition(".")
    settings = job.config[group] | {name: value}
    # A list of widths implies a depth: hidden=[64,32] conflicts with layers=3.
    if key == "encoder.hidden" and "layers" in settings:
        settings["layers"] = None  # so that the value may be a list of any length
    if key == "encoder.layers" and "encoder.hidden" in space.dimensions:
        # A trial samples `hidden` too, so the job's own list of widths must not make this depth fail.
        searched_widths = space.dimensions["encoder.hidden"].values_to_check
        settings["hidden"] = searched_widths[0]
    overrides = [*job.overrides, f"{key}={format_value(value)}"]
    return replace(job, config=job.config | {group: settings}, overrides=overrides)


def _describe_space(job: Job, space: Space) -> str:
    width = max(map(len, space.dimensions), default=0)
    lines = [f"  varies {key:<{width}}  {dimension}" for key, dimension in space.dimensions.items()]
    if not lines:
        lines.append("  varies nothing: give a component's YAML file a search: block")
    for key, set_by in space.fixed_by.items():
        lines.append(f"  keeps {key}, which {set_by} sets")
    for group in TUNABLE_GROUPS:
        keys = [f"{group}.{name}" for name in user_class_arguments(job, group)]
        undeclared_keys = [key for key in keys if key not in space.dimensions and key not in space.fixed_by]
        if undeclared_keys:
            file_name = f"{group}/{job.choices[group]}.yaml"
            lines.append(f"  keeps {', '.join(undeclared_keys)}: not in the search: block of {file_name}")
    return "\n".join(lines)
