"""Digests of source code, so that nothing stored outlives the code that made it. Imports nothing heavy."""

import ast
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import cache_from_source, find_spec, resolve_name
from pathlib import Path

from gasser.support.files import digest, file_digest, read_json, write_json

# Imports of these are never followed, even where they are built from source.
_LIBRARIES = {*sys.stdlib_module_names, "torch", "torch_geometric", "numpy", "scipy", "sklearn", "pandas"}


@dataclass(frozen=True)
class Source:
    module: str
    path: Path
    digest: str  # of its code: comments, docstrings and layout do not count
    is_users: bool  # neither gasser's nor an installed library's


def source_digest(*targets: str) -> str:
    return digest({source.module: source.digest for source in sources_of(*targets)})


def sources_of(*targets: str) -> list[Source]:
    """The modules that hold these dotted names, and what they import from gasser or a user's code."""
    seen: dict[str, Source] = {}
    waiting = list(targets)
    looked_up = set()
    while waiting:
        name = waiting.pop()
        if name in looked_up:
            continue
        looked_up.add(name)
        found = None if name.partition(".")[0] in _LIBRARIES else _module_of(name)
        if found is None:
            continue
        module, path = found
        ours = module.partition(".")[0] == "gasser"
        library = not ours and _installed(module, path)
        if module in seen or (library and name not in targets):
            continue
        package = module if path.name == "__init__.py" else module.rpartition(".")[0]
        code, imported = _read(path, path.stat().st_mtime_ns, package)
        seen[module] = Source(module, path, code, is_users=not ours and not library)
        if library or module == "gasser":  # the package's own front page only re-exports
            continue
        if module.startswith("gasser."):  # whatever else gasser imports is a library, wherever it lives
            imported = [other for other in imported if other.startswith("gasser.")]
        waiting += imported
    return list(seen.values())


def _installed(module: str, path: Path) -> bool:
    """Whether an installer put it there: in any environment's folder of packages, or with `pip install --target`."""
    path = path.resolve()
    depth = module.count(".") + 1 if path.name == "__init__.py" else module.count(".")
    top = [path, *path.parents][min(depth, len(path.parents))]  # the top package's folder, or a lone module's file
    return bool({"site-packages", "dist-packages"} & set(path.parts)) or top.name in _recorded(top.parent)


@cache
def _recorded(folder: Path) -> set[str]:
    """The top-level names that pip has installed in this folder."""
    records = (path.read_text(encoding="utf-8", errors="replace") for path in folder.glob("*.dist-info/RECORD"))
    return {name for record in records for name in re.findall(r"^[^/,\n]+", record, re.MULTILINE)}


def _module_of(name: str) -> tuple[str, Path] | None:
    """The longest start of a dotted name that is a source file, found without importing it."""
    module, *parts = name.split(".")
    try:
        # `find_spec` answers with a module that is loaded, though the path may by now lead to another.
        spec = None if module == "gasser" else PathFinder.find_spec(module)
        spec = spec or find_spec(module)
    except (ImportError, ValueError):
        return None
    for part in parts:
        if spec is None or not spec.submodule_search_locations:
            break
        inner = PathFinder.find_spec(part, list(spec.submodule_search_locations))
        if inner is None:
            break
        module = f"{module}.{part}"
        spec = inner
    if spec is None or not spec.origin or not spec.origin.endswith(".py"):
        return None
    return module, Path(spec.origin)


@cache
def _read(path: Path, modified: int, package: str) -> tuple[str, list[str]]:
    """A module's digest and its imports. They are kept beside its bytecode, since a short job would wait for them."""
    kept = Path(cache_from_source(path)).with_suffix(".json")
    version = [file_digest(path), package]
    with suppress(OSError, ValueError):
        kept_version, code, imported = read_json(kept)
        if kept_version == version:
            return code, imported
    code, imported = _parsed(path, package)
    if not sys.dont_write_bytecode:
        with suppress(OSError):  # an installed package may be read-only
            write_json(kept, [version, code, imported])
    return code, imported


def _parsed(path: Path, package: str) -> tuple[str, list[str]]:
    try:
        tree = ast.parse(path.read_bytes())
    except (SyntaxError, RecursionError):
        return file_digest(path), []  # importing the module will report it
    imported: list[str] = []
    for node in _statements(tree):
        if isinstance(node, ast.Import):
            imported += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            origin = resolve_name("." * node.level + (node.module or ""), package)
            imported += [f"{origin}.{alias.name}" for alias in node.names]
        elif isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node):
            node.body = node.body[1:]
    try:
        return digest(ast.unparse(tree)), imported
    except RecursionError:  # a very long expression, as generated code has
        return file_digest(path), imported


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    """Yields the statements at any depth. It skips expressions, which are most of a tree and hold no import."""
    yield node
    for name in ("body", "orelse", "finalbody", "handlers", "cases"):
        for inner in getattr(node, name, ()):
            yield from _statements(inner)
