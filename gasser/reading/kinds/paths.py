"""The paths from the predicted kind: those that are found, or those that `dataset.paths` names."""

import logging
from collections.abc import Mapping, Sequence

from gasser.errors import GasserError
from gasser.hetero import MOST_PATHS, Path, Relation
from gasser.reading.keys import as_values, folded, listed

log = logging.getLogger(__name__)

_STEPS = 2  # of a short path
_STEPS_TO_A_NEW_RELATION = 3  # of a path to a relation that no short one follows

Relations = Mapping[str, Relation]


def chosen_paths(kinds: Sequence[str], relations: Relations, named: Sequence[str]) -> tuple[Path, ...]:
    """The `named` paths, or else the short ones. They start from the first of the `kinds`, which is predicted."""
    start = kinds[0]
    paths = [_parsed(name, start, relations) for name in named] if named else _found(start, relations)
    paths = list(dict.fromkeys(paths))
    if len(paths) > MOST_PATHS:
        raise GasserError(f"dataset.paths names {len(paths)} paths: give {MOST_PATHS} at most.")
    reached = {kind for path in paths for kind in path.kinds}
    unreached = [kind for kind in kinds[1:] if kind not in reached]
    names = as_values(*(path.name for path in paths))
    if not paths or (unreached and not named):
        without = f" To go on without, or with longer paths, name them: 'dataset.paths=[{names}]'." if paths else ""
        raise GasserError(
            f"No short path from {start!r} reaches {listed(unreached) or 'anything'}. If two kinds are one, give their "
            f"columns one name, or set dataset.ends, as in 'dataset.ends={{cites: [paper,paper]}}'.{without}"
        )
    log.info("Paths from %r: %s. dataset.paths sets them.", start, listed([path.name for path in paths], MOST_PATHS))
    unused = [name for name in relations if not any(name in path.relations for path in paths)]
    if unused:
        log.log(logging.INFO if named else logging.WARNING, "No path follows %s.", listed(unused, 60))
    return tuple(paths)


def _found(start: str, relations: Relations) -> list[Path]:
    """The shortest path to each relation, and then the other short paths, up to `MOST_PATHS`."""
    frontier = [Path(start, (start,), ())]
    first_to_follow: dict[str, Path] = {}
    short = []
    for length in range(1, _STEPS_TO_A_NEW_RELATION + 1):
        frontier = [longer for path in frontier[: MOST_PATHS**2] for longer in _extensions(path, relations)]
        for path in frontier:
            first_to_follow.setdefault(path.relations[-1], path)
        if length <= _STEPS:
            short += frontier
    return list(dict.fromkeys([*first_to_follow.values(), *short]))[:MOST_PATHS]


def _extensions(path: Path, relations: Relations) -> list[Path]:
    """The paths one step longer, largest relations first. A path ends once it is back, and repeats no relation."""
    if path.relations and path.kinds[-1] == path.kinds[0]:
        return []
    onward = [name for name in _leaving(path, relations) if name not in path.relations]
    onward.sort(key=lambda name: -len(relations[name].rows))
    return [_extended(path, name, relations) for name in onward]


def _leaving(path: Path, relations: Relations) -> list[str]:
    return [name for name, relation in relations.items() if path.kinds[-1] in relation.kinds]


def _extended(path: Path, name: str, relations: Relations) -> Path:
    """The path with a further step, which is named after the kind that it leads to, or if unclear its relation."""
    here = path.kinds[-1]
    there = relations[name].other(here)
    alike = [other for other in _leaving(path, relations) if relations[other].other(here) == there]
    word = there if len(alike) == 1 and there != here else name
    return Path(f"{path.name}-{word}", (*path.kinds, there), (*path.relations, name))


def _parsed(text: str, start: str, relations: Relations) -> Path:
    """Reads a path such as paper-author. A step is a relation or the kind that it leads to, and may have dashes."""
    path = Path(start, (start,), ())
    rest = f"{folded(text).removeprefix(folded(start) + '-')}-"
    while rest:
        steps = {name: _extended(path, name, relations) for name in _leaving(path, relations)}
        by_word = {step.name.removeprefix(f"{path.name}-"): step for step in steps.values()} | steps
        words = [word for word in by_word if rest.startswith(f"{folded(word)}-")]
        if not words:
            choices = listed([step.name for step in steps.values()])
            raise GasserError(f"dataset.paths: {text!r} cannot be followed from {path.name!r}. Go on as in {choices}.")
        word = max(words, key=len)
        path = by_word[word]
        rest = rest.removeprefix(f"{folded(word)}-")
    return path
