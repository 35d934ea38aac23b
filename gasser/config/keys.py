"""The keys of overrides such as `+augmentation.drop=0.2`. Imports nothing heavy."""

# These say what is to be solved, so scores are ranked only among runs that share them.
PROBLEM_GROUPS = ("dataset", "attack", "task", "metric")
# These make up a method, so a search may vary their keys.
TUNABLE_GROUPS = ("framework", "encoder", "augmentation", "probe")


def key_of(line: str) -> str:
    return line.partition("=")[0].lstrip("+~")


def value_of(line: str) -> str:
    return line.partition("=")[2]


def group_of(line: str) -> str:
    """Of an override or of its key."""
    return key_of(line).replace("/", ".").partition(".")[0]
