"""Splits an override `line`, such as `+augmentation.drop=0.2`, into its key and value. Imports nothing heavy."""

# These groups define the problem. Scores are ranked only among runs that share them.
PROBLEM_GROUPS = ("dataset", "attack", "task", "metric")
# These groups define the method. A search may vary their keys.
TUNABLE_GROUPS = ("framework", "encoder", "augmentation", "probe")


def key_of(line: str) -> str:
    return line.partition("=")[0].lstrip("+~")


def value_of(line: str) -> str:
    return line.partition("=")[2]


def group_of(line: str) -> str:
    """The first part of an override's key, such as `encoder` for `encoder.hidden=64`. Takes a bare key too."""
    return key_of(line).replace("/", ".").partition(".")[0]
