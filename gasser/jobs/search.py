"""Turns `experiment=search` into the axes that the Optuna sweeper samples."""

from omegaconf import DictConfig

from gasser.config import composing, overrides
from gasser.config.keys import key_of
from gasser.errors import GasserError


def search_overrides(lines: list[str], config: DictConfig) -> list[str]:
    """Optuna would search every swept key, so seeds become a list to average, and groups stay fixed."""
    typed = {key_of(line): overrides.parse(line) for line in lines}
    for key, override in typed.items():
        if key in composing.GROUPS and override.is_sweep_override():
            raise GasserError(
                f"experiment=search takes one {key}, so that each gets the same budget: run it once for each."
            )
    for key in typed:
        if key.startswith("search.space.") and key.count(".") == 3:
            group, name = key.split(".")[2:]
            if group not in config or not _used(config[group], name):
                raise GasserError(f"{key} cannot take effect: this job does not use {group}.{name}.")
    if "seed" in typed:
        seeds = ",".join(overrides.values(typed["seed"]))
        lines = [f"seeds=[{seeds}]" if key_of(line) == "seed" else line for line in lines]
    axes = []
    for group, space in config.search.space.items():
        for name, values in space.items():
            if f"{group}.{name}" not in typed and values and _used(config[group], name):
                axes.append(f"{group}.{name}={','.join(map(str, values))}")
    return [*lines, *axes]


def _used(component: DictConfig, name: str) -> bool:
    if name == "skip" and component.get("band") != "low":
        return False
    return name in component and name not in component.get("_ignored_", [])
