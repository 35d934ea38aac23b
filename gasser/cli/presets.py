"""`gasser-preset`: writes a sweep's best settings, by validation, as a preset."""

import argparse
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

from omegaconf import OmegaConf

from gasser.config.keys import key_of
from gasser.errors import GasserError
from gasser.jobs.receipts import SEARCHED, Receipt, ranked, read_receipts
from gasser.results.store import RESULT, Result, read_result
from gasser.support.files import write_text
from gasser.support.text import counted

_NAMING = ("dataset", "framework", "augmentation", "encoder")
_TUNABLE = ("framework", "encoder", "augmentation", "probe")


def main() -> None:
    parser = argparse.ArgumentParser("gasser-preset", description=__doc__)
    parser.add_argument(
        "sweeps", nargs="+", type=Path, help="an output root, for its latest sweep, or folders of launches/"
    )
    parser.add_argument("--to", type=Path, default=Path("my_conf"), help="the folder to give to -cd (default: my_conf)")
    parser.add_argument(
        "--group", default="my_presets", help="tuned/searched, with --to conf, changes the shipped presets"
    )
    parser.add_argument("--force", action="store_true", help="replace a preset that exists")
    arguments = parser.parse_args()
    try:
        launches = [_launch(path) for path in arguments.sweeps]
        presets = best_presets(launches, arguments.group.partition("/")[0])
        paths = {name: arguments.to / arguments.group / f"{name}.yaml" for name in presets}
        for path in paths.values():
            if path.exists() and not arguments.force:
                raise GasserError(f"{path} exists: add --force to replace it.")
        for name, preset in presets.items():
            write_text(paths[name], "# @package _global_\n" + OmegaConf.to_yaml(preset))
            print(f"Wrote {paths[name]}")
    except (GasserError, OSError) as error:
        sys.exit(f"Error: {error}")
    print(f"It applies when you add: -cd {arguments.to}")


def _launch(path: Path) -> Path:
    """The launch at that path, or an output root's latest sweep that has scores."""
    if (path / "receipts").is_dir():
        return path.resolve()
    for launch in sorted(path.glob("launches/*"), reverse=True):
        if any(receipt.sweep and receipt.validation is not None for receipt in read_receipts(launch)):
            return launch
    raise GasserError(f"{path} holds no sweep with validation scores: run one with -m or experiment=search.")


def best_presets(launches: list[Path], group: str) -> dict[str, dict[str, Any]]:
    """A preset for receipt dataset, framework, augmentation and encoder that the launches ran."""
    receipts: dict[str, list[Receipt]] = defaultdict(list)
    results: dict[str | None, Result] = {}
    for launch in launches:
        for receipt in read_receipts(launch):
            if receipt.validation is None:
                continue
            result = read_result(launch.parent.parent / str(receipt.folder) / RESULT)
            results[receipt.folder] = result
            name = "/".join(result["choices"][component] for component in _NAMING)
            receipts[name].append(receipt)
    if not receipts:
        raise GasserError("Those launches have no validation scores to choose by.")
    return {name: _best_preset(name, trials, results, group) for name, trials in receipts.items()}


def _best_preset(name: str, trials: list[Receipt], results: dict[str | None, Result], group: str) -> dict[str, Any]:
    problems = ranked(trials)
    if len(problems) > 1:
        raise GasserError(
            f"{name} ran under several graphs, attacks or tasks ({'; '.join(problems)}): sweep one of them."
        )
    (settings,) = problems.values()
    best = settings[0]
    result = results[best.receipt.folder]
    seeds = counted(len(best.scores), "seed")
    source = f"{SEARCHED} of {counted(len(settings), 'setting')} ({best.mean:.2f} over {seeds})"
    preset: dict[str, Any] = {"presets": {group: source}}
    # Every key that was tried is fixed, so that no other preset shifts the winner.
    for key in sorted({key_of(line) for trial in trials for line in trial.overrides}):
        component, _, argument = key.partition(".")
        if component in _TUNABLE and argument in result["settings"][component]:
            preset.setdefault(component, {})[argument] = result["config"][component][argument]
    return preset


if __name__ == "__main__":
    main()
