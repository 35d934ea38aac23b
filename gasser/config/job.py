"""What one job was asked to do, as plain values. Imports nothing heavy, so that a skipped job is quick."""

import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import platformdirs
from omegaconf.errors import InterpolationResolutionError

from gasser import checks
from gasser.config import composing, files, nested
from gasser.config.composer import Choices, Composer
from gasser.config.keys import PROBLEM_GROUPS, group_of, key_of
from gasser.config.nested import Config
from gasser.config.overrides import format_value
from gasser.config.tuning import Tuning, apply_presets
from gasser.errors import GasserError


@dataclass(frozen=True)
class Job:
    config: dict[str, Any]  # fully resolved
    choices: dict[str, str | None]  # each config group's option, as in {"encoder": "gcn"}
    overrides: list[str]  # the command line that would run this job by itself
    shortened: bool = False  # whether schedule=short has capped its epochs
    tuning: Tuning = field(default_factory=Tuning)
    spaces: dict[str, Any] = field(default_factory=dict)  # each component's `search:` block, by its group
    search: dict[str, Any] | None = None  # the top-level `search:` block, if the job is a trial of a search
    sources: dict[str, str] = field(default_factory=dict)  # digests of the user's config files and modules, by path

    @classmethod
    def composed(cls, overrides: list[str], composer: Composer | None = None) -> "Job":
        """Composes the config, applies the presets, resolves the interpolations and checks the top-level keys."""
        composer = composer or Composer()
        composed = composer.compose(overrides)
        config = composed.config
        choices = {name: option for name, option in composed.choices.items() if not name.startswith("hydra/")}
        _drop_inherited_name(config, choices, overrides, composer)
        tuning = apply_presets(config, choices, overrides, composer)
        _resolve(config, choices, overrides, composer)
        for key, value in nested.flattened(config).items():
            if value == nested.MISSING:
                raise GasserError(f"{key} has no default: add {key}=... to the command.")
        spaces = {group: config[group].pop("search", None) for group in composing.COMPONENTS}
        search = config.pop("search", None)
        if not (isinstance(search, dict) and "trial" in search):
            search = None
        overrides = [line for line in overrides if group_of(line) != "hydra"]
        if composer.is_shipped("experiment", choices.get("experiment")):
            overrides = _without_experiment(overrides, choices, in_search=search is not None)
        choices |= tuning.presets
        sources = _user_file_digests(choices, composer)
        job = cls(config, choices, overrides, tuning=tuning, spaces=spaces, search=search, sources=sources)
        job._check()
        job._drop_conflicting_defaults()
        return job._with_schedule_caps()

    def _drop_conflicting_defaults(self) -> None:
        """Split shares on the command line replace a method's folds, and a list of widths replaces a preset's depth."""
        dataset, encoder = self.config["dataset"], self.config["encoder"]
        sets_shares = self.has_override("dataset.train_share", "dataset.val_share")
        sets_only_shares = sets_shares and not self.has_override("dataset.folds")
        if sets_only_shares and self.config["default_folds"] and "folds" in dataset:
            dataset["folds"] = None
        sets_only_widths = self.has_override("encoder.hidden") and not self.has_override("encoder.layers")
        if sets_only_widths and isinstance(encoder.get("hidden"), list) and "layers" in encoder:
            encoder["layers"] = None

    def _check(self) -> None:
        config = self.config
        checks.whole("seed", config["seed"], 0)
        if config["seeds"] is not None:
            checks.indexes("seeds", config["seeds"])
        checks.flag("force", config["force"])
        checks.flag("train", config["train"])
        if config["metric"] is not None and not isinstance(config["metric"], str):
            raise checks.refuse("metric", config["metric"], "a name, such as macro_f1")
        if config["save"] is not None:
            checks.flag("save", config["save"])
        if config["threads"] is not None:
            checks.whole("threads", config["threads"], 1, 4096)
        checks.number("checkpoint_seconds", config["checkpoint_seconds"])
        checks.number("encoder_cache_gb", config["encoder_cache_gb"])
        if not config["train"] and "analysis" not in config:
            raise GasserError("train=false leaves nothing to do: add an analysis, such as analysis=statistics.")

    def _with_schedule_caps(self) -> "Job":
        """Caps the epochs, as `schedule=short` asks. Keys that the command line sets are not capped."""
        caps = self.config["schedule"]["caps"].get(self.choices["framework"])
        epochs = self.config["framework"].get("epochs", 0)
        if not caps or self.has_override("framework.epochs") or epochs <= caps["epochs"]:
            return self
        config = copy.deepcopy(self.config)
        config["framework"] |= {name: cap for name, cap in caps.items() if not self.has_override(f"framework.{name}")}
        return replace(self, config=config, shortened=True)

    def has_override(self, *keys: str) -> bool:
        return any(key_of(line) in keys for line in self.overrides)

    def per_seed(self) -> list["Job"]:
        if self.config["seeds"] is None:
            return [self]
        overrides = [line for line in self.overrides if key_of(line) not in ("seed", "seeds")]
        return [
            replace(self, config=self.config | {"seed": seed, "seeds": None}, overrides=[*overrides, f"seed={seed}"])
            for seed in dict.fromkeys(self.config["seeds"])
        ]

    def component(self, group: str) -> dict[str, Any]:
        """The group's `_target_` and arguments, without the keys that its file lists as `_ignored_`."""
        settings = self.config[group]
        if not isinstance(settings, dict) or not isinstance(settings.get("_target_"), str):
            raise GasserError(f"{group}={self.choices.get(group)} names no class: add a _target_ to its YAML file.")
        excluded = {"_ignored_", "_needs_graph_", *settings.get("_ignored_", ())}
        return {name: value for name, value in settings.items() if name not in excluded}

    @property
    def ignored(self) -> list[str]:
        """The command line's keys that a component accepts but ignores, so that one sweep can mix components."""
        keys = [f"{group}.{name}" for group in composing.COMPONENTS for name in self.config[group].get("_ignored_", ())]
        return [key for key in keys if self.has_override(key)]

    @property
    def problem(self) -> list[str]:
        """The overrides that set the dataset, attack, task and metric, from the command line and the method's file."""
        method_keys = [key for key, set_by in self.tuning.pinned.items() if set_by.startswith("method/")]
        lines = self.overrides + [f"{key}={format_value(nested.select(self.config, key))}" for key in method_keys]
        ignored = self.ignored
        return [line for line in lines if group_of(line) in PROBLEM_GROUPS and key_of(line) not in ignored]

    @property
    def method(self) -> str | None:
        """The method's name, or None if the command line has swapped its framework or its augmentation."""
        return None if self.has_override("framework", "augmentation") else self.choices.get("method")

    def report_value(self, key: str) -> str | None:
        """`report.name` or `report.control`, as the method's file sets it."""
        value = self.config["report"][key]
        return str(value) if self.method and value else None

    def runs_as_searched(self, fingerprint: str) -> bool:
        """Whether a search chose these settings, with this code, on this graph."""
        conditions = self.tuning.conditions
        return (
            conditions is not None
            and all(nested.select(self.config, key) == value for key, value in conditions.settings.items())
            and set(conditions.code_digests) <= set(self.sources.values())
            and conditions.graph_fingerprint in (None, fingerprint)
        )

    @cached_property
    def data_root(self) -> Path:
        return Path(str(self.config["data_root"] or platformdirs.user_cache_path("gasser"))).expanduser()

    @property
    def presets(self) -> dict[str, str]:
        """Maps the name of each preset that applied to the description of its source."""
        return {f"{group}/{self.choices.get(group)}": source for group, source in self.config["presets"].items()}


