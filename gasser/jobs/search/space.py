"""What a search varies.

A key's values are declared in its component's block (`framework.search.lr`), or at the top level of the config
(`search.space.framework.lr`), which wins.
"""

import json
import math
from dataclasses import dataclass, field
from typing import Any

from hydra.core.override_parser.types import IntervalSweep, QuotedString, RangeSweep
from hydra.errors import HydraException

from gasser.config import files
from gasser.config.composer import Composer
from gasser.config.composing import COMPONENTS
from gasser.config.job import Job
from gasser.config.keys import TUNABLE_GROUPS, group_of, is_within
from gasser.config.overrides import format_value, num_values, override_values, parse_override
from gasser.errors import GasserError

COMMAND_LINE = "The command line"
_ACCEPTED_FORMS = "a list such as [1e-3, 5e-3], interval(0, 0.5), int(interval(1, 4)) or tag(log, interval(1e-4, 1e-1))"
_MAX_CHOICES = 1000


@dataclass(frozen=True)
class Dimension:
    """The values that one key may take: a list of choices, or else an interval."""

    choices: list[Any] = field(default_factory=list)
    low: float = 0
    high: float = 0
    log: bool = False
    whole: bool = False  # whether the interval holds only integers

    @property
    def values_to_check(self) -> list[Any]:
        """Every choice, or both ends of the interval."""
        return self.choices or [self.low, self.high]

    def __str__(self) -> str:
        if self.choices:
            return ", ".join(map(format_value, self.choices))
        whole = ", whole numbers" if self.whole else ""
        scale = ", on a log scale" if self.log else ""
        return f"{self.low:g} to {self.high:g}{whole}{scale}"


@dataclass(frozen=True)
class Declaration:
    """Where a key's search values are declared, for error messages."""

    origin: str  # a file's path, or the command line
    key: str  # as it is written there
    is_builtin: bool  # whether that file comes with gasser

    def error(self, reason: str) -> GasserError:
        return GasserError(f"{self.origin}: {self.key} {reason}")


@dataclass
class Space:
    """What one search varies. Each field is indexed by dotted key, such as `framework.lr`."""

    dimensions: dict[str, Dimension] = field(default_factory=dict)
    declarations: dict[str, Declaration] = field(default_factory=dict)  # also of keys that do not vary
    disabled_keys: set[str] = field(default_factory=set)  # declared as null or as an empty list
    fixed_by: dict[str, str] = field(default_factory=dict)  # the file or command that fixes a declared key


def space_of(job: Job, composer: Composer) -> Space:
    """The job's search space, without the keys that the job does not use."""
    space = Space()
    config_files = _config_files(job, composer)
    for key, values in _declared_values(job, config_files).items():
        group, _, name = key.partition(".")
        declaration_key = f"search.space.{key}" if is_listed_in_search_space(key, job) else f"{group}.search.{name}"
        declaration = _find_declaration(declaration_key, job, config_files)
        space.declarations[key] = declaration
        if values is None or values == []:
            space.disabled_keys.add(key)
            continue
        dimension = _parse_dimension(values, declaration)
        if key in job.tuning.explicit_keys:  # a config file or the command line gives it one value
            space.fixed_by[key] = job.tuning.explicit_keys[key]
        elif _is_used(job, key, declaration):
            space.dimensions[key] = dimension
    if "encoder.hidden" not in space.dimensions and isinstance(job.config["encoder"].get("hidden"), list):
        space.dimensions.pop("encoder.layers", None)  # the list of widths gives the depth
    return space


def _config_files(job: Job, composer: Composer) -> list[files.ConfigFile]:
    """The files that may hold a `search:` block. The earlier one wins."""
    groups = ["experiment", "method", "framework"] + [group for group in COMPONENTS if group != "framework"]
    return [file for group in groups for file in composer.lineage(f"{group}/{job.choices.get(group)}")]


