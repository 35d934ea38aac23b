"""Chooses the metapaths that start at the predicted kind (node type), or parses those in `dataset.paths`."""

import logging
from collections.abc import Mapping, Sequence

from gasser.errors import GasserError
from gasser.hetero import MAX_METAPATHS, Metapath, Relation
from gasser.reading.keys import as_values, folded, listed

log = logging.getLogger(__name__)

_SHORT_LENGTH = 2  # Every path of up to this many steps is a candidate.
_MAX_LENGTH = 3  # A longer path is a candidate only if it is the shortest path that uses some relation.
_MAX_FRONTIER = MAX_METAPATHS**2  # This bounds the search where there are many relations.

Relations = Mapping[str, Relation]


def choose_paths(kinds: Sequence[str], relations: Relations, requested: Sequence[str]) -> tuple[Metapath, ...]:
    """The `requested` paths, or else the default ones. All start from `kinds[0]`, which is the predicted kind."""
    start = kinds[0]
    paths = (
        [_parse_path(name, start, relations) for name in requested] if requested else _default_paths(start, relations)
    )
    paths = list(dict.fromkeys(paths))
    if len(paths) > MAX_METAPATHS:
        raise GasserError(f"dataset.paths names {len(paths)} paths: give {MAX_METAPATHS} at most.")
    reached = {kind for path in paths for kind in path.kinds}
    unreached = [kind for kind in kinds[1:] if kind not in reached]
    names = as_values(*(path.name for path in paths))
    if not paths or (unreached and not requested):
        message = (
            f"No short path from {start!r} reaches {listed(unreached) or 'anything'}. If two columns hold the same "
            "kind of node, name both after that kind, or set dataset.ends, as in "
            "'dataset.ends={cites: [paper,paper]}'."
        )
        if paths:
            message += f" To leave out unreached kinds, or use longer paths, list the paths: 'dataset.paths=[{names}]'."
        raise GasserError(message)
    log.info("Paths from %r: %s. dataset.paths sets them.", start, listed([path.name for path in paths], MAX_METAPATHS))
    unused = [name for name in relations if not any(name in path.relations for path in paths)]
    if unused:
        log.log(logging.INFO if requested else logging.WARNING, "No path follows %s.", listed(unused, limit=60))
    return tuple(paths)


def _default_paths(start: str, relations: Relations) -> list[Metapath]:
    """Searches breadth first for the shortest path to each relation, then adds the other short paths."""
    frontier = [_empty_path(start)]
    shortest_by_relation: dict[str, Metapath] = {}
    short_paths = []
    for length in range(1, _MAX_LENGTH + 1):
        frontier = [longer for path in frontier[:_MAX_FRONTIER] for longer in _extensions(path, relations)]
        for path in frontier:
            shortest_by_relation.setdefault(path.relations[-1], path)
        if length <= _SHORT_LENGTH:
            short_paths += frontier
    by_priority = [*shortest_by_relation.values(), *short_paths]
    return list(dict.fromkeys(by_priority))[:MAX_METAPATHS]


def _empty_path(start: str) -> Metapath:
    return Metapath(name=start, kinds=(start,), relations=())


def _extensions(path: Metapath, relations: Relations) -> list[Metapath]:
    """The paths that are one step longer, largest relation first.

    A path repeats no relation, and ends once it returns to its start kind.
    """
    if path.relations and path.kinds[-1] == path.kinds[0]:
        return []
    unused = [name for name in _relations_at_end(path, relations) if name not in path.relations]
    unused.sort(key=lambda name: -len(relations[name].rows))
    return [_extend(path, name, relations) for name in unused]


def _relations_at_end(path: Metapath, relations: Relations) -> list[str]:
    return [name for name, relation in relations.items() if path.kinds[-1] in relation.kinds]


def _extend(path: Metapath, name: str, relations: Relations) -> Metapath:
    """Appends a step along the relation `name`."""
    next_kind = relations[name].other(path.kinds[-1])
    step_name = _step_name(path, name, relations)
    return Metapath(f"{path.name}-{step_name}", (*path.kinds, next_kind), (*path.relations, name))


def _step_name(path: Metapath, name: str, relations: Relations) -> str:
    """A step is named after the new kind that it reaches, if no other relation leads there. Otherwise it is `name`."""
    kind = path.kinds[-1]
    next_kind = relations[name].other(kind)
    parallel = [other for other in _relations_at_end(path, relations) if relations[other].other(kind) == next_kind]
    return next_kind if len(parallel) == 1 and next_kind != kind else name


def _parse_path(text: str, start: str, relations: Relations) -> Metapath:
    """Parses a path such as paper-author, in which each step names a relation or the kind that it reaches."""
    path = _empty_path(start)
    remaining = folded(text).removeprefix(f"{folded(start)}-") + "-"  # Now every step ends in a dash.
    while remaining:
        next_relations = _relations_at_end(path, relations)
        relation_by_step = {_step_name(path, name, relations): name for name in next_relations}
        relation_by_step |= {name: name for name in next_relations}  # A relation's own name is always accepted.
        matching = [step for step in relation_by_step if remaining.startswith(f"{folded(step)}-")]
        if not matching:
            choices = listed([_extend(path, name, relations).name for name in next_relations])
            raise GasserError(
                f"dataset.paths: {text!r} cannot be followed from {path.name!r}. The possible next steps are {choices}."
            )
        step = max(matching, key=len)  # A name may itself contain dashes, so take the longest match.
        path = _extend(path, relation_by_step[step], relations)
        remaining = remaining.removeprefix(f"{folded(step)}-")
    return path
