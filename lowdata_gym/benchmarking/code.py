"""A user's code, named as `file.py:function` or `package.module:function`, and its way to a worker."""

import errno
import hashlib
import importlib
import io
import os
import sys
from annotationlib import Format, get_annotations
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle

from lowdata_gym.core import LowDataError
from lowdata_gym.core.errors import unknown_name


def load_code(name: str) -> Any:
    """The object that `file.py:name` or `package.module:name` names. This runs the file or module.

    Args:
        name: The file or module, a colon, and the name in it.

    Examples:
        >>> ld.load_code("math:sqrt")(9)
        3.0
    """
    where, _, attribute = name.rpartition(":")
    if not where or not attribute:
        raise LowDataError(f"Name code as file.py:function or package.module:function, not {name!r}.")
    if where.endswith(".py") and not Path(where).is_file():
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), where)
    if str(Path.cwd()) not in sys.path:  # a script has its folder there, and an installed command has not
        sys.path.append(str(Path.cwd()))
    try:
        found: Any = _run_file(Path(where).resolve()) if where.endswith(".py") else importlib.import_module(where)
    except Exception as error:
        raise LowDataError(f"{where} could not be loaded: {type(error).__name__}: {error}") from error
    for part in attribute.split("."):
        if not hasattr(found, part):
            raise unknown_name(f"name in {where} called", part, (n for n in dir(found) if n[0] != "_"))
        found = getattr(found, part)
    return found


def _run_file(path: Path) -> ModuleType:
    """A file as a module, run once for each version of its text. It may import the files beside it."""
    source = path.read_bytes()
    name = f"_{path.stem}_{hashlib.sha256(bytes(path) + source).hexdigest()[:12]}".replace(".", "_")
    if name not in sys.modules:
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = str(path)
        if str(path.parent) not in sys.path:
            sys.path.append(str(path.parent))
        try:
            exec(compile(source, path, "exec"), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, thing: Any) -> Any:
        try:
            return super().reducer_override(thing)
        except NameError:  # cloudpickle evaluates annotations, which may name what only a type checker imports
            thing.__annotations__ = get_annotations(thing, format=Format.STRING)
            return super().reducer_override(thing)


def portable(thing: object) -> bytes:
    """A pickle for another process. Code from modules that it could not import by name travels by value."""
    modules = {
        name: module
        for name, module in sys.modules.copy().items()
        if type(module) is ModuleType and module.__name__ == name and str(vars(module).get("__file__")).endswith(".py")
    }
    packages = {name.partition(".")[0] for name in modules} - {"__main__"}
    lost = {name for name in packages if not any(finder.find_spec(name, None) for finder in sys.meta_path)}
    registered = cloudpickle.list_registry_pickle_by_value()
    by_value = [m for name, m in modules.items() if name.partition(".")[0] in lost and name not in registered]
    try:
        for module in by_value:
            cloudpickle.register_pickle_by_value(module)
        _Pickler(file := io.BytesIO()).dump(thing)
        return file.getvalue()
    finally:
        for module in by_value:
            cloudpickle.unregister_pickle_by_value(module)
