"""`gasser-preset`: writes a sweep's best settings, by validation, as a preset."""

import argparse
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

from omegaconf import OmegaConf

from gasser.config.keys import TUNABLE_GROUPS, key_of, value_of
from gasser.config.tuning import METHOD_GROUPS, SEARCHED
from gasser.errors import GasserError
from gasser.jobs.receipts import Receipt, Setting, ranked, read_receipts
from gasser.results.store import RESULT, Result, read_result
from gasser.support.files import write_text
from gasser.support.text import counted

# A later job may differ from the search in these keys and still be called tuned. A search on a few splits serves them
# all, and the graph's files and a user's class are compared by their digests instead.
_FREE_KEYS = ("_target_", "splits", "folds", "refit", "path", "nodes", "url", "content", "checksum")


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
        # An earlier search that named the method's own parts left a preset that would win over the new one.
        shadowing = [_with_parts(paths[name], preset) for name, preset in presets.items()]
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


def _with_parts(path: Path, preset: dict[str, Any]) -> Path:
    parts = "/".join(preset["searched"]["choices"][part] for part in METHOD_GROUPS)
    return path.with_suffix("") / f"{parts}.yaml"


def _launch(path: Path) -> Path:
    """The launch at that path, or an output root's latest sweep that has scores."""
    if (path / "receipts").is_dir():
        return path.resolve()
    for launch in sorted(path.glob("launches/*"), reverse=True):
        if any(receipt.sweep and receipt.validation is not None for receipt in read_receipts(launch)):
            return launch
    raise GasserError(f"{path} holds no sweep with validation scores: run one with -m or experiment=search.")


def best_presets(launches: list[Path], group: str) -> dict[str, dict[str, Any]]:
    """A preset for each dataset and method that the launches ran, by its path below the group's folder."""
    receipts = [(launch, receipt) for launch in launches for receipt in read_receipts(launch)]
    scored: dict[str, list[Receipt]] = defaultdict(list)
    results: dict[str | None, Result] = {}
    for launch, receipt in receipts:
        if receipt.validation is not None:
            result = read_result(launch.parent.parent / str(receipt.folder) / RESULT)
            results[receipt.folder] = result
            scored[_name(receipt, result, group)].append(receipt)
    if not scored:
        raise GasserError("Those launches have no validation scores to choose by.")

    presets = {}
    for name, jobs in scored.items():
        best = _best_setting(name, jobs)
        searches = {job.search for job in jobs if job.search}
        trials = {(receipt.search, receipt.trial) for _, receipt in receipts if receipt.search in searches}
        swept = {job.series for job in jobs if not job.search}
        tried = len(trials) + len(swept)  # pruned and failed trials count too
        presets[name] = _preset(best, tried, jobs, results[best.receipt.folder], group)
    return presets


def _name(receipt: Receipt, result: Result, group: str) -> str:
    """The preset's path: a user's is named after its method; a shipped one, or one with no method, after its parts."""
    choices = result["choices"]
    parts = [choices[part] for part in METHOD_GROUPS]
    typed = {key_of(line): value_of(line) for line in receipt.overrides}
    method = receipt.method or typed.get("method", "null")
    if method == "null" or group != "my_presets":
        return "/".join([choices["dataset"], *parts])
    swapped = parts if typed.keys() & METHOD_GROUPS else []
    return "/".join([choices["dataset"], method, *swapped])


def _best_setting(name: str, jobs: list[Receipt]) -> Setting:
    methods = sorted({job.method for job in jobs if job.method})
    if len(methods) > 1:
        raise GasserError(f"{name} would be the preset of {' and of '.join(methods)}: give the launch of just one.")
    problems = ranked(jobs)
    if len(problems) > 1:
        raise GasserError(
            f"{name} ran under several graphs, attacks or tasks ({'; '.join(problems)}): sweep one of them."
        )
    (settings,) = problems.values()
    return settings[0]


def _preset(best: Setting, tried: int, jobs: list[Receipt], result: Result, group: str) -> dict[str, Any]:
    origin = f"{SEARCHED} of {counted(tried, 'setting')}" if tried > 1 else "a sweep of one setting"
    schedule = ", short schedule" if best.receipt.shortened else ""
    source = f"{origin} ({best.mean:.2f} over {counted(len(best.scores), 'seed')}{schedule})"
    config = result["config"]
    # The preset holds every key that any job set, so that no other preset can change the winner's settings.
    keys = {key for job in jobs for key in [*job.settled, *map(key_of, job.overrides)]}
    chosen: dict[str, Any] = {}
    for key in sorted(keys):
        component, _, path = key.partition(".")
        argument = path.partition(".")[0]
        if component in TUNABLE_GROUPS and argument in result["settings"].get(component, ()):
            chosen.setdefault(component, {})[argument] = config[component][argument]
    searched = _circumstances(best.receipt, result, chosen, shipped=group != "my_presets")
    return {"presets": {group: source}, **chosen, "searched": searched}


def _circumstances(receipt: Receipt, result: Result, chosen: dict[str, Any], shipped: bool) -> dict[str, Any]:
    """All else that the winner ran with. A later job is called tuned only if it shares this."""
    config = result["config"]
    recorded = result["choices"].keys() & result["settings"].keys()  # a migrated result may lack some groups
    groups = [group for group in (*TUNABLE_GROUPS, "task") if group in recorded]
    choices = {group: result["choices"][group] for group in groups}
    if receipt.shortened:
        choices["schedule"] = "short"
    searched: dict[str, Any] = {"choices": choices, "metric": config.get("metric")}
    if shipped:  # the rest changes only with a release
        return searched
    for group in ("dataset", *groups):
        left_out = [*chosen.get(group, ()), *_FREE_KEYS]
        keys = [key for key in result["settings"][group] if key not in left_out]
        searched[group] = {key: config[group][key] for key in keys}
    code = sorted(digest for path, digest in receipt.sources.items() if path.endswith(".py"))
    return searched | {"code": code, "graph": result["graph"]["fingerprint"]}


if __name__ == "__main__":
    main()
