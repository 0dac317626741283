"""A user's code, named as `file.py:function` or `package.module:function`."""

import errno
import hashlib
import importlib
import os
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from lowdata_gym.core import LowDataError
from lowdata_gym.core.errors import unknown_name


def load_code(name: str) -> Any:
    """The object that `file.py:name` or `package.module:name` names. This runs the file or module."""
    where, _, attribute = name.rpartition(":")
    if not where or not attribute:
        raise LowDataError(f"Name code as file.py:function or package.module:function, not {name!r}.")
    if where.endswith(".py") and not Path(where).is_file():
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), where)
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
    import cloudpickle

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
        cloudpickle.register_pickle_by_value(module)  # workers cannot import it by this name
    return sys.modules[name]
