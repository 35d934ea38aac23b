"""`gasser-preset`: writes a sweep's best settings, by validation, as a preset.

A preset is a YAML file of hyperparameters of the framework, augmentation, encoder and probe (`TUNABLE_GROUPS`). Its
name is DATASET/METHOD, DATASET/FRAMEWORK/AUGMENTATION/ENCODER or DATASET/METHOD/FRAMEWORK/AUGMENTATION/ENCODER.

A launch is one use of train.py. It leaves a receipt for each job, with the job's overrides and validation score.
"""

import argparse
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

from omegaconf import OmegaConf

from gasser.config.keys import METHOD_GROUPS, TUNABLE_GROUPS, key_of, value_of
from gasser.config.presets import VALIDATION_SEARCH, components_path
from gasser.errors import GasserError
from gasser.evaluation import names as metrics
from gasser.jobs.receipts import Receipt, Setting, rank_settings, read_receipts
from gasser.results.store import RESULT, Result, read_result
from gasser.support.files import write_text
from gasser.support.text import counted

_USER_FOLDER, _SHIPPED_FOLDER = "my_presets", "tuned"  # the top folders in which jobs look for presets

# A preset does not record these keys, so a later job may differ in them and still be reported as tuned.
_SPLIT_KEYS = ("splits", "folds", "refit")  # hyperparameters that were tuned on a few splits count for all splits
_LOCATION_KEYS = ("_target_", "path", "nodes", "url", "content", "checksum")  # code and data are compared by digest


def main() -> None:
    parser = argparse.ArgumentParser("gasser-preset", description="Writes a sweep's best settings as a preset.")
    parser.add_argument(
        "sweeps",
        nargs="+",
        type=Path,
        help="an output root, whose latest sweep is used, or one or more OUTPUT_ROOT/launches/NAME folders",
    )
    parser.add_argument("--to", type=Path, default=Path("my_conf"), help="the folder to give to -cd (default: my_conf)")
    parser.add_argument("--group", default=_USER_FOLDER, help="the folder below --to; gasser's own is tuned/searched")
    parser.add_argument("--force", action="store_true", help="replace a preset that exists")
    arguments = parser.parse_args()
    try:
        _write_presets(arguments.sweeps, arguments.to, arguments.group, arguments.force)
    except (GasserError, OSError) as error:
        sys.exit(f"Error: {error}")
    print(f"A preset applies to the dataset and method in its file's path. To use it, add: -cd {arguments.to}")


def _write_presets(sweeps: list[Path], config_dir: Path, subfolder: str, force: bool) -> None:
    is_shipped = subfolder.startswith(f"{_SHIPPED_FOLDER}/")  # whether the presets will be part of gasser itself
    if not is_shipped and subfolder != _USER_FOLDER:
        raise GasserError(f"No job would read presets in --group {subfolder}: leave it out, and use --to.")
    presets = best_presets([_find_launch(path) for path in sweeps], is_shipped)
    paths = {name: config_dir / subfolder / f"{name}.yaml" for name in presets}
    # Jobs prefer METHOD/FRAMEWORK/AUGMENTATION/ENCODER.yaml to METHOD.yaml, so an old file there would hide a new
    # METHOD.yaml, and must be deleted.
    shadowing_paths = []
    for name, preset in presets.items():
        components = components_path(preset["searched"]["choices"])
        is_named_after_method = not name.endswith(f"/{components}")
        if is_named_after_method:
            shadowing_paths.append(config_dir / subfolder / name / f"{components}.yaml")
    for path in [*paths.values(), *shadowing_paths]:
        if path.exists() and not force:
            raise GasserError(f"{path} exists: add --force to replace it.")
    for path in shadowing_paths:
        path.unlink(missing_ok=True)
    for name, preset in presets.items():
        write_text(paths[name], "# @package _global_\n" + OmegaConf.to_yaml(preset))
        print(f"Wrote {paths[name]}")


def _find_launch(path: Path) -> Path:
    """The launch at that path, or an output root's latest sweep that has scores."""
    if (path / "receipts").is_dir():
        return path.resolve()
    for launch in sorted(path.glob("launches/*"), reverse=True):
        if any(receipt.sweep and receipt.validation is not None for receipt in read_receipts(launch)):
            return launch
    raise GasserError(f"{path} holds no sweep with validation scores: run one with -m or experiment=search.")


