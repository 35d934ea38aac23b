"""The lines that a launch prints."""

from collections import Counter

from gasser.config.keys import PROBLEM_GROUPS, group_of, key_of
from gasser.evaluation import names
from gasser.jobs.launch import Launch
from gasser.jobs.receipts import Receipt, ranked, read_receipts
from gasser.results.store import RESULT, read_result
from gasser.support.text import counted

_BEST_SHOWN = 5


def progress_line(receipt: Receipt, launch: Launch) -> str:
    ending = (
        receipt.status
        if receipt.validation is None
        else f"validation {names.shown(receipt.metric, receipt.validation)}"
    )
    if receipt.error:
        ending = f"failed: {receipt.error.splitlines()[0]}"
    what = _differing(receipt.overrides, (*launch.swept, "seed")) + (
        " (analysis)" if receipt.kind == "analysis" else ""
    )
    return f"[{receipt.number + 1}/{launch.jobs}] {what}: {ending}{_mark(receipt)}"


def summarise_run(launch: Launch) -> None:
    for receipt in read_receipts(launch.folder):
        folder = launch.output_root / str(receipt.folder)
        if receipt.kind == "job":
            result = read_result(folder / RESULT)
            metrics, seconds = result["metrics"], result["seconds"]
            trained = counted(result["epochs"], "epoch") if result["epochs"] or not seconds["train"] else "Solved"
            print(f"{trained} in {seconds['train']:.1f} s; {sum(seconds.values()):.1f} s in all{_mark(receipt)}")
            splits = f" (mean of {len(result['splits'])} splits)" if len(result["splits"]) > 1 else ""
            for part, title in (("val", "Validation"), ("test", "Test")) if metrics else ():
                print(f"{title + ':':<12}{names.listed(metrics, part)}{splits}")
            if not metrics:
                print("The graph has no labels, so nothing was scored.")
        print(f"Stored in {folder}")


def summarise_sweep(launch: Launch) -> bool:
    """Returns whether every job ended well."""
    receipts = read_receipts(launch.folder)
    jobs = [each for each in receipts if each.kind == "job"] or receipts
    counts = Counter(each.status for each in jobs)
    unfinished = launch.jobs - len({each.number for each in jobs})
    tally = f"\n{counts['done']:,} done, {counts['skipped']:,} skipped (stored already), {counts['failed']:,} failed"
    print(tally + (f", {unfinished:,} not finished. Run the same command again to go on." if unfinished else "."))

    settings_keys = tuple(key for key in launch.swept if group_of(key) not in PROBLEM_GROUPS)
    for problem, settings in ranked(receipts).items():
        metric = settings[0].receipt.metric
        print(f"\nBest by validation {names.title(metric)}" + (f", for {problem}:" if problem else ":"))
        for setting in settings[:_BEST_SHOWN]:
            spread = "" if setting.deviation is None else f" ± {names.shown(metric, setting.deviation, 2)}"
            what = _differing(setting.overrides, settings_keys) + _mark(setting.receipt)
            mean, seeds = names.shown(metric, setting.mean, 2), counted(len(setting.scores), "seed")
            print(f"  {mean}{spread}  ({seeds})  {what}".rstrip())

    if warned := [each.warnings for each in receipts if each.warnings]:
        different = len({warning for each in warned for warning in each})
        total, where = counted(sum(map(len, warned)), "warning"), counted(len(warned), "job")
        print(f"\n{total} in {where}, {different} different. Each job's are under `warnings` in its result.json.")
    if failures := [each for each in receipts if each.status == "failed"]:
        print("\nFailed, each with the command that repeats it:")
        for receipt in failures:
            print(f"  {receipt.error}\n    {launch.command(receipt.overrides)}")
    if counts["done"] + counts["skipped"]:
        print(f"\nStored in {launch.output_root}, from which gasser-report makes the tables.")
    return not failures and not unfinished


def _differing(overrides: list[str], keys: tuple[str, ...]) -> str:
    return " ".join(line.lstrip("+") for line in overrides if key_of(line) in keys)


def _mark(receipt: Receipt) -> str:
    return " (short schedule)" if receipt.shortened else ""
