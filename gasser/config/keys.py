"""Splits an override, such as `+augmentation.drop=0.2`, into its key and value. Imports nothing heavy."""

# These groups define the problem. Scores are ranked only among runs that share them.
PROBLEM_GROUPS = ("dataset", "attack", "task", "metric")
# These groups define the method.
METHOD_GROUPS = ("framework", "augmentation", "encoder")
# A search may vary the keys of these groups.
TUNABLE_GROUPS = ("framework", "encoder", "augmentation", "probe")


def key_of(override: str) -> str:
    return override.partition("=")[0].lstrip("+~")


def value_of(override: str) -> str:
    return override.partition("=")[2]


def group_of(override: str) -> str:
    """The first part of an override's key, such as `encoder` for `encoder.hidden=64`. Takes a bare key too."""
    return key_of(override).replace("/", ".").partition(".")[0]


def is_hyperparameter(key: str) -> bool:
    """True for `encoder.hidden`. False for `encoder`, which chooses an option, and for `dataset.folds`."""
    return group_of(key) in TUNABLE_GROUPS and "." in key


def is_within(key: str, parent: str) -> bool:
    """Whether the dotted key is `parent` itself or lies below it."""
    return key == parent or key.startswith(f"{parent}.")
