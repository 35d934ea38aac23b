"""Digests of source code, which invalidate stored results and caches when their code changes. Imports nothing heavy."""

import ast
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
    is_user_code: bool  # neither gasser's nor an installed library's


def source_digest(*targets: str) -> str:
    return digest({source.module: source.digest for source in sources_of(*targets)})


def sources_of(*targets: str) -> list[Source]:
    """The modules that define these dotted names, and all that they transitively import from gasser or user code."""
    sources: dict[str, Source] = {}
    pending = list(targets)
    looked_up = set()
    while pending:
        name = pending.pop()
        if name in looked_up or _top_package(name) in _LIBRARIES:
            continue
        looked_up.add(name)
        location = _find_module(name)
        if location is None:
            continue
        module, path = location
        is_gasser = _top_package(module) == "gasser"
        is_library = not is_gasser and _is_installed(module, path)
        if module in sources or (is_library and name not in targets):  # a library counts only if it is a target
            continue
        package = module if path.name == "__init__.py" else module.rpartition(".")[0]
        code_digest, imported = _cached_digest_and_imports(path, path.stat().st_mtime_ns, package)
        sources[module] = Source(module, path, code_digest, is_user_code=not is_gasser and not is_library)
        pending += _imports_to_follow(sources[module], imported)
    return list(sources.values())


def _top_package(dotted_name: str) -> str:
    return dotted_name.partition(".")[0]


def _imports_to_follow(source: Source, imported: list[str]) -> list[str]:
    if source.is_user_code:
        return imported
    if source.module.startswith("gasser."):  # all else that gasser imports is a library, wherever it is installed
        return [name for name in imported if name.startswith("gasser.")]
    return []  # for a library's module, and for gasser/__init__.py, which only re-exports


def _is_installed(module: str, path: Path) -> bool:
    """Whether the module is in a site-packages folder, or was installed with `pip install --target`."""
    path = path.resolve()
    if "site-packages" in path.parts or "dist-packages" in path.parts:
        return True
    # Go up to the top package's folder. For a module outside any package, this stays its file.
    top = path.parent if path.name == "__init__.py" else path
    for _ in range(module.count(".")):
        top = top.parent
    return top.name in _pip_installed_names(top.parent)


@cache
def _pip_installed_names(folder: Path) -> set[str]:
    """The names of the files and folders that pip installed directly in `folder`."""
    names = set()
    for record in folder.glob("*.dist-info/RECORD"):
        for line in record.read_text(encoding="utf-8", errors="replace").splitlines():
            installed_file = line.partition(",")[0]  # each line is "path,hash,size"
            names.add(installed_file.partition("/")[0])
    return names


def _find_module(name: str) -> tuple[str, Path] | None:
    """The longest prefix of a dotted name that is a module, and its source file. Nothing is imported."""
    module, *parts = name.split(".")
    try:
        # `PathFinder` searches the current `sys.path`, whereas `find_spec` prefers a module that is already loaded.
        # For gasser, the loaded copy is the one that runs. For a user's module, it may be from an earlier `sys.path`.
        spec = None
        if module != "gasser":
            spec = PathFinder.find_spec(module)
        if spec is None:
            spec = find_spec(module)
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
    imported = _imported_names(tree, package)
    _strip_docstrings(tree)
    try:
        return digest(ast.unparse(tree)), imported
    except RecursionError:  # a very long expression, as generated code has
        return file_digest(path), imported


def _imported_names(tree: ast.AST, package: str) -> list[str]:
    """The absolute dotted names that a module of `package` imports."""
    names = []
    for node in _statements(tree):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            leading_dots = "." * node.level
            try:
                origin = resolve_name(leading_dots + (node.module or ""), package)
            except ImportError:
                continue  # it reaches above the top package, so the module must be guarding it with a try
            names += [f"{origin}.{alias.name}" for alias in node.names]
    return names


def _strip_docstrings(tree: ast.AST) -> None:
    for node in list(_statements(tree)):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node):
            del node.body[0]


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    """Yields the statements at any depth. It skips expressions, which are most of a tree and hold no import."""
    yield node
    for name in ("body", "orelse", "finalbody", "handlers", "cases"):
        for child in getattr(node, name, ()):
            yield from _statements(child)
