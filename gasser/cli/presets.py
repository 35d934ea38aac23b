"""`gasser-preset`: writes a sweep's best settings, by validation, as a preset."""

import argparse
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

from omegaconf import OmegaConf

from gasser.config.keys import TUNABLE_GROUPS, key_of, value_of
from gasser.config.tuning import METHOD_GROUPS, VALIDATION_SEARCH
from gasser.errors import GasserError
from gasser.jobs.receipts import Receipt, Setting, rank_settings, read_receipts
from gasser.results.store import RESULT, Result, read_result
from gasser.support.files import write_text
from gasser.support.text import counted

# A later job may differ from the search in these keys and still be reported as tuned. Settings that were tuned on a few
# splits count for all splits, and the graph's files and a user's class are compared by their digests instead.
_UNRECORDED_KEYS = ("_target_", "splits", "folds", "refit", "path", "nodes", "url", "content", "checksum")


def main() -> None:
    parser = argparse.ArgumentParser("gasser-preset", description=__doc__)
    parser.add_argument(
        "sweeps", nargs="+", type=Path, help="an output root, for its latest sweep, or folders of launches/"
    )
    parser.add_argument("--to", type=Path, default=Path("my_conf"), help="the folder to give to -cd (default: my_conf)")
    parser.add_argument("--group", default="my_presets", help="the folder below --to; gasser's own is tuned/searched")
    parser.add_argument("--force", action="store_true", help="replace a preset that exists")
    arguments = parser.parse_args()
    try:
        if arguments.group != "my_presets" and not arguments.group.startswith("tuned/"):
            raise GasserError(f"No job would read presets in --group {arguments.group}: leave it out, and use --to.")
        launches = [_find_launch(path) for path in arguments.sweeps]
        presets = best_presets(launches, top_folder=arguments.group.partition("/")[0])
        paths = {name: arguments.to / arguments.group / f"{name}.yaml" for name in presets}
        # An earlier search may have left METHOD/FRAMEWORK/AUGMENTATION/ENCODER.yaml, which would override METHOD.yaml.
        shadowing = [_path_with_components(paths[name], preset) for name, preset in presets.items()]
        for path in [*paths.values(), *shadowing]:
            if path.exists() and not arguments.force:
                raise GasserError(f"{path} exists: add --force to replace it.")
        for path in shadowing:
            path.unlink(missing_ok=True)
        for name, preset in presets.items():
            write_text(paths[name], "# @package _global_\n" + OmegaConf.to_yaml(preset))
            print(f"Wrote {paths[name]}")
    except (GasserError, OSError) as error:
        sys.exit(f"Error: {error}")
    print(f"A preset applies to the dataset and the method that name it, when you add: -cd {arguments.to}")


def _path_with_components(path: Path, preset: dict[str, Any]) -> Path:
    components = "/".join(preset["searched"]["choices"][component] for component in METHOD_GROUPS)
    return path.with_suffix("") / f"{components}.yaml"


def _find_launch(path: Path) -> Path:
    """The launch at that path, or an output root's latest sweep that has scores."""
    if (path / "receipts").is_dir():
        return path.resolve()
    for launch in sorted(path.glob("launches/*"), reverse=True):
        if any(receipt.sweep and receipt.validation is not None for receipt in read_receipts(launch)):
            return launch
    raise GasserError(f"{path} holds no sweep with validation scores: run one with -m or experiment=search.")


def best_presets(launches: list[Path], top_folder: str) -> dict[str, dict[str, Any]]:
    """A preset for each dataset and method that the launches ran, by name. `top_folder` is my_presets or tuned."""
    is_shipped = top_folder != "my_presets"
    receipts = []
    results: dict[str | None, Result] = {}
    jobs_by_preset: dict[str, list[Receipt]] = defaultdict(list)
    for launch in launches:
        for receipt in read_receipts(launch):
            receipts.append(receipt)
            if receipt.validation is not None:
                results[receipt.folder] = read_result(launch.parent.parent / str(receipt.folder) / RESULT)
                jobs_by_preset[_preset_name(receipt, results[receipt.folder], is_shipped)].append(receipt)
    if not jobs_by_preset:
        raise GasserError("Those launches have no validation scores to choose by.")

    presets = {}
    for name, jobs in jobs_by_preset.items():
        best = _best_setting(name, jobs)
        source = _describe_source(best, _count_settings_tried(jobs, receipts))
        hyperparameters = _hyperparameters(jobs, results[best.receipt.folder])
        searched = _search_conditions(best.receipt, results[best.receipt.folder], hyperparameters, is_shipped)
        presets[name] = {"presets": {top_folder: source}, **hyperparameters, "searched": searched}
    return presets


