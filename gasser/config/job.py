"""What one job was asked to do, as plain values. Imports nothing heavy, so that a skipped job is quick."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import platformdirs
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf, open_dict
from omegaconf.errors import MissingMandatoryValue

from gasser import checks
from gasser.config import composing, files
from gasser.config.keys import group_of, key_of
from gasser.config.tuning import Choices, Tuning, tune
from gasser.errors import GasserError


@dataclass(frozen=True)
class Job:
    config: dict[str, Any]
    choices: dict[str, str | None]
    overrides: list[str]  # what repeats this job alone
    shortened: bool = False  # whether schedule=short has capped its epochs
    tuning: Tuning = field(default_factory=Tuning)
    spaces: dict[str, Any] = field(default_factory=dict)  # each component's `search:` block, by its group
    search: dict[str, Any] | None = None  # the keys of experiment=search

    @classmethod
    def from_hydra(cls, config: DictConfig, user_folders: Sequence[Path]) -> "Job":
        hydra = HydraConfig.get()
        return cls.of(config, hydra.runtime.choices, list(hydra.overrides.task), user_folders)

    @classmethod
    def composed(cls, overrides: list[str], user_folders: Sequence[Path] = ()) -> "Job":
        """Outside a launch."""
        config = composing.composed(overrides, user_folders)
        choices = config.hydra.runtime.choices
        with open_dict(config):
            del config["hydra"]
        return cls.of(config, choices, overrides, user_folders)

    @classmethod
    def of(cls, config: DictConfig, chosen: Choices, overrides: list[str], user_folders: Sequence[Path]) -> "Job":
        choices = {name: option for name, option in chosen.items() if not name.startswith("hydra/")}
        _name_heir(config, choices, overrides, user_folders)
        tuning = tune(config, choices, overrides, user_folders)
        try:
            plain: Any = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
        except MissingMandatoryValue as error:
            raise GasserError(f"{error.full_key} has no default: add {error.full_key}=... to the command.") from error
        spaces = {group: plain[group].pop("search", None) for group in composing.COMPONENTS}
        search = plain.pop("search", None)
        if not (isinstance(search, dict) and "trial" in search):
            search = None
        overrides = _repeating(overrides, choices, in_search=search is not None)
        job = cls(plain, choices | tuning.presets, overrides, tuning=tuning, spaces=spaces, search=search)
        job._check()
        job._drop_conflicting_defaults()
        return job._capped()

    def _drop_conflicting_defaults(self) -> None:
        """Shares on the command line replace a method's folds, and a list of widths replaces a preset's depth."""
        dataset, encoder = self.config["dataset"], self.config["encoder"]
        only_shares = not self.overrides_key("dataset.folds") and self.overrides_key(
            "dataset.train_share", "dataset.val_share"
        )
        if only_shares and self.config["default_folds"] and "folds" in dataset:
            dataset["folds"] = None
        only_widths = self.overrides_key("encoder.hidden") and not self.overrides_key("encoder.layers")
        if only_widths and isinstance(encoder["hidden"], list) and "layers" in encoder:
            encoder["layers"] = None

    def _check(self) -> None:
        config = self.config
        checks.whole("seed", config["seed"], 0)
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

    def _capped(self) -> "Job":
        caps = self.config["schedule"]["caps"].get(self.choices["framework"])
        if not caps or self.overrides_key("framework.epochs") or self.config["framework"]["epochs"] <= caps["epochs"]:
            return self
        config = copy.deepcopy(self.config)
        config["framework"] |= {name: cap for name, cap in caps.items() if not self.overrides_key(f"framework.{name}")}
        return replace(self, config=config, shortened=True)

    def overrides_key(self, *keys: str) -> bool:
        """Whether the command line sets any of these keys."""
        return any(key_of(line) in keys for line in self.overrides)

    def per_seed(self) -> list["Job"]:
        """A job for each of `seeds`, or just this one."""
        if self.config["seeds"] is None:
            return [self]
        overrides = [line for line in self.overrides if key_of(line) not in ("seed", "seeds")]
        return [
            replace(self, config=self.config | {"seed": seed, "seeds": None}, overrides=[*overrides, f"seed={seed}"])
            for seed in dict.fromkeys(self.config["seeds"])
        ]

    def component(self, group: str) -> dict[str, Any]:
        """Its `_target_` and arguments, without the keys that it accepts only for a sweep's sake."""
        settings = self.config[group]
        if not isinstance(settings, dict) or not isinstance(settings.get("_target_"), str):
            raise GasserError(f"{group}={self.choices.get(group)} names no class: add a _target_ to its YAML file.")
        left_out = {"_ignored_", "_needs_graph_", *settings.get("_ignored_", ())}
        return {name: value for name, value in settings.items() if name not in left_out}

    @property
    def ignored(self) -> list[str]:
        """The command line's keys that a component accepts only for a sweep's sake."""
        keys = [f"{group}.{name}" for group in composing.COMPONENTS for name in self.config[group].get("_ignored_", ())]
        return [key for key in keys if self.overrides_key(key)]

    @property
    def method(self) -> str | None:
        """The method's file, or None once the command line has swapped one of its parts."""
        return None if self.overrides_key("framework", "augmentation") else self.choices.get("method")

    def reported(self, key: str) -> str | None:
        """The `name` or the `control` that the method's file gives for reports."""
        value = self.config["report"][key]
        return str(value) if self.method and value else None

    @cached_property
    def data_root(self) -> Path:
        return Path(str(self.config["data_root"] or platformdirs.user_cache_path("gasser"))).expanduser()

    @property
    def presets(self) -> dict[str, str]:
        """Each preset that applied, by its file, with where it came from."""
        return {f"{group}/{self.choices.get(group)}": source for group, source in self.config["presets"].items()}


def _repeating(overrides: list[str], choices: Choices, in_search: bool) -> list[str]:
    """A shipped experiment only sweeps, so the job's own command does without it."""
    if choices.get("experiment") not in composing.options("experiment"):
        return overrides
    overrides = [line for line in overrides if group_of(line) not in ("experiment", "search")]
    typed = set(map(key_of, overrides))
    chosen_by_search = [group for group in ("method", "tuning") if in_search and choices.get(group)]
    return overrides + [f"{group}={choices[group]}" for group in chosen_by_search if group not in typed]


def _name_heir(config: DictConfig, choices: Choices, overrides: list[str], user_folders: Sequence[Path]) -> None:
    """A method that inherits from another does not take its name in reports, and by default is compared with it."""
    methods = files.lineage(f"method/{choices.get('method')}", user_folders)
    if len(methods) < 2:
        return
    heir, parent = methods[:2]
    for key, default in (("report.name", None), ("report.control", parent.option)):
        if key not in heir.settings and key not in map(key_of, overrides):
            OmegaConf.update(config, key, default)