def _without_experiment(overrides: list[str], choices: Choices, in_search: bool) -> list[str]:
    """Removes a shipped experiment from the overrides. It only defines a sweep, which a single job does not need."""
    overrides = [line for line in overrides if group_of(line) not in ("experiment", "search")]
    command_keys = set(map(key_of, overrides))
    chosen_by_search = [group for group in ("method", "tuning") if in_search and choices.get(group)]
    return overrides + [f"{group}={choices[group]}" for group in chosen_by_search if group not in command_keys]


def _resolve(config: Config, choices: Choices, overrides: list[str], composer: Composer) -> None:
    """Resolves the interpolations. If one in a user's file fails, the error names that file."""
    try:
        composer.resolve(config, overrides)
    except InterpolationResolutionError as error:
        key = str(error.full_key).partition("[")[0]
        for group, option in choices.items():
            for file in composer.lineage(f"{group}/{option}"):
                if not file.shipped and key in files.merged_settings([file]):
                    raise GasserError(f"{file.path}: {key}: {str(error).splitlines()[0]}") from error
        raise


def _user_file_digests(choices: Choices, composer: Composer) -> dict[str, str]:
    """Digests of the user's config files, by path. The experiment's is left out, so that editing it outdates no job."""
    names = [f"{group}/{option}" for group, option in choices.items() if group != "experiment"]
    user_files = [file for name in names for file in composer.lineage(name) if not file.shipped]
    return {str(file.path.resolve()): file.digest for file in user_files}


def _drop_inherited_name(config: Config, choices: Choices, overrides: list[str], composer: Composer) -> None:
    """A method does not inherit its parent's display name, and by default its control in reports is that parent."""
    methods = composer.lineage(f"method/{choices.get('method')}")
    if len(methods) < 2:
        return
    child, parent = methods[:2]
    for key, default in (("report.name", None), ("report.control", parent.option)):
        if key not in child.settings and key not in map(key_of, overrides):
            nested.update(config, key, default)