def _preset_name(receipt: Receipt, result: Result, is_shipped: bool) -> str:
    """DATASET/METHOD for a user's preset. DATASET/FRAMEWORK/AUGMENTATION/ENCODER if it is shipped or has no method."""
    choices = result["choices"]
    components = [choices[group] for group in METHOD_GROUPS]
    command_values = {key_of(line): value_of(line) for line in receipt.overrides}
    method = receipt.method or command_values.get("method", "null")
    if method == "null" or is_shipped:
        return "/".join([choices["dataset"], *components])
    has_swapped_component = any(group in command_values for group in METHOD_GROUPS)
    suffix = components if has_swapped_component else []
    return "/".join([choices["dataset"], method, *suffix])


def _best_setting(name: str, jobs: list[Receipt]) -> Setting:
    methods = sorted({job.method for job in jobs if job.method})
    if len(methods) > 1:
        raise GasserError(f"{name} would be the preset of {' and of '.join(methods)}: give the launch of just one.")
    settings_by_problem = rank_settings(jobs)  # a problem is a graph with an attack and a task
    if len(settings_by_problem) > 1:
        problems = "; ".join(settings_by_problem)
        raise GasserError(f"{name} ran under several graphs, attacks or tasks ({problems}): sweep one of them.")
    (settings,) = settings_by_problem.values()
    return settings[0]


def _count_settings_tried(scored_jobs: list[Receipt], all_jobs: list[Receipt]) -> int:
    """The trials of the scored jobs' searches, pruned and failed ones too, plus the settings of plain sweeps."""
    searches = {job.search for job in scored_jobs if job.search}
    trials = {(job.search, job.trial) for job in all_jobs if job.search in searches}
    swept_settings = {job.series for job in scored_jobs if not job.search}
    return len(trials) + len(swept_settings)


def _describe_source(best: Setting, num_tried: int) -> str:
    origin = f"{VALIDATION_SEARCH} of {counted(num_tried, 'setting')}" if num_tried > 1 else "a sweep of one setting"
    schedule = ", short schedule" if best.receipt.shortened else ""
    return f"{origin} ({best.mean:.2f} over {counted(len(best.scores), 'seed')}{schedule})"


def _hyperparameters(jobs: list[Receipt], best_result: Result) -> dict[str, Any]:
    """The best job's value of every key that any job set, so that no other preset can change the winner's settings."""
    keys = {key for job in jobs for key in [*job.settled, *map(key_of, job.overrides)]}
    hyperparameters: dict[str, Any] = {}
    for key in sorted(keys):
        component, _, path = key.partition(".")
        argument = path.partition(".")[0]
        if component in TUNABLE_GROUPS and argument in best_result["settings"].get(component, ()):
            hyperparameters.setdefault(component, {})[argument] = best_result["config"][component][argument]
    return hyperparameters


def _search_conditions(
    receipt: Receipt, result: Result, hyperparameters: dict[str, Any], is_shipped: bool
) -> dict[str, Any]:
    """The preset's `searched:` block: the best job's other settings, which a job must share to be reported as tuned."""
    config = result["config"]
    groups = (*TUNABLE_GROUPS, "task")
    choices = {group: result["choices"][group] for group in groups}
    if receipt.shortened:
        choices["schedule"] = "short"
    searched: dict[str, Any] = {"choices": choices, "metric": config.get("metric")}
    if is_shipped:  # gasser's own defaults, code and graphs change only with a release
        return searched
    for group in ("dataset", *groups):
        excluded = [*hyperparameters.get(group, ()), *_UNRECORDED_KEYS]
        keys = [key for key in result["settings"][group] if key not in excluded]
        searched[group] = {key: config[group][key] for key in keys}
    code = sorted(digest for path, digest in receipt.sources.items() if path.endswith(".py"))
    return searched | {"code": code, "graph": result["graph"]["fingerprint"]}


if __name__ == "__main__":
    main()
