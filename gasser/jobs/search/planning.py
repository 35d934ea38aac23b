"""Checks a search's command line and its search spaces before any work, and describes what will vary."""

import itertools
from collections.abc import Iterator
from dataclasses import replace

from hydra.core.override_parser.types import Quote, QuotedString
from omegaconf import DictConfig

from gasser import checks
from gasser.config import composing, overrides
from gasser.config.composer import Composer
from gasser.config.job import Job
from gasser.config.keys import TUNABLE_GROUPS, group_of, key_of, value_of
from gasser.config.nested import Config
from gasser.errors import GasserError
from gasser.jobs.launch import Launch
from gasser.jobs.search.running import label_of
from gasser.jobs.search.space import Declaration, Space, is_in_search_space, plug_in_keys, space_of
from gasser.support.text import counted

TRIAL = "search.trial"


def is_search(config: Config) -> bool:
    return isinstance(config.get("search"), dict) and "trial" in config["search"]


def search_lines(lines: list[str]) -> list[str]:
    """Rewrites `seed=0,1` as `seeds=[0,1]`, and a swept hyperparameter as an entry of `search.space`."""
    rewritten = []
    for line in lines:
        key, override = key_of(line), overrides.parse(line)
        varies_method = override.is_sweep_override() and group_of(key) in TUNABLE_GROUPS and "." in key
        if key == "seed":
            line = f"seeds=[{','.join(overrides.values(override))}]"
        elif varies_method or key.startswith("search.space."):
            values = value_of(line)
            if override.is_sweep_override():
                values = QuotedString(values, Quote.double).with_quotes()
            line = f"++search.space.{key.removeprefix('search.space.')}={values}"
        elif key == TRIAL or (key == "search.trials" and override.is_sweep_override()):
            raise GasserError(f"{line} would make budgets differ: give every search one, as in search.trials=20.")
        rewritten.append(line)
    return rewritten


def check_budget(config: DictConfig) -> None:
    checks.whole("search.trials", config.search.trials)
    checks.whole("search.seed", config.search.seed, 0)
    checks.flag("search.prune", config.search.prune)
    if not config.train:
        raise GasserError("A search needs scores: leave out train=false.")


def describe_searches(launch: Launch) -> str:
    """Describes what each search varies, and refuses a space that cannot be searched."""
    labels_by_space: dict[str, list[str]] = {}  # the searches' labels, by the description of their space
    explicit: dict[str, Declaration] = {}  # the keys in `search.space`
    used_keys = set()
    for job in _untuned_jobs(launch):
        _check_search_block_placement(job, launch.composer)
        space = space_of(job, launch.composer)
        _check_values(job, space)
        labels_by_space.setdefault(_describe_space(job, space), []).append(label_of(job, launch))
        for key, declaration in space.declarations.items():
            if is_in_search_space(key, job):
                explicit[key] = declaration
        used_keys |= space.dimensions.keys() | space.removed
    for key, declaration in explicit.items():
        if key not in used_keys and not declaration.shipped:
            raise declaration.refuse(f"cannot take effect: no job of this search leaves {key} open to it.")

    num_searches = sum(map(len, labels_by_space.values()))
    budget = f"{counted(launch.num_settings // num_searches, 'trial')} with {counted(launch.seeds, 'seed')}"
    paragraphs = [f"{counted(num_searches, 'search', 'searches')}, each of {budget}."]
    paragraphs += ["\n".join([*labels, description]) for description, labels in labels_by_space.items()]
    return "\n\n".join(paragraphs) + "\n"


def _untuned_jobs(launch: Launch) -> Iterator[Job]:
    axes = [axis for axis in launch.axes if key_of(axis[0]) != TRIAL]
    for lines in itertools.product(*axes):
        yield launch.job(list(lines))


def _check_search_block_placement(job: Job, composer: Composer) -> None:
    """Refuses `search:` at the top of a global file, where Hydra would merge it into the search's own keys."""
    for group in ("method", *composing.COMPONENTS):
        for file in composer.lineage(f"{group}/{job.choices.get(group)}"):
            if "search" in file.content and not file.in_group:
                raise GasserError(
                    f"{file.path}: search must go below its component in a file with `# @package _global_`, as in "
                    "framework: {search: {lr: [1e-3, 5e-3]}}."
                )


def _check_values(job: Job, space: Space) -> None:
    """Builds the component with each of a user's choices, and with both ends of each interval."""
    for key, dimension in space.dimensions.items():
        declaration = space.declarations[key]
        if declaration.shipped:
            continue
        from gasser.config.components import build  # imports torch

        group, _, name = key.partition(".")
        build(job, group)  # first unchanged, so that the search's values are not blamed for another fault
        for value in dimension.extremes:
            settings = job.config[group] | {name: value}
            _reconcile_depth(settings, key, space)
            changed = replace(job, config=job.config | {group: settings}, overrides=[*job.overrides, f"{key}="])
            try:
                build(changed, group)
            except (GasserError, TypeError, ValueError) as error:
                raise declaration.refuse(f"cannot be {overrides.format_value(value)}. {error}") from error


def _reconcile_depth(settings: dict[str, object], key: str, space: Space) -> None:
    """A list in `encoder.hidden` sets the depth, as `encoder.layers` does. Makes the other one agree with `key`."""
    if key == "encoder.hidden" and "layers" in settings:
        settings["layers"] = None
    if key == "encoder.layers" and "encoder.hidden" in space.dimensions:
        settings["hidden"] = space.dimensions["encoder.hidden"].extremes[0]


def _describe_space(job: Job, space: Space) -> str:
    width = max(map(len, space.dimensions), default=0)
    lines = [f"  varies {key:<{width}}  {dimension}" for key, dimension in space.dimensions.items()]
    if not lines:
        lines.append("  varies nothing: give a component's YAML file a search: block")
    for key, set_by in space.pinned.items():
        lines.append(f"  keeps {key}, which {set_by} sets")
    for group in TUNABLE_GROUPS:
        keys = [f"{group}.{name}" for name in plug_in_keys(job, group)]
        fixed_keys = [key for key in keys if key not in space.dimensions and key not in space.pinned]
        if fixed_keys:
            file_name = f"{group}/{job.choices[group]}.yaml"
            lines.append(f"  keeps {', '.join(fixed_keys)}: not in the search: block of {file_name}")
    return "\n".join(lines)
