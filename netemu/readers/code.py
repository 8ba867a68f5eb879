"""The user's Python file and the helpers beside it, read once and carried as text.

So actors need no shared disk, and an edit during a run changes nothing. Each reading is imported as a package of
its own, in which `import util` means that folder's util.py. Python's plain imports would allow one `util` to a
process, and shipping classes by value would lose an import that is made inside a function.
"""

import ast
import builtins
import hashlib
import importlib
import importlib.abc
import importlib.util
import linecache
import secrets
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

from netemu.core.arrays import BadReturn
from netemu.core.errors import BadInput, NetemuError
from netemu.readers.cells import NoSource, standalone_source

MAIN = "__scenario__"  # The file that the scenario names is imported as this module.


class SourceFile(NamedTuple):
    path: str
    text: str


class CellClass(NamedTuple):
    """A class from a notebook's cell. Ray ships it by value, and the file's text is only what is saved of it."""

    cls: type
    lost: str | None  # It is a note for the user, if the class's source could not be saved.


@dataclass(frozen=True)
class Code:
    package: str
    files: dict[str, SourceFile]  # Each is under the name by which the user imports it.
    held: CellClass | None = None

    @property
    def digest(self) -> str:
        helpers = [(name, self.files[name].text) for name in sorted(self.files.keys() - {MAIN})]
        return hashlib.sha256(repr([self.files[MAIN].text, *helpers]).encode()).hexdigest()

    def load(self) -> ModuleType:
        if _IMPORTER not in sys.meta_path:
            sys.meta_path.insert(0, _IMPORTER)
        _IMPORTER.codes[self.package] = self
        return importlib.import_module(f"{self.package}.{MAIN}")

    def holds(self, name: str) -> bool:
        """Whether this is one of its modules, or a folder with some."""
        return name in self.files or any(other.startswith(f"{name}.") for other in self.files)

    def import_own_first(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> Any:
        """Serves the `import` statements in the user's files."""
        top = name.partition(".")[0]
        if level or not self.holds(top):
            return builtins.__import__(name, globals, locals, fromlist, level)
        module = builtins.__import__(f"{self.package}.{name}", globals, locals, fromlist)
        return module if fromlist else sys.modules[f"{self.package}.{top}"]


class _Importer(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Runs the texts under their own file names, so that tracebacks show the user's lines."""

    def __init__(self) -> None:
        self.codes: dict[str, Code] = {}

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        package, _, own = name.partition(".")
        if (code := self.codes.get(package)) is None or (own and not code.holds(own)):
            return None
        if (file := code.files.get(own)) is None:
            return ModuleSpec(name, self, is_package=True)
        spec = ModuleSpec(name, self, origin=file.path, is_package=file.path.endswith("__init__.py"))
        spec.has_location = True
        return spec

    def exec_module(self, module: ModuleType) -> None:
        package, _, own = module.__name__.partition(".")
        if own and (held := self.codes[package].held):
            # A subclass that lives in this module can be pickled by its name, as any class from a file is.
            name = held.cls.__name__
            setattr(module, name, type(held.cls)(name, (held.cls,), {"__module__": module.__name__}))
        elif file := self.codes[package].files.get(own):
            linecache.cache[file.path] = (len(file.text), None, file.text.splitlines(keepends=True), file.path)
            vars(module)["__builtins__"] = {**vars(builtins), "__import__": self.codes[package].import_own_first}
            exec(compile(file.text, file.path, "exec"), vars(module))


_IMPORTER = _Importer()


def gather(path: Path) -> Code:
    """Reads the file, and whatever it imports from its own folder."""
    files = {MAIN: _read(path)}
    waiting, seen = [files[MAIN]], {*sys.stdlib_module_names, "netemu"}
    while waiting:
        names = set(_imports(waiting.pop())) - seen
        seen |= names
        for file in (file for name in names for file in _files_of(name, path.parent)):
            parts = file.relative_to(path.parent).with_suffix("").parts
            files[".".join(parts).removesuffix(".__init__")] = source = _read(file)
            waiting.append(source)
    return Code(_new_package(), files)


def hold(cls: type) -> Code:
    """Takes a class that has no file, with its source if that can be had."""
    try:
        text, lost = standalone_source(cls), None
    except NoSource as reason:
        lost = f"This result cannot be rerun from its folder: {cls.__name__} is not saved with it, as {reason}."
        # The token keeps another class of the same name from resuming this one's run.
        text = f"# {secrets.token_hex(8)}\nraise RuntimeError({lost!r})\n"
    name = f"class-{hashlib.sha256(text.encode()).hexdigest()[:8]}.py"
    return Code(_new_package(), {MAIN: SourceFile(name, text)}, CellClass(cls, lost))


def _new_package() -> str:
    """A new name for each reading keeps one study's module variables from reaching the next."""
    return f"netemu_user_{secrets.token_hex(8)}"


def _files_of(name: str, folder: Path) -> list[Path]:
    """Follows Python's order: a package, a module, something installed, and last a folder with no __init__.py."""
    if not (folder / name / "__init__.py").is_file():
        if (module := folder / f"{name}.py").is_file():
            return [module]
        if not (folder / name).is_dir() or getattr(importlib.util.find_spec(name), "origin", None):
            return []
    return list((folder / name).rglob("*.py"))


def _read(path: Path) -> SourceFile:
    try:
        return SourceFile(str(path), importlib.util.decode_source(path.read_bytes()))
    except (OSError, ValueError, SyntaxError) as error:
        raise BadInput(f"{path} cannot be read: {error}") from None


def _imports(file: SourceFile) -> Iterator[str]:
    try:
        tree = ast.parse(file.text, file.path)
    except SyntaxError as error:
        raise BadInput(f"{file.path}, line {error.lineno}: {error.msg}") from None
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module.split(".")[0]


def users_traceback(error: BaseException) -> str:
    """Returns the error with the frames in the user's files, and with all frames if netemu's own code is at fault."""
    codes, frames = list(_IMPORTER.codes.values()), traceback.extract_tb(error.__traceback__)
    paths = {file.path for code in codes for file in code.files.values()}
    held = [code.held.cls for code in codes if code.held]
    paths |= {one.__code__.co_filename for cls in held for one in vars(cls).values() if isinstance(one, FunctionType)}
    theirs = [frame for frame in frames if frame.filename in paths]
    shown = theirs or ([] if isinstance(error, BadReturn) else frames)
    message = [str(error)] if isinstance(error, BadReturn) else traceback.format_exception_only(error)
    return "".join([*traceback.format_list(shown), *message]).rstrip()


@contextmanager
def blaming_input(what_fails: str) -> Iterator[None]:
    """Turns an exception in the user's code, before any step, into bad input."""
    try:
        yield
    except NetemuError:
        raise
    except Exception as error:
        raise BadInput(f"{what_fails}:\n{users_traceback(error)}") from None
