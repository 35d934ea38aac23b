"""Digests of source code, which invalidate stored results and caches when their code changes. Imports nothing heavy."""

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
    """The modules that define these dotted names, and all that they transitively import from gasser or user code."""
    sources: dict[str, Source] = {}
    pending = list(targets)
    looked_up = set()
    while pending:
        name = pending.pop()
        if name in looked_up:
            continue
        looked_up.add(name)
        location = None if name.partition(".")[0] in _LIBRARIES else _find_module(name)
        if location is None:
            continue
        module, path = location
        is_gasser = module.partition(".")[0] == "gasser"
        is_library = not is_gasser and _is_installed(module, path)
        if module in sources or (is_library and name not in targets):
            continue
        package = module if path.name == "__init__.py" else module.rpartition(".")[0]
        code_digest, imported = _cached_digest_and_imports(path, path.stat().st_mtime_ns, package)
        sources[module] = Source(module, path, code_digest, is_users=not is_gasser and not is_library)
        if is_library or module == "gasser":  # gasser/__init__.py only re-exports
            continue
        if module.startswith("gasser."):  # gasser's other imports are libraries, wherever they are installed
            imported = [other for other in imported if other.startswith("gasser.")]
        pending += imported
    return list(sources.values())


def _is_installed(module: str, path: Path) -> bool:
    """Whether the module is in a site-packages folder, or was installed with `pip install --target`."""
    path = path.resolve()
    depth = module.count(".") + 1 if path.name == "__init__.py" else module.count(".")
    top = [path, *path.parents][min(depth, len(path.parents))]  # the top package's folder, or a lone module's file
    return bool({"site-packages", "dist-packages"} & set(path.parts)) or top.name in _pip_installed_names(top.parent)


@cache
def _pip_installed_names(folder: Path) -> set[str]:
    records = (path.read_text(encoding="utf-8", errors="replace") for path in folder.glob("*.dist-info/RECORD"))
    return {name for record in records for name in re.findall(r"^[^/,\n]+", record, re.MULTILINE)}


def _find_module(name: str) -> tuple[str, Path] | None:
    """The longest prefix of a dotted name that is a module, and its source file. Nothing is imported."""
    module, *parts = name.split(".")
    try:
        # `PathFinder` comes first: `find_spec` returns an already loaded module, even if `sys.path` has changed.
        spec = None if module == "gasser" else PathFinder.find_spec(module)
        spec = spec or find_spec(module)
    except (ImportError, ValueError):
        return None
    for part in parts:
        if spec is None or not spec.submodule_search_locations:
            break
        submodule_spec = PathFinder.find_spec(part, list(spec.submodule_search_locations))
        if submodule_spec is None:
            break
        module = f"{module}.{part}"
        spec = submodule_spec
    if spec is None or not spec.origin or not spec.origin.endswith(".py"):
        return None
    return module, Path(spec.origin)


@cache
def _cached_digest_and_imports(path: Path, mtime_ns: int, package: str) -> tuple[str, list[str]]:
    """Caches `_digest_and_imports` in __pycache__, since parsing is slow. `mtime_ns` only invalidates `@cache`."""
    cache_path = Path(cache_from_source(path)).with_suffix(".json")
    version = [file_digest(path), package]
    with suppress(OSError, ValueError):
        cached_version, code_digest, imported = read_json(cache_path)
        if cached_version == version:
            return code_digest, imported
    code_digest, imported = _digest_and_imports(path, package)
    if not sys.dont_write_bytecode:
        with suppress(OSError):  # an installed package may be read-only
            write_json(cache_path, [version, code_digest, imported])
    return code_digest, imported


def _digest_and_imports(path: Path, package: str) -> tuple[str, list[str]]:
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
            node.body = node.body[1:]  # drops the docstring
    try:
        return digest(ast.unparse(tree)), imported
    except RecursionError:  # a very long expression, as generated code has
        return file_digest(path), imported


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    """Yields the statements at any depth. It skips expressions, which are most of a tree and hold no import."""
    yield node
    for name in ("body", "orelse", "finalbody", "handlers", "cases"):
        for child in getattr(node, name, ()):
            yield from _statements(child)
