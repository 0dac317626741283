"""What makes an algorithm or a task the one that it is, so that a changed one is neither resumed nor joined.

Our own code and installed libraries count by name and version. Anyone else's counts by all that it reaches: its
instructions, defaults, closures and globals, and the files of the helpers that it imports.
"""

import ast
import dataclasses
import dis
import functools
import hashlib
import importlib.util
import inspect
import random
import sys
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import gymnasium as gym
import numpy as np

from lowdata_gym.benchmarking.recipes import digest, digest_of
from lowdata_gym.core import Transitions

_OURS = ("lowdata_gym", "lowdata_baselines", "lowdata_datasets")
_PLAIN = (type(None), bool, int, float, complex, str, bytes, range, type(...))
_BY_TYPE = (np.random.Generator, np.random.RandomState, random.Random, gym.Env)  # their state moves with every use
_BOOKKEEPING = ("_abc_impl", "__annotate_func__")  # of a class; the second reaches the number of its line
_DEEPEST = 100


class Fingerprint:
    """A walk through all that an object reaches.

    Attributes:
        digest: Sixteen characters that change with any of it.
    """

    def __init__(self, thing: object) -> None:
        self._seen: dict[int, tuple[object, str]] = {}
        self._packages: set[str] = set(getattr(unwrapped(thing), "libraries", ()))
        self._files: set[Path] = set()
        self._depth = 0
        self.digest = self._of(thing)

    @property
    def libraries(self) -> dict[str, str]:
        """The versions of the installed libraries that it names."""
        return dict(sorted(pair for package in self._packages for pair in _versions(package)))

    def _of(self, thing: Any) -> str:
        if isinstance(thing, _PLAIN):
            return repr(thing)
        if id(thing) not in self._seen and self._depth < _DEEPEST:
            self._seen[id(thing)] = thing, "itself"  # the object is kept, so that its id is not used again
            self._depth += 1
            self._seen[id(thing)] = thing, digest_of(self._parts(thing))
            self._depth -= 1
        return self._seen.get(id(thing), (thing, "too deep"))[1]

    def _parts(self, thing: Any) -> object:
        if type(thing) in (list, tuple):
            return [self._of(member) for member in thing]
        if type(thing) is dict:
            return [(self._of(key), self._of(value)) for key, value in thing.items()]
        if isinstance(thing, set | frozenset):
            return sorted(map(self._of, thing))
        if isinstance(thing, np.ndarray) and thing.dtype != object:
            return thing.shape, str(thing.dtype), hashlib.sha256(thing.tobytes()).hexdigest()
        if isinstance(thing, Transitions):
            return digest(thing)
        if isinstance(thing, CodeType):
            return thing.co_code, thing.co_names, self._of(thing.co_consts)
        if isinstance(thing, ModuleType):
            return self._module(thing.__name__)
        if isinstance(thing, FunctionType):
            return self._function(thing)
        if isinstance(thing, type):
            return self._class(thing)
        return self._of(type(thing)), self._of(_state(thing))

    def _function(self, function: FunctionType) -> object:
        enclosed = [cell.cell_contents for cell in function.__closure__ or () if CellType() != cell]
        given = self._of([function.__defaults__, function.__kwdefaults__, enclosed])
        if self._is_installed(function.__module__):
            return function.__module__, function.__qualname__, given
        instructions = list(_instructions(function.__code__))
        names = dict.fromkeys(each.argval for each in instructions if each.opcode in dis.hasname)
        used = {name: function.__globals__[name] for name in names if name in function.__globals__}
        helpers = [each for each in used.values() if inspect.ismodule(each) and not self._is_installed(each.__name__)]
        settings = [vars(helper)[name] for helper in helpers for name in names if name in vars(helper)]
        imports = (each.argval for each in instructions if each.opname == "IMPORT_NAME")
        imported = [self._module(name or function.__globals__.get("__package__") or "") for name in imports]
        return self._of([function.__code__, used, settings]), given, imported

    def _class(self, kind: type) -> object:
        if self._is_installed(kind.__module__):
            return kind.__module__, kind.__qualname__
        members = {name: value for name, value in vars(kind).items() if callable(value) or not name.endswith("__")}
        return self._of([kind.__bases__, {name: value for name, value in members.items() if name not in _BOOKKEEPING}])

    def _module(self, name: str) -> object:
        """A library by its name; a helper by its text, without comments, and by that of the helpers that it imports."""
        if self._is_installed(name) or (file := _file_of(name)) is None or file.suffix != ".py" or file in self._files:
            return name
        self._files.add(file)
        tree = ast.parse(file.read_bytes())
        package = name if file.name == "__init__.py" else name.rpartition(".")[0]
        return ast.dump(tree), [self._module(each) for each in _imports(tree, package)]

    def _is_installed(self, module: str | None) -> bool:
        package = (module or "").partition(".")[0]
        if package in _OURS or package in sys.stdlib_module_names:
            return True
        if is_library := _is_library(package):
            self._packages.add(package)
        return is_library