def _declared_values(job: Job, config_files: list[files.ConfigFile]) -> dict[str, Any]:
    """Each key's values as they were written, with the groups in the order of `TUNABLE_GROUPS`."""
    assert job.search is not None
    if not isinstance(job.search["space"], dict):
        declaration = _find_declaration("search.space", job, config_files)
        raise declaration.error("must be like {framework: {lr: [1e-3, 5e-3]}}.")
    blocks = [(group, block, f"{group}.search") for group, block in job.search_blocks.items()]
    blocks += [(group, block, f"search.space.{group}") for group, block in job.search["space"].items()]
    declared: dict[str, Any] = {}
    for group, block, block_key in blocks:  # such as "framework", {"lr": [1e-3, 5e-3]}, "framework.search"
        if not block:
            continue
        if group not in TUNABLE_GROUPS:
            raise _find_declaration(block_key, job, config_files).error(
                f"cannot take effect: a search varies only {', '.join(TUNABLE_GROUPS)}. Sweep other keys, as in "
                "attack.budget=0.05,0.1, for a search with each value."
            )
        if not isinstance(block, dict):
            declaration = _find_declaration(block_key, job, config_files)
            raise declaration.error("must give each key its values, as in {lr: [1e-3, 5e-3]}.")
        declared |= {f"{group}.{name}": values for name, values in block.items()}
    keys = sorted(declared, key=lambda key: TUNABLE_GROUPS.index(group_of(key)))
    return {key: declared[key] for key in keys}


def is_listed_in_search_space(key: str, job: Job) -> bool:
    assert job.search is not None
    group, _, name = key.partition(".")
    return name in (job.search["space"].get(group) or {})


def _find_declaration(key: str, job: Job, config_files: list[files.ConfigFile]) -> Declaration:
    """Finds what declares a key such as `framework.search.lr`: the command line, or else the first file that has it."""
    if not job.tuning.is_set_on_command_line(key):
        for file in config_files:
            # Without `# @package _global_`, a file's keys lack the name of its group.
            written_key = key if file.is_global else key.removeprefix(f"{file.group}.")
            if any(is_within(setting, written_key) for setting in file.settings):
                return Declaration(str(file.path), written_key, file.is_builtin)
    return Declaration(COMMAND_LINE, key, is_builtin=False)


def _is_used(job: Job, key: str, declaration: Declaration) -> bool:
    group, _, name = key.partition(".")
    settings = job.config[group]
    if name in settings.get("_ignored_", ()):
        return False  # the component accepts it, but does not use it
    if key == "augmentation.skip" and settings.get("band", "low") != "low":
        return False  # only the low band uses `skip`
    if name in settings:
        return True
    if declaration.is_builtin:
        return False
    # A user's YAML file need not list every argument of its class.
    if is_listed_in_search_space(key, job):
        return name in user_class_arguments(job, group)  # the key may be meant for another method of the sweep
    return True  # it is in the component's own block, so a wrong name is refused when the component is built


def user_class_arguments(job: Job, group: str) -> list[str]:
    """The argument names of a user's class, or an empty list for one of gasser's."""
    if job.component(group)["_target_"].startswith("gasser."):
        return []
    from gasser.config.components import argument_names  # imports torch

    return argument_names(job, group)


def _parse_dimension(values: Any, declaration: Declaration) -> Dimension:
    refusal = declaration.error(f"is {values!r}, but must be {_ACCEPTED_FORMS}.")
    if isinstance(values, str):
        try:
            override = parse_override(f"key={values}")
        except (GasserError, HydraException) as error:
            raise refusal from error
        sweep = override.value()
        if isinstance(sweep, IntervalSweep):
            return _parse_interval(sweep, declaration)
        if not override.is_discrete_sweep() or not 0 < num_values(override) <= _MAX_CHOICES:
            raise refusal
        if isinstance(sweep, RangeSweep):
            values = [json.loads(number) for number in override_values(override)]
        else:
            values = [value.text if isinstance(value, QuotedString) else value for value in override.sweep_iterator()]
    if not isinstance(values, list) or any(isinstance(value, dict) for value in values):
        raise refusal
    return Dimension(choices=values)


def _parse_interval(sweep: IntervalSweep, declaration: Declaration) -> Dimension:
    low, high = sweep.start or 0, sweep.end or 0  # Hydra types the ends as optional, though it always sets them
    is_log = "log" in sweep.tags
    unknown_tags = sorted(sweep.tags - {"log"})
    if unknown_tags:
        raise declaration.error(f"has the tag {unknown_tags[0]}, but the only one is log.")
    if not (math.isfinite(low) and math.isfinite(high) and low < high):
        raise declaration.error("needs two finite ends with the lower one first, as in interval(0, 0.5).")
    if is_log and low <= 0:
        raise declaration.error("is on a log scale, so it must start above 0.")
    return Dimension(low=low, high=high, log=is_log, whole=isinstance(sweep.start, int))