def best_presets(launches: list[Path], is_shipped: bool) -> dict[str, dict[str, Any]]:
    """A preset for each dataset and method that the launches ran, by name."""
    all_receipts = []
    results_by_folder: dict[str | None, Result] = {}
    receipts_by_preset: dict[str, list[Receipt]] = defaultdict(list)
    for launch in launches:
        output_root = launch.parent.parent  # a launch's folder is OUTPUT_ROOT/launches/NAME
        for receipt in read_receipts(launch):
            all_receipts.append(receipt)
            if receipt.validation is not None:  # the job has a validation score
                result = read_result(output_root / str(receipt.folder) / RESULT)
                results_by_folder[receipt.folder] = result
                receipts_by_preset[_preset_name(receipt, result, is_shipped)].append(receipt)
    if not receipts_by_preset:
        raise GasserError("Those launches have no validation scores to choose by.")

    top_folder = _SHIPPED_FOLDER if is_shipped else _USER_FOLDER
    presets = {}
    for name, scored_receipts in receipts_by_preset.items():
        best = _best_setting(name, scored_receipts)
        best_result = results_by_folder[best.receipt.folder]
        hyperparameters = _hyperparameters(scored_receipts, best_result)
        num_tried = _count_settings_tried(scored_receipts, all_receipts)
        presets[name] = {
            "presets": {top_folder: _describe_source(best, num_tried)},  # says where the values came from
            **hyperparameters,
            "searched": _search_conditions(best.receipt, best_result, hyperparameters, is_shipped),
        }
    return presets


def _preset_name(receipt: Receipt, result: Result, is_shipped: bool) -> str:
    """The preset's path below its top folder, without .yaml."""
    dataset = result["choices"]["dataset"]
    components = components_path(result["choices"])
    overrides = {key_of(override): value_of(override) for override in receipt.overrides}
    method = receipt.method or overrides.get("method", "null")
    if method == "null" or is_shipped:
        return f"{dataset}/{components}"
    if any(group in overrides for group in METHOD_GROUPS):  # the command replaced one of the method's components
        return f"{dataset}/{method}/{components}"
    return f"{dataset}/{method}"


def _best_setting(preset_name: str, receipts: list[Receipt]) -> Setting:
    methods = sorted({receipt.method for receipt in receipts if receipt.method})
    if len(methods) > 1:
        owners = " and of ".join(methods)
        raise GasserError(f"{preset_name} would be the preset of {owners}: give the launch of just one.")
    settings_by_problem = rank_settings(receipts)  # a problem is a graph with an attack and a task
    if len(settings_by_problem) > 1:
        problems = "; ".join(settings_by_problem)
        raise GasserError(f"{preset_name} ran under several graphs, attacks or tasks ({problems}): sweep one of them.")
    (ranked_settings,) = settings_by_problem.values()
    return ranked_settings[0]


def _count_settings_tried(scored_receipts: list[Receipt], all_receipts: list[Receipt]) -> int:
    """In a search, every trial counts, even a pruned or failed one. In a plain sweep, each scored setting counts."""
    searches = {receipt.search for receipt in scored_receipts if receipt.search}
    trials = {(receipt.search, receipt.trial) for receipt in all_receipts if receipt.search in searches}
    # `series` is the id of a setting: it is equal for jobs that differ only in their seed.
    swept_settings = {receipt.series for receipt in scored_receipts if not receipt.search}
    return len(trials) + len(swept_settings)


def _describe_source(best: Setting, num_tried: int) -> str:
    origin = f"{VALIDATION_SEARCH} of {counted(num_tried, 'setting')}" if num_tried > 1 else "a sweep of one setting"
    schedule = ", short schedule" if best.receipt.shortened else ""
    score = metrics.format_value(best.receipt.metric, best.mean, decimals=2)
    return f"{origin} ({score} over {counted(len(best.scores), 'seed')}{schedule})"


def _argument_names(result: Result, group: str) -> list[str]:
    """The names in a group's config, such as `hidden` for `encoder`, that the job's component used."""
    return list(result["settings"].get(group, {}))


def _hyperparameters(receipts: list[Receipt], best_result: Result) -> dict[str, Any]:
    """The hyperparameters that any job of the sweep set, each with its value in the best job.

    Keys that the best job left at their defaults are included too. Otherwise another preset could fill them in.
    """
    keys = set()
    for receipt in receipts:
        keys.update(receipt.configured_hyperparameters)
        keys.update(key_of(override) for override in receipt.overrides)
    hyperparameters: dict[str, Any] = {}
    for key in sorted(keys):
        group, _, nested_key = key.partition(".")
        name = nested_key.partition(".")[0]  # `arguments` for the key `encoder.arguments.K`
        if group in TUNABLE_GROUPS and name in _argument_names(best_result, group):
            hyperparameters.setdefault(group, {})[name] = best_result["config"][group][name]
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
        excluded = [*hyperparameters.get(group, ()), *_SPLIT_KEYS, *_LOCATION_KEYS]
        searched[group] = {name: config[group][name] for name in _argument_names(result, group) if name not in excluded}
    code_digests = sorted(digest for path, digest in receipt.sources.items() if path.endswith(".py"))
    return searched | {"code": code_digests, "graph": result["graph"]["fingerprint"]}


if __name__ == "__main__":
    main()