def _state(thing: Any) -> object:
    """What an object holds: what it would be pickled from, less what is only kept for speed."""
    if isinstance(thing, _BY_TYPE):
        return None
    if isinstance(thing, gym.Space):
        return repr(thing)
    if isinstance(thing, property):
        return thing.fget
    if inspect.getattr_static(thing, "__wrapped__", None) is not None:  # a cached or compiled function, a static method
        return thing.__wrapped__
    if dataclasses.is_dataclass(thing):
        return {field.name: getattr(thing, field.name, None) for field in dataclasses.fields(thing)}
    if hasattr(thing, "__dlpack__") and hasattr(thing, "tolist"):  # a tensor's pickle holds its address
        return thing.tolist()
    try:
        recipe = thing.__reduce_ex__(4)
    except Exception:  # an open file or a lock, which says nothing of the algorithm
        return None
    return [list(part) if isinstance(part, Iterator) else part for part in recipe]


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _imports(tree: ast.AST, package: str) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (base, *(f"{base}.{alias.name}" for alias in node.names))


def _file_of(module: str) -> Path | None:
    """Where a module is, found without importing it or the packages above it."""
    if loaded := vars(sys.modules[module]).get("__file__") if module in sys.modules else None:
        return Path(loaded)
    package, *inner = module.split(".")
    if not package or (package in sys.modules and not getattr(sys.modules[package], "__spec__", None)):
        return None
    if (spec := importlib.util.find_spec(package)) is None:
        return None
    if not inner:
        return Path(spec.origin) if spec.origin else None
    stems = [Path(folder, *inner) for folder in spec.submodule_search_locations or ()]
    files = (file for stem in stems for file in (stem.with_suffix(".py"), stem / "__init__.py"))
    return next((file for file in files if file.is_file()), None)


def _is_library(package: str) -> bool:
    file = None if package == "__main__" else _file_of(package)  # a script, whatever tool has launched it
    return file is not None and not {"site-packages", "dist-packages"}.isdisjoint(file.parts)


@functools.cache
def _versions(package: str) -> list[tuple[str, str]]:
    try:
        return [(package, metadata.version(package))]
    except metadata.PackageNotFoundError:  # installed under another name, as sklearn is
        return [(name, metadata.version(name)) for name in metadata.packages_distributions().get(package, ())]


def unwrapped(algorithm: Any) -> Any:
    """The function behind any `functools.partial`."""
    return unwrapped(algorithm.func) if isinstance(algorithm, functools.partial) else algorithm


def is_ours(algorithm: Any) -> bool:
    """Whether an algorithm is one of the baselines, as it ships."""
    return isinstance(algorithm, FunctionType | type) and str(algorithm.__module__).startswith("lowdata_baselines.")
