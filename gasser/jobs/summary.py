"""The lines that a launch prints."""

from collections import Counter

from gasser.config.keys import PROBLEM_GROUPS, group_of, key_of
from gasser.evaluation import names
from gasser.jobs.launch import Launch
from gasser.jobs.receipts import Receipt, rank_settings, read_receipts
from gasser.results.store import RESULT, Result, read_result
from gasser.support.text import counted

_MAX_BEST_SHOWN = 5
_MAX_FAILURES_SHOWN = 50
_STATUSES = ("failed", "pruned", "skipped", "done")  # from worst to best


def progress_line(receipt: Receipt, launch: Launch) -> str:
    if receipt.error:
        outcome = f"failed: {receipt.error.splitlines()[0]}"
    elif receipt.validation is not None:
        outcome = f"validation {names.format_value(receipt.metric, receipt.validation)}"
    elif receipt.status == "pruned":
        outcome = "stopped early"
    else:
        outcome = receipt.status
    label = _label(receipt, (*launch.swept_keys, "seed"))
    if receipt.kind == "analysis":
        label += " (analysis)"
    return f"[{receipt.setting_index + 1}/{launch.num_settings}] {label}: {outcome}{_schedule_note(receipt)}"


def summarise_run(launch: Launch) -> None:
    for receipt in read_receipts(launch.folder):
        folder = launch.output_root / str(receipt.folder)
        if receipt.kind == "job":
            _print_result(read_result(folder / RESULT), receipt)
        print(f"Stored in {folder}")


def _print_result(result: Result, receipt: Receipt) -> None:
    seconds = result["seconds"]
    # A closed-form method has no epochs but takes time. A job that trains nothing takes no time.
    is_closed_form = not result["epochs"] and seconds["train"] > 0
    training = "Solved" if is_closed_form else counted(result["epochs"], "epoch")
    print(f"{training} in {seconds['train']:.1f} s; {sum(seconds.values()):.1f} s in all{_schedule_note(receipt)}")
    if not result["metrics"]:
        print("The graph has no labels, so nothing was scored.")
        return
    splits = f" (mean of {len(result['splits'])} splits)" if len(result["splits"]) > 1 else ""
    for part, title in (("val", "Validation:"), ("test", "Test:")):
        print(f"{title:<12}{names.format_metrics(result['metrics'], part)}{splits}")


def summarise_sweep(launch: Launch) -> bool:
    """Prints the counts, the best settings and the failures. Returns whether no job failed or was left unfinished."""
    receipts = read_receipts(launch.folder)
    # Analyses are counted only if the launch has nothing else.
    jobs = [receipt for receipt in receipts if receipt.kind == "job"] or receipts
    # A job that Slurm requeued may have two receipts. The better status comes last, and overwrites the other.
    worst_first = sorted(jobs, key=lambda job: _STATUSES.index(job.status))
    statuses = {(job.setting_index, job.seed): job.status for job in worst_first}
    counts = Counter(statuses.values())
    unfinished = launch.num_settings - len({job.setting_index for job in jobs})
    message = f"\n{counts['done']:,} done, {counts['skipped']:,} skipped (stored already), {counts['failed']:,} failed"
    if counts["pruned"]:
        message += f", {counts['pruned']:,} stopped early"
    if unfinished:
        message += f", {unfinished:,} not finished. Run the same command again to go on"
    print(f"{message}.")
    for search in dict.fromkeys(receipt.search for receipt in receipts):  # None for the jobs outside any search
        _print_best([receipt for receipt in receipts if receipt.search == search], launch)
    _print_warning_counts(receipts)
    failures = [receipt for receipt in receipts if receipt.status == "failed"]
    if failures:
        print("\nFailed, each with the command that repeats it:")
        for receipt in failures[:_MAX_FAILURES_SHOWN]:
            print(f"  {receipt.error}\n    {launch.command(receipt.overrides)}")
        if len(failures) > _MAX_FAILURES_SHOWN:
            print(f"  and {len(failures) - _MAX_FAILURES_SHOWN:,} more, in {launch.folder / 'receipts'}")
    if counts["done"] + counts["skipped"]:
        print(f"\nStored in {launch.output_root}, from which gasser-report makes the tables.")
    if any(receipt.search and receipt.validation is not None for receipt in receipts):
        print("gasser-preset saves the winners, so that later runs take them.")
    return not failures and not unfinished


def _print_best(receipts: list[Receipt], launch: Launch) -> None:
    """Prints the best settings for each problem, which is one combination of dataset, attack, task and metric."""
    # The heading names the problem, so a setting's label needs only the other swept keys.
    label_keys = tuple(key for key in launch.swept_keys if key != "seed" and group_of(key) not in PROBLEM_GROUPS)
    for problem, settings in rank_settings(receipts).items():
        metric = settings[0].receipt.metric
        print(f"\nBest by validation {names.title(metric)}" + (f", for {problem}:" if problem else ":"))
        for setting in settings[:_MAX_BEST_SHOWN]:
            mean = names.format_value(metric, setting.mean, decimals=2)
            spread = "" if setting.std is None else f" ± {names.format_value(metric, setting.std, decimals=2)}"
            label = _label(setting.receipt, label_keys) + _schedule_note(setting.receipt)
            print(f"  {mean}{spread}  ({counted(len(setting.scores), 'seed')})  {label}".rstrip())


def _print_warning_counts(receipts: list[Receipt]) -> None:
    warnings = [warning for receipt in receipts for warning in receipt.warnings]
    if warnings:
        jobs = counted(sum(1 for receipt in receipts if receipt.warnings), "job")
        print(
            f"\n{counted(len(warnings), 'warning')} in {jobs}, {len(set(warnings))} different. "
            "Each job's are under `warnings` in its result.json."
        )


def _label(receipt: Receipt, keys: tuple[str, ...]) -> str:
    """The job's overrides of those keys. For a search's trial, the trial's name and the seed."""
    words = []
    if receipt.trial:
        words.append(receipt.trial)
        keys = ("seed",) if "seed" in keys else ()
    words += [override.lstrip("+") for override in receipt.overrides if key_of(override) in keys]
    return " ".join(words)


def _schedule_note(receipt: Receipt) -> str:
    return " (short schedule)" if receipt.shortened else ""
