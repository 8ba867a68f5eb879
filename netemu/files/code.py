"""The user's Python file and the helpers beside it, carried as text so that actors need no shared disk."""

import ast
import hashlib
import importlib
import importlib.abc
import importlib.util
import linecache
import sys
import traceback
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

from netemu.core.errors import BadInput


@dataclass(frozen=True)
class Code(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Imports its modules from memory under their own file names, so tracebacks show the user's lines."""

    main: str
    modules: dict[str, tuple[str, str]]  # by name: path and text

    def load(self) -> ModuleType:
        if self not in sys.meta_path:
            sys.meta_path.insert(0, self)
            # An edited helper, or another study's of the same name, must not be served from before.
            for name in self.modules:
                if isinstance(getattr(sys.modules.get(name), "__loader__", None), Code):
                    del sys.modules[name]
        return importlib.import_module(self.main)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in self.modules:
            return None
        file = self.modules[name][0]
        spec = ModuleSpec(name, self, origin=file, is_package=file.endswith("__init__.py"))
        spec.has_location = True
        return spec

    def exec_module(self, module: ModuleType) -> None:
        path, text = self.modules[module.__name__]
        linecache.cache[path] = (len(text), None, text.splitlines(keepends=True), path)
        exec(compile(text, path, "exec"), vars(module))


def gather(path: Path) -> Code:
    """The file, and whatever it imports from its own folder. Its module is named by a hash of them all."""
    main = _read(path)
    helpers: dict[str, tuple[str, str]] = {}
    waiting = [main]
    while waiting:
        for name in set(_imports(*waiting.pop())) - sys.stdlib_module_names - {"netemu"} - helpers.keys():
            package = path.parent / name
            files = package.rglob("*.py") if (package / "__init__.py").is_file() else []
            for file in [*files, *path.parent.glob(f"{name}.py")]:
                parts = file.relative_to(path.parent).with_suffix("").parts
                helpers[".".join(parts).removesuffix(".__init__")] = source = _read(file)
                waiting.append(source)
    texts = [main[1], *((name, helpers[name][1]) for name in sorted(helpers))]
    name = f"netemu_user_{hashlib.sha256(repr(texts).encode()).hexdigest()}"
    return Code(name, {name: main, **helpers})


def _read(path: Path) -> tuple[str, str]:
    try:
        return str(path), importlib.util.decode_source(path.read_bytes())
    except (OSError, ValueError, SyntaxError) as error:
        raise BadInput(f"{path} cannot be read: {error}") from None


def _imports(path: str, text: str) -> Iterator[str]:
    try:
        tree = ast.parse(text, path)
    except SyntaxError as error:
        raise BadInput(f"{path}, line {error.lineno}: {error.msg}") from None
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module.split(".")[0]


def users_traceback(error: BaseException) -> str:
    """The error with the frames in the user's files, or with all frames if none is theirs."""
    loaded = [finder for finder in sys.meta_path if isinstance(finder, Code)]
    paths = {path for code in loaded for path, _ in code.modules.values()}
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [frame for frame in frames if frame.filename in paths]
    return "".join([*traceback.format_list(theirs or frames), *traceback.format_exception_only(error)]).rstrip()
